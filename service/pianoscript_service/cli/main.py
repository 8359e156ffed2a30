"""Entry point of the `pianoscript` command. Standard output and standard error are UTF-8.

The exit status is 0 on success, 1 after an expected error (printed without a traceback), 2 for invalid usage and
130 after an interrupt.
"""

import argparse
import atexit
import gc
import io
import sys
from collections.abc import Sequence
from importlib.metadata import version

from pianoscript import PianoScriptError
from pianoscript_service.cli import drums, evaluate, models, service, training, transcribe
from pianoscript_service.cli.terminal import format_error, print_error

EXIT_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    # On Windows a pipe defaults to a legacy code page such as cp1252, which cannot encode "♭" or many titles.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # At the default threshold, garbage collection of torch's and music21's objects takes a tenth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    parser = argparse.ArgumentParser(
        prog="pianoscript", description="From a recording of the band to what the keyboards played."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('pianoscript')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    transcribe.register_commands(commands.add_parser)
    drums.register_commands(commands.add_parser)
    service.register_commands(commands.add_parser)
    models.register_commands(commands.add_parser)
    evaluate.register_commands(commands.add_parser)
    training.register_commands(commands.add_parser)
    args = parser.parse_args(argv)
    try:
        return int(args.run(args))
    except (PianoScriptError, OSError) as error:
        print_error(format_error(error))
        return 1
    except KeyboardInterrupt:
        print_error("Stopped.")
        return EXIT_INTERRUPTED
