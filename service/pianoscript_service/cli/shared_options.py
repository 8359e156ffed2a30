"""Command-line options and argparse types that several subcommands share. Times are parsed to seconds."""

import argparse
import os
from collections.abc import Callable
from pathlib import Path

from pianoscript import InputError, Models
from pianoscript.core.options import parse_time
from pianoscript_jobs.config.paths import get_checkpoints_directory

type AddParser = Callable[..., argparse.ArgumentParser]


def make_argument_type(parse: Callable[[str], object]) -> Callable[[str], object]:
    """Wrap `parse` as an argparse `type`, so that its InputError is reported with the option's name."""

    def parse_argument(text: str) -> object:
        try:
            return parse(text)
        except InputError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return parse_argument


def make_positive_type(parse: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:  # argparse prints this name when `parse` raises: "invalid number value".
        if not (value := parse(text)) > 0:
            raise argparse.ArgumentTypeError(f"must be greater than 0, got {text}")
        return value

    return number


def add_time_range_options(parser: argparse.ArgumentParser) -> None:
    time_type = make_argument_type(parse_time)
    parser.add_argument("--start", type=time_type, default=0.0, metavar="TIME", help="as 95, 1:35 or 0:01:35")
    parser.add_argument("--end", type=time_type, metavar="TIME")


def add_material_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--material", type=Path, metavar="FOLDER", help="from `pianoscript material`")


def add_device_options(parser: argparse.ArgumentParser, *, precision: bool = True) -> None:
    parser.add_argument(
        "--device",
        default=os.environ.get("PIANOSCRIPT_DEVICE") or "auto",
        help="auto (CUDA when present), cpu, cuda or cuda:N",
    )
    if precision:
        parser.add_argument("--full-precision", action="store_true", help="float32, even where bfloat16 is faster")


def create_models(args: argparse.Namespace) -> Models:
    return Models(get_checkpoints_directory(), device=args.device, full_precision=args.full_precision)
