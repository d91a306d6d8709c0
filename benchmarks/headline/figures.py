"""From rows to the figures of the output file."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from benchmarks.headline.measuring import Question, Row, Rows
from manyhop.learning.evaluation.scoring import interval, mean, percentile

Figures = dict[str, Any]


def figures(
    name: str, reference: str, rows: Rows, alone: Sequence[Question], together: Sequence[Question]
) -> Figures:
    """`paired` sets `reference` beside the system, on exactly the questions that both had."""
    own = rows.of(name, alone)
    theirs = {row["key"]: row for row in rows.of(reference, alone)} if name != reference else {}

    def described(some: Sequence[Row]) -> Figures:
        pairs = [(row, theirs[row["key"]]) for row in some if row["key"] in theirs]
        return _described(some) | ({"paired": _paired(pairs, reference)} if pairs else {})

    result = described(own)
    result["sets"] = {key: described(some) for key, some in _grouped(own, _set).items()}
    result["shapes"] = {key: _described(some) for key, some in _grouped(own, _shape).items()}
    load, their_load = rows.load(name, together), rows.load(reference, together)
    result["questions_per_minute"] = load and load["questions_per_minute"]
    if "paired" in result and their_load and result["questions_per_minute"]:
        ratio = their_load["questions_per_minute"] / result["questions_per_minute"]
        result["paired"]["throughput_ratio"] = ratio
    return result


def _described(rows: Sequence[Row]) -> Figures:
    seconds = [row["seconds"] for row in rows]
    models = sorted({model for row in rows for model in row["tokens"]})
    return {
        "n": len(rows),
        "f1": mean(row["f1"] for row in rows),
        "f1_interval": interval([row["f1"] for row in rows]),
        "em": mean(row["em"] for row in rows),
        "recall_at_5": mean(row["recall_at_5"] for row in rows),
        "p50_s": percentile(seconds, 50),
        "p95_s": percentile(seconds, 95),
        "failure_share": mean(row["error"] is not None for row in rows),
        "limit_share": mean(row["limit_hit"] for row in rows),
        "tokens": {
            model: {
                way: mean(row["tokens"].get(model, (0, 0))[n] for row in rows)
                for n, way in enumerate(("in", "out"))
            }
            for model in models
        },
    }


def _paired(pairs: Sequence[tuple[Row, Row]], reference: str) -> Figures:
    own, theirs = (_described(side) for side in zip(*pairs, strict=True))
    return {
        "with": reference,
        **{name: theirs[name] for name in ("n", "f1", "recall_at_5", "p50_s", "p95_s")},
        "f1_lead": theirs["f1"] - own["f1"],
        "f1_lead_interval": interval([their["f1"] - row["f1"] for row, their in pairs]),
        "p50_ratio": own["p50_s"] / theirs["p50_s"],
        "p95_ratio": own["p95_s"] / theirs["p95_s"],
    }


def _set(row: Row) -> str:
    return str(row["set"])


def _shape(row: Row) -> str:
    """MuSiQue's 3hop1 and 3hop2 are both three hops."""
    shape = row["shape"][:4] if row["shape"][1:4] == "hop" else row["shape"]
    return f"{row['set']}: {shape}"


def _grouped(rows: Sequence[Row], key: Callable[[Row], str]) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return dict(sorted(groups.items()))
