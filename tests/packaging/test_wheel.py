"""The wheel holds every file of the packages, and the lock covers every library that they import."""

import ast
import importlib.metadata
import re
import subprocess
import sys
import tomllib
import zipfile

import pytest
from packaging.utils import canonicalize_name

from tests.support.commands import ROOT, make_environment

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PACKAGE_DIRECTORIES = [path.parent for path in ROOT.glob("*/pianoscript*/__init__.py")]


@pytest.fixture(scope="module")
def site_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", directory], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(directory.glob("*.whl"))) as wheel:
        wheel.extractall(directory / "site")
    return directory / "site"


def test_the_wheel_holds_every_file_of_every_package(site_directory):
    expected_paths = [
        path.relative_to(package.parent)
        for package in PACKAGE_DIRECTORIES
        for path in package.rglob("*.*")
        if "__pycache__" not in path.parts and not path.name.startswith(".")
    ]
    assert any(path.suffix == ".safetensors" for path in expected_paths)
    assert [path for path in expected_paths if not (site_directory / path).exists()] == []


def test_the_wheel_transcribes_outside_the_checkout(site_directory, tmp_path):
    program = (
        "import pianoscript; from pianoscript_service.cli.main import main;"
        "print(pianoscript.__file__); raise SystemExit(main(['models', 'verify']))"
    )
    variables = make_environment() | {"PYTHONPATH": str(site_directory)}
    output = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=variables, text=True)
    assert output.startswith(str(site_directory))
    assert "on the example song: passed" in output


def test_the_lock_has_only_pinned_versions_and_covers_every_import():
    lines = [line for line in (ROOT / "constraints.txt").read_text().splitlines() if not line.startswith("#")]
    assert [line for line in lines if not re.fullmatch(r"[a-z0-9-]+==[\w.]+( ; .+)?", line)] == []
    pinned_names = {line.partition("==")[0] for line in lines}
    module_names = set()
    for path in (path for package in PACKAGE_DIRECTORIES for path in package.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                module_names.update(alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                module_names.add(node.module.partition(".")[0])
    module_names -= sys.stdlib_module_names | {package.name for package in PACKAGE_DIRECTORIES}
    distributions = importlib.metadata.packages_distributions()
    assert "torch" in module_names
    assert [
        name for name in module_names if pinned_names.isdisjoint(map(canonicalize_name, distributions.get(name, [])))
    ] == []


def test_separation_imports_without_sphn():
    """pyproject.toml has uv leave out sphn on platforms that have no wheel of it."""
    program = "import sys; sys.modules['sphn'] = None; import pianoscript.models.separation, demucs.htdemucs"
    result = subprocess.run([sys.executable, "-c", program], env=make_environment(), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_every_file_names_the_same_python_version():
    assert {
        PYPROJECT["project"]["requires-python"].removeprefix(">="),
        PYPROJECT["tool"]["mypy"]["python_version"],
        re.search(r"^FROM python:([\d.]+)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)[1],
    } == {(ROOT / ".python-version").read_text().strip()}
