"""`pianoscript models list | pull | verify`. Each handler returns the exit status."""

import argparse
import os
from pathlib import Path
from typing import get_args

from rich.progress import DownloadColumn

from pianoscript import ModelError, Models
from pianoscript.core.options import ModelName
from pianoscript.inference.self_test import BUILTIN_F1, MIN_SELF_TEST_F1, get_rejection_reason
from pianoscript.models.registry import WeightsFile, get_required_files
from pianoscript.models.runtime import prepare_torch, require_packages
from pianoscript_jobs.config.paths import get_checkpoints_directory
from pianoscript_service.cli.shared_options import AddParser, add_device_options, create_models
from pianoscript_service.cli.terminal import create_progress_bars, print_error, print_line, show_stage_progress

MODEL_NAMES: tuple[ModelName, ...] = get_args(ModelName)


def register_commands(add_parser: AddParser) -> None:
    actions = add_parser("models", help="list, download and test the models").add_subparsers(required=True)
    actions.add_parser("list", help="show which models are installed").set_defaults(run=list_models)
    pull_parser = actions.add_parser("pull", help="download weights, then test them")
    pull_parser.add_argument("--separate", action="store_true", help="also fetch Demucs, for `transcribe --separate`")
    pull_parser.add_argument("--if-missing", action="store_true", help="skip models that are installed and tested")
    pull_parser.set_defaults(run=pull_models)
    verify_parser = actions.add_parser("verify", help="transcribe the example song and print each model's note F1")
    verify_parser.set_defaults(run=verify_models)
    for parser, default in ((pull_parser, "all"), (verify_parser, "all that are installed")):
        help_text = f"{', '.join(MODEL_NAMES)} (default: {default})"
        parser.add_argument("names", nargs="*", choices=MODEL_NAMES, metavar="MODEL", help=help_text)
        add_device_options(parser)


def list_models(args: argparse.Namespace) -> int:
    models = Models(get_checkpoints_directory())
    print_line(f"Checkpoints directory: {models.checkpoints}")
    for name in MODEL_NAMES:
        if missing_files := models.get_missing_files(name):
            status = f"missing {' and '.join(file.name for file in missing_files)}"
        elif not get_required_files(name):
            status = "inside the package"
        else:
            f1 = models.get_self_test_f1(name)
            status = "installed, not yet tested" if f1 is None else f"installed, {_format_self_test(f1)}"
        print_line(f"{name:<11}{status}")
    _print_default_model(models)
    for file in dict.fromkeys(file for name in MODEL_NAMES for file in get_required_files(name) if file.notice):
        print_line(str(file.notice))
    return 0


def pull_models(args: argparse.Namespace) -> int:
    prepare_torch()
    require_packages("Downloading weights", "huggingface_hub")
    models, names, failed_files = create_models(args), list(args.names or MODEL_NAMES), set()
    if args.if_missing:
        names = [
            name
            for name in names
            if models.get_missing_files(name, separate=args.separate)
            or (get_required_files(name) and models.get_self_test_f1(name) is None)
        ]
    files = dict.fromkeys(file for name in names for file in get_required_files(name, separate=args.separate))
    for file in files:
        if file.notice:
            print_error(file.notice, warning=True)
    for file in files:
        try:
            print_line(f"{_download_with_progress(file)} is installed (licence: {file.licence}).")
        except ModelError as error:
            print_error(str(error))
            failed_files.add(file)
    passed = _run_self_tests(models, [name for name in names if failed_files.isdisjoint(get_required_files(name))])
    return 0 if passed and not failed_files else 1


def verify_models(args: argparse.Namespace) -> int:
    models = create_models(args)
    names = args.names or [name for name in MODEL_NAMES if not models.get_missing_files(name)]
    for name in MODEL_NAMES:
        if not args.names and name not in names:
            print_line(f"{name:<11}not installed, so not tested")
    return 0 if _run_self_tests(models, names) else 1


def _download_with_progress(file: WeightsFile) -> Path:
    from pianoscript_service.cli.download import download_weights  # Deferred: huggingface_hub is optional and slow.

    with create_progress_bars(DownloadColumn()) as display:
        task = display.add_task(file.name, total=None)
        return download_weights(
            file,
            get_checkpoints_directory(),
            lambda byte_count, total: display.update(task, completed=byte_count, total=total),
            os.environ.get("PIANOSCRIPT_MIRROR"),
        )


def _run_self_tests(models: Models, names: list[ModelName]) -> bool:
    """Print the result of each model in `names`, and return whether all passed."""
    passed = True
    for name in names:
        try:
            with show_stage_progress() as on_progress:
                f1 = models.run_self_test(name, on_progress)
        except ModelError as error:
            print_error(f"{name}: {error}")
            passed = False
        else:
            print_line(f"{name:<11}{_format_self_test(f1)}")
            passed &= f1 >= MIN_SELF_TEST_F1
    if "keyboards" in names:
        _print_default_model(models)
    return passed


def _print_default_model(models: Models) -> None:
    f1 = models.get_self_test_f1("keyboards")
    reason = None if f1 is None else get_rejection_reason(f1, BUILTIN_F1)
    print_line(f"{'auto':<11}uses {models.get_default_model()}" + (f", because {reason}" if reason else ""))


def _format_self_test(f1: float) -> str:
    result = "passed" if f1 >= MIN_SELF_TEST_F1 else f"FAILED (needs {MIN_SELF_TEST_F1})"
    return f"note F1 {f1:.2f} on the example song: {result}"
