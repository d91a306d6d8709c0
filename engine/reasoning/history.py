"""Turns a follow-up into a question that stands without its conversation.

Small generators rewrite badly, so rules handle the usual follow-ups, and what a generator writes
for the rest is used only if every word of it comes from the conversation.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from manyhop.client.types import Turn
from manyhop.engine.errors import ManyhopError
from manyhop.engine.language import knows
from manyhop.engine.models.protocols import Generation, Message, complete
from manyhop.engine.reasoning.budget import Part, fit
from manyhop.engine.reasoning.support import CITATION_MARK
from manyhop.engine.services import Services
from manyhop.engine.verification.entities import proper_names, term_set

_EXCHANGES = 4
_TURN_CHARS = 400

_OPENER = re.compile(r"^(?:(?:and|ok|okay|so|also|thanks|thank you)\b[,.!]? +)+", re.I)
_WHAT_ABOUT = re.compile(
    r"(?:(?:what|how) about|same for) (?:(in|at|for|on) )?(.{1,80}?)\W*|"
    r"(?:(in|at|for|on) )?((?:the )?(?-i:[A-Z0-9])[\w'-]*(?: [\w'-]+){0,3}?)\W*",
    re.I,
)
_PHRASE = r"(?:(?:what|how) about )?(in|at|for|on|with|after|before) (.{1,80}?)\W*"
_ASKS = re.compile(
    r"\b(?:who|whom|whose|what|which|when|where|why|how|is|are|was|were|do|does|did|can)\b", re.I
)
_PERSON = re.compile(r"\b(?:[Hh]e|[Ss]he|him|[Hh]is|[Hh]er|that person)\b")
_THING = re.compile(
    r"\b(?:[Ii]ts|[Tt]hey|them|[Tt]heir|that one|(?:that|this)(?=\W*$| (?:cost|happen|take)\b)"
    r"|it(?! (?:\w+ ){1,2}(?:to|that) ))\b"
)
_PLACE = re.compile(
    r"(?<!\bis )(?<!\bare )(?<!\bwas )(?<!\bwere )\bthere\b(?! (?:is|are|was|were)\b)", re.I
)
_THAT_NOUN = re.compile(r"\b(?:that|this|the same) (?!(?:year|month|week|quarter|morning)\b)(\w+)")
_POINTS_BACK = re.compile(
    r"[他她它]|[那这该][个些里家]?|呢[？?]?$|\b(?:those|these|the (?:former|latter))\b"
)
_TOPIC = re.compile(r".*\b(the (?:[\w-]+ ){0,2}?[\w-]+?)(?: \w+ed)?\W*$", re.I)


class _Exchange(NamedTuple):
    question: str
    reply: str
    answer: str | None = None
    """The reply's short answer, if it is a name."""


async def standalone(
    question: str, history: Sequence[Turn], services: Services
) -> tuple[str, tuple[str, ...]]:
    """The question and any warnings. One that already stands alone costs no model call."""
    exchanges = _exchanges(history)
    if not exchanges or not _leans_on_history(question):
        return question, ()
    known: list[_Exchange] = []
    for asked, reply, _ in exchanges:
        asked = (_leans_on_history(asked) and _by_rule(asked, known)) or asked
        known.append(_Exchange(asked, reply, await _short_answer(asked, reply, services)))
    if rewritten := _by_rule(question, known):
        return rewritten, ()
    cause = "it is unclear what it refers to"
    try:
        rewritten = await _by_generator(question, known, services)
    except ManyhopError as error:
        cause = str(error)
    if rewritten := rewritten or _spliced(question, known[-1].question):
        return rewritten, ()
    # Only its names: given the whole earlier question, a planner would answer that one again.
    names = ", ".join(_names(known[-1].question))
    return f"{question} ({names})" if names else question, (
        f"the follow-up was not rewritten: {cause}",
    )


def _exchanges(history: Sequence[Turn]) -> list[_Exchange]:
    exchanges: list[_Exchange] = []
    for turn in history:
        text = CITATION_MARK.sub("", turn.content.strip()[:_TURN_CHARS])
        if turn.role == "user" and text:
            exchanges.append(_Exchange(" ".join(text.split()), ""))
        elif exchanges:
            exchanges[-1] = exchanges[-1]._replace(reply=text)
    return exchanges[-_EXCHANGES:]


def _pointer(question: str) -> re.Match[str] | None:
    """The first word that points at something which the question has not named before it."""
    found = filter(None, (p.search(question) for p in (_PERSON, _THING, _PLACE, _THAT_NOUN)))
    first = min(found, key=lambda match: match.start(), default=None)
    if first is None:
        return None
    before = question[: first.start()]
    if first.re is _THAT_NOUN:  # "the supplier that makes" starts a clause instead.
        is_clause = not re.search(
            r"(?:^|\b(?:is|was|does|did|of|for|at|in|on|to|by|from|who \w+) )$", before, re.I
        )
        return None if is_clause else first
    has_subject = (
        re.search(r"\b(?:the|an?|do|can|must|should) \w+ \w+", before) and first[0] == "their"
    )
    return None if _names(before) or has_subject else first


def _ellipsis(question: str) -> re.Match[str] | None:
    bare = _OPENER.sub("", question)
    match = _WHAT_ABOUT.fullmatch(bare)
    if match and match[2] is None and (_ASKS.search(bare) or (bare == question and not match[3])):
        return None
    return match


def _leans_on_history(question: str) -> bool:
    is_fragment = not term_set(question) or (_OPENER.match(question) and not _ASKS.search(question))
    return bool(
        is_fragment or _pointer(question) or _ellipsis(question) or _POINTS_BACK.search(question)
    )


def _names(text: str) -> tuple[str, ...]:
    """A lone capital at the start is no name."""
    return tuple(n for n in proper_names(text) if " " in n or not text.startswith(n))


async def _short_answer(question: str, reply: str, services: Services) -> str | None:
    line = reply.partition("\n")[0].strip(". ")
    if len(line.split()) > 6 and knows(services.settings.models.reader.languages, line):
        [found] = await services.verifier.read([(question, reply)])
        is_there = found.spans and found.spans[0].logit > found.null_logit
        line = reply[found.spans[0].start : found.spans[0].end] if is_there else ""
    elif new := [n for n in _names(line) if n not in question and line != n and " is " in line]:
        line = new[0]
    is_name = proper_names(line) and not re.match(r"\d|(?:yes|no|not found)\b", line, re.I)
    return line if is_name and len(line.split()) <= 6 else None


def _by_rule(question: str, known: Sequence[_Exchange]) -> str | None:
    if not known:
        return None
    if pointer := _pointer(question):
        meant = next(filter(None, (_meant(pointer, each) for each in reversed(known))), None)
        if meant is None:
            return None
        word, after = pointer[0].lower(), question[pointer.end() :]
        if word in ("his", "its", "their") or (
            word == "her" and re.match(r" (?!in |at |to )\w", after)
        ):
            meant += "'s"
        whole = question[: pointer.start()] + ("in " if word == "there" else "") + meant + after
        if about := re.fullmatch(
            r"(?:(?:what|how) about )?(.+'s .+?)\W*", _OPENER.sub("", whole), re.I
        ):
            whole = whole if _ASKS.search(about[1]) else f"What is {about[1]}?"
        whole = _OPENER.sub("", whole)
        return whole[0].upper() + whole[1:]
    if ellipsis := _ellipsis(question):
        return _swapped(known[-1].question, ellipsis[1] or ellipsis[3], ellipsis[2] or ellipsis[4])
    return None


def _meant(pointer: re.Match[str], exchange: _Exchange) -> str | None:
    """The answer if it is of the pronoun's kind, and otherwise what the question was about."""
    question, answer = exchange.question, exchange.answer
    asks_who = re.search(r"\bwho(?:m|'s)?\b", question, re.I)
    asks_where = re.search(
        r"\bwhere\b|\b(?:which|what) (?:city|town|country|site)\b", question, re.I
    )
    names = _names(question)
    if pointer.re is _PERSON:
        return answer if asks_who and answer else next((n for n in names if " " in n), None)
    if pointer.re is _PLACE:
        return answer if asks_where and answer else next(iter(names[-1:]), None)
    if pointer.re is _THAT_NOUN:
        return (
            answer
            if answer and (asks_where or pointer[1].lower() in question.lower()) and not asks_who
            else None
        )
    if answer and not asks_where and (not asks_who or pointer[0].lower().startswith("the")):
        return answer
    topic = _TOPIC.match(question)
    return names[-1] if names else topic[1] if topic else None


def _swapped(question: str, preposition: str | None, new: str) -> str | None:
    """The earlier question about the new name, or year, in place of its own."""
    if re.fullmatch(r"\d{4}|Q\d", new):
        old = re.findall(r"\b\d{4}\b" if new.isdigit() else r"\bQ\d\b", question)
    elif proper_names(new) or new.istitle():
        old = list(_names(question))
        old = [n for n in old if f"{preposition} {n}" in question] or old
        new = next(iter(proper_names(new)), new) if len(old) == 1 else new
    else:
        return None
    if len(old) == 1:
        return question.replace(old[0], new)
    return f"{question.rstrip('? ')} {preposition} {new}?" if preposition and not old else None


def _spliced(question: str, earlier: str) -> str | None:
    """ "And for children?" takes the place of the earlier question's own "for ...", or follows."""
    phrase = re.fullmatch(_PHRASE, _OPENER.sub("", question), re.I)
    if not phrase or _ASKS.search(phrase[2]):
        return None
    stem = re.sub(rf" {phrase[1]}(?: [\w'-]+){{1,3}}$", "", earlier.rstrip("?. "), flags=re.I)
    return f"{stem} {phrase[1].lower()} {phrase[2]}?"


async def _by_generator(
    question: str, known: Sequence[_Exchange], services: Services
) -> str | None:
    def build(parts: Sequence[Part]) -> tuple[Message, ...]:
        def asking(conversation: str, last: str) -> Message:
            return Message(role="user", content=f"{conversation}\nLast question: {last}")

        return (
            Message(role="system", content=services.prompts["history"]),
            asking("Q: What is the fee for adults?\nA: 12 euros", "and for children?"),
            Message(role="assistant", content="What is the fee for children?"),
            asking("\n".join(part.text for part in reversed(parts)), question),
        )

    parts = [
        Part(f"turn {n}", f"Q: {e.question}\nA: {e.reply}", f"Q: {e.question}\nA: {e.answer or ''}")
        for n, e in reversed(list(enumerate(known, 1)))
    ]
    fitted = await fit(build, parts, 64, services)
    request = Generation(prompt=fitted.prompt, max_tokens=fitted.max_tokens, stop=("\n",))
    written = await complete(services.generator, request)
    own, new = term_set(question), term_set(written)
    said = own.union(*(term_set(f"{each.question} {each.reply}") for each in known))
    # Pairs of Chinese characters change wherever a word is put in.
    invented = {term for term in new - said if term.isascii() or len(term) == 1}
    keeps_own = 2 * len(own & new) >= len(own)
    return (
        written
        if written.endswith(("?", "？")) and new - own and keeps_own and not invented
        else None
    )
