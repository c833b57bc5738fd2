"""Prometheus metrics: this process's calls, and the shared store's runs and workers."""

from collections.abc import Iterator

import sqlalchemy as sa
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, start_http_server
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from kinemap.core.errors import Unavailable
from kinemap.jobs import roster
from kinemap.store.store import Store
from kinemap.store.tables import runs

SECONDS = 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5, 30


class Metrics(Collector):
    def __init__(self, store: Store, host: str, port: int) -> None:
        self._store = store
        registry = CollectorRegistry()
        self._calls = Counter("kinemap_calls", "Finished calls.", ["method", "status"], registry=registry)
        self._seconds = Histogram(
            "kinemap_call_seconds", "Time in calls.", ["method"], buckets=SECONDS, registry=registry
        )
        ProcessCollector(registry=registry)
        registry.register(self)
        self._server, _ = start_http_server(port, host, registry)

    def observe(self, method: str, status: str, seconds: float) -> None:
        self._calls.labels(method, status).inc()
        self._seconds.labels(method).observe(seconds)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield GaugeMetricFamily("kinemap_cache_bytes", "Size of the loaded runs.", self._store.cache.bytes)
        try:
            workers = len(roster.alive(self._store))
            with self._store.database.connect() as connection:
                groups = runs.c.kind, runs.c.state
                counts = connection.execute(sa.select(*groups, sa.func.count()).group_by(*groups)).all()
        except Unavailable:
            counts = None
        yield GaugeMetricFamily("kinemap_database_up", "Whether the database answers.", float(counts is not None))
        if counts is not None:
            yield GaugeMetricFamily("kinemap_workers", "Workers with a fresh heartbeat.", workers)
            stored = GaugeMetricFamily("kinemap_runs", "Stored runs.", labels=["kind", "state"])
            for kind, state, count in counts:
                stored.add_metric([kind, state], count)
            yield stored

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
