"""Looks for text on which one of our regular expressions or parsers takes far too long.

    python -m benchmarks.patterns

Every pattern at the top level of a module gets runs of its own literals and of common characters.
The slowest runs are then grown to twice the longest question. It fails if one takes over half
a second of processor time, which linear and harmlessly quadratic matching stay below.
"""

import contextlib
import importlib
import inspect
import itertools
import pkgutil
import re
import signal
import sys
import time
from collections.abc import Callable, Iterator

from manyhop.client.types import MAX_QUESTION_CHARS
from manyhop.engine.reasoning.planning.checks import PlanReader
from manyhop.engine.reasoning.planning.grammar import PlanError
from manyhop.engine.reasoning.planning.settings import PlannerSettings
from manyhop.engine.reasoning.planning.templates import from_template
from manyhop.engine.reasoning.sameness import same_value
from manyhop.engine.reasoning.values import parse_date, parse_quantity

PACKAGES = ("documents", "reasoning", "retrieval", "tables", "verification")
CHARS, SIFTING_CHARS, LIMIT_S = 2 * MAX_QUESTION_CHARS, 200, 0.5
UNITS = (*"aA1.,-_青 \n", "Aa.", "1,", "1.", ",000", "\n ", "a ", "Aa ", "A ", "1 ", "A-")

Parser = Callable[[str], object]


def planned(question: str) -> None:
    """A planner that miscopies every name."""
    question = question[:MAX_QUESTION_CHARS]
    names = ", ".join(f"Name{n} Other{n}" for n in range(min(len(question) // 20, 8)))
    with contextlib.suppress(PlanError):
        reader = PlanReader(question)
        reader.feed(f"simple\ntext Who is {names}?\n")
        reader.finish()


def parsers() -> Iterator[tuple[str, Parser, str]]:
    """Each with its name, and a text that holds its literals."""
    template = {"question": "{a} {b} {c} {d} ship?", "plan": "text {a} {b} {c} {d}"}
    templates = PlannerSettings(templates=[template])
    yield "plan", planned, "? and"
    yield "template", lambda text: from_template(text[:MAX_QUESTION_CHARS], templates), ""
    yield "date", parse_date, "May"
    yield "quantity", parse_quantity, "two hundred thousand"
    yield "sameness", lambda text: same_value(text, text[::-1], "text"), ""
    modules = ["manyhop.serving.chat_text", "manyhop.engine.models.reply"]
    for name in PACKAGES:
        package = importlib.import_module(f"manyhop.engine.{name}")
        modules += [m.name for m in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")]
    seen = set()
    for module in map(importlib.import_module, modules):
        for name, value in vars(module).items():
            for pattern in value if isinstance(value, list | tuple) else [value]:
                is_text = isinstance(pattern, re.Pattern) and isinstance(pattern.pattern, str)
                if is_text and pattern not in seen:
                    seen.add(pattern)
                    uses = set(re.findall(rf"\b{name}\.(\w+)\(", inspect.getsource(module)))
                    is_anchored = uses and uses <= {"match", "fullmatch"}
                    parse = pattern.fullmatch if is_anchored else pattern.findall
                    yield f"{module.__name__}.{name}", parse, pattern.pattern


def seconds(parse: Parser, start: str, unit: str, chars: int) -> float:
    text, began = f"{start}{unit * (chars // len(unit))}\0", time.process_time()
    signal.setitimer(signal.ITIMER_VIRTUAL, 2 * LIMIT_S)
    with contextlib.suppress(KeyboardInterrupt):
        parse(text)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return time.process_time() - began


def worst(parse: Parser, source: str) -> tuple[float, str, str]:
    literals = list(dict.fromkeys(re.findall(r"(?<!\\)[a-z]{2,}|[^\w\s\\]", source)))[:20]
    runs = []
    for run in itertools.product(("", "A", "1", *literals[:8]), (*UNITS, *literals)):
        runs.append((seconds(parse, *run, SIFTING_CHARS), *run))
        if runs[-1][0] > LIMIT_S:
            return runs[-1]
    return max((seconds(parse, *run, CHARS), *run) for _, *run in sorted(runs)[-2:])


def main() -> None:
    signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    results = sorted((*worst(parse, source), name) for name, parse, source in parsers())
    for took_s, start, unit, name in results[-12:]:
        print(f"{1000 * took_s:6.0f} ms  {name}: {start!r} + {unit!r} * n")
    slow = sum(took_s > LIMIT_S for took_s, *_ in results)
    print(f"{slow} of {len(results)} take over {LIMIT_S} s on {CHARS:,} characters")
    sys.exit(bool(slow))


if __name__ == "__main__":
    main()
