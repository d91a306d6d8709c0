"""A trained model as a candidate, for the same gate as a prompt."""

import asyncio
from pathlib import Path

from manyhop.client.evaluation import Rewrite
from manyhop.engine.errors import BadInput
from manyhop.engine.overrides import Overrides
from manyhop.engine.reasoning.planning.grammar import planner_prompt
from manyhop.engine.store.evaluation import Suite
from manyhop.engine.store.trained_models import FILES
from manyhop.learning.service import Learning
from manyhop.learning.text_files import json_rows
from manyhop.learning.training.artifact import read_card


async def submit_model(
    learning: Learning, folder: Path, suite: Suite | None, corrections: bool, author: str
) -> Rewrite:
    """Stores the model, and puts it forward unless it is pending already. Raises BadInput.

    With `corrections`, the candidate also switches on the correction that a reward model judges.
    """
    card, review = read_card(folder), learning.review
    settings = (await learning.runs.live()).applied(learning.settings)
    if card.method != "prm" and card.base != settings.models.planner.name:
        raise BadInput(
            f"{folder} adapts {card.base}, and the planner is {settings.models.planner.name}"
        )
    changes: dict[str, object] = {card.setting: card.id}
    if corrections and card.method != "prm":
        raise BadInput("--corrections is for a reward model")
    if corrections:
        changes["reasoning.remedies"] = list(
            dict.fromkeys((*settings.reasoning.remedies, "replan"))
        )
    await asyncio.to_thread(learning.models.add, card, folder)
    for rewrite in await asyncio.to_thread(review.store.rewrites, "pending"):
        if rewrite.settings == changes and (not suite or rewrite.suite_id == suite.id):
            return rewrite
    reason = f"Trained by {card.method} on {card.examples} examples."
    return await review.submit("model", Overrides(settings=changes), reason, author, suite)


def trained_on(folder: Path, suite: Suite) -> int:
    """How many of the suite's questions are among the model's examples."""
    seen = {_key(row["prompt"]) for _, row in json_rows(folder / FILES["examples"])}
    return sum(_key(planner_prompt(case.question)) in seen for case in suite.cases)


def _key(prompt: str) -> str:
    return prompt.rpartition("Question: ")[2].partition("\n")[0].casefold().rstrip("?. ")
