"""The invented films, with a planner whose habit is wrong and whose samples are sometimes right."""

import json
import random
import re
from datetime import UTC, datetime

from manyhop.engine.models.protocols import Relevance
from manyhop.engine.models.trained import Planner, fetched
from manyhop.engine.store.trained_models import CARD, FILES, ModelCard
from manyhop.learning.training.artifact import model_id
from tests.evaluation import world
from tests.models.fakes import ScriptedGenerator, prompt_text

BORN = "place Where was #1 born?"


def right(title):
    return f"person Who directed {title}?\n{BORN}"


def wrong(title):
    return f"person Who produced {title}?\n{BORN}"


def planning(habit, luck, mends):
    """`luck` is the share of samples that are right. If it `mends`, so is each reworded step."""

    def write(request):
        asked = prompt_text(request.prompt).rpartition("Question: ")[2].partition("\n")[0]
        chance = random.Random(f"{asked}{request.seed}")
        is_lucky = request.temperature and chance.random() < luck
        if "studio" in asked:
            return f"simple\nexplain {asked}\n"
        if not (film := re.search("director of (.+) born", asked)):
            return f"simple\ntext {asked.replace('produced', 'directed') if mends else asked}\n"
        if request.regex.startswith("simple"):
            return f"simple\nplace {asked}\n"
        if request.temperature and not is_lucky:
            verb = chance.choice(["produced", "made", "funded", "shot"])
            return f"complex\n{wrong(film[1]).replace('produced', verb)}\n"
        return f"complex\n{(right if is_lucky else habit)(film[1])}\n"

    return write


class Verifier(world.Verifier):
    """Its reward models like the word that their weights spell."""

    def __init__(self, models, settings):
        super().__init__(models)
        self._settings = settings

    async def load(self, model):
        fetched(self._settings, model)

    async def reward(self, model, pairs):
        liked = (fetched(self._settings, model) / FILES["weights"]).read_text()
        return [Relevance(20.0 * (liked in action), 5) for _, action in pairs]


class Models(world.Models):
    """A trained planner has the habit that its weights spell."""

    habit, luck, mends = "wrong", 0.5, False

    def load_planner(self, settings):
        def planner(habit):
            usual = {"right": right, "wrong": wrong}[habit]
            return ScriptedGenerator(planning(usual, self.luck, self.mends))

        def adapted(id):
            return planner((fetched(settings, id) / FILES["weights"]).read_text())

        return Planner(planner(self.habit), adapted)

    def load_verifier(self, settings):
        return Verifier(self, settings)


def trained(folder, weights, method="dpo", base="HuggingFaceTB/SmolLM2-135M-Instruct"):
    """A model's folder, for the scripted loaders above."""
    folder.mkdir()
    for name, text in zip(FILES.values(), (json.dumps({"r": 8}), weights, ""), strict=True):
        (folder / name).write_text(text)
    return carded(folder, method, base)


def carded(folder, method, base):
    card = ModelCard(
        id=model_id(folder),
        method=method,
        base=base,
        parent=None,
        created_at=datetime.now(UTC),
        inputs=(),
        examples=0,
        settings={},
        scores={},
    )
    (folder / CARD).write_text(card.model_dump_json())
    (folder / FILES["examples"]).touch()
    return card
