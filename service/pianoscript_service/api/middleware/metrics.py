"""Prometheus metrics, in seconds and bytes. Job metrics are read from the database, so they cover every worker."""

import time
from collections.abc import Iterator
from http import HTTPMethod
from typing import get_args

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pianoscript_jobs.db.entities import JobStatus
from pianoscript_jobs.store import Store


class ServiceMetrics(Collector):
    def __init__(self, store: Store) -> None:
        self._store, self.registry = store, CollectorRegistry()
        self.request_latency = Histogram(
            "pianoscript_request_seconds",
            "Time to a response's first byte",
            ["method", "route", "status"],
            registry=self.registry,
        )
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        job_counts, free_bytes = self._store.jobs.count_by_status(), self._store.storage.get_free_bytes()
        jobs_gauge = GaugeMetricFamily("pianoscript_jobs", "Stored jobs", labels=["status"])
        for status in get_args(JobStatus):
            jobs_gauge.add_metric([status], job_counts.get(status, 0))
        yield jobs_gauge
        yield GaugeMetricFamily(
            "pianoscript_workers", "Workers that are alive", len(self._store.workers.list_ready_workers())
        )
        yield GaugeMetricFamily("pianoscript_free_disk_bytes", "Free space in the data directory", free_bytes)


class TimingMiddleware:
    def __init__(self, app: ASGIApp, metrics: ServiceMetrics) -> None:
        self._app, self._latency = app, metrics.request_latency

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started_at = time.perf_counter()

        async def send_timed(message: Message) -> None:
            if message["type"] == "http.response.start":
                # Labels never contain client input, which would make their cardinality unbounded.
                method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
                route = getattr(scope.get("route"), "path", "other")
                self._latency.labels(method, route, message["status"]).observe(time.perf_counter() - started_at)
            await send(message)

        await self._app(scope, receive, send_timed)
