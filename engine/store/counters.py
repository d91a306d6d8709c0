"""Totals of all jobs. They move with each append, so any replica can report the cluster's."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate
from typing import Literal, NamedTuple

from manyhop.client.types import Event

BUCKETS_S = (0.05, 0.1, 0.25, 0.5, 0.75, 1.0, 2.0, 4.0, 8.0, 15.0, 30.0, 60.0, 120.0)
_BOUNDS = (*map(str, BUCKETS_S), "+Inf")

Key = tuple[str, str, str]
"""A series' name, its label's value, and for a histogram the bucket or "sum"."""


class Series(NamedTuple):
    name: str
    """Without the `manyhop_` prefix and a counter's `_total`."""
    type: Literal["counter", "histogram"]
    help: str
    label: str
    values: tuple[str, ...]
    """Values of the label that are reported from the start, as zero."""


_OUTCOMES = ("answered", "partial", "not_found", "false_premise", "conflict", "failed", "cancelled")
_STAGES = ("prepare", "plan", "step", "correction", "compose")
_ROLES = ("planner", "generator", "reranker", "reader", "entailment")

SERIES = (
    Series("jobs", "counter", "Jobs that ended", "outcome", _OUTCOMES),
    Series("job_starts", "counter", "Jobs taken on", "how", ("submitted", "resumed")),
    Series("job_duration_seconds", "histogram", "Time to a job's end", "outcome", _OUTCOMES),
    Series("stage_duration_seconds", "histogram", "Time of one attempt", "stage", _STAGES),
    Series("retries", "counter", "Attempts made again", "stage", _STAGES),
    Series("timeouts", "counter", "Attempts cut by a time-out", "stage", _STAGES),
    Series("steps", "counter", "What became of steps", "fate", ("verified", "pruned", "skipped")),
    Series(
        "corrections",
        "counter",
        "Corrections that ended",
        "result",
        ("overturned", "confirmed", "unchanged"),
    ),
    Series("input_tokens", "counter", "Tokens read by models", "role", _ROLES),
    Series("output_tokens", "counter", "Tokens written by models", "role", _ROLES[:2]),
    Series(
        "cache_hits", "counter", "Calls answered by a cache", "cache", ("search", "step", "plan")
    ),
    Series("policy_violations", "counter", "Rules broken", "policy", ("budget", "too_few_hops")),
    Series("refusals", "counter", "Requests refused", "reason", ("overloaded", "rate_limited")),
)

_STAGE_ENDED_BY = {
    "question_ready": "prepare",
    "plan": "plan",
    "step_verified": "step",
    "correction_finished": "correction",
    "answer_draft": "compose",
}


class Total(NamedTuple):
    series: Series
    label: str
    value: float
    """A counter's value, or a histogram's sum."""
    buckets: list[tuple[str, float]]
    """A histogram's upper bounds with cumulative counts, ending with "+Inf"."""


def increments(events: Iterable[Event]) -> dict[Key, float]:
    """How far these events move each counter."""
    moved: dict[Key, float] = defaultdict(float)
    for event in events:
        for name, label, amount in _amounts(event):
            if name.endswith("_seconds"):
                moved[name, label, _BOUNDS[bisect_left(BUCKETS_S, amount)]] += 1
                moved[name, label, "sum"] += amount
            elif amount:
                moved[name, label, ""] += amount
    return moved


def _amounts(event: Event) -> Iterator[tuple[str, str, float]]:
    kind, data, seconds = event.event_type, event.data, (event.latency_ms or 0) / 1000
    if kind in _STAGE_ENDED_BY and event.latency_ms is not None:
        yield "stage_duration_seconds", _STAGE_ENDED_BY[kind], seconds
    match kind:
        case "job_started" | "job_resumed":
            yield "job_starts", "submitted" if kind == "job_started" else "resumed", 1
        case "job_complete" | "job_failed":
            failure = "cancelled" if data.get("error_code") == "CANCELLED" else "failed"
            yield "jobs", data.get("status", failure), 1
            yield "job_duration_seconds", data.get("status", failure), seconds
        case "tool_retry" | "call_failed":
            yield "retries", data["stage"], kind == "tool_retry"
            yield "timeouts", data["stage"], data["error_code"] == "TIMED_OUT"
        case "step_verified" | "step_pruned" | "step_skipped":
            yield "steps", kind.removeprefix("step_"), 1
        case "correction_finished":
            yield "corrections", data["result"], 1
        case "tool_call":
            yield "cache_hits", data["tool"], data["cached"]
            yield "input_tokens", data["tool"], data["input_tokens"]
            yield "output_tokens", data["tool"], data["output_tokens"]
        case "policy_violation":
            yield "policy_violations", data["policy"], 1


def totals(stored: Mapping[Key, float]) -> list[Total]:
    """Every series, in the order of SERIES."""
    found = []
    for series in SERIES:
        seen = [label for name, label, _ in stored if name == series.name]
        for label in dict.fromkeys((*series.values, *seen)):
            if series.type == "counter":
                found.append(Total(series, label, stored.get((series.name, label, ""), 0), []))
                continue
            counts = accumulate(stored.get((series.name, label, bound), 0) for bound in _BOUNDS)
            total = stored.get((series.name, label, "sum"), 0)
            found.append(Total(series, label, total, list(zip(_BOUNDS, counts, strict=True))))
    return found
