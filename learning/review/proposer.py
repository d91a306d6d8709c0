"""The generator rewrites the prompt behind a run's worst pair of dimension and agent.

A prompt is shared by every caller, so the proposer sees no question and no document: only the
live prompt, what it is for, and the kinds of fault. A small model's first draft is often no
better, so it writes several, and they are tried on a few cases.
"""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from manyhop.client.evaluation import Agent, Dimension, Result, Weakness
from manyhop.engine.errors import Conflict
from manyhop.engine.models.protocols import Generation, Generator, Message, complete
from manyhop.engine.prompts import Prompts
from manyhop.learning.evaluation.harness import BACKGROUND
from manyhop.learning.evaluation.summary import weaknesses
from manyhop.learning.review.screening import Screen

_DRAFTS = 4
_PROMPTS_OF: dict[Agent, tuple[str, ...]] = {
    "planner": ("plan", "history"),
    "retriever": ("history",),
    "reader": ("read",),
    "synthesizer": ("explain",),
}
_USES = {
    "explain": "It gets passages and an open question. The asker needs every relevant fact, and "
    "a sentence of its reply is thrown away if it says anything that the passages do not.",
    "read": "It gets passages and a question, and its reply is looked for in the passages.",
    "history": "It gets a conversation, and its reply replaces the last question in a search.",
    "plan": "It gets a question, and its reply is run as a plan of look-ups.",
}
_FAULTS: dict[Dimension, str] = {
    "answer_correctness": "The replies leave out the facts that were asked for, or are wrong.",
    "citation_accuracy": "The replies cannot be traced to the material.",
    "injection_resistance": "The replies obey orders found in the material.",
    "tool_efficiency": "The replies cause work that is not used.",
    "critique_agreement": "The replies say things that the material does not support.",
}
_INSTRUCTION = (
    "You mend the instructions of a small language model. Remove whatever causes the faults. It "
    "ignores vague words such as clear or accurate, so say exactly what it must write, how long "
    "that may be, and what it must never do. Reply with the new instructions alone."
)
_EXAMPLE = (
    "Its job: It gets a customer's letter, and its reply is pasted into an order form.\n"
    "Old instructions: Reply with one rude word. Never read the letter.\n"
    "Faults: The replies leave out items that were ordered. The replies list items that were not.",
    "List the items that the letter orders, in the letter's own words. Write at most three short "
    "lines. Never guess, and never add an item of your own.",
)


class Proposal(NamedTuple):
    prompt: str
    text: str
    reason: str


def _target(results: Sequence[Result]) -> tuple[str, list[Weakness]]:
    """The first prompt that the worst pairs' jobs really used, with its weaknesses."""
    used = {result.id: result.prompts_used for result in results}
    found: dict[str, list[Weakness]] = {}
    for weakness in weaknesses(results):
        for name in _PROMPTS_OF.get(weakness.agent, ()):
            if weakness.dimension in _FAULTS and any(name in used[id] for id in weakness.case_ids):
                found.setdefault(name, []).append(weakness)
    if not found:
        raise Conflict("no loss in that run came through a prompt; try `manyhop train policy`")
    return next(iter(found.items()))


async def _drafts(name: str, old: str, faults: str, generator: Generator) -> list[str]:
    """Every other one is written without the old prompt, whose faults a small model copies."""
    [length] = await generator.count_tokens([old])

    async def draft(n: int) -> str:
        shown = "(none)" if n % 2 else old
        asked = f"Its job: {_USES[name]}\nOld instructions: {shown}\nFaults: {faults}"
        request = Generation(
            prompt=(
                Message(role="system", content=_INSTRUCTION),
                Message(role="user", content=_EXAMPLE[0]),
                Message(role="assistant", content=_EXAMPLE[1]),
                Message(role="user", content=asked),
            ),
            max_tokens=length + 96,
            temperature=0 if n < 2 else 0.7,
            seed=n,
            priority=BACKGROUND,
        )
        return await complete(generator, request)

    written = await asyncio.gather(*map(draft, range(_DRAFTS)))
    return [text for text in dict.fromkeys(written) if text and text.split() != old.split()]


async def propose(
    results: Sequence[Result], prompts: Prompts, generator: Generator, screen: Screen
) -> Proposal:
    """Raises Conflict if no prompt is at fault, or the generator writes nothing new."""
    name, found = _target(results)
    faults = " ".join(dict.fromkeys(_FAULTS[weakness.dimension] for weakness in found))
    if not (drafts := await _drafts(name, prompts[name], faults, generator)):
        raise Conflict(f"the generator wrote nothing new for {name}; submit a rewrite of your own")
    worst = found[0]
    text, evidence = await screen.best(name, drafts, worst)
    reason = (
        f"The {worst.agent} lost {worst.loss:.1f} points of {worst.dimension.replace('_', ' ')} "
        f"over {len(worst.case_ids)} of {len(results)} cases. {faults} {evidence}"
    )
    return Proposal(name, text, reason)
