"""Best-of-N at answer time, and trained models going live."""

import asyncio

from manyhop.client.types import Query
from manyhop.engine.access import OPERATOR
from manyhop.engine.models.trained import Loaded
from manyhop.engine.overrides import Overrides
from manyhop.engine.store.releases import ReleaseStore
from manyhop.engine.store.trained_models import ModelStore
from tests.coordination.simulation import of_type
from tests.evaluation.world import FILMS
from tests.gym.world import right, trained, wrong
from tests.models.fakes import Fake
from tests.service.helpers import eventually

FILM = FILMS[0]
QUESTION = FILM.case("1").question


async def asked(engine, settings=None, question=QUESTION, **fields):
    query = Query(query=question, cache=False, **fields)
    return await engine.coordinator.trace(
        query, OPERATOR, 0, None, Overrides(settings=settings or {})
    )


def stored(engine, folder, weights, method="dpo"):
    card = trained(folder, weights, method)
    ModelStore(engine.database).add(card, folder)
    return card.id


async def test_a_thorough_job_keeps_the_plan_that_can_be_verified(engine, models):
    models.luck = 1
    usual, thorough = await asked(engine), await asked(engine, thorough=True)
    assert (usual[-1].data["answer"], thorough[-1].data["answer"]) == (None, FILM.birthplace)
    assert not of_type(usual, "plan")[0]["compared"]
    [plan] = of_type(thorough, "plan")
    assert plan["text"] == right(FILM.title) and len(plan["compared"]) == 3
    own = [call for call in of_type(thorough, "tool_call") if call["step_id"] in (1, 2)]
    assert own and all(call["cached"] for call in own)
    assert len(of_type(thorough, "job_started")) == 1


async def test_a_thorough_job_writes_an_explanation_once(engine, models):
    log = await asked(engine, question="explain why the studio closed", thorough=True)
    assert "flood" in log[-1].data["answer"] and len(models.generator.requests) == 1


async def test_the_reward_model_has_a_say_in_best_of_n(engine, models, tmp_path):
    models.luck = 1
    model = stored(engine, tmp_path / "m", "produced", "prm")
    log = await asked(engine, {"planner.reward_model": model}, thorough=True)
    assert of_type(log, "plan")[0]["text"] == wrong(FILM.title)
    log = await asked(engine, {"planner.reward_model": model})
    assert "reward model" not in log[-1].data["usage"]["model_tokens"]


async def test_a_correction_takes_the_best_of_several_wordings(engine, tmp_path):
    wordings = {1: "Who shot", 2: "Who directed", 3: "Who made"}

    def write(request):
        verb = wordings.get(request.seed, "Who funded")
        return f"simple\nperson {verb} {FILM.title}?\n"

    (await engine.services.planner.loaded())._configured.script = write
    settings = {"reasoning.remedies": ["replan"], "scheduler.soft": 1.0}
    model = stored(engine, tmp_path / "m", "directed", "prm")
    for changes, tried in (({}, 1), ({"planner.reward_model": model}, 4)):
        log = await asked(engine, settings | changes, f"Who is behind {FILM.title}?")
        calls = [call for call in of_type(log, "tool_call") if call["step_id"] == 1]
        assert sum(call["tool"] == "planner" for call in calls) == tried
        assert any(call["tool"] == "reward model" for call in calls) == (tried > 1)


async def test_jobs_keep_the_old_release_if_the_new_ones_model_does_not_load(engine, tmp_path):
    releases, live = ReleaseStore(engine.database), engine.coordinator.release
    releases.release(0, Overrides(settings={"planner.adapter": "0" * 12}), "test", "")
    await live.follow()
    assert live.overrides == Overrides()
    good = Overrides(settings={"planner.adapter": stored(engine, tmp_path / "m", "right")})
    releases.release(1, good, "test", "")
    await live.follow()
    assert live.overrides == good


async def test_a_model_is_built_once_and_closed_only_when_idle_and_old():
    built, closed = [], []

    class Model(Fake):
        def __init__(self, id):
            built.append(id)
            self.in_flight, self.close = int(id == "busy"), lambda: closed.append(id)

    loaded = Loaded(Model)
    await asyncio.gather(loaded.get("busy"), loaded.get("busy"))
    for id in ("a", "b", "a", "c"):
        await loaded.get(id)
    assert (built, closed) == (["busy", "a", "b", "c"], ["b"])


def test_a_model_goes_live_through_the_gate_without_a_restart_and_is_rolled_back(
    manyhop, tmp_path, start_server, models
):
    server = start_server(models=models)

    def answer():
        return server.http.post("/query", json={"query": QUESTION}).json()

    better, worse = (trained(tmp_path / habit, habit) for habit in ("right", "wrong"))
    assert answer()["answer"] is None
    held = manyhop("train release right --questions q.jsonl --limit 3 --hold")
    assert (held["rewrite"]["status"], held["comparison"]["changes"]["f1"]["delta"]) == (
        "pending",
        1,
    )
    released = manyhop("train release right --questions q.jsonl --limit 3")["rewrite"]
    assert (released["id"], released["version"]) == (held["rewrite"]["id"], 1)
    eventually(lambda: answer()["answer"] == FILM.birthplace)
    [started, *_] = server.http.get(f"/trace/{answer()['job_id']}").json()["events"]
    assert started["data"]["versions"]["planner"].endswith(better.id)

    refusal = manyhop("train release wrong --questions q.jsonl --limit 3", fails=True)
    assert "answer_correctness falls" in refusal
    listed = manyhop("train models")
    assert ([m["id"] for m in listed["models"]], listed["live"]) == (
        [worse.id, better.id],
        [better.id],
    )
    manyhop("prompts rollback")
    eventually(lambda: answer()["answer"] is None)


def test_a_reward_model_is_gated_on_thorough_jobs(manyhop, tmp_path, models):
    models.luck = 1
    trained(tmp_path / "bad", "produced", "prm", "a/cross-encoder")
    assert "falls" in manyhop("train release bad --questions q.jsonl --limit 2", fails=True)
    card = trained(tmp_path / "good", "directed", "prm", "a/cross-encoder")
    manyhop("train release good --questions q.jsonl --limit 2 --corrections")
    assert manyhop("prompts history")["releases"][0]["settings"] == {
        "planner.reward_model": card.id,
        "reasoning.remedies": ["rewrite", "replan"],
    }


def test_only_a_whole_model_of_the_planners_base_is_taken(manyhop, tmp_path):
    trained(tmp_path / "other", "right", base="another/model")
    assert "adapts another/model" in manyhop("train release other", fails=True)
    (tmp_path / "other/adapter_model.safetensors").write_text("edited")
    assert "has changed" in manyhop("train release other", fails=True)
    assert "is not the --out" in manyhop("train release nowhere", fails=True)
