"""`pianoscript drums train hits`, `samples`, `groove` and `reading`"""

import argparse
from pathlib import Path

from pianoscript.models.runtime import prepare_torch
from pianoscript_service.cli.shared_options import AddParser, add_material_option
from pianoscript_service.cli.terminal import print_error, print_line
from pianoscript_service.cli.training import (
    add_initial_weights_option,
    add_training_options,
    build_training_config,
    make_step_logger,
)

NO_MATERIAL_WARNING = "With no --material, every kit is a drum machine and every band is synthetic."


def register_training_commands(add_parser: AddParser) -> None:
    parser = add_parser("hits", help="train the network that finds the hits in a band")
    add_material_option(parser)
    add_initial_weights_option(parser)
    add_training_options(parser, Path("out/hits"))
    parser.set_defaults(run=run_train_hits_command)

    parser = add_parser("samples", help="train the network that names single hits")
    parser.add_argument("sources", type=Path, help="the directory that `pianoscript material` takes")
    parser.add_argument("--compare", action="store_true", help="train a CNN, an RNN and an SVM too")
    add_training_options(parser, Path("out/samples"))
    parser.set_defaults(run=run_train_samples_command)

    parser = add_parser("groove", help="train and compare the style models, and draw the map")
    parser.add_argument("dataset", type=Path, help="the Groove MIDI Dataset's directory, which holds info.csv")
    add_material_option(parser)
    add_training_options(parser, Path("out/groove"), single_run=False)
    parser.set_defaults(run=run_train_groove_command)

    parser = add_parser("reading", help="train the reader of drum bars, on bars that it engraves")
    add_initial_weights_option(parser, "a run's weights.safetensors")
    add_training_options(parser, Path("out/drum-reading"), cpu_only=True)
    parser.set_defaults(run=run_train_reading_command)


def run_train_hits_command(args: argparse.Namespace) -> int:
    prepare_torch()
    from pianoscript.training.drums.hits.trainer import HitTrainer
    from pianoscript.training.trainer import run_training

    config = build_training_config(args, steps=4400, batch_size=18)
    if config.assets_directory is None:
        print_error(NO_MATERIAL_WARNING, warning=True)
    print_line(f"The weights are in {run_training(HitTrainer(config), make_step_logger(config))}")
    return 0


def run_train_samples_command(args: argparse.Namespace) -> int:
    prepare_torch()
    from pianoscript.training.drums.samples.dataset import read_one_shots
    from pianoscript.training.drums.samples.trainer import compare_models

    config = build_training_config(args, steps=800, batch_size=48)
    dataset, log_step = read_one_shots(args.sources), make_step_logger(config)
    for name, split, accuracy, count in compare_models(config, dataset, log_step, with_baselines=args.compare):
        split_label = "random split" if split == "random" else "unseen kits"
        print_line(f"{name}, {split_label}: {accuracy:.1%} of {count} hits right")
    print_line(f"The weights to ship are in {config.output_directory / 'vit-random'}")
    return 0


def run_train_groove_command(args: argparse.Namespace) -> int:
    prepare_torch()
    from pianoscript.training.drums.groove.recipe import train_groove

    if args.material is None:
        print_error(NO_MATERIAL_WARNING, warning=True)
    files = train_groove(args.dataset, build_training_config(args, steps=6000, batch_size=96), print_line)
    print_line(f"{', '.join(file.name for file in files)} are in {args.out}")
    return 0


def run_train_reading_command(args: argparse.Namespace) -> int:
    prepare_torch()
    from pianoscript.training.drums.omr.trainer import OmrTrainer, export_onnx
    from pianoscript.training.trainer import run_training

    config = build_training_config(args, steps=6000, batch_size=16)
    print_line(f"The weights are in {export_onnx(run_training(OmrTrainer(config), make_step_logger(config)))}")
    return 0
