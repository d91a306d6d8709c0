import asyncio
import random
import time
from collections import Counter

import pytest

from manyhop.client.evaluation import JobCredit, Provenance
from manyhop.engine.errors import BadInput, Conflict, Overloaded, Unavailable
from manyhop.engine.exploration import Tally, arm_of, explored, policy_of
from manyhop.engine.overrides import Overrides
from manyhop.engine.prompts import Prompts
from manyhop.engine.settings import Settings
from manyhop.engine.store.credits import CreditStore
from manyhop.engine.store.evaluation import RunStore
from manyhop.engine.store.evaluation_tables import results as stored_results
from manyhop.engine.store.evaluation_tables import runs
from manyhop.engine.store.jobs import JobStore
from manyhop.engine.store.releases import ReleaseStore
from manyhop.learning.evaluation import harness
from manyhop.learning.evaluation.suites import suite_of
from tests.evaluation.world import FILMS, OPEN_CASES, STORY, Fault, Verifier, documents
from tests.service.helpers import eventually

CASES = [film.case(str(n)) for n, film in enumerate(FILMS)]
WEAK = {"prompt": "explain", "text": "Reply in three words."}


def evaluate(server, cases, **options):
    questions = [case.model_dump(mode="json") for case in cases]
    return server.http.post(
        "/eval/run", json={"questions": questions, "wait": True}, **options
    ).json()


def ask(server, case, **options):
    return server.http.post(
        "/query", json={"query": case.question, "cache": False}, **options
    ).json()


def credit(server, answer, ready=lambda body: "steps" in body, **options):
    def read():
        body = server.http.get(f"/eval/credit/{answer['job_id']}", **options).json()
        return ready(body) and body

    return eventually(read)


def test_a_weak_prompt_is_found_rewritten_and_approved_and_the_failures_improve(films, models):
    http, admin = films.http, films.key("ada", "admin")
    http.headers.update(admin)
    baseline = evaluate(films, [*OPEN_CASES, CASES[0]])
    weak = http.post("/eval/prompt-rewrite", json=WEAK).json()
    assert "+Reply in three words." in weak["diff"]

    refusal = http.post(f"/eval/prompt-rewrite/{weak['id']}/approve")
    assert (refusal.status_code, refusal.json()["error_code"]) == (409, "REGRESSION_DETECTED")
    assert refusal.json()["regressions"][0] == {
        "dimension": "answer_correctness",
        "baseline_score": 1,
        "candidate_score": pytest.approx(1 / 3),
        "delta": pytest.approx(-2 / 3),
        "baseline_run_id": baseline["run_id"],
    }
    assert ask(films, OPEN_CASES[0])["answer"] == STORY

    forced = http.post(f"/eval/prompt-rewrite/{weak['id']}/approve", json={"force": True}).json()
    assert (forced["forced"], forced["decided_by"], forced["version"]) == (True, "ada", 1)
    eventually(lambda: ask(films, OPEN_CASES[0])["answer"] == "The studio closed.")
    assert (
        http.post("/eval/prompt-rewrite").status_code == 409
    )  # The latest run is of older prompts.

    evaluate(films, [*OPEN_CASES, CASES[0]])
    worst = http.get("/eval/summary").json()["worst"]
    assert (worst["dimension"], worst["agent"]) == ("answer_correctness", "synthesizer")
    proposed = http.post("/eval/prompt-rewrite").json()
    shown = str([r.prompt for r in models.generator.requests if r.seed is not None])
    assert WEAK["text"] in shown and "studio" not in shown
    assert not any(sentence in shown for sentence in Prompts()["explain"].split(". "))
    assert proposed["prompts"] == {"explain": "Retell the passages in full."}  # The second draft.
    assert "from 0.00 to 1.00" in proposed["reason"]
    assert (proposed["status"], proposed["author"]) == ("pending", "proposer")

    assert http.post(f"/eval/prompt-rewrite/{proposed['id']}/approve").json()["version"] == 2
    retry = http.post("/eval/retry-failed", params={"rewrite_id": proposed["id"]}).json()
    deltas = {case["id"]: case["deltas"]["answer_correctness"] for case in retry["cases"]}
    assert deltas == {"open-0": 1, "open-1": 1}
    assert http.get("/eval/prompt-rewrite").json()["rewrites"][0]["retry"] == retry
    eventually(lambda: ask(films, OPEN_CASES[0])["answer"] == STORY)

    assert http.post("/eval/prompts/rollback").json()["prompts"] == {"explain": WEAK["text"]}
    assert http.post(f"/eval/prompt-rewrite/{proposed['id']}/reject").status_code == 409


def test_a_run_takes_a_file_of_questions(films):
    def send(name, text):
        return films.http.post("/eval/run/file", files={"file": (name, text)}, data={"wait": True})

    table = f"\ufeffQuestion;Answer\r\n{CASES[0].question};{FILMS[0].birthplace}\r\n"
    assert send("../Mine.CSV", table).json()["done"] == 1
    assert films.http.get("/eval/summary").json()["f1"] == 1
    refusal = send("mine.jsonl", '{"question": "Why?"}\n{')
    assert refusal.status_code == 422 and "mine.jsonl: line 2" in refusal.json()["message"]
    assert send("mine.pdf", table).status_code == 422


def test_a_baseline_of_another_index_is_not_trusted(films):
    stale = evaluate(films, OPEN_CASES[:1])
    films.upload("new.md", "Something new.")
    rewrite = films.http.post("/eval/prompt-rewrite", json=WEAK).json()
    refusal = films.http.post(f"/eval/prompt-rewrite/{rewrite['id']}/approve").json()
    assert refusal["regressions"][0]["baseline_run_id"] != stale["run_id"]


def test_a_baseline_from_an_outage_is_not_trusted(films, monkeypatch):
    async def down(*_):
        raise BadInput("the model does not load")  # Unlike Unavailable, it is not retried.

    with monkeypatch.context() as patch:
        patch.setattr(Verifier, "rerank", down)
        evaluate(films, OPEN_CASES[:1])
    assert films.http.get("/eval/summary").json()["failed_jobs"] == 1
    rewrite = films.http.post("/eval/prompt-rewrite", json=WEAK).json()
    assert films.http.post(f"/eval/prompt-rewrite/{rewrite['id']}/approve").status_code == 409


@pytest.mark.parametrize("status", ["failed", "partial"])
def test_an_outage_during_the_gates_own_baseline_approves_nothing(
    start_server, models, monkeypatch, status
):
    films = start_server({"scheduler": {"retries": 0}}, models)
    films.upload("films.jsonl", documents()).raise_for_status()
    evaluate(films, [OPEN_CASES[0], CASES[0]])
    films.upload("new.md", "Something new.")
    rerank = Verifier.rerank

    async def down(self, pairs):
        if "born" in pairs[0][0] or (status == "failed" and "studio" not in pairs[0][0]):
            raise Unavailable("the reranker is down")
        return await rerank(self, pairs)

    def approval(text, **body):
        rewrite = films.http.post("/eval/prompt-rewrite", json=WEAK | {"text": text}).json()
        return films.http.post(f"/eval/prompt-rewrite/{rewrite['id']}/approve", json=body)

    with monkeypatch.context() as patch:
        patch.setattr(Verifier, "rerank", down)
        refusal = approval("Retell it.")
        assert films.http.get("/eval/summary").json()[f"{status}_jobs"] == 1
        assert refusal.status_code == 503 and "1 of 2" in refusal.json()["message"]
        assert approval("Retell it all.", force=True).json()["version"] == 1
        evaluate(films, [OPEN_CASES[0], CASES[0]])
    assert approval(WEAK["text"]).json()["regressions"][0]["baseline_score"] == 1


def test_a_cases_own_limit_is_no_outage(films):
    limits = ({"max_steps": 1}, {"deadline_s": 0.001}, {"context_budget": 1})
    cases = [CASES[0], CASES[1], OPEN_CASES[0]]
    limited = [case.model_copy(update=limit) for case, limit in zip(cases, limits, strict=True)]
    baseline = evaluate(films, limited)
    rewrite = films.http.post("/eval/prompt-rewrite", json=WEAK).json()
    films.http.post(f"/eval/prompt-rewrite/{rewrite['id']}/approve")
    [judged] = films.http.get("/eval/prompt-rewrite").json()["rewrites"]
    assert judged["baseline_run_id"] == baseline["run_id"]


def test_evaluation_is_for_admins_and_the_built_in_documents_stay_out_of_sight(films):
    reader, admin = films.key("rey"), films.key("ada", "admin")
    assert films.http.get("/eval/summary", headers=admin).status_code == 404
    assert films.http.post("/eval/run", headers=reader).status_code == 403
    assert films.http.get("/eval/cases", headers=reader).status_code == 403
    run = films.http.post("/eval/run", json={"limit": 1, "wait": True}, headers=admin).json()
    assert (run["suite"], run["state"], run["done"]) == ("builtin", "complete", 1)
    assert films.http.get("/collections", headers=reader).json() == {"collections": ["default"]}
    assert films.http.get("/jobs", headers=reader).json() == {"jobs": []}


def test_a_deleted_documents_quotes_leave_the_stored_results(films):
    run = evaluate(films, CASES[:1])
    quote, results = f"was born in {FILMS[0].birthplace}", f"/eval/runs/{run['run_id']}/results"
    assert quote in films.http.get(results).text
    films.http.delete(f"/documents/{FILMS[0].director}").raise_for_status()
    assert quote not in films.http.get(results).text


def test_a_value_that_a_failed_result_does_not_cite_goes_with_its_document(films):
    film = FILMS[0]
    case = film.case("1").model_copy(update={"answers": ["Elsewhere"], "step_answers": []})
    films.http.delete(f"/documents/{film.director}").raise_for_status()
    results = f"/eval/runs/{evaluate(films, [case])['run_id']}/results"
    [result] = films.http.get(results).json()["results"]
    assert film.director in str(result["trace"])
    # As when the answer is `not_found`, or rests on another branch.
    with films.backend.database.begin() as connection:
        connection.execute(stored_results.update().values(data=result | {"citations": []}))
    films.http.delete(f"/documents/{film.title}").raise_for_status()
    [result] = films.http.get(results).json()["results"]
    assert film.director not in str([result["trace"], result["steps"], result["explanation"]])


def test_a_result_that_is_stored_after_a_deletion_is_blanked_too(films, monkeypatch):
    film, add_results = FILMS[0], RunStore.add_results

    def late(*arguments):
        films.http.delete(f"/documents/{film.director}").raise_for_status()
        add_results(*arguments)

    monkeypatch.setattr(RunStore, "add_results", late)
    case = film.case("1").model_copy(update={"answers": ["Elsewhere"], "step_answers": []})
    results = films.http.get(f"/eval/runs/{evaluate(films, [case])['run_id']}/results").text
    assert film.birthplace not in results and f"was directed by {film.director}" in results


def test_the_server_resumes_a_run_whose_process_died(start_films):
    films = start_films(credit_period_s=0.05)
    run_id = evaluate(films, CASES[:1])["run_id"]
    store = RunStore(films.backend.database)
    [done], provenance = store.results(run_id), store.run(run_id).provenance
    run = store.create(
        suite_of("s", CASES[:3], "default", None), Overrides(), provenance, "request"
    )
    store.add_results(run.run_id, [done], 0)
    with films.backend.database.begin() as connection:
        connection.execute(runs.update().values(leased_until=0))
    eventually(lambda: store.run(run.run_id).state == "complete")
    first, *others = store.results(run.run_id)
    assert first == done and [result.id for result in others] == ["1", "2"]


def test_a_thumbs_down_flows_back_and_becomes_a_case_once_a_person_accepts_it(start_films, models):
    films = start_films(credit_period_s=0.05)
    models.fault = Fault("reading", "second")
    answer = ask(films, CASES[0])
    before = credit(films, answer)
    feedback = {"rating": "down", "answer": FILMS[0].birthplace}
    films.http.post(f"/jobs/{answer['job_id']}/feedback", json=feedback)
    after = credit(films, answer, lambda body: body["blame"])
    assert after["steps"][-2]["credit"] < before["steps"][-2]["credit"]
    [candidate] = films.http.get("/eval/cases", params={"status": "pending"}).json()["cases"]
    assert (candidate["why"], candidate["case"]["answers"]) == ("thumbs_down", [feedback["answer"]])
    suite = {"suite": "accepted", "wait": True}
    assert films.http.post("/eval/run", json=suite).status_code == 422
    films.http.post(
        f"/eval/cases/{answer['job_id']}/accept", json={"answers": [feedback["answer"]]}
    )
    models.fault = Fault()
    films.http.post("/eval/run", json=suite)
    assert films.http.get("/eval/summary").json()["passed"] == 1
    assert credit(films, ask(films, CASES[0]))["steps"][-1]["goal"] == 0  # The first job disagrees.


def test_feedback_that_is_committed_just_after_a_job_is_credited_still_counts(films):
    job_id, store = ask(films, CASES[0])["job_id"], films.backend.learning.credits
    stamped = time.time()
    films.http.post(f"/jobs/{job_id}/feedback", json={"rating": "down"})
    unaware = JobCredit(job_id=job_id, credit=1, blame=None, steps=[])
    store.put(unaware, {}, "", as_of=stamped + 1)
    assert [id for id, _ in store.uncredited(9)] == [job_id]


def test_only_unrestricted_documents_give_cases(start_films):
    films = start_films(credit_period_s=0.05, low_confidence=1)
    films.upload(
        "secret.md", "Zed Vane was directed by Ula Roe. Ula Roe was born in Oz.", groups="x"
    )
    secret = CASES[0].model_copy(update={"question": "Where was the director of Zed Vane born?"})
    hidden, shown = ask(films, secret), ask(films, CASES[0])
    assert hidden["answer"] == "Oz" and credit(films, hidden) and credit(films, shown)
    assert [c["job_id"] for c in films.http.get("/eval/cases").json()["cases"]] == [shown["job_id"]]


def test_a_table_of_answers_goes_before_the_judge(start_films, tmp_path):
    (tmp_path / "facts.csv").write_text(f"question,answer\nwho directed {FILMS[0].title},Somebody")
    films = start_films(credit_period_s=0.05, judge=True, answer_table=tmp_path / "facts.csv")
    steps = credit(films, ask(films, CASES[0]))["steps"][-2:]
    assert [(step["judged_by"], step["goal"]) for step in steps] == [("table", 0), ("judge", 0.8)]


def test_the_server_searches_for_a_policy_after_so_many_jobs(start_films):
    films = start_films(credit_period_s=0.05, tune_every_jobs=2, tune_trials=1, exploration=1)
    evaluate(films, CASES[:4])
    answers = [ask(films, case) for case in CASES[:2]]
    started = films.http.get(f"/trace/{answers[0]['job_id']}").json()["events"][0]["data"]
    usual = policy_of(films.settings)
    assert sum(usual[name] != value for name, value in started["settings"].items()) == 1
    found = eventually(lambda: films.http.get("/eval/prompt-rewrite").json()["rewrites"])
    assert {(each["kind"], each["status"]) for each in found} == {("policy", "pending")}


def test_exploration_is_off_by_default_and_prefers_what_is_good_or_new():
    chance, live = random.Random(0), Overrides()
    assert all(explored(live, Settings(), {}, chance) is live for _ in range(100))
    settings = Settings().changed({"evaluation": {"exploration": 0.2}})
    usual = policy_of(settings)
    deeper = usual | {"reasoning.read_depth": usual["reasoning.read_depth"] + 1}
    for credit, times in ((0.9, range(160, 240)), (0.5, [0])):
        tallies = {arm_of(usual): Tally(99, 0.5), arm_of(deeper): Tally(99, credit)}
        chosen = Counter(
            arm_of(explored(live, settings, tallies, chance).settings) for _ in range(1000)
        )
        assert chosen[arm_of(deeper)] in times


async def test_a_service_that_is_down_is_an_error_and_not_a_wrong_answer(monkeypatch):
    monkeypatch.setattr(harness, "_RETRY_S", 0)
    job_ids = []

    class Down:
        async def trace(self, query, caller, priority, job_id, overrides):
            job_ids.append(job_id)
            raise Overloaded("busy") if len(job_ids) < 20 else Unavailable("down")

    [case] = suite_of("s", CASES[:1], "default", None).cases
    with pytest.raises(Unavailable):
        await anext(harness.in_process(Down(), 2)([harness.Trial(case, (), Overrides())]))
    assert len(set(job_ids)) == 1 < len(job_ids) and len(asyncio.all_tasks()) == 1


def test_replicas_cannot_both_release_claim_or_take_a_turn(database):
    releases, store, credits = ReleaseStore(database), RunStore(database), CreditStore(database)
    releases.release(0, Overrides(prompts={"read": "A"}), "ada", "")
    with pytest.raises(Conflict):
        releases.release(0, Overrides(prompts={"read": "B"}), "bo", "")
    assert releases.live().prompts == {"read": "A"}
    nothing = Provenance(versions={}, settings={}, prompts={})
    run = store.create(suite_of("s", CASES, "default", None), Overrides(), nothing, "request")
    assert not store.claim(run.run_id)
    with database.begin() as connection:
        connection.execute(runs.update().values(leased_until=0))
    assert [store.claim(run.run_id) for _ in range(2)] == [True, False]
    assert [credits.take_turn("credit", after_s=60) for _ in range(2)] == [True, False]
    assert not credits.take_turn("tune", after_jobs=1)
    assert (credits.uncredited(9), credits.tallies(), credits.recent_steps()) == ([], {}, [])
    JobStore(database).blank_quotes("default", ["a"])
