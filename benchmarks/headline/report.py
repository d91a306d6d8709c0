"""Markdown tables and a chart, from the benchmark's output file.

python -m benchmarks.headline.report FILE
"""

import json
import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

Figures = dict[str, Any]


def write(path: Path) -> str:
    """Writes `.tables.md` and `.svg` files beside it, and returns the tables."""
    results = json.loads(path.read_text(encoding="utf-8"))
    text = "\n".join(_sections(results))
    path.with_suffix(".tables.md").write_text(text, encoding="utf-8")
    if results["systems"]:
        path.with_suffix(".svg").write_text(chart(results["systems"]), encoding="utf-8")
    return text


def _table(title: str, header: str, rows: Iterable[Sequence[object]]) -> str:
    lines = [" | ".join(str(cell).replace("|", "\\|") for cell in row) for row in rows]
    rule = " | ".join("---" for _ in header.split("|"))
    body = "".join(f"| {line} |\n" for line in (header, rule, *lines))
    return f"### {title}\n\n{body}" if lines else ""


def _points(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.0f}"


def _with_interval(value: float, interval: Sequence[float]) -> str:
    return f"{100 * value:.1f} ({_points(interval[0])} to {_points(interval[1])})"


def _rounded(value: float | None, unit: str = "") -> str:
    return "" if value is None else f"{value:.{2 if value < 10 else 1}f}{unit}"


def _core(each: Figures) -> list[object]:
    f1 = _with_interval(each["f1"], each["f1_interval"])
    times = [_rounded(each[name]) for name in ("p50_s", "p95_s")]
    return [each["n"], f1, _points(each["recall_at_5"]), *times]


def _paired(each: Figures) -> list[object]:
    paired = each["paired"]
    lead = _with_interval(paired["f1_lead"], paired["f1_lead_interval"])
    ratios = [_rounded(paired.get(f"{name}_ratio"), "x") for name in ("p50", "p95", "throughput")]
    return [paired["n"], f"{100 * paired['f1']:.1f}", lead, *ratios]


def _tokens(each: Figures) -> str:
    return ", ".join(f"{m} {t['in']:.0f}/{t['out']:.0f}" for m, t in each["tokens"].items())


def _sections(results: Figures) -> Iterator[str]:
    systems, core = results["systems"], "n | F1 (95% interval) | Recall@5 | p50 s | p95 s"
    by_set = sorted(
        ((key, name, each) for name, s in systems.items() for key, each in s["sets"].items()),
        key=lambda row: row[0],
    )
    tables = [
        _table(
            "All sets",
            f"System | {core} | A minute, 8 clients | Failed % | Hit a limit %",
            (
                [
                    name,
                    *_core(each),
                    _rounded(each["questions_per_minute"]),
                    *(_points(each[share]) for share in ("failure_share", "limit_share")),
                ]
                for name, each in systems.items()
            ),
        ),
        _table("By set", f"Set | System | {core}", ([k, n, *_core(e)] for k, n, e in by_set)),
        _table(
            "manyhop on exactly each peer's questions",
            "Set | Peer | n | manyhop's F1 | Its lead | p50 ratio | p95 ratio | Throughput ratio",
            (
                [key, name, *_paired(each)]
                for key, name, each in [*(("all", *item) for item in systems.items()), *by_set]
                if "paired" in each
            ),
        ),
        _table(
            "Tokens for a question",
            "System | Mean in/out, by model",
            ([name, _tokens(each)] for name, each in systems.items()),
        ),
        _table(
            "By question shape",
            f"System | Shape | {core} | Tokens in/out",
            (
                [name, shape, *_core(each), _tokens(each)]
                for name, system in systems.items()
                for shape, each in system["shapes"].items()
            ),
        ),
        _table(
            "Ablations, in one process, each against `full` on the same questions",
            f"Variant | {core} | F1 lost | p50 ratio | p95 ratio",
            (
                [name, *_core(each), *(_paired(each)[2:5] if "paired" in each else [""] * 3)]
                for name, each in results["ablations"].items()
            ),
        ),
    ]
    if simulated := results["simulation"]:
        variants = simulated["variants"]
        assumed = ", ".join(f"{name} {value}" for name, value in simulated["assumed"].items())
        rows = (
            [shape, *("{p50_s:.2f} / {p95_s:.2f}".format(**v[shape]) for v in variants.values())]
            for shape in variants["full"]
        )
        title = "Simulation with scripted delays (p50 / p95 seconds)"
        tables.append(_table(title, " | ".join(["Plan", *variants]), rows))
        tables.append(f"No model or GPU ran. Assumed: {assumed}.\n")
    return filter(None, tables)


def chart(systems: dict[str, Figures]) -> str:
    """F1 with its interval against the median time, on a logarithmic scale."""
    left, right, top, bottom = 56, 600, 16, 300
    times = [each["p50_s"] for each in systems.values()]
    low, high = math.floor(math.log10(min(times))), math.floor(math.log10(max(times))) + 1

    def x(seconds: float) -> float:
        return round(left + (right - left) * (math.log10(seconds) - low) / (high - low), 1)

    def y(f1: float) -> float:
        return round(bottom - (bottom - top) * f1, 1)

    def text(at_x: float, at_y: float, words: object, anchor: str = "middle") -> str:
        return f'<text x="{at_x:g}" y="{at_y:g}" text-anchor="{anchor}">{words}</text>'

    parts = ['<rect width="640" height="350" fill="#fff"/>']
    for f1 in range(0, 101, 20):
        parts.append(f'<path d="M{left} {y(f1 / 100)}H{right}" stroke="#ddd"/>')
        parts.append(text(left - 8, y(f1 / 100) + 4, f1, "end"))
    for seconds in (10.0**power for power in range(low, high + 1)):
        parts.append(f'<path d="M{x(seconds)} {top}V{bottom}" stroke="#ddd"/>')
        parts.append(text(x(seconds), bottom + 18, f"{seconds:g}"))
    parts.append(text((left + right) / 2, bottom + 40, "Median seconds to the answer"))
    parts.append(text(14, (top + bottom) / 2, "F1"))
    for name, each in systems.items():
        colour = "#0b6bcb" if name == "manyhop" else "#777"
        at_x, (least, most) = x(each["p50_s"]), map(y, each["f1_interval"])
        parts.append(f'<path d="M{at_x} {least}V{most}" stroke="{colour}"/>')
        parts.append(f'<circle cx="{at_x}" cy="{y(each["f1"])}" r="5" fill="{colour}"/>')
        parts += [text(at_x, most - 5, name), text(at_x, least + 14, f"n={each['n']}")]
    return "\n".join(
        [
            '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 350" role="img" '
            'font-family="sans-serif" font-size="12" fill="#222">',
            "<title>F1, with its 95% interval, against the median time of each system</title>",
            *parts,
            "</svg>\n",
        ]
    )


if __name__ == "__main__":
    print(write(Path(sys.argv[1])))
