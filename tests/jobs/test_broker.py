"""The SQLite broker delivers each message to one worker's queue, and its tables stay bounded."""

import sqlite3
from contextlib import closing

import pytest

from pianoscript_jobs.broker import MAX_SQLITE_ROWS, create_celery_app, create_worker_queue
from tests.support.jobs import open_store


@pytest.fixture
def store(tmp_path):
    return open_store(tmp_path)


def receive_message(store, worker_id):
    with create_celery_app(store.settings).connection_for_read() as connection:
        return create_worker_queue(worker_id)(connection.default_channel).get(no_ack=True)


def count_rows(store, table):
    with closing(sqlite3.connect(store.settings.data / "broker.db")) as connection:
        return connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def test_delivered_messages_are_deleted(store):
    for _ in range(5):
        store.broker.wake_worker("first")
        assert receive_message(store, "second") is None
        assert receive_message(store, "first")
    assert count_rows(store, "kombu_message") == 1


def test_the_queues_and_unread_messages_of_exited_workers_are_bounded(store):
    for index in range(MAX_SQLITE_ROWS + 10):
        store.broker.wake_worker(f"exited-{index}")
    store.broker.wake_worker("exited-0")
    assert receive_message(store, "exited-0")
    assert count_rows(store, "kombu_queue") <= MAX_SQLITE_ROWS + 1
    assert count_rows(store, "kombu_message") <= MAX_SQLITE_ROWS + 1
