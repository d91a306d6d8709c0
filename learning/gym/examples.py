"""From a trajectory that ends right to rows in TRL's standard formats."""

from collections.abc import Iterator
from typing import Any

from manyhop.engine.reasoning.planning.grammar import PlanError
from manyhop.learning.gym.tree import GAP, Candidate, RollOut
from manyhop.learning.training.plans import Example

Row = dict[str, Any]


def rows(roll_out: RollOut) -> Iterator[tuple[str, Row]]:
    """Each with its trainer: prompt and completion for `sft`, preferences for `dpo` and `prm`."""
    decisions = roll_out.decisions
    # A new plan discards whatever was done before it.
    start = max((n for n, each in enumerate(decisions) if each[0].kind == "plan"), default=0)
    for decision in decisions[start:]:
        chosen = decision[0]
        if (example := _example(chosen, roll_out)) is None:
            continue
        # A single look-up rightly leaves the work to the direct branch; a chain that did so failed.
        if len(example.lines) > 1 and not roll_out.by_plan:
            continue
        yield (
            "sft",
            {
                "prompt": example.prompt,
                "completion": example.completion,
                "question": example.question,
                "plan": example.lines,
                "tables": example.tables,
            },
        )
        if chosen.value is None:
            worse = list(decision[1:])
        else:
            every = (candidate for each in decisions for candidate in each)
            worse = [c for c in every if c.value is not None and chosen.value - c.value >= GAP]
        for other in {c.text: c for c in worse if c.situation == chosen.situation}.values():
            if other.text == chosen.text or (rejected := _example(other, roll_out)) is None:
                continue
            yield "dpo", _pair(example.prompt, example.completion, rejected.completion)
            # TRL's loss subtracts the margin, so the model learns what the prior gets wrong.
            lead = (
                0.0 if chosen.prior is None or other.prior is None else chosen.prior - other.prior
            )
            yield "prm", _pair(chosen.situation, chosen.text, other.text) | {"margin": -lead}


def _pair(prompt: str, chosen: str, rejected: str) -> Row:
    return {"prompt": prompt, "chosen": chosen, "rejected": rejected}


def _example(candidate: Candidate, roll_out: RollOut) -> Example | None:
    if candidate.asked is None:
        return None
    tables = roll_out.tables if candidate.kind == "plan" else ()
    try:
        return Example(candidate.asked, candidate.lines, tables).checked()
    except PlanError:
        return None
