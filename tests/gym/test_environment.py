import pytest

from manyhop.client.evaluation import Case
from manyhop.client.types import Query
from manyhop.engine.access import OPERATOR, Scope
from manyhop.engine.errors import BadInput, Unavailable
from manyhop.learning.gym.environment import Action, Environment, play
from manyhop.learning.gym.policy import FollowUp
from tests.evaluation.world import FILMS, STORY
from tests.gym.world import right, wrong

FILM = FILMS[0]


def environment_of(engine, case=None):
    return Environment.private(case or FILM.case("1"), Scope(), engine.services)


async def test_a_plan_a_search_and_an_answer_each_lead_to_a_new_state(engine):
    environment = environment_of(engine)
    planned = await environment.step(environment.reset(), Action("plan", wrong(FILM.title)))
    assert (f"Who produced {FILM.title}?", FILM.producer) in planned.history[0].results
    query = f"Who directed {FILM.title}?"
    searched = await environment.step(planned, Action("search", query, step=1))
    assert searched.history[1].results == (
        (query, FILM.director),
        (f"Where was {FILM.director} born?", FILM.birthplace),
    )
    ends = [await environment.step(searched, Action("answer", a)) for a in (searched.answer, "Ur")]
    assert [environment.reward(state) for state in (planned, searched, *ends)] == [0, 1, 1, 0]
    assert len(planned.history) == 1 and ends[0].is_final
    for state, action in [
        (ends[0], Action("search", query)),
        (planned, Action("search", query, step=7)),
        (planned, Action("plan", "sum #4")),
    ]:
        with pytest.raises(BadInput):
            await environment.step(state, action)


async def test_an_episode_shares_its_own_work_and_nobody_elses(engine, models):
    models.habit = "right"
    await engine.coordinator.answer(Query(query=FILM.case("1").question), OPERATOR)
    one, other = environment_of(engine), environment_of(engine)
    plan = Action("plan", right(FILM.title))
    await one.step(one.reset(), plan)
    first = dict(one.calls)
    await one.step(one.reset(), plan)
    await other.step(other.reset(), plan)
    assert first == one.calls == other.calls and first["reader"] >= 2


async def test_the_follow_up_policy_answers_as_the_service_does(engine, models):
    models.habit = "right"
    state = await play(environment_of(engine), FollowUp())
    answer = await engine.coordinator.answer(Query(query=state.question), OPERATOR)
    assert state.answer == answer.answer == FILM.birthplace
    assert [turn.action.kind for turn in state.history] == ["plan", "answer"]


async def test_the_follow_up_policy_searches_for_a_claim_that_lacks_support(engine, models):
    claim = f"And {FILM.director} was born in {FILM.birthplace}."
    models._write = lambda request: f"{STORY} {claim}"
    case = Case(question="explain why the studio closed", facts=["flood", FILM.birthplace])
    environment = environment_of(engine, case)
    state = await play(environment, FollowUp())
    assert [(t.action.kind, t.action.text) for t in state.history][1:-1] == [("search", claim)]
    assert environment.reward(state) == 1 and environment.calls["generator"] == 1


async def test_an_outage_is_an_error_and_never_a_bad_action(engine):
    async def down(pairs):
        raise Unavailable("the reader is down")

    (await engine.services.verifier.loaded()).read = down
    environment = environment_of(engine)
    with pytest.raises(Unavailable, match="reader is down"):
        await environment.step(environment.reset(), Action("plan", right(FILM.title)))
