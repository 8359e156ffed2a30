"""`pianoscript evaluate`: print each model's note metrics against reference MIDI files, and plot the errors."""

import argparse
from pathlib import Path

from pianoscript import InputError, Models
from pianoscript.io.audio import open_audio
from pianoscript.models.runtime import prepare_torch
from pianoscript_jobs.config.paths import get_checkpoints_directory
from pianoscript_service.cli.models import MODEL_NAMES
from pianoscript_service.cli.shared_options import (
    AddParser,
    add_device_options,
    add_material_option,
    make_positive_type,
)
from pianoscript_service.cli.terminal import create_progress_bars, print_error, print_line


def register_commands(add_parser: AddParser) -> None:
    parser = add_parser("evaluate", help="compare the models on recordings whose notes are known")
    directory_help = "recordings, each with a MIDI file of its name (default: generated songs)"
    parser.add_argument("directory", nargs="?", type=Path, help=directory_help)
    parser.add_argument(
        "--model", action="append", choices=MODEL_NAMES, help="may be repeated (default: all that are here)"
    )
    parser.add_argument("--weights", type=Path, metavar="FILE", help="from `pianoscript train`, for one --model")
    parser.add_argument("--songs", type=make_positive_type(int), default=16, help="how many to generate")
    parser.add_argument("--seed", type=int, default=0)
    add_material_option(parser)
    parser.add_argument("--out", type=Path, default=Path("out/evaluation"), help="for the pictures and generated songs")
    add_device_options(parser)
    parser.set_defaults(run=run_evaluate_command)


def run_evaluate_command(args: argparse.Namespace) -> int:
    prepare_torch()
    from pianoscript.evaluation import datasets, metrics, plots
    from pianoscript.training.datasets.assets import AssetLibrary

    model_names = list(dict.fromkeys(args.model or (["builtin"] if args.weights else [])))
    if args.weights and len(model_names) > 1:
        raise InputError(f"--weights applies to one --model, got {', '.join(model_names)}. Evaluate each separately.")
    if args.weights and not args.weights.is_file():
        raise InputError(f"--weights {args.weights}: there is no such file. Use one from `pianoscript train`.")
    custom_weights = {model_names[0]: args.weights} if args.weights else None
    models = Models(
        get_checkpoints_directory(), device=args.device, full_precision=args.full_precision, own_weights=custom_weights
    )
    if not model_names:
        model_names = [name for name in MODEL_NAMES if not models.get_missing_files(name)]
        for name in (name for name in MODEL_NAMES if name not in model_names):
            print_error(f"The {name} model is not here; fetch it with: pianoscript models pull {name}", warning=True)

    if args.directory:
        examples = datasets.load_examples(args.directory)
    else:
        assets = AssetLibrary.load(args.material)
        examples = list(datasets.generate_examples(assets, args.songs, str(args.seed), args.out))
    totals, failed = dict.fromkeys(model_names, metrics.MatchCounts()), False
    with create_progress_bars() as display:
        for example in display.track(examples, description="Listening"):
            file_name = example.audio_path.name
            try:
                audio = open_audio(example.audio_path)
            except InputError as error:
                print_error(f"{file_name} is left out: {error}")
                failed = True
                continue
            for name in model_names:
                predicted_notes = models.run_inference(audio, name).pitched_notes
                totals[name] += metrics.count_matches(example.reference_notes, predicted_notes)
                if example.reference_notes is not None:
                    args.out.mkdir(parents=True, exist_ok=True)
                    comparison = metrics.compare_notes(example.reference_notes, predicted_notes)
                    plots.save_piano_roll(comparison, f"{file_name}, {name}", args.out / f"{file_name}.{name}.png")

    columns = [total.compute_metrics() for total in totals.values()]
    print_line(f"{'':<26}" + "".join(f"{name:>11}" for name in model_names))
    for metric in columns[0]:
        cells = ("-" if column[metric] is None else f"{column[metric]:.3f}" for column in columns)
        print_line(f"{metric:<26}" + "".join(f"{cell:>11}" for cell in cells))
    annotated_count = sum(example.reference_notes is not None for example in examples)
    plot_notice = f" Pictures: {args.out}" if annotated_count else ""
    print_line(f"Recordings: {len(examples)}. With known notes: {annotated_count}.{plot_notice}")
    return failed
