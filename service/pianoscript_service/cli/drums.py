"""`pianoscript drums classify`, `style`, `map` and `read`"""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from pianoscript import InputError, Options, drums
from pianoscript.analysis.groove.model import Groove, StyleProbability
from pianoscript.core.options import format_time
from pianoscript.core.performance import Meter
from pianoscript.models.drums.omr.session import WEIGHTS
from pianoscript.theory.drum_bar import compute_onsets, get_bar_quarters, infer_meter
from pianoscript_service.cli.drum_training import register_training_commands
from pianoscript_service.cli.output_files import check_option_path, write_option_file
from pianoscript_service.cli.shared_options import (
    AddParser,
    add_device_options,
    add_time_range_options,
    create_models,
    make_argument_type,
)
from pianoscript_service.cli.terminal import prefix_input_errors, print_error, print_line, show_stage_progress

MIN_DRUM_PROBABILITY, MIN_STYLE_PROBABILITY = 0.05, 0.005
"""The lowest that are printed. A lower style would read 0%."""
MIN_TEMPO_BPM, MAX_TEMPO_BPM = 20, 400


def register_commands(add_parser: AddParser) -> None:
    parser = add_parser(
        "drums",
        help="name a hit, find a groove's style, or read a bar of drum music",
        epilog="For the drum chart of a song, run: pianoscript transcribe SONG --drums",
    )
    add_command = parser.add_subparsers(required=True, metavar="COMMAND").add_parser

    parser = add_command("classify", help="name the drum in recordings of single hits")
    parser.add_argument("samples", nargs="+", type=Path, metavar="SAMPLE")
    parser.add_argument("--json", action="store_true", help="a line of JSON for each, with all seven probabilities")
    parser.set_defaults(run=run_classify_command)

    parser = add_command("style", help="name the likeliest styles of the drumming, over time")
    parser.add_argument("input", type=Path, metavar="AUDIO", help="audio, video, MIDI or transcription.json")
    parser.add_argument("--json", action="store_true", help="print everything, each two-bar clip too, as JSON")
    _add_inference_options(parser)
    parser.set_defaults(run=run_style_command)

    parser = add_command("map", help="write an interactive map of drum styles, with a recording on it")
    parser.add_argument("input", type=Path, nargs="?", metavar="AUDIO", help="a recording to place on the map")
    parser.add_argument("--out", type=Path, default=Path("out/style-map.html"), metavar="FILE", help="%(default)s")
    _add_inference_options(parser)
    parser.set_defaults(run=run_map_command)

    parser = add_command("read", help="read a picture of one bar of drum music, and print its strokes as JSON")
    parser.add_argument("image", type=Path, help="a PNG, JPEG, WebP or TIFF, cropped to one bar")
    parser.add_argument("--midi", type=Path, metavar="FILE", help="also write the bar as MIDI")
    parser.add_argument("--musicxml", type=Path, metavar="FILE", help="also write the bar as MusicXML")
    parser.add_argument(
        "--tempo", type=make_argument_type(_parse_tempo), default=100, metavar="BPM", help="for the files (100)"
    )
    parser.add_argument("--meter", type=make_argument_type(Meter.parse), help="for the files (from the bar's length)")
    parser.add_argument("--weights", type=Path, metavar="FILE", help="a reader.onnx from `drums train reading`")
    parser.set_defaults(run=run_read_command)

    parser = add_command("train", help="train one of the drum networks")
    register_training_commands(parser.add_subparsers(required=True, metavar="NETWORK").add_parser)


def _add_inference_options(parser: argparse.ArgumentParser) -> None:
    add_time_range_options(parser)
    parser.add_argument("--title", help="the file's name by default")
    add_device_options(parser)


def run_classify_command(args: argparse.Namespace) -> int:
    failed = False
    for path in args.samples:
        try:
            sample = drums.classify(path)
        except InputError as error:
            print_error(f"{path}: {error}")
            failed = True
            continue
        if args.json:
            print(json.dumps({"file": str(path), **vars(sample)}))
        else:
            labels = [f"{name} {p:.0%}" for name, p in sample.probabilities.items() if p >= MIN_DRUM_PROBABILITY]
            print_line(f"{path}: {', '.join(labels)}")
    return failed


def run_style_command(args: argparse.Namespace) -> int:
    groove = _classify_groove(args)
    if args.json:
        print(json.dumps(groove.to_json()))
        return 0
    rows = [("Style", _format_styles(groove.styles)), *([("Chart", groove.feel)] if groove.feel else [])]
    rows += [
        (f"{format_time(section.start_s)} to {format_time(section.end_s)}", _format_styles(section.styles))
        for section in groove.sections
    ]
    width = max(len(name) for name, _ in rows) + 2
    print_line(f"{groove.title} ({format_time(groove.start_s)} to {format_time(groove.end_s)})")
    for name, value in rows:
        print_line(f"{name:<{width}}{value}", indent=2)
    print_line(groove.caveat)
    return 0


def run_map_command(args: argparse.Namespace) -> int:
    if args.input and args.input.resolve() == args.out.resolve():
        raise InputError(f"--out {args.out} would overwrite the recording. Give another file name.")
    check_option_path("--out", args.out)
    args.out.parent.mkdir(parents=True, exist_ok=True)
    groove = _classify_groove(args) if args.input else None
    if groove and groove.heard_from == "hits":
        print_error(f"{args.input}: Only sound can be placed on the map, so it shows just the styles.", warning=True)
    write_option_file("--out", args.out, drums.style_map(groove).encode())
    print_line(f"The map is in {args.out}")
    return 0


def run_read_command(args: argparse.Namespace) -> int:
    paths = [path for path in (args.image, args.midi, args.musicxml) if path]
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError(f"The image, --midi and --musicxml must be different files, got {', '.join(map(str, paths))}.")
    check_option_path("--midi", args.midi)
    check_option_path("--musicxml", args.musicxml)
    with prefix_input_errors(args.image):
        bar = drums.read(args.image, weights=args.weights or WEIGHTS)
    meter, length_quarters = args.meter or infer_meter(bar), compute_onsets(bar)[-1]
    if length_quarters != get_bar_quarters(meter):
        message = f"The strokes add up to {float(length_quarters):.3g} quarter notes, which is no bar of {meter}."
        print_error(message, warning=True)
    if args.midi:
        write_option_file("--midi", args.midi, drums.to_midi([bar], meter, args.tempo))
    if args.musicxml:
        musicxml = drums.to_musicxml([bar], meter, args.tempo, title=args.image.stem)
        write_option_file("--musicxml", args.musicxml, musicxml.encode())
    print("[\n" + ",\n".join(f"  {json.dumps(stroke.to_json())}" for stroke in bar) + "\n]")
    return 0


def _classify_groove(args: argparse.Namespace) -> Groove:
    options = Options(start_s=args.start, end_s=args.end, title=args.title)
    with prefix_input_errors(args.input), show_stage_progress() as on_progress:
        groove = drums.style(args.input, options, models=create_models(args), on_progress=on_progress)
    for warning in groove.warnings:
        print_error(f"{args.input}: {warning}", warning=True)
    return groove


def _format_styles(styles: Sequence[StyleProbability]) -> str:
    return ", ".join(f"{s.name} {s.probability:.0%}" for s in styles if s.probability >= MIN_STYLE_PROBABILITY)


def _parse_tempo(text: str) -> float:
    if not (text.replace(".", "", 1).isdecimal() and MIN_TEMPO_BPM <= float(text) <= MAX_TEMPO_BPM):
        raise InputError(f"The tempo must be a number from {MIN_TEMPO_BPM} to {MAX_TEMPO_BPM}, got {text!r}.")
    return float(text)
