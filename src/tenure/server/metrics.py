"""What Prometheus can read of this process, and of the work that waits. No label names a user or holds their text."""

from collections import Counter as Tally
from collections.abc import Iterator
from typing import TYPE_CHECKING

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.types import Scope

from tenure.app.result import Result
from tenure.app.services.working import workers
from tenure.store.jobs import Line
from tenure.store.serving import open_runs

if TYPE_CHECKING:
    from tenure.server.site import Site

_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_SECONDS = (0.005, 0.025, 0.1, 0.5, 2, 10, 60)


class Metrics(Collector):
    def __init__(self, site: "Site") -> None:
        self._site, self.registry = site, (into := CollectorRegistry())
        labels = ["method", "route", "status"]
        self._requests = Counter("tenure_http_requests", "Requests answered.", labels, registry=into)
        self._seconds = Histogram(
            "tenure_http_request_seconds", "To the answer's end.", ["route"], registry=into, buckets=_SECONDS
        )
        self._runs = Counter("tenure_runs_ended", "Of those that this server carried.", ["status"], registry=into)
        into.register(self)
        ProcessCollector(registry=into)

    def count(self, scope: Scope, status: int, seconds: float) -> None:
        route = getattr(scope.get("route"), "path", "none")
        self._requests.labels(scope["method"] if scope.get("method") in _METHODS else "other", route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def ended(self, result: Result) -> None:
        self._runs.labels(result.status).inc()

    def collect(self) -> Iterator[GaugeMetricFamily]:
        system, jobs = self._site.system, Tally[str](dict.fromkeys(("ready", "later", "running", "failed"), 0))
        for depth in Line(system.database).depths():
            jobs[depth.state] += depth.jobs
        yield GaugeMetricFamily("tenure_streams", "Event streams and sockets.", len(self._site.connections.lasting))
        yield GaugeMetricFamily("tenure_runs_carried", "At work in this server.", self._site.running.load)
        yield GaugeMetricFamily("tenure_workers", "Alive, on this database.", len(workers(system)))
        yield _by("tenure_runs_open", "In the database.", "status", open_runs(system.database))
        yield _by("tenure_jobs", "In the database.", "state", jobs)


def _by(name: str, about: str, label: str, values: dict[str, int]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(name, about, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
