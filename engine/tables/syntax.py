"""The part that a word plays in a question, by its form and its neighbours."""

from manyhop.engine.tables import vocabulary
from manyhop.engine.tables.reading import Reading
from manyhop.engine.tables.words import is_plain

BEING = {"is", "are", "was", "were", "been", "be", "being", "still", "get", "got"}
_AUXILIARIES = {"did", "do", "does", "has", "have", "had"}
_PRONOUNS = {"we", "they", "i", "you", "who", "that", "ve", "he", "she"}
_PARTICLES = {"up", "out", "down", "off", "back", "in", "away"}
ARTICLES = {"a", "an", "the", "our", "all", "s"}
QUANTIFIERS = {"most", "fewest", "least", "many", "much", "per", "each", "single", "average"}
TOWARDS_CAUSE = {"for", "by", "on", "with", "from", "because", "of", "due", "to", "as", "after"}


def is_name(reading: Reading, at: int) -> bool:
    text, before = reading.words[at].text, reading.text[: reading.words[at].start].rstrip()
    opens = not before or before[-1] in ".?!:"
    return not text.isalpha() or not (text.islower() or opens or reading.text.isupper())


def is_counted(reading: Reading, at: int) -> bool:
    before = {reading.low(n) for n in range(at)}
    is_distinct = before & {"different", "distinct"}
    return bool(before & {"how many", "many", "number", "count"}) and not is_distinct


def word_before(reading: Reading, at: int) -> str:
    """The word before, past any articles."""
    at -= 1
    while reading.low(at) in ARTICLES:
        at -= 1
    return reading.low(at)


def takes_cause(reading: Reading, at: int) -> bool:
    """`Rejected for odour`, `engine faults`: the value picks the rows, and the word names them."""
    causes = [span for column, span in reading.spans if reading.frame.is_kind(column)]
    after = at + 1
    while reading.low(after) in TOWARDS_CAUSE | _PARTICLES | ARTICLES | {"being"}:
        after += 1
    is_linked = not TOWARDS_CAUSE.isdisjoint(map(reading.low, range(at, after)))
    if is_linked and any(after in span for span in causes):
        return is_verb(reading, at) or is_head(reading, at)
    before = at - 1 - (reading.low(at - 1) in ("a", "an") and reading.low(at - 2).endswith("ing"))
    return any(before in span for span in causes) and not is_participle(reading, at)


def is_participle(reading: Reading, at: int) -> bool:
    return reading.low(at).endswith(("ed", "ing")) or reading.low(at) in vocabulary.PARTICIPLES


def is_done(reading: Reading, at: int) -> bool:
    return reading.low(at - 1) in _AUXILIARIES | _PRONOUNS or at - 1 in reading.taken


def is_active(reading: Reading, at: int) -> bool:
    """A verb after its subject: `we agreed`, `did the Heron burn`, `which van drew the most`."""
    before, after = reading.low(at - 1), at + 1
    while reading.low(after) in _PARTICLES | {"the", "for"}:
        after += 1
    if before in BEING or before in ARTICLES:
        return False
    if reading.low(after) in ("most", "least", "fewest") or reading.low(after).endswith("est"):
        return True
    has_subject = at - 1 in reading.taken | reading.titled and before not in QUANTIFIERS
    is_asked = not _AUXILIARIES.isdisjoint(map(reading.low, range(at - 1)))
    is_asked = is_asked or before in ("has", "have")
    has_subject = has_subject or (before in ("has", "have") and at - 2 in reading.taken)
    has_subject = has_subject or (before.endswith("s") and at - 2 in reading.taken)
    is_bare = not reading.low(at).endswith("s") or reading.low(at).endswith("ss")
    has_object = any(at + 1 in span for _, span in reading.spans)
    is_past = is_participle(reading, at) and (
        has_object or reading.low(at + 1) in _PARTICLES - {"in"}
    )
    return before in _PRONOUNS or (has_subject and ((is_asked and is_bare) or is_past))


def is_verb(reading: Reading, at: int) -> bool:
    return is_participle(reading, at) or is_active(reading, at)


def is_head(reading: Reading, at: int) -> bool:
    """The head of a phrase that may stand for the rows or for what is measured."""
    low, lead = reading.low(at), word_before(reading, at)
    if at in reading.unknown_heads:
        return True
    follows = reading.words[at + 1] if reading.free([at + 1]) else None
    qualifies = follows and not is_plain(follows) and not is_participle(reading, at + 1)
    if lead in BEING or is_participle(reading, at) or (qualifies and not low.endswith("s")):
        return False
    if lead == "of":
        return reading.low(at - 2) not in ("because", "result")
    starts = [span[0] for _, span in reading.spans if at - 1 in span]
    # "The Heron's crash" is one event among the rows.
    is_one = not low.endswith("s") and any(reading.low(start - 1) == "the" for start in starts)
    is_compound = (bool(starts) and not is_one) or at - 1 in reading.titled
    is_subject = low.endswith("s") and reading.low(at + 1) in ("spent", "took", "worked", "logged")
    return is_compound or is_subject or lead in QUANTIFIERS or lead.endswith("est")
