"""Faults are planted in one stage of the real engine; blame sees only the log and the labels."""

from collections import Counter
from dataclasses import replace
from itertools import cycle, islice

from manyhop.engine.coordination.coordinator import Coordinator
from manyhop.engine.coordination.stages import STAGES
from manyhop.engine.local import open_engine
from manyhop.engine.overrides import Overrides
from manyhop.engine.settings import Settings
from manyhop.learning.evaluation.harness import Trial, attempt
from manyhop.learning.evaluation.results import result_of
from tests.evaluation.world import FILMS, Fault, Models, documents

HOPS = ("first", "second")
FAULTS = {
    "planning": ("prose", "stops short", "wrong first", "wrong second"),
    "retrieval": HOPS,
    "retrieval_noise": HOPS,
    "reading": HOPS,
    "synthesis": HOPS,
}


class Forgetful:
    """A retriever that loses the document of one hop."""

    def __init__(self, index, models):
        self._index, self._models = index, models

    def __getattr__(self, name):
        return getattr(self._index, name)

    def _keeps(self, passage):
        fault = self._models.fault
        lost = {film.title if fault.kind == "first" else film.director for film in FILMS}
        return fault.stage != "retrieval" or passage.document_id not in lost

    async def search(self, text, scope, k):
        found = await self._index.search(text, scope, k)
        kept = tuple(each for each in found.candidates if self._keeps(each.passage))
        return found.model_copy(update={"candidates": kept})

    async def links(self, ids, scope):
        return [tuple(filter(self._keeps, each)) for each in await self._index.links(ids, scope)]


class Recording:
    def __init__(self, coordinator):
        self._coordinator = coordinator

    async def trace(self, *arguments):
        self.log = await self._coordinator.trace(*arguments)
        return self.log


async def test_blame_names_the_planted_stage_in_200_jobs(tmp_path):
    models = Models()

    async def compose(outcome, services):
        draft = await STAGES.compose(outcome, services)
        if models.fault.stage != "synthesis":
            return draft
        bridge = outcome.steps[1].finding.value if models.fault.kind == "first" else None
        return draft.model_copy(update={"answer": bridge})

    right, asked = Counter(), Counter()
    async with open_engine(Settings(data=tmp_path), models) as engine:
        await engine.library.upload([("films.jsonl", documents().encode())])
        services = replace(engine.services, retriever=Forgetful(engine.services.retriever, models))
        stages = STAGES._replace(compose=compose)
        async with Coordinator(services, engine.database, stages) as coordinator:
            recording = Recording(coordinator)

            async def ask(film):
                case = film.case("1").model_copy(update={"collection": "default"})
                return await attempt(Trial(case, (), Overrides()), recording)

            assert all([(await ask(film)).passed for film in FILMS[:3]])
            for stage, kinds in FAULTS.items():
                faults = [(film, kind) for film in FILMS for kind in kinds]
                for film, kind in islice(cycle(faults), 40):
                    models.fault = Fault(stage, kind)
                    labelled = await ask(film)
                    assert not labelled.passed, (stage, kind)
                    unlabelled = result_of(film.case("1", labels_steps=False), recording.log)
                    asked[stage, kind] += 1
                    right["step answers", stage, kind] += labelled.blame.stage == stage
                    right["sources only", stage, kind] += unlabelled.blame.stage == stage
    totals = Counter()
    for (labels, *_), count in right.items():
        totals[labels] += count
    print(
        totals, {key: f"{n} of {asked[key[1:]]}" for key, n in right.items() if n < asked[key[1:]]}
    )
    assert asked.total() == 200
    assert totals["step answers"] >= 170
    assert totals["sources only"] >= 150
