"""run.py with the real uv and pip, on a miniature project whose dependencies come from package indexes on loopback."""

import functools
import http.server
import json
import os
import socket
import subprocess
import sys
import threading
import zipfile
from pathlib import Path

import pytest

from tests.support.commands import ROOT

UV = Path(sys.executable).with_name("uv")
PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()
MAIN_MODULE = """
import importlib.metadata, json, sys
packages = {package.name: package.version for package in importlib.metadata.distributions()}
print(json.dumps({"python": "%d.%d" % sys.version_info[:2], "arguments": sys.argv[1:], "packages": packages}))
sys.exit(3 if "fail" in sys.argv else 0)
"""
BUILD_BACKEND = """
import pathlib, shutil
def build_editable(wheel_directory, config_settings=None, metadata_directory=None):
    return pathlib.Path(shutil.copy(next(pathlib.Path().glob("*.whl")), wheel_directory)).name
"""
PYPROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses shell scripts, and Linux's choice of torch build")


def write_wheel(directory, name, version, metadata_lines=(), files=None):
    directory.mkdir(parents=True, exist_ok=True)
    metadata_directory = f"{name}-{version}.dist-info"
    metadata = "\n".join(["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *metadata_lines])
    contents = (files or {}) | {
        f"{metadata_directory}/METADATA": metadata,
        f"{metadata_directory}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    record_name = f"{metadata_directory}/RECORD"
    contents[record_name] = "".join(f"{file_name},,\n" for file_name in [*contents, record_name])
    with zipfile.ZipFile(directory / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        for file_name, text in contents.items():
            entry = zipfile.ZipInfo(file_name)
            entry.external_attr = 0o100755 << 16
            wheel.writestr(entry, text)


@pytest.fixture(scope="module")
def index_url(tmp_path_factory):
    """Serve `/main`, which stands for PyPI, and `/cpu`, which stands for PyTorch's CPU index."""
    directory = tmp_path_factory.mktemp("indexes")
    for version in ("1.0", "2.0"):
        write_wheel(directory / "main/torch", "torch", version, ["Requires-Dist: cuda"])
        write_wheel(directory / "cpu/torch", "torch", f"{version}+cpu")
    write_wheel(directory / "main/cuda", "cuda", "1.0")
    write_wheel(directory / "main/scipy", "scipy", "1.0")
    write_wheel(directory / "main/uv", "uv", "1.0", files={"uv-1.0.data/scripts/uv": f'#!/bin/sh\nexec "{UV}" "$@"\n'})
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=directory)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def refusing_url():
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound_socket.getsockname()[1]}"


class Clone:
    """A project with the real run.py, on a machine whose PATH has only uv and the required Python."""

    def __init__(self, temp_directory, index_url):
        self.directory, self.bin_directory = temp_directory / "my clone é", temp_directory / "bin"
        metadata_lines = [
            "Provides-Extra: listen",
            "Provides-Extra: train",
            "Requires-Dist: torch; extra == 'listen'",
            "Requires-Dist: scipy; extra == 'train'",
        ]
        write_wheel(self.directory, "miniature", "1.0", metadata_lines, {"pianoscript_service.py": MAIN_MODULE})
        for name in ("run.py", ".python-version"):
            (ROOT / name).copy_into(self.directory)
        (self.directory / "backend.py").write_text(BUILD_BACKEND)
        (self.directory / "pyproject.toml").write_text(PYPROJECT)
        (self.directory / "constraints.txt").write_text("torch==1.0\n")
        self.bin_directory.mkdir()
        (self.bin_directory / "uv").symlink_to(UV)
        (self.bin_directory / f"python{PYTHON_VERSION}").symlink_to(Path(sys.executable).resolve())
        self.variables = {
            "HOME": str(temp_directory),
            "PATH": str(self.bin_directory),
            "PIANOSCRIPT_TORCH_CPU_INDEX": f"{index_url}/cpu",
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_INDEX_URL": f"{index_url}/main",
            "UV_DEFAULT_INDEX": f"{index_url}/main",
            "UV_PYTHON_DOWNLOADS": "never",
        }

    def write_program(self, name, output):
        (path := self.bin_directory / name).unlink(missing_ok=True)
        path.write_text(f"#!/bin/sh\necho '{output}'\n")
        path.chmod(0o755)

    def run_script(self, *arguments, python=sys.executable):
        command = [python, self.directory / "run.py", *arguments]
        return subprocess.run(command, env=self.variables, cwd=self.bin_directory, capture_output=True, text=True)

    def get_report(self, *arguments, python=sys.executable):
        """Return what MAIN_MODULE printed, which must be all of the standard output."""
        result = self.run_script(*arguments, python=python)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)


@pytest.fixture
def clone(tmp_path, index_url):
    return Clone(tmp_path, index_url)


@pytest.fixture(scope="module", params=["<", ">"], ids=["older", "newer"])
def other_python(request):
    bound = f"<{PYTHON_VERSION}" if request.param == "<" else f">={sys.version_info.major}.{sys.version_info.minor + 1}"
    result = subprocess.run([UV, "python", "find", "--system", "--no-project", bound], capture_output=True, text=True)
    if result.returncode:
        pytest.skip(f"needs a Python {bound}")
    command = [result.stdout.strip(), "-c", "import sys; print(sys.executable)"]  # Behind any version manager's shim.
    return subprocess.check_output(command, text=True).strip()


def test_another_python_starts_the_required_one_and_replaces_its_own_environment(clone, other_python):
    subprocess.run([other_python, "-m", "venv", "--without-pip", clone.directory / ".venv"], check=True)
    report = clone.get_report("transcribe", "a song.mp3", python=other_python)
    assert (report["python"], report["arguments"]) == (PYTHON_VERSION, ["transcribe", "a song.mp3"])


def test_an_environment_whose_interpreter_was_removed_is_rebuilt(clone):
    clone.get_report()
    (interpreter := clone.directory / ".venv/bin/python").unlink()
    interpreter.symlink_to(clone.directory / "removed")
    assert "miniature" in clone.get_report()["packages"]


def test_a_current_environment_needs_no_uv_and_passes_on_the_exit_status(clone):
    clone.get_report()
    (clone.bin_directory / "uv").unlink()
    result = clone.run_script("fail")
    assert (result.returncode, result.stderr) == (3, "")


def test_a_changed_lock_and_a_training_command_each_update_the_environment(clone):
    assert clone.get_report()["packages"] == {"miniature": "1.0", "torch": "1.0+cpu"}
    (clone.directory / "constraints.txt").write_text("torch==2.0\n")
    assert clone.get_report()["packages"] == {"miniature": "1.0", "torch": "2.0+cpu"}
    assert clone.get_report("drums", "train")["packages"] == {"miniature": "1.0", "torch": "2.0+cpu", "scipy": "1.0"}


def test_a_machine_with_an_nvidia_gpu_gets_the_cuda_build(clone):
    clone.write_program("nvidia-smi", "GPU 0: NVIDIA GeForce RTX 4060")
    assert clone.get_report()["packages"] == {"miniature": "1.0", "torch": "1.0", "cuda": "1.0"}


def test_an_unreachable_cpu_index_is_reported_and_the_main_index_is_used(clone, refusing_url):
    clone.variables["PIANOSCRIPT_TORCH_CPU_INDEX"] = refusing_url
    result = clone.run_script()
    assert f"Could not get torch's CPU build from {refusing_url}" in result.stderr
    assert json.loads(result.stdout)["packages"]["torch"] == "1.0"


def test_uv_is_installed_when_the_one_on_path_is_too_old(clone):
    clone.write_program("uv", "uv 0.4.30")
    assert clone.get_report()["python"] == PYTHON_VERSION
    assert (clone.directory / ".uv/bin/uv").exists()


def test_one_line_says_how_to_get_uv_when_it_cannot_be_installed(clone, index_url):
    (clone.bin_directory / "uv").unlink()
    clone.variables["PIP_INDEX_URL"] = f"{index_url}/empty"
    result = clone.run_script()
    assert result.returncode == 1
    assert "Install it from https://docs.astral.sh/uv/" in result.stderr.splitlines()[-1]


def test_one_line_says_how_to_get_python_and_the_old_environment_is_intact(clone):
    clone.get_report()
    (clone.directory / ".python-version").write_text("3.99\n")
    result = clone.run_script()
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith("Could not set up Python 3.99. Install it from")
    assert (clone.directory / ".venv/bin/python").exists()


def test_a_failed_installation_is_retried_by_the_next_run(clone, index_url):
    clone.variables["UV_DEFAULT_INDEX"] = f"{index_url}/empty"
    result = clone.run_script("train")
    assert (result.returncode, result.stdout) == (1, "")
    assert "Run the same command to try again" in result.stderr
    clone.variables["UV_DEFAULT_INDEX"] = f"{index_url}/main"
    assert "scipy" in clone.get_report("train")["packages"]
