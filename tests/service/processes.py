"""Suspends the service's processes outside any transaction: one that held a database lock would block the others."""

import sqlite3
from contextlib import closing

import psutil
import psycopg

from tests.support.servers import TIMEOUT_S, wait_until

ACTIVE_SESSIONS_QUERY = """
    SELECT pid FROM pg_stat_activity
    WHERE backend_type = 'client backend' AND state <> 'idle' AND pid <> pg_backend_pid()
"""


def suspend_job_process(service, process):
    with closing(sqlite3.connect(service.settings["data"] / "jobs.db", timeout=TIMEOUT_S)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        _suspend_processes([process])


def suspend_postgres_clients(database_url, processes):
    with psycopg.connect(database_url, autocommit=True) as connection:
        _suspend_processes(processes)
        while connection.execute(ACTIVE_SESSIONS_QUERY).fetchone():
            for process in processes:
                process.resume()
            _suspend_processes(processes)


def _suspend_processes(processes):
    for process in processes:
        process.suspend()
    wait_until(lambda: all(process.status() == psutil.STATUS_STOPPED for process in processes))
