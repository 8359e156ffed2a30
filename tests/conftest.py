import pytest
from hypothesis import HealthCheck, settings

import pianoscript
from pianoscript.inference.self_test import EXAMPLE_AUDIO
from pianoscript.models.runtime import prepare_torch

prepare_torch()
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def checkpoints(tmp_path_factory):
    from tests.support.random_weights import write_checkpoints

    return write_checkpoints(tmp_path_factory.mktemp("checkpoints"))


@pytest.fixture(scope="session")
def models():
    return pianoscript.Models(device="cpu")


@pytest.fixture(scope="session")
def example(models):
    return pianoscript.transcribe(EXAMPLE_AUDIO, pianoscript.Options(title="Amazing Grace"), models=models)
