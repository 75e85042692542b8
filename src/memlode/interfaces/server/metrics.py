"""Prometheus metrics. No label holds a user's name or anything that a request supplied."""

import os

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"  # where several workers add up their figures

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics:
    def __init__(self) -> None:
        self._registry = own = CollectorRegistry()
        self.requests = Counter(
            "memlode_requests", "Requests answered.", ("method", "route", "status"), registry=own
        )
        self.seconds = Histogram(
            "memlode_request_seconds", "Time to answer.", ("method", "route"), buckets=_BUCKETS, registry=own
        )
        self.pending = Gauge(
            "memlode_pending_passages",
            "Passages that wait for a vector.",
            multiprocess_mode="mostrecent",
            registry=own,
        )
        self.swept = Counter("memlode_swept_memories", "Expired memories erased.", registry=own)
        self.failures = Counter("memlode_upkeep_failures", "Failures of background work.", registry=own)

    def exposed(self) -> bytes:
        if FOLDER_VARIABLE not in os.environ:
            return generate_latest(self._registry)
        MultiProcessCollector(together := CollectorRegistry())  # type: ignore[no-untyped-call]
        return generate_latest(together)
