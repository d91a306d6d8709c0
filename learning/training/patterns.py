"""The `.plans` form, in which one line stands for one example or for thousands.

    @part = pump | valve | {org} compressor
    @fact = price ~ number | supplier ~ org
    @draws 20
    {fact} of the {part} || what's the {part}'s {fact}? => {fact.1} What is the {fact} of the {part}?
    is {org} {a:older|newer} than {org2} => date When was [{org}|{org2}] founded? ;; {a:oldest|youngest} #1

`||` parts paraphrases, `;;` plan lines, and `title (columns) ::` in front gives a table.
`{name}` is a member of a list, the same one throughout an example; `{name2}` is another, and
`{name.1}` its next field. `{x|y}` is a free choice; choices with the same letter in front go
together, and `{a}` repeats the first of them. `@draws` says how many examples each later line gives.
"""  # noqa: E501

import random
import re
from collections.abc import Iterator

from manyhop.engine.errors import BadInput
from manyhop.engine.reasoning.planning.grammar import PlanError
from manyhop.learning.training.names import Names
from manyhop.learning.training.plans import Example

_SLOT = re.compile(r"\{([^{}]*)\}")
Lists = dict[str, list[str]]


class _Filler:
    """The choices of one example."""

    def __init__(self, lists: Lists, names: Names, rng: random.Random) -> None:
        self._lists, self._names, self._rng = lists, names, rng
        self._members: dict[str, list[str]] = {}
        self._picks: dict[str, int] = {}

    def fill(self, text: str) -> str:
        while _SLOT.search(text):
            text = _SLOT.sub(lambda match: self._slot(match[1]), text)
        return " ".join(text.split()).replace(" ?", "?")

    def _slot(self, slot: str) -> str:
        if linked := re.fullmatch(r"([a-z]):(.*)", slot):
            key, choices = linked[1], linked[2].split("|")
            choice = choices[self._picks.setdefault(key, self._rng.randrange(len(choices)))]
            self._members.setdefault(key, [choice])
            return choice
        if "|" in slot:
            return self._rng.choice(slot.split("|"))
        key, _, field = slot.partition(".")
        if key not in self._members:
            for _ in range(10):  # Two slots of one list should differ, if the list allows.
                member = self._member(key.rstrip("0123456789"))
                if member not in self._members.values():
                    break
            self._members[key] = member
        return self._members[key][int(field or 0)]

    def _member(self, name: str) -> list[str]:
        if name not in self._lists:
            return [self._names.draw(name, self._rng)]
        # A member's own slots are apart from the example's, or two members would share them.
        inner = _Filler(self._lists, self._names, self._rng)
        return [inner.fill(field) for field in self._rng.choice(self._lists[name]).split("~")]


def read_lists(text: str) -> Lists:
    lists: Lists = {}
    for name, members in re.findall(r"^@(\w+) = (.*)$", text, re.MULTILINE):
        lists.setdefault(name, []).extend(members.split(" | "))
    return lists


def expand(
    text: str, source: str, lists: Lists, names: Names, rng: random.Random
) -> Iterator[list[Example]]:
    """The examples drawn from each line. Raises BadInput."""
    draws = 1
    for number, line in enumerate(text.splitlines(), 1):
        try:
            if line.startswith("@draws "):
                draws = int(line.removeprefix("@draws "))
            elif line.strip() and not line.startswith(("@", "#")):
                yield [_draw(line, _Filler(lists, names, rng), rng) for _ in range(draws)]
        except (PlanError, ValueError, LookupError, RecursionError) as error:
            raise BadInput(f"{source}, line {number}: {error}") from error


def _draw(line: str, filler: _Filler, rng: random.Random) -> Example:
    asked, arrow, plan = line.partition(" => ")
    if not arrow:
        raise PlanError("expected `question => plan`")
    *tables, questions = asked.split(" :: ")
    # Every paraphrase is filled, since a linked choice may be spelt out in only one of them.
    question = rng.choice([filler.fill(each) for each in questions.split(" || ")])
    lines = tuple(filler.fill(each) for each in plan.split(" ;; "))
    return Example(question, lines, tuple(map(filler.fill, tables))).checked()
