"""Names that the planner cannot have memorised, so that it learns to copy them."""

import random
import re
import string
from collections.abc import Iterable

_ONSETS = "b br c ch d dr f g gr h j k kr l m n p pr r s sh st t th tr v w y z"
_VOWELS = "a a a e e e i i o o o u ai ea ou"
_ENDINGS = "n r l s m th ck nd rt x ley ton son berg ski ova ez ford wick ini sen wood stead"
_TERM = re.compile(r"\b[Tt]he ((?:[a-z]{4,} )?[a-z]{4,}(?<!ed)(?<!ly)) (?:of|is|was|for)\b")
_ACCENTS = dict(zip("aeiouncs", "áéíøüñčş", strict=True))


class Names:
    """Fills `{coined}`, `{letters}` and `{digits}`.

    A corpus gives `{notable}` (a person), `{title}` (any other) and `{term}` (a common noun).
    """

    def __init__(self, documents: Iterable[tuple[str, str]] = ()) -> None:
        self._known: dict[str, list[str]] = {"title": [], "notable": []}
        terms: set[str] = set()
        for title, text in documents:
            terms.update(_TERM.findall(text))
            if not re.search(r"[\[\]{}|#~]", title):
                is_person = re.search(r"\(\s*born |\d{4}\s*[–-][^)]*\d{4}\s*\) was", text[:150])
                self._known["notable" if is_person else "title"].append(title)
        self._known["term"] = sorted(terms)

    def draw(self, kind: str, rng: random.Random) -> str:
        if kind == "coined":
            return _coined(rng)
        if kind == "letters":
            return "".join(rng.choices(string.ascii_uppercase, k=rng.randint(2, 3)))
        if kind == "digits":
            return str(rng.randrange(10, 10 ** rng.randint(2, 5)))
        if kind not in self._known:
            raise LookupError(f"no list is named {kind!r}")
        known = self._known[kind]
        if known:
            return rng.choice(known)
        return _coined(rng).lower() if kind == "term" else f"{_coined(rng)} {_coined(rng)}"


def _coined(rng: random.Random) -> str:
    syllables = range(rng.choice((1, 2, 2)))
    word = "".join(rng.choice(_ONSETS.split()) + rng.choice(_VOWELS.split()) for _ in syllables)
    word += rng.choice(_ENDINGS.split())
    if rng.random() < 0.06:
        letter = rng.choice(word)
        word = word.replace(letter, _ACCENTS.get(letter, letter), 1)
    return word.capitalize()
