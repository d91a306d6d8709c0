"""A sequential agent, as ReAct (Yao et al. 2023) or IRCoT (Trivedi et al. 2023).

It is built to do well on a small model. The question itself is the first search, every reply is
constrained, a search that repeats or finds nothing new ends the loop, and an answer is forced at
the end. The conversation only ever grows, so each turn reuses the last one's prefix cache.
"""

import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from manyhop.engine.access import Scope
from manyhop.engine.documents.types import Passage
from manyhop.engine.models.protocols import Generation, Message
from manyhop.engine.reasoning.findings import documents_of
from manyhop.engine.retrieval.ranking import search
from manyhop.engine.services import Services
from manyhop.engine.verification.entities import term_set
from manyhop.learning.baselines.single_search import Attempt, shown, write

MAX_TURNS = 6
_FIRST_PASSAGES, _LATER_PASSAGES = 3, 2
_TURN_TOKENS, _ANSWER_TOKENS = 96, 32


class Style(NamedTuple):
    instruction: str
    searching: str
    answering: str
    regex: str
    query: str
    """Finds the next search in a reply."""


REACT = Style(
    "Answer the question by searching documents. In each turn write one Thought about what the "
    "passages say. If a fact is still missing, Search for that one fact. Otherwise give the "
    "Answer, in as few words as possible.",
    "Thought: {thought}\nSearch: {query}",
    "Thought: {thought}\nAnswer: {answer}",
    r"Thought: [^\n]+\n(Search|Answer): [^\n]+",
    r"\nSearch: (.+)",
)
IRCOT = Style(
    "Answer the question by reasoning step by step. In each turn write the next step, from the "
    "passages; more passages are then found for it. Once nothing is missing, end with the "
    "Answer, in as few words as possible.",
    "{thought}",
    "{thought}\nAnswer: {answer}",
    r"[^\n]+(\nAnswer: [^\n]+)?",
    r"(.+)",
)

# Invented. Each is a question, then for each turn its passages, its thought and its action.
_EXAMPLES = (
    (
        "Where was the director of Tin Lantern born?",
        (
            "Tin Lantern. Tin Lantern is a 1974 film directed by Orla Quist and shot in Leeds.\n"
            "Paper Lantern. Paper Lantern is a novel by Emil Rask, who was born in Turku.",
            "Tin Lantern was directed by Orla Quist. I need the birthplace of Orla Quist.",
            "Where was Orla Quist born?",
        ),
        (
            "Orla Quist. Orla Quist (1931-2008) was a film director, born in Bergen.",
            "Orla Quist was born in Bergen.",
            "Bergen",
        ),
    ),
    (
        "how many days notice do i give for a site visit",
        (
            "Visitor rules. A site visit needs 12 days of notice. Badges expire after 2 days.",
            "A site visit needs 12 days of notice.",
            "12 days",
        ),
    ),
    (
        "Which book has the older author, Grey Meadow or The Salt Year?",
        (
            "Grey Meadow. Grey Meadow is a 1990 novel by Petra Lisle.\n"
            "The Salt Year. The Salt Year is a 1985 memoir by Hugo Amsel.",
            "Grey Meadow is by Petra Lisle and The Salt Year is by Hugo Amsel. I need the birth "
            "date of Petra Lisle.",
            "When was Petra Lisle born?",
        ),
        (
            "Petra Lisle. Petra Lisle (born 4 May 1938) is a Welsh novelist.",
            "Petra Lisle was born in 1938. I need the birth date of Hugo Amsel.",
            "When was Hugo Amsel born?",
        ),
        (
            "Hugo Amsel. Hugo Amsel (born 1952) is a German writer.",
            "Hugo Amsel was born in 1952, so Petra Lisle, the author of Grey Meadow, is older.",
            "Grey Meadow",
        ),
    ),
    (
        "Are Lomax Freight and Denholm Cargo based in the same country?",
        (
            "Lomax Freight. Lomax Freight is a Canadian haulier.\n"
            "Denholm Cargo. Denholm Cargo is a shipping line based in Perth, Australia.",
            "Lomax Freight is in Canada and Denholm Cargo is in Australia.",
            "no",
        ),
    ),
    (
        "whats the phone number of whoever runs the Wick depot",
        (
            "Depots. The Wick depot opened in 2016 and is run by Sunil Abara.",
            "The Wick depot is run by Sunil Abara. I need the phone number of Sunil Abara.",
            "What is the phone number of Sunil Abara?",
        ),
        (
            "Contacts. Name: Sunil Abara. Phone: 5530.\nContacts. Name: Sara Abel. Phone: 5512.",
            "The phone number of Sunil Abara is 5530.",
            "5530",
        ),
    ),
)


def _observation(passages: str, question: str) -> Message:
    return Message(role="user", content=f"Passages:\n{passages}\n\nQuestion: {question}")


def _few_shot(style: Style) -> Iterator[Message]:
    yield Message(role="system", content=style.instruction)
    for question, *turns in _EXAMPLES:
        for turn in turns:
            passages, thought, action = turn
            form = style.answering if turn is turns[-1] else style.searching
            yield _observation(passages, question)
            yield Message(
                role="assistant", content=form.format(thought=thought, query=action, answer=action)
            )


async def sequential_agent(
    question: str, scope: Scope, services: Services, style: Style = REACT
) -> Attempt:
    prompt = list(_few_shot(style))
    found: list[list[Passage]] = []
    asked: list[frozenset[str]] = []
    query, answer = question, None
    while answer is None and len(asked) < MAX_TURNS and term_set(query) not in asked:
        seen = {passage.id for passages in found for passage in passages}
        hits = (await search(query, scope, services, 5)).hits
        wanted = _LATER_PASSAGES if found else _FIRST_PASSAGES
        new = [hit.passage for hit in hits[:wanted] if hit.passage.id not in seen]
        if not new:
            break
        asked.append(term_set(query))
        found.append(new)
        if len(found) == 1:
            runners_up = [hit.passage for hit in hits]
        prompt.append(_observation(shown(new), question))
        request = Generation(prompt=tuple(prompt), max_tokens=_TURN_TOKENS, regex=style.regex)
        reply, _ = await write(request, services)
        prompt.append(Message(role="assistant", content=reply))
        answer = _found(r"\nAnswer: (.+)", reply)
        query = _found(style.query, reply) or query
    if not found:
        return Attempt(None, ())
    best_first = [passage for rank in zip_longest(*found) for passage in rank if passage]
    evidence = documents_of((*best_first, *runners_up))
    if answer is not None:
        return Attempt(answer, evidence)
    return Attempt(await _forced(prompt, question, services), evidence, len(asked) == MAX_TURNS)


async def _forced(prompt: list[Message], question: str, services: Services) -> str | None:
    order = f"No more searches. Give the answer alone, in a few words.\n\nQuestion: {question}"
    request = Generation(
        prompt=(*prompt, Message(role="user", content=order)),
        max_tokens=_ANSWER_TOKENS,
        regex=r"Answer: [^\n]+",
    )
    return _found(r"Answer: (.+)", (await write(request, services))[0])


def _found(pattern: str, reply: str) -> str | None:
    match = re.search(pattern, reply)
    return match[1].strip() if match else None
