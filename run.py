#!/usr/bin/env python3
"""Run PianoScript from a clone, creating its virtual environment on first use.

python3 run.py ARGS         runs `pianoscript ARGS`
python3 run.py test [...]   runs lint, type checks and the tests; further arguments go to pytest

Any Python from 3.6 can start this file, so it keeps to that syntax and to the standard library. uv finds or downloads
the interpreter in `.python-version`, and installs the versions in `constraints.txt` from wheels.
"""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
SCRIPTS_DIRECTORY_NAME = "Scripts" if os.name == "nt" else "bin"
VENV_DIRECTORY = ROOT / ".venv"
VENV_PYTHON = VENV_DIRECTORY / SCRIPTS_DIRECTORY_NAME / ("python.exe" if os.name == "nt" else "python")
PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()
MIN_UV_VERSION = (0, 14)  # The oldest release that these commands have run with.
UV_INSTALL_URL = "https://docs.astral.sh/uv/getting-started/installation/"
TORCH_CPU_INDEX_URL = os.environ.get("PIANOSCRIPT_TORCH_CPU_INDEX", "https://download.pytorch.org/whl/cpu")


def read_output(*command: object) -> str:
    """Return the standard output of `command`, or an empty string if it cannot start or fails."""
    try:
        return subprocess.check_output([str(part) for part in command], stderr=subprocess.DEVNULL).decode().strip()
    except (OSError, subprocess.CalledProcessError):
        return ""


def run_setup_command(*command: object, quiet: bool = False, **default_variables: str) -> bool:
    """Run `command` in the clone and return whether it succeeded. Its output goes to stderr, unless `quiet`."""
    output = subprocess.DEVNULL if quiet else sys.stderr
    variables = {**default_variables, **os.environ}
    return subprocess.call([str(part) for part in command], cwd=ROOT, env=variables, stdout=output, stderr=output) == 0


def find_or_install_uv() -> str:
    """Return the path of a recent uv: the one on PATH, or else one that is installed in `.uv`."""
    scripts_directory = ROOT / ".uv" / SCRIPTS_DIRECTORY_NAME
    local_uv = str(scripts_directory / "uv")
    for uv in ("uv", local_uv):
        version_words = read_output(uv, "--version").split()
        if version_words and tuple(map(int, version_words[1].split(".")[:2])) >= MIN_UV_VERSION:
            return uv
    pip_arguments = ["install", "--quiet", "--disable-pip-version-check", "--only-binary", ":all:"]
    if not (
        run_setup_command(sys.executable, "-m", "venv", "--clear", scripts_directory.parent, quiet=True)
        and run_setup_command(scripts_directory / "python", "-m", "pip", *pip_arguments, "-c", "constraints.txt", "uv")
    ):
        sys.exit(f"Could not install uv with {sys.executable}. Install it from {UV_INSTALL_URL} and run this again.")
    return local_uv


def has_nvidia_gpu() -> bool:
    return "GPU" in read_output("nvidia-smi", "--list-gpus")


def install_requirements(uv: str, extras: "list[str]") -> None:
    install_command = [uv, "pip", "install", "--python", VENV_PYTHON, "--only-binary", ":all:", "-c", "constraints.txt"]
    if sys.platform == "linux" and not has_nvidia_gpu():
        # PyPI's Linux build of torch depends on gigabytes of CUDA libraries. The next step keeps an installed build.
        command = [*install_command, "--no-deps", "--default-index", TORCH_CPU_INDEX_URL, "torch"]
        if not run_setup_command(*command, quiet=True, UV_HTTP_RETRIES="1", UV_HTTP_CONNECT_TIMEOUT="3"):
            print(f"Could not get torch's CPU build from {TORCH_CPU_INDEX_URL}; using PyPI's build.", file=sys.stderr)
    project = f".[{','.join(extras)}]"
    if not run_setup_command(*install_command, "-b", "constraints.txt", "-e", project, UV_HTTP_TIMEOUT="180"):
        sys.exit("The installation failed, for the reason that uv gives above. Run the same command to try again.")


def prepare_environment(extras: "list[str]") -> None:
    """Make `.venv` hold the project with `extras`, on `PYTHON_VERSION`.

    A stamp file for each extra records a hash of the requirements and of the clone's path, so an environment that is
    up to date needs neither uv nor the network.
    """
    inputs = b"".join((ROOT / name).read_bytes() for name in (".python-version", "pyproject.toml", "constraints.txt"))
    fingerprint = hashlib.sha256(inputs + bytes(ROOT)).hexdigest()
    stamp_paths = [VENV_DIRECTORY / f".installed-{extra}" for extra in extras]
    has_interpreter = read_output(VENV_PYTHON, "--version").startswith(f"Python {PYTHON_VERSION}.")
    if has_interpreter and all(path.exists() and path.read_text() == fingerprint for path in stamp_paths):
        return
    print(f"Setting up {VENV_DIRECTORY} with Python {PYTHON_VERSION}. This can take a few minutes.", file=sys.stderr)
    uv = find_or_install_uv()
    venv_command = [uv, "venv", "--quiet", "--clear", "--relocatable", "--python", PYTHON_VERSION, VENV_DIRECTORY]
    if not has_interpreter and not run_setup_command(*venv_command):
        sys.exit(
            f"Could not set up Python {PYTHON_VERSION}. Install it from https://www.python.org and run this again."
        )
    install_requirements(uv, extras)
    for path in stamp_paths:
        path.write_text(fingerprint)


def run_checks(pytest_arguments: "list[str]") -> int:
    """Run every check, also after one fails. Without `pytest_arguments`, two processes share the test files."""
    checks = [
        ["ruff", "check"],
        ["ruff", "format", "--check"],
        ["mypy"],
        ["lint-imports"],
        ["pytest", *(pytest_arguments or ["--numprocesses", "2", "--dist", "loadfile"])],
    ]
    statuses = [subprocess.call([str(VENV_PYTHON.with_name(tool)), *options], cwd=ROOT) for tool, *options in checks]
    return int(any(statuses))


def main(arguments: "list[str]") -> int:
    if arguments[:1] == ["test"]:
        prepare_environment(["listen", "train", "dev"])
        return run_checks(arguments[1:])
    needs_training = arguments[:1] in (["train"], ["evaluate"], ["material"]) or arguments[:2] == ["drums", "train"]
    prepare_environment(["listen", "train"] if needs_training else ["listen"])
    command = [str(VENV_PYTHON), "-P", "-m", "pianoscript_service", *arguments]
    if os.name != "nt":
        os.execv(command[0], command)  # Replace this process, so that signals reach the command.
    process = subprocess.Popen(command)
    while True:
        try:
            return process.wait()
        except KeyboardInterrupt:  # Windows sends Ctrl-C to the command too: wait for its shutdown.
            continue


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
