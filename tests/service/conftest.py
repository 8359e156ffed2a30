import shutil

import pytest

from tests.support import music, servers


@pytest.fixture(scope="session")
def hymn_file(tmp_path_factory):
    return music.save_midi(
        tmp_path_factory.mktemp("hymn") / "hymn.mid", music.make_hymn_notes(music.make_beat_times(16))
    )


@pytest.fixture(scope="session")
def postgres_url():
    if not servers.find_postgres_directory():
        pytest.skip("needs PostgreSQL's server programs (Debian's postgresql)")
    with servers.run_postgres() as url:
        yield url


@pytest.fixture(scope="session")
def needs_redis():
    if not shutil.which("redis-server"):
        pytest.skip("needs redis-server")


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """A running `pianoscript serve` that a module's tests share."""
    with servers.ServiceHarness(tmp_path_factory.mktemp("service")) as service:
        service.server = service.start_server()
        service.wait_until_ready()
        yield service
