"""The standard measures of short answers and of retrieval, and their confidence intervals."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from manyhop.engine.language import HAN
from manyhop.learning.evaluation.spellings import in_words

_HAN = re.compile(f"[{HAN}]")
_ARTICLES = re.compile(r"\b(?:a|an|the)\b")
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_RESAMPLES = 2000


def tokens(text: str) -> list[str]:
    """As SQuAD normalises (Rajpurkar et al. 2016), with each Chinese character a token."""
    if _HAN.search(text):
        text = unicodedata.normalize("NFKC", text)
        text = "".join(c for c in text if not unicodedata.category(c).startswith("P"))
        text = _HAN.sub(r" \g<0> ", text)
    text = unicodedata.normalize("NFC", text).lower().translate(_NO_PUNCTUATION)
    # An answer such as "A" would otherwise equal no answer at all.
    return _ARTICLES.sub(" ", text).split() or text.split()


def exact_match(answer: str | None, answers: Sequence[str]) -> float:
    """1 or 0. With no `answers`, only no answer is right."""
    return float(tokens(answer or "") in ([tokens(gold) for gold in answers] or [[]]))


def f1(answer: str | None, answers: Sequence[str]) -> float:
    """Token F1 against the closest of `answers`. With none, only no answer is right."""
    given = tokens(answer or "")
    return max(_f1(given, tokens(gold)) for gold in answers or [""])


def _f1(given: list[str], gold: list[str]) -> float:
    # As in HotpotQA (Yang et al. 2018), yes and no earn no part marks.
    if not given or not gold or ["yes"] in (given, gold) or ["no"] in (given, gold):
        return float(given == gold)
    return 2 * (Counter(given) & Counter(gold)).total() / (len(given) + len(gold))


def however_spelt(
    measure: Callable[[str | None, Sequence[str]], float],
    answer: str | None,
    answers: Sequence[str],
) -> float:
    """The measure, once the dates on both sides are spelt one way."""
    golds = [reading for gold in answers for reading in in_words(gold)]
    return max(measure(reading, golds) for reading in in_words(answer or ""))


def mentions(text: str | None, phrase: str) -> bool:
    """Whether the phrase's tokens occur together in the text, however their dates are spelt."""

    def forms(text: str) -> list[str]:
        return [f" {' '.join(tokens(form))} " for form in {text, *in_words(text)}]

    return any(part in whole for part in forms(phrase) for whole in forms(text or ""))


def is_source(document_id: str, sources: Iterable[str]) -> bool:
    """A label may leave out the folders of a file's name."""
    return any(f"/{document_id}".endswith(f"/{source}") for source in sources)


def recall(evidence: Sequence[str], sources: Sequence[str], k: int = 5) -> float | None:
    """The share of `sources` among the first k documents. None if there are no sources."""
    top = list(dict.fromkeys(evidence))[:k]
    return mean(any(is_source(found, [source]) for found in top) for source in set(sources))


def mean(values: Iterable[float | None]) -> float | None:
    """Of those that are not None."""
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None


def percentile(values: Sequence[float], percent: float) -> float | None:
    return float(np.percentile(values, percent)) if values else None


def interval(values: Sequence[float]) -> tuple[float, float]:
    """The mean's 95% percentile bootstrap interval. For a paired one, pass the differences."""
    # Sorted and seeded, so that the order in which jobs ended changes nothing.
    sample, random = np.sort(values), np.random.default_rng(0)
    means = [random.choice(sample, len(sample)).mean() for _ in range(_RESAMPLES)]
    low, high = np.percentile(means, [2.5, 97.5])
    return float(low), float(high)
