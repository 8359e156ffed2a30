"""`pianoscript transcribe`: transcribe or correct each input, write its output files and print a summary."""

import argparse
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from pianoscript import FORMATS, InputError, ModelError, Models, Options, Transcription
from pianoscript.core.options import MODEL_CHOICES, format_time
from pianoscript.export.directories import claim_output_directory, is_corrected_in_place
from pianoscript.export.directory_update import DirectoryUpdate, has_drum_chart
from pianoscript.export.files import DOCUMENT_FILE_NAME, parse_formats
from pianoscript.export.index import format_index_line
from pianoscript.pipeline import build_transcription, load_input
from pianoscript.serialization.reader import is_json_document
from pianoscript.serialization.recovery import format_recovery_hint, store_input
from pianoscript.transcription import TranscriptionInput, build_drum_warnings
from pianoscript_service.cli.corrections import (
    add_correction_options,
    apply_corrections,
    build_unpositioned_correction,
    print_corrections,
)
from pianoscript_service.cli.shared_options import (
    AddParser,
    add_device_options,
    add_time_range_options,
    create_models,
)
from pianoscript_service.cli.terminal import format_error, print_error, print_line, show_stage_progress


def register_commands(add_parser: AddParser) -> None:
    parser = add_parser("transcribe", help="write MIDI, a piano score and a chart of what the keyboards played")
    parser.add_argument(
        "inputs", nargs="+", type=Path, metavar="INPUT", help="audio, video, MIDI or transcription.json"
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="gets a directory for each input (out)")
    parser.add_argument("--model", choices=MODEL_CHOICES, default="auto", help="auto: keyboards if pulled, or builtin")
    parser.add_argument("--separate", action="store_true", help="put Demucs before builtin or piano")
    parser.add_argument("--formats", default=",".join(FORMATS), metavar="LIST", help="any of %(default)s")
    parser.add_argument("--drums", action="store_true", help="add the drums to the MIDI, and write a drum chart")
    add_time_range_options(parser)
    parser.add_argument("--title", help="printed on the score; the file's name by default")
    add_device_options(parser)
    add_correction_options(parser)
    parser.set_defaults(run=run_transcribe_command)


def run_transcribe_command(args: argparse.Namespace) -> int:
    formats = parse_formats(args.formats)
    options = Options(
        model=args.model,
        separate=args.separate,
        start_s=args.start,
        end_s=args.end,
        title=None if args.song else args.title,
    )
    if args.undo and args.title:
        raise InputError(f"--undo {args.undo} cannot be combined with --title {args.title!r}. Use separate runs.")
    models, failed = create_models(args), False
    if args.device != "auto":
        _ = models.device  # Report a missing GPU before a long file is decoded.
    build_unpositioned_correction(args)  # Likewise validate options such as --key.
    for path in args.inputs:
        run = _InputRun(path, args, formats, options)
        try:
            run.transcribe_input(models)
        except (InputError, ModelError, OSError) as error:
            print_error(f"{path}: {format_error(error)}")
            failed = True
        except MemoryError:
            print_error(f"{path}: There is not enough memory to finish.")
            failed = True
        finally:  # Also after Ctrl-C, or before a traceback.
            if run.stored_path:
                print_error(f"{path}: {format_recovery_hint(run.stored_path)}")
    return failed


@dataclass
class _InputRun:
    """The work for one input. The result of inference is stored before any later stage runs."""

    path: Path
    args: argparse.Namespace
    formats: tuple[str, ...]
    options: Options
    stored_path: Path | None = None
    """The transcription.json from which to continue, while the run is unfinished."""
    temp_path: Path | None = None

    def transcribe_input(self, models: Models) -> None:
        path, args, correction_error = self.path, self.args, None
        is_stored = path.name == DOCUMENT_FILE_NAME
        output_root = args.out or (path.resolve().parent.parent if is_stored else Path("out"))
        output_root.mkdir(parents=True, exist_ok=True)
        with show_stage_progress() as on_progress:
            source = load_input(path, self.options, models, on_progress)
            if not (is_document := is_json_document(path)):
                self._store_input(source, output_root)
            try:
                transcription = apply_corrections(source, args, on_progress)
            except InputError as error:
                if is_document:
                    raise
                # The uncorrected score shows the bar numbers that a valid correction needs.
                transcription, correction_error = build_transcription(source, on_progress), error

            directory = claim_output_directory(output_root, path, self.options, transcription)
            # transcription.json is the only record of the corrections, and the input for a second attempt at them.
            needs_document = is_stored or correction_error or transcription.source.corrections
            formats = ("json", *self.formats) if needs_document else self.formats
            drums = args.drums or (is_stored and has_drum_chart(directory))
            in_place = is_corrected_in_place(output_root, path)
            update = DirectoryUpdate(transcription, directory, formats, drums=drums, in_place=in_place)
            if document_path := update.write_document():
                self._set_stored_path(document_path)
            update.write_exports(on_progress)

        for warning in update.warnings:
            print_error(f"{path}: {warning}", warning=True)
        if backup_directory := update.manifest.backup_directory:
            print_error(f"{path}: The files of an earlier run were moved to {backup_directory}.", warning=True)
        _print_summary(path, transcription, directory, list(update.paths.values()), drums=drums)
        if args.list_corrections:
            print_corrections(transcription, args.song)
        if correction_error:
            raise InputError(f"{correction_error} No correction was applied.")
        self._set_stored_path(None)

    def _store_input(self, source: TranscriptionInput, output_root: Path) -> None:
        try:
            self.stored_path = self.temp_path = store_input(source, output_root)
        except OSError:  # The output directory is full or read-only.
            self.stored_path = self.temp_path = store_input(source)

    def _set_stored_path(self, document_path: Path | None) -> None:
        if self.temp_path:
            self.temp_path.unlink()
            self.temp_path.parent.rmdir()
        self.stored_path, self.temp_path = document_path, None


def _print_summary(
    path: Path, transcription: Transcription, directory: Path, files: list[Path], *, drums: bool
) -> None:
    performance, score = transcription.performance, transcription.score
    for warning in transcription.warnings + (build_drum_warnings(transcription) if drums else ()):
        print_error(f"{path}: {warning}", warning=True)
    rows = {}
    if score:
        rows["Key"] = ", then ".join(str(key) for key, _ in groupby(bar.key for bar in score.bars))
        rows["Tempo"] = f"{score.tempo_bpm} bpm" + (", swung" if score.swing else "")
        rows["Meter"] = str(score.meter)
    elif drums and transcription.analysis:
        rows["Tempo"] = f"{round(transcription.analysis.timing.grid.tempo_bpm)} bpm"
        rows["Meter"] = str(transcription.analysis.timing.meter)
    rows["Model"] = performance.model
    if transcription.source.corrections:
        rows["Changes"] = f"{len(transcription.source.corrections)}; --undo takes back the last"
    rows["Folder"] = str(directory)
    rows["Files"] = ", ".join(dict.fromkeys(file.name for file in files))
    print_line(f"{transcription.title} ({format_time(performance.start_s)} to {format_time(performance.end_s)})")
    for name, value in rows.items():
        print_line(f"{name:<8}{value}", indent=2)
    if len(transcription.songs) > 1:
        for number, song in enumerate(transcription.songs, 1):
            print_line(format_index_line(number, song), indent=2)
