"""More examples from each: with other rare words, and typed as people type them."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from manyhop.learning.training.plans import Example

_WORD = re.compile(r"(?<![#\w])[^\W\d_]{4,}\b")
_RARE = 6
"""A word in no more questions than this tells the planner nothing about the plan."""
_ENOUGH = 1000
"""Among fewer rare words than this, common ones are rare too."""


class RareWords:
    """Swaps rare words for others of their form, so the planner learns to copy, not to recall."""

    def __init__(self, examples: Iterable[Example]) -> None:
        questions = {example.question for example in examples}
        counts = Counter(word for text in questions for word in set(_WORD.findall(text)))
        rare = sorted(
            word
            for word, count in counts.items()
            if count + counts[word.capitalize()] * word.islower() <= _RARE
            and (word.islower() or not counts[word.lower()])
            and not word.endswith(("er", "est"))  # A comparing word decides the operator.
        )
        self._rare = set(rare) if len(rare) >= _ENOUGH else set()
        self._by_form: dict[tuple[bool, bool, str], list[str]] = defaultdict(list)
        for word in rare:
            self._by_form[_form(word)].append(word)

    def swapped(self, example: Example, rng: random.Random) -> Example:
        plan, tables = "\n".join(example.lines), " ".join(example.tables).lower()
        copied = set(_WORD.findall(example.question)) & set(_WORD.findall(plan)) & self._rare
        # The planner's own words, and those that it may have taken from a table, stay.
        kept = {line.partition(" ")[0] for line in example.lines}
        others = {
            word: rng.choice(self._by_form[_form(word)])
            for word in sorted(copied - kept)
            if word.lower() not in tables and rng.random() < (0.2 if word.islower() else 0.6)
        }

        def swap(text: str) -> str:
            return _WORD.sub(lambda word: others.get(word[0], word[0]), text)

        return example._replace(
            question=swap(example.question), lines=tuple(map(swap, example.lines))
        )


def _form(word: str) -> tuple[bool, bool, str]:
    ending = re.search(r"(?:s|ed|ing|ly)?$", word) if word.islower() else None
    return word.islower(), word.isupper(), ending[0] if ending else ""


def roughened(example: Example, tables: Sequence[str], rng: random.Random, rate: float) -> Example:
    """At `rate` 1, about a third are in lower case and a fifth get tables that do not help.

    The plan stays clean, so the planner learns to mend a question.
    """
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
