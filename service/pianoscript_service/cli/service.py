"""`pianoscript serve` and `pianoscript worker`. The service's libraries are imported only when one runs."""

import argparse
import os
import socket
from typing import TYPE_CHECKING

from pianoscript import Models
from pianoscript_service.cli.shared_options import AddParser, add_device_options
from pianoscript_service.cli.terminal import print_line

if TYPE_CHECKING:
    from pianoscript_jobs.store import Store


def register_commands(add_parser: AddParser) -> None:
    serve_parser = add_parser("serve", help="run the REST service, with a worker")
    serve_parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (%(default)s)")
    serve_parser.add_argument("--port", type=int, default=8000, help="%(default)s")
    serve_parser.add_argument("--no-worker", action="store_true", help="leave the jobs to `pianoscript worker`")
    serve_parser.add_argument(
        "--no-key", action="store_true", help="let any local program in without the API key; never use behind a proxy"
    )
    serve_parser.set_defaults(run=run_serve_command)
    worker_parser = add_parser("worker", help="run jobs for a service")
    worker_parser.add_argument("--check", action="store_true", help="exit 0 if a worker on this machine is ready")
    worker_parser.add_argument("--parent", type=int, help=argparse.SUPPRESS)
    worker_parser.add_argument("--id", help=argparse.SUPPRESS)
    worker_parser.set_defaults(run=run_worker_command)
    for parser in (serve_parser, worker_parser):
        parser.add_argument("--data", metavar="DIR", help="where jobs and their files are kept")
        add_device_options(parser)


def run_serve_command(args: argparse.Namespace) -> int:
    from pianoscript_service.server import run_server

    return run_server(
        _open_store(args), args.host, args.port, with_worker=not args.no_worker, require_key=not args.no_key
    )


def run_worker_command(args: argparse.Namespace) -> int:
    store = _open_store(args)
    if args.check:
        is_ready = any(worker.host == socket.gethostname() for worker in store.workers.list_ready_workers())
        print_line("Ready." if is_ready else "No worker on this machine is ready.")
        return not is_ready
    from pianoscript_jobs.storage import generate_id
    from pianoscript_worker.main import run_worker

    if args.device not in ("auto", "cpu"):
        _ = Models(device=args.device).device  # Raises if that GPU is missing.
    return run_worker(store, args.id or generate_id(), args.parent)


def _open_store(args: argparse.Namespace) -> Store:
    from pianoscript_jobs.background import start_logging
    from pianoscript_jobs.config.settings import load_settings
    from pianoscript_jobs.store import Store

    # Pass the options as environment variables, so that child processes inherit them.
    for name in ("data", "device", "full_precision"):
        if value := getattr(args, name):
            os.environ[f"PIANOSCRIPT_{name.upper()}"] = str(value)
    start_logging()
    return Store(load_settings())
