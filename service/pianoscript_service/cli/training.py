"""`pianoscript material` and `pianoscript train`, and the options that all training commands share."""

import argparse
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pianoscript import InputError, ModelError
from pianoscript.models.registry import DEMUCS
from pianoscript.models.runtime import prepare_torch
from pianoscript_jobs.config.paths import get_checkpoints_directory
from pianoscript_service.cli.shared_options import (
    AddParser,
    add_device_options,
    add_material_option,
    make_positive_type,
)
from pianoscript_service.cli.terminal import print_error, print_line

if TYPE_CHECKING:
    from pianoscript.training.config import TrainingConfig
    from pianoscript.training.trainer import BaseTrainer, StepMetrics

DEFAULT_STEPS_AND_BATCH = {"builtin": (40000, 32), "keyboards": (4000, 8)}


def register_commands(add_parser: AddParser) -> None:
    parser = add_parser("material", help="prepare sampled instruments, voices and scores for training")
    parser.add_argument("sources", type=Path, help="the directory that the downloads are in")
    parser.add_argument("out", type=Path, help="the directory to fill")
    parser.set_defaults(run=run_material_command)

    parser = add_parser("train", help="train the built-in model, or fine-tune the keyboards model")
    parser.add_argument("--model", choices=DEFAULT_STEPS_AND_BATCH, default="builtin")
    add_initial_weights_option(parser)
    add_material_option(parser)
    parser.add_argument("--piano", type=Path, metavar="FOLDER", help="keyboards: solo piano recordings not to forget")
    worker_count = (os.cpu_count() or 1) - 2
    parser.add_argument("--workers", type=int, default=worker_count, help="processes that generate songs (cores - 2)")
    add_training_options(parser, Path("out/training"))
    parser.set_defaults(run=run_train_command)


def add_initial_weights_option(parser: argparse.ArgumentParser, help_text: str = "the weights to start from") -> None:
    parser.add_argument("--from", dest="start_from", type=Path, metavar="FILE", help=help_text)


def add_training_options(
    parser: argparse.ArgumentParser, default_out: Path, *, single_run: bool = True, cpu_only: bool = False
) -> None:
    """Add the common options. --minutes needs `single_run`, because compared runs must train for equal steps."""
    parser.add_argument("--out", type=Path, default=default_out, help="a run that is there is resumed (%(default)s)")
    parser.add_argument("--steps", type=make_positive_type(int), help="default: the model's recipe")
    parser.add_argument("--batch", type=make_positive_type(int), help="default: the model's recipe")
    parser.add_argument("--seed", type=int, default=0)
    parser.set_defaults(minutes=math.inf, device="cpu", material=None, start_from=None)
    if single_run:
        parser.add_argument("--minutes", type=make_positive_type(float), help="save and stop after this long")
    if not cpu_only:
        add_device_options(parser, precision=False)


def build_training_config(args: argparse.Namespace, steps: int, batch_size: int) -> TrainingConfig:
    from pianoscript.training.config import TrainingConfig

    if args.start_from and not args.start_from.is_file():
        raise InputError(f"--from {args.start_from}: there is no such file. Give the path of a weights file.")
    return TrainingConfig(
        output_directory=args.out,
        step_count=args.steps or steps,
        batch_size=args.batch or batch_size,
        seed=args.seed % (1 << 30),
        assets_directory=args.material,
        initial_weights=args.start_from,
        device=args.device,
        worker_count=max(0, getattr(args, "workers", 0)),
        time_limit_minutes=args.minutes,
    )


def make_step_logger(config: TrainingConfig) -> Callable[[StepMetrics], None]:
    def log_step(metrics: StepMetrics) -> None:
        losses = f"loss {metrics.loss:.4f}, validation {metrics.validation_loss:.4f}"
        print_line(f"step {metrics.completed_steps} of {config.step_count}, {metrics.elapsed_s:.0f} s: {losses}")

    return log_step


def run_material_command(args: argparse.Namespace) -> int:
    prepare_torch()
    from pianoscript.training.datasets.prepare import load_sources

    total_count = 0
    for source in load_sources():
        if count := source.prepare(args.sources, args.out):
            print_line(f"{source.name}: {count} prepared. Licence: {source.licence}.")
        else:
            directory = args.sources / source.folder
            print_error(f"{source.name} is not in {directory}. To get it: {source.get}", warning=True)
        total_count += count
    return not total_count


def run_train_command(args: argparse.Namespace) -> int:
    prepare_torch()
    from pianoscript.training.trainer import run_training

    config = build_training_config(args, *DEFAULT_STEPS_AND_BATCH[args.model])
    trainer = _create_trainer(args, config)
    if config.assets_directory is None:
        print_error("With no --material, every instrument is synthetic and every song is the composer's.", warning=True)
    print_line(f"The weights are in {run_training(trainer, make_step_logger(config))}")
    return 0


def _create_trainer(args: argparse.Namespace, config: TrainingConfig) -> BaseTrainer[Any]:
    if args.model == "builtin":
        if args.piano:
            raise InputError(f"--piano {args.piano} is only for --model keyboards. Add that, or remove --piano.")
        from pianoscript.training.builtin.trainer import create_builtin_trainer

        return create_builtin_trainer(config)
    from pianoscript.evaluation.datasets import load_examples
    from pianoscript.training.keyboards import KeyboardsTrainer

    demucs_path = get_checkpoints_directory() / DEMUCS.name
    if not demucs_path.is_file():
        raise ModelError(
            f"The recipe separates with Demucs, which is not in {demucs_path.parent}; run: pianoscript models pull"
        )
    if not args.piano:
        print_error("With no --piano, nothing keeps the model from forgetting real pianos.", warning=True)
    piano_paths = [example.audio_path for example in load_examples(args.piano)] if args.piano else []
    return KeyboardsTrainer(config, demucs_path, piano_paths)
