"""Opens the database, SQLite or PostgreSQL, and migrates it to the current schema."""

import sqlite3
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock
from sqlalchemy import Engine, create_engine, event, false, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from pianoscript import PianoScriptError
from pianoscript_jobs.config.settings import Settings
from pianoscript_jobs.db.schema import jobs, workers
from pianoscript_jobs.errors import UnavailableError

LOCK_TIMEOUT_MS, PROBE_LOCK_TIMEOUT_MS = 30_000, 3_000
"""How long a write waits for SQLite's lock, and how long `check_database` waits for a lock."""


def open_database(settings: Settings) -> Engine:
    settings.data.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        engine = _create_engine(settings.resolved_database_url)
        with FileLock(settings.data / "migration.lock"), engine.begin() as connection:
            if engine.name == "sqlite":  # sqlite3 would otherwise autocommit each DDL statement.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
            command.upgrade(config, "head")
    except ArgumentError:
        raise PianoScriptError("PIANOSCRIPT_DATABASE_URL is not a sqlite:// or postgresql:// URL.") from None
    except DBAPIError as error:
        raise PianoScriptError(f"The job database cannot be opened: {str(error.orig).splitlines()[0]}") from error
    except CommandError as error:
        raise PianoScriptError("The job database was written by a newer PianoScript; upgrade this one.") from error
    return engine


def check_database(engine: Engine) -> None:
    """Raise UnavailableError unless the tables can be locked for writing. Changes no row."""
    is_sqlite = engine.name == "sqlite"
    try:
        with engine.connect() as connection:
            setting = "PRAGMA busy_timeout" if is_sqlite else "SET LOCAL lock_timeout"
            connection.exec_driver_sql(f"{setting} = {PROBE_LOCK_TIMEOUT_MS}")
            try:
                for table in (jobs, workers):
                    connection.execute(table.delete().where(false()))
            finally:
                if is_sqlite:
                    connection.exec_driver_sql(f"{setting} = {LOCK_TIMEOUT_MS}")
    except DBAPIError as error:
        raise UnavailableError(f"The job database cannot be written: {str(error.orig).splitlines()[0]}.") from error


def _create_engine(url: str) -> Engine:
    if make_url(url).get_backend_name() != "sqlite":
        return create_engine(url, pool_pre_ping=True, connect_args={"connect_timeout": 5})
    engine = create_engine(url, connect_args={"timeout": LOCK_TIMEOUT_MS / 1000})

    @event.listens_for(engine, "connect")
    def configure_connection(connection: sqlite3.Connection, connection_record: object) -> None:
        # With WAL a writer never blocks readers; with FULL a commit survives a power failure.
        connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL")
        connection.create_function("lower", 1, str.lower, deterministic=True)  # SQLite's folds only ASCII.

    return engine
