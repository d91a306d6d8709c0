"""Questions as people type them. The plan stays clean, so the planner learns to mend them."""

import random
import re
from collections.abc import Sequence

from manyhop.learning.training.plans import Example


def roughened(example: Example, tables: Sequence[str], rng: random.Random, rate: float) -> Example:
    """At `rate` 1, about a third are in lower case and a fifth get tables that do not help."""
    question, shown = example.question, list(example.tables)
    if rng.random() < 0.12 * rate:
        question = _mistyped(question, rng)
    if rng.random() < 0.3 * rate:
        question = question.lower()
        if rng.random() < 0.5:
            question = question.replace("'", "")
    if rng.random() < (0.6 if question.islower() else 0.08) * rate:
        question = question.rstrip("?.")
    if tables and rng.random() < 0.2 * rate:
        shown.insert(rng.randint(0, len(shown)), rng.choice(tables))
    return example._replace(question=question, tables=tuple(dict.fromkeys(shown)))


def _mistyped(question: str, rng: random.Random) -> str:
    """One slip in a common word. A slip in a name could not be mended without the documents."""
    candidates = list(re.finditer(r"\b[a-z]{4,}\b", question))
    if not candidates:
        return question
    word = rng.choice(candidates)
    at = rng.randrange(word.start() + 1, word.end() - 1)
    a, b = question[at], question[at + 1]
    slips = [b + a, b, a + a + b, *([rng.choice("aeiou") + b] if a in "aeiou" else [])]
    return question[:at] + rng.choice(slips) + question[at + 2 :]
