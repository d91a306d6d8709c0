"""The category that a question puts in other words, by the entailment model."""

import re
from collections.abc import Sequence

from manyhop.engine.models.protocols import Generation, Message, complete
from manyhop.engine.reasoning.budget import Part, fit
from manyhop.engine.services import Services
from manyhop.engine.tables import vocabulary
from manyhop.engine.tables.frame import Cell, Frame
from manyhop.engine.tables.reading import DOUBTFUL, INFERRED, Hint, Reading
from manyhop.engine.tables.units import UNITS
from manyhop.engine.tables.words import Word, is_function, is_plain, name_words, root

_MAX_MEANINGS = 20
_ALIKE, _LEAD = 0.8, 2.0
"""For the sum of the entailments in both directions, and its ratio to the runner-up's."""
_SAME = 1.8
_ONE_WAY, _NARROWER, _FOLLOWS = 0.7, 0.05, 0.75
"""For one direction: the stronger, the value's entailing the words, and a noun's following."""
_JOINING = ("of", "on", "too", "not", "no", "up", "off", "out", "down", "much")


def phrase_around(reading: Reading, at: int) -> list[int]:
    """The words that may say one thing with this one: `short of staff`, `too light`."""

    def belongs(n: int) -> bool:
        if n in reading.partial:
            return True
        is_loose = bool(reading.free([n])) and n not in reading.titled
        if not is_loose or is_function(word := reading.words[n]) or reading.is_vague(n):
            return False
        return not is_plain(word) or root(word.key) in reading.frame.phrases_with

    def reach(step: int) -> int:
        n = at
        while belongs(n + step) or (reading.low(n + step) in _JOINING and belongs(n + 2 * step)):
            n += step if belongs(n + step) else 2 * step
        return n

    first, last = reach(-1), reach(1)
    first -= reading.low(first - 1) == "too"
    last += reading.low(last + 1) in ("off", "up", "down") and reading.low(last + 2) != "to"
    return list(range(first, last + 1))


def _meanings(phrase: list[int], reading: Reading) -> dict[str, Cell]:
    """Of the columns on which the question has no other condition, the kinds first."""
    frame = reading.frame
    settled = {column for column, span in reading.spans if set(span).isdisjoint(phrase)}
    cells: dict[str, Cell] = {}
    for column in sorted(frame.categories, key=lambda column: not frame.is_kind(column)):
        own = {
            f"{column.name.replace('_', ' ')} is {meaning}": Cell(
                column, str(value), meaning, alias.passage_id if alias else None
            )
            for value in frame.values[column]
            for meaning, alias in [(frame.meaning(column, value), frame.names.get((column, value)))]
            if re.fullmatch(r"[A-Za-z][a-z ,'-]{2,60}", meaning)
        }
        if column not in settled and len(cells) + len(own) <= _MAX_MEANINGS:
            cells.update(own)
    return cells


async def paraphrased(phrase: list[int], reading: Reading, services: Services) -> Hint | None:
    if not (cells := _meanings(phrase, reading)):
        return None
    stated = reading.stated(phrase[0], phrase[-1] + 1)
    pairs = [(f"It is {stated.lower()}.", f"It is {c.spelling.lower()}.") for c in cells.values()]
    judged = await services.verifier.entail([*pairs, *((two, one) for one, two in pairs)])
    back = {text: one.entails for text, one in zip(cells, judged[len(cells) :], strict=True)}
    both = {text: one.entails + back[text] for text, one in zip(cells, judged, strict=False)}
    best = max(both, key=both.__getitem__)
    # The name of a product or a place means nothing to the model, unless it is an ordinary word.
    if both[best] < (_ALIKE if reading.frame.is_kind(cells[best].column) else _SAME):
        return None
    if max(back[best], both[best] - back[best]) < _ONE_WAY:
        return None
    if len(same := [text for text in both if both[text] > _SAME]) > 1:
        chosen = await _generated(stated, reading.text, same, services)
        return Hint(cells[chosen[0]], confidence=0.5) if chosen else None
    is_clear = all(both[best] >= _LEAD * both[text] for text in both if text != best)
    # Fog is weather, but not all weather is fog: the figure would be too high.
    is_sure = is_clear and back[best] >= _NARROWER
    return Hint(cells[best], confidence=INFERRED if is_sure else DOUBTFUL)


async def measured(noun: Word, reading: Reading, services: Services) -> Hint | None:
    """The column that measures it: fuel, for diesel."""
    frame = reading.frame
    names = {
        column: " ".join(word for word in name_words(column.name) if word not in UNITS)
        for column in filter(frame.is_measure, frame.columns)
    }
    names = {column: name for column, name in names.items() if name}
    pairs = [(f"It is {noun.low}.", f"It is {name}.") for name in names.values()]
    judged = await services.verifier.entail(pairs) if len(pairs) > 1 else []
    fitting = [c for c, one in zip(names, judged, strict=False) if one.entails > _FOLLOWS]
    return Hint(column=fitting[0]) if len(fitting) == 1 else None


async def is_general(noun: Word, frame: Frame, services: Services) -> bool:
    """Whether every row is one of these: a fault is a breakdown, but not a puncture."""
    words = [word for word in name_words(frame.table.title) if word.isalpha() and len(word) > 3]
    if not (named := [word for word in words if word not in vocabulary.FILES][:2]):
        return False
    rows, asked = " ".join(named).removesuffix("s"), noun.low.removesuffix("s")
    (judged,) = await services.verifier.entail([(f"There was a {rows}.", f"There was a {asked}.")])
    return judged.entails > _FOLLOWS


async def _generated(
    stated: str, question: str, choices: list[str], services: Services
) -> list[str]:
    def build(parts: Sequence[Part]) -> tuple[Message, ...]:
        listed = "\n".join(part.text for part in parts)
        content = f"Conditions:\n{listed}\n\nQuestion: {question}\nWord: {stated}"
        system = Message(role="system", content=services.prompts["table_value"])
        return system, Message(role="user", content=content)

    fitted = await fit(build, [Part(text, text) for text in choices], 24, services)
    options = [re.sub(r"([^\w ])", r"\\\1", part.text) for part in fitted.parts]
    request = Generation(
        prompt=fitted.prompt, max_tokens=fitted.max_tokens, regex=f"({'|'.join(options)}|none)"
    )
    reply = await complete(services.generator, request)
    return [choice for choice in choices if choice == reply]
