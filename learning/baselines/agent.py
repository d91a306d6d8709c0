"""A sequential agent, as ReAct (Yao et al. 2023) or IRCoT (Trivedi et al. 2023).

It is built to do well on a small model. The question itself is the first search, every reply is
constrained, a search that repeats or finds nothing new ends the loop, and an answer is forced at
the end. The conversation only ever grows, so each turn reuses the last one's prefix cache.
"""

import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from manyhop.client.evaluation import Case
from manyhop.engine.access import Scope
from manyhop.engine.models.protocols import Generation, Message
from manyhop.engine.reasoning.findings import documents_of
from manyhop.engine.services import Services
from manyhop.engine.verification.entities import term_set
from manyhop.learning.baselines.single_search import Attempt, shown, write
from manyhop.learning.gym.environment import Action, Environment, State, play

MAX_TURNS = 6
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


class Sequential:
    """The agent as a policy. Its conversation is rebuilt from the state at each turn."""

    def __init__(self, style: Style) -> None:
        self._style = style

    async def act(self, environment: Environment, state: State) -> Action:
        if not state.history:
            return Action("search", state.question)
        found = [turn for turn in state.history if turn.passages]
        if not found:
            return Action("answer", "")
        prompt = list(_few_shot(self._style))
        for turn in state.history:
            if turn.action.reply:
                prompt.append(Message(role="assistant", content=turn.action.reply))
            if turn.passages:
                prompt.append(_observation(shown(turn.passages), state.question))
        services, last = environment.services, state.history[-1]
        if last.passages:
            request = Generation(
                prompt=tuple(prompt), max_tokens=_TURN_TOKENS, regex=self._style.regex
            )
            reply, _ = await write(request, services)
            if (answer := _found(r"\nAnswer: (.+)", reply)) is not None:
                return Action("answer", answer, reply=reply)
            query = _found(self._style.query, reply) or last.action.text
            is_new = all(term_set(query) != term_set(turn.action.text) for turn in found)
            if is_new and len(found) < MAX_TURNS:
                return Action("search", query, reply=reply)
            prompt.append(Message(role="assistant", content=reply))
        return Action("answer", await _forced(prompt, state.question, services) or "")


async def sequential_agent(
    question: str, scope: Scope, services: Services, style: Style = REACT
) -> Attempt:
    state = await play(Environment(Case(question=question), scope, services), Sequential(style))
    found = [turn for turn in state.history if turn.passages]
    if not found:
        return Attempt(None, ())
    ranks = zip_longest(*(turn.passages for turn in found))
    best_first = [passage for rank in ranks for passage in rank if passage]
    evidence = documents_of((*best_first, *found[0].runners_up))
    was_forced = not state.history[-1].action.reply
    return Attempt(state.answer, evidence, was_forced and len(found) == MAX_TURNS)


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
