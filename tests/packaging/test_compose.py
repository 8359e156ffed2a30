"""The compose file and the Dockerfile, checked without a Docker engine."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from pianoscript.inference.self_test import EXAMPLE_AUDIO
from tests.support.commands import ROOT, make_environment
from tests.support.servers import ServiceHarness, wait_until

pytestmark = pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs docker-compose, version 2 or later")


DOCKERFILE = (ROOT / "Dockerfile").read_text()
IMAGE_DIRECTORIES = dict(re.findall(r"(PIANOSCRIPT_\w+)=(/\S+)", DOCKERFILE))
CPU_FILE = "docker-compose.cpu.yml"


def load_config(*override_files):
    options = [part for file in ("docker-compose.yml", *override_files) for part in ("-f", file)]
    command = ["docker-compose", "--env-file", os.devnull, *options, "config", "--format", "json"]
    return json.loads(subprocess.check_output(command, cwd=ROOT, env=make_environment()))


def get_volume_name(service, variable):
    """Return the writable volume that `service` mounts at the directory in `variable`, or None."""
    directory = (IMAGE_DIRECTORIES | service.get("environment", {}))[variable]
    mounts = [mount for mount in service.get("volumes", []) if not mount.get("read_only")]
    return next((mount.get("source") for mount in mounts if mount["target"] == directory), None)


def test_only_the_api_is_published_and_redis_is_on_the_inner_network():
    config = load_config()
    services = config["services"]
    published_hosts = [
        (name, port["host_ip"]) for name, service in services.items() for port in service.get("ports", [])
    ]
    assert published_hosts == [("api", "127.0.0.1")]
    assert (list(services["redis"]["networks"]), config["networks"]["inner"]["internal"]) == (["inner"], True)
    for name in services.keys() - {"weights"}:
        assert services[name]["restart"] == "unless-stopped"
        assert services[name]["healthcheck"]


@pytest.mark.parametrize("override_files", [[], [CPU_FILE]], ids=["gpu", "cpu"])
def test_the_worker_shares_jobs_with_the_api_and_checkpoints_with_the_downloader(override_files):
    services = load_config(*override_files)["services"]
    for name in ("api", "worker"):
        assert get_volume_name(services[name], "PIANOSCRIPT_DATA") == "data", name
    for name in ("weights", "worker"):
        assert get_volume_name(services[name], "PIANOSCRIPT_CHECKPOINTS") == "checkpoints", name


def test_the_gpu_is_the_default_and_one_file_removes_it_and_selects_the_cpu_build():
    (gpu,) = load_config()["services"]["worker"]["deploy"]["resources"]["reservations"]["devices"]
    assert gpu["driver"] == "nvidia"
    services = load_config(CPU_FILE)["services"]
    assert "deploy" not in services["worker"]
    assert services["worker"]["build"] == services["weights"]["build"]
    ((argument_name, index_url),) = services["worker"]["build"]["args"].items()
    assert f"\nARG {argument_name}\n" in DOCKERFILE
    assert index_url.endswith("/cpu")


@pytest.mark.skipif(not shutil.which("dockerfile-utils"), reason="needs dockerfile-utils, from npm")
def test_the_dockerfile_passes_its_linter_and_no_image_runs_as_root():
    assert subprocess.check_output(["dockerfile-utils", "lint", ROOT / "Dockerfile"], text=True).strip() == ""
    images = DOCKERFILE.split("\nFROM ")[1:]
    assert [re.findall(r"^USER (\S+)", image, re.MULTILINE)[-1] for image in images] == ["10001", "10001"]


@pytest.mark.skipif(not shutil.which("redis-server"), reason="needs redis-server")
def test_each_services_exact_command_runs_and_a_failed_download_still_gives_a_score(tmp_path, namespace_command):
    """Call `run_stack` in a network namespace, where the configured ports are free and no download can succeed."""
    (tmp_path / "services.json").write_text(json.dumps(load_config()["services"]))
    subprocess.run([*namespace_command, sys.executable, "-m", __name__, tmp_path], cwd=ROOT, check=True)
    assert json.loads((tmp_path / "job.json").read_text())["summary"]["model"] == "builtin"


@pytest.fixture
def namespace_command():
    prefix = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("needs a network namespace: root, unshare and iproute2")
    return prefix


def run_stack(directory):
    """Run each service in `directory`/services.json as a process, submit a job, and write it to job.json."""
    services = json.loads((directory / "services.json").read_text())

    def build_variables(name):
        service = services[name]
        configured = {
            key: value.replace("//redis:", "//127.0.0.1:") for key, value in service.get("environment", {}).items()
        }
        # As in containers, two services see the same files only where they mount the same volume.
        directories = {
            variable: str(directory / (get_volume_name(service, variable) or f"{name}-{variable}"))
            for variable in IMAGE_DIRECTORIES
        }
        # .ci/run names environments that it installed with the Dockerfile's own steps.
        image = service.get("build", {}).get("target", "")
        bin_directory = os.environ.get(f"IMAGE_{image.upper()}_BIN", Path(sys.executable).parent)
        overrides = {"PIANOSCRIPT_MIRROR": "http://127.0.0.1:9", "PATH": f"{bin_directory}:{os.environ['PATH']}"}
        return make_environment() | configured | directories | overrides

    def is_healthy(name):
        command = services[name]["healthcheck"]["test"][1:]
        return subprocess.run(command, env=build_variables(name), cwd=directory, capture_output=True).returncode == 0

    with ServiceHarness(directory) as harness:
        assert harness.start_process(services["weights"]["command"], build_variables("weights")).wait() == 0
        for name in ("redis", "api", "worker"):
            harness.start_process(services[name]["command"], build_variables(name))
        for name in ("redis", "api", "worker"):
            wait_until(lambda name=name: is_healthy(name))
        api_key = (directory / "data/api-key").read_text().strip()
        harness.http = httpx.Client(base_url="http://127.0.0.1:8000", trust_env=False)
        assert harness.http.get("/v1/jobs").status_code == 401
        harness.http.headers["Authorization"] = f"Bearer {api_key}"
        job = harness.wait_for_job(harness.submit_job(EXAMPLE_AUDIO, end="8"), status="done")
        assert harness.http.get(f"/v1/jobs/{job['id']}/audio").is_success
        assert "The worker has these models: builtin." in harness.log
        assert api_key not in harness.log
        (directory / "job.json").write_text(json.dumps(job))


if __name__ == "__main__":
    run_stack(Path(sys.argv[1]))
