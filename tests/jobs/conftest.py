import pytest
from sqlalchemy import create_engine, text

from pianoscript_jobs.db import schema
from tests.support import servers


@pytest.fixture(scope="package")
def postgres_url():
    if not servers.find_postgres_directory():
        pytest.skip("needs PostgreSQL's server programs (Debian's postgresql)")
    with servers.run_postgres() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """The URL of an empty database."""
    url = request.getfixturevalue("postgres_url") if request.param == "postgresql" else f"sqlite:///{tmp_path}/jobs.db"
    yield url
    with (engine := create_engine(url)).begin() as connection:
        schema.metadata.drop_all(connection)
        connection.execute(text("DROP TABLE alembic_version"))
    engine.dispose()
