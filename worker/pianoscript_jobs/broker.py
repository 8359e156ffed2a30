"""The Celery app and the broker. Times are in seconds.

Each worker has its own queue. A message only wakes that worker and has no payload, so it may be lost or repeated.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from celery import Celery
from kombu.connection import Connection
from kombu.entity import Exchange, Queue
from kombu.exceptions import KombuError
from kombu.transport import sqlalchemy
from sqlalchemy import delete, func, select

from pianoscript_jobs.config.settings import Settings
from pianoscript_jobs.errors import UnavailableError

TASK_NAME = "pianoscript.work"
BROKER_TIMEOUT_S = 3
REDIS_QUEUE_TTL_S = 600
"""Redis deletes the queue of a worker that has exited after this long."""
MAX_SQLITE_ROWS = 100
"""For each table. SQLite workers share one machine, so far fewer queues and unread messages are ever in use."""


class SqliteChannel(sqlalchemy.Channel):
    """kombu's SQL channel, which by itself only hides a delivered message and never deletes a row."""

    # kombu's base classes disagree on the name of the second parameter.
    def _put(self, queue: str, message: dict[str, Any], **kwargs: object) -> None:  # type: ignore[override]
        with closing(self.session) as session:
            session.execute(delete(self.message_cls).where(~self.message_cls.visible))
            for table in (self.message_cls, self.queue_cls):
                newest_id = session.scalar(select(func.max(table.id))) or 0
                session.execute(delete(table).where(table.id <= newest_id - MAX_SQLITE_ROWS))
            super()._put(queue, message, **kwargs)  # type: ignore[no-untyped-call]


class SqliteTransport(sqlalchemy.Transport):
    Channel = SqliteChannel
    polling_interval = 0.1
    """The default is 1. As a transport option, it would be passed on to `create_engine`, which rejects it."""


def create_celery_app(settings: Settings) -> Celery:
    app = Celery("pianoscript", broker=settings.resolved_broker_url)
    options: dict[str, object] = {"max_retries": 0}
    if settings.resolved_broker_url.startswith("sqlite"):
        app.conf.broker_transport = f"{__name__}:{SqliteTransport.__name__}"
        options |= {"connect_args": {"timeout": BROKER_TIMEOUT_S}}
    elif settings.resolved_broker_url.startswith("redis"):
        options |= {"socket_timeout": BROKER_TIMEOUT_S, "socket_connect_timeout": BROKER_TIMEOUT_S}
    app.conf.update(
        broker_transport_options=options,
        # After a broker error the job process exits, and is replaced once the broker responds.
        broker_connection_retry=False,
        broker_connection_retry_on_startup=False,
        task_ignore_result=True,
        task_publish_retry=False,
        # A prefork pool deadlocks when an idle child is killed: the child holds the lock of the pool's task pipe.
        worker_pool="solo",
        worker_concurrency=1,
        worker_cancel_long_running_tasks_on_connection_loss=True,  # Cancels nothing: tasks are acknowledged early.
        worker_enable_remote_control=False,
    )
    return app


def create_worker_queue(worker_id: str) -> Queue:
    name = f"pianoscript.{worker_id}"
    return Queue(name, Exchange("pianoscript"), routing_key=name, expires=REDIS_QUEUE_TTL_S)


class Broker:
    """Each call opens its own connection, so that no failure affects the next call, and may raise UnavailableError."""

    def __init__(self, settings: Settings) -> None:
        self._app = create_celery_app(settings)

    def wake_worker(self, worker_id: str) -> None:
        with self._connect() as connection:
            self._app.send_task(TASK_NAME, queue=create_worker_queue(worker_id), connection=connection)

    def check_writable(self) -> None:
        with self._connect() as connection:
            connection.default_channel.queue_purge("pianoscript.probe")  # A write that stores no message.

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        connection = self._app.connection_for_write()
        try:
            with connection:
                yield connection
        except (KombuError, *connection.connection_errors, *connection.channel_errors) as error:
            reason = str(error).partition("\n")[0].rstrip(".")
            raise UnavailableError(f"The broker cannot be reached: {reason}.") from error
