"""Prometheus series that are the whole cluster's, whichever gateway is scraped.

Counters come from the store, where they move with each job's log. Gauges are asked of every
replica at the time of the scrape.
"""

import asyncio
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import sqlalchemy as sa
from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from manyhop.engine.store.counters import Total
from manyhop.engine.store.jobs import JobStore

Snapshot = dict[str, list[dict[str, float]]]
"""For each deployment, the measurements of each replica that answered."""

_FLUSH_AFTER_S = 1.0
_GAUGES = {
    "manyhop_jobs_active": "Jobs that coordinators hold, running or queued",
    "manyhop_generator_requests": "Requests running or queued in the generator",
    "manyhop_planner_requests": "Requests running or queued in the planner",
}


class Refusals:
    """Counts error replies. They are written together, so a flood costs one write a second."""

    def __init__(self, jobs: JobStore) -> None:
        self._jobs = jobs
        self._pending: Counter[str] = Counter()
        self._timer: asyncio.Task[None] | None = None

    def count(self, error_code: str) -> None:
        self._pending[error_code.lower()] += 1
        if self._timer is None:
            self._timer = asyncio.create_task(self._flush_later())

    async def _flush_later(self) -> None:
        await asyncio.sleep(_FLUSH_AFTER_S)
        self._timer = None
        with suppress(RuntimeError):  # A replica that is exiting has no threads left.
            await self.flush()

    async def flush(self) -> None:
        while self._pending:
            label, amount = self._pending.popitem()
            try:
                await asyncio.to_thread(self._jobs.add, "refusals", label, amount)
            except sa.exc.SQLAlchemyError:
                self._pending[label] += amount  # Kept for when the store is back.
                return


class _Families(NamedTuple):
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


def exposition(totals: Iterable[Total], snapshot: Snapshot, running: int, capacity: int) -> bytes:
    levels = (
        GaugeMetricFamily("manyhop_jobs_running", "Jobs that have not ended", running),
        GaugeMetricFamily("manyhop_jobs_capacity", "Jobs that may be held at once", capacity),
    )
    return generate_latest(_Families([*_stored(totals), *levels, *_measured(snapshot)]))


def _stored(totals: Iterable[Total]) -> Iterable[Metric]:
    families: dict[str, CounterMetricFamily | HistogramMetricFamily] = {}
    for series, label, value, buckets in totals:
        kind = CounterMetricFamily if series.type == "counter" else HistogramMetricFamily
        empty = kind(f"manyhop_{series.name}", series.help, labels=[series.label])
        family = families.setdefault(series.name, empty)
        if isinstance(family, CounterMetricFamily):
            family.add_metric([label], value)
        else:
            family.add_metric([label], buckets, value)
    return families.values()


def _measured(snapshot: Snapshot) -> Iterator[Metric]:
    replicas = GaugeMetricFamily("manyhop_replicas", "Replicas that answer", labels=["deployment"])
    values: dict[str, list[float]] = {name: [] for name in _GAUGES}
    for deployment, measurements in snapshot.items():
        replicas.add_metric([deployment], len(measurements))
        for measured in measurements:
            for name, value in measured.items():
                values.setdefault(name, []).append(value)
    yield replicas
    for name, each in values.items():
        # Shares of a cache do not add up; the fullest replica is the one that matters.
        value = max(each) if name.endswith("_perc") else sum(each)
        kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
        yield kind(name, _GAUGES.get(name, "The generator engine's own, over its replicas"), value)
