"""Fitting a prompt to the generator's context and to what is left of the job's budget."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, NoReturn

from manyhop.engine.coordination.events import ContextTrimmed, PolicyViolation
from manyhop.engine.errors import TooLarge
from manyhop.engine.models.protocols import Message
from manyhop.engine.services import Context, Services

Prompt = tuple[Message, ...] | str


class OverBudget(TooLarge):
    code = "OVER_BUDGET"


class Part(NamedTuple):
    """Something that a prompt can do without."""

    id: str
    """Names it in the trace: a passage's id, or "step 2"."""
    text: str
    short: str | None = None
    """What must stay exact if there is no room for the prose: its values, scores and citations."""


class Fitted(NamedTuple):
    prompt: Prompt
    parts: tuple[Part, ...]
    """Those in the prompt, in the order given, each with the text that it has there."""
    max_tokens: int


def overflow(job: Context, needed: int, limit: int) -> NoReturn:
    """Record the violation, with its size, and raise OverBudget."""
    message = f"a prompt and its reply need {needed} tokens, and the budget allows {limit}"
    job.record(PolicyViolation(policy="budget", message=message, overflow_tokens=needed - limit))
    raise OverBudget(message)


async def fit(
    build: Callable[[Sequence[Part]], Prompt],
    parts: Sequence[Part],
    max_tokens: int,
    services: Services,
    *,
    at_least: int = 1,
) -> Fitted:
    """The fullest prompt that leaves room for the reply, by the generator's own tokenizer.

    Give the parts most important first. From the last up, each is compressed to its `short` form,
    and then they are left out; the trace says which. A tight budget also shortens the reply, to a
    quarter of the limit. Raises OverBudget if not even `at_least` parts fit.

        fitted = await fit(lambda parts: messages(question, parts), passages, 32, services)
        request = Generation(prompt=fitted.prompt, max_tokens=fitted.max_tokens)
    """
    generator = services.generator
    limit = await generator.context_tokens()
    [tokens] = await generator.count_tokens([prompt := build(parts)])
    if tokens + max_tokens <= limit:
        return Fitted(prompt, tuple(parts), max_tokens)

    max_tokens = min(max_tokens, max(limit // 4, 16))
    choices = _ever_smaller(parts, at_least)
    prompts = [build(choice) for choice in choices]
    lengths = await generator.count_tokens(prompts)
    for choice, prompt, tokens in zip(choices, prompts, lengths, strict=True):
        if tokens + max_tokens <= limit:
            services.job.record(
                ContextTrimmed(
                    limit_tokens=limit,
                    prompt_tokens=tokens,
                    reply_tokens=max_tokens,
                    left_out=tuple(part.id for part in parts[len(choice) :]),
                    compressed=tuple(part.id for part in choice if part not in parts),
                )
            )
            return Fitted(prompt, choice, max_tokens)
    overflow(services.job, tokens + max_tokens, limit)


def _ever_smaller(parts: Sequence[Part], at_least: int) -> list[tuple[Part, ...]]:
    current = list(parts)
    choices = [tuple(current)]
    for n, part in reversed(list(enumerate(parts))):
        if part.short is not None and len(part.short) < len(part.text):
            current[n] = part._replace(text=part.short)
            choices.append(tuple(current))
    return choices + [tuple(current[:n]) for n in range(len(current) - 1, at_least - 1, -1)]
