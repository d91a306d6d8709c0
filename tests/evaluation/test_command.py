import json

import pytest

from manyhop.engine.models import loading
from manyhop.serving.cli import run
from tests.evaluation.world import FILMS, Fault, documents


@pytest.fixture
def manyhop(tmp_path, monkeypatch, capsys, models):
    """Runs a command in a folder that has the films ingested, and six questions."""
    for role in ("generator", "planner", "verifier", "embedder"):
        monkeypatch.setattr(loading, f"load_{role}", getattr(models, f"load_{role}"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "films.jsonl").write_text(documents())
    cases = [film.case(f"q{n}") for n, film in enumerate(FILMS[:6])]
    (tmp_path / "q.jsonl").write_text("\n".join(case.model_dump_json() for case in cases))

    def command(line, fails=False):
        code = run([*line.split(), "--data", "data", "--json"])
        out, err = capsys.readouterr()
        assert bool(code) == fails, err
        return err.splitlines()[-1] if fails else json.loads(out)

    command("ingest films.jsonl")
    return command


def rows(folder):
    return [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]


def test_a_run_that_was_killed_resumes_and_asks_each_question_once(manyhop, tmp_path):
    out = tmp_path / "out"
    assert manyhop("eval q.jsonl --out out --limit 4")["n"] == 4
    first = rows(out)
    (out / "results.jsonl").write_bytes((out / "results.jsonl").read_bytes()[:-50])
    summary = manyhop("eval q.jsonl --out out")
    assert [row["id"] for row in rows(out)] == [f"q{n}" for n in range(6)]
    assert rows(out)[:3] == first[:3] and rows(out)[3]["job_id"] != first[3]["job_id"]
    assert summary == json.loads((out / "summary.json").read_text())
    assert (summary["n"], summary["em"], summary["recall_at_5"]) == (6, 1, 1)
    assert {"index:default", "reader", "prompts", "settings"} <= summary["provenance"][
        "versions"
    ].keys()
    assert "6 of 6 questions passed" in (out / "report.html").read_text()
    asked = manyhop(f"ask {first[0]['question']}")
    assert (asked["answer"], asked["citations"]) == (first[0]["answer"], first[0]["citations"])


def test_results_of_different_systems_or_questions_never_mix(manyhop, tmp_path, monkeypatch):
    manyhop("eval q.jsonl --out out --limit 2")
    kept = rows(tmp_path / "out")
    assert "'q0'" in manyhop("eval q.jsonl --out out --offset 1", fails=True)
    monkeypatch.setenv("MANYHOP_REASONING__READ_DEPTH", "1")
    monkeypatch.setenv("MANYHOP_MODELS__GENERATOR__EXTRA_BODY", '{token = "hunter2"}')
    assert "settings" in manyhop("eval q.jsonl --out out", fails=True)
    assert "no collection 'flims'" in manyhop("eval q.jsonl --out x --collection flims", fails=True)
    assert rows(tmp_path / "out") == kept
    summary = manyhop("eval q.jsonl --out out --limit 1 --restart")
    assert summary["provenance"]["settings"]["reasoning"]["read_depth"] == 1
    assert "hunter2" not in json.dumps(summary)


def test_two_folders_are_compared(manyhop, models, tmp_path):
    manyhop("eval q.jsonl --out good --limit 3")
    models.fault = Fault("reading", "second")
    assert manyhop("eval q.jsonl --out bad --limit 2 --baseline good")["blame"] == {"reading": 2}
    assert "Against the baseline" in (tmp_path / "bad/report.html").read_text()
    assert manyhop("compare good bad")["broken"] == ["q0", "q1"]


def test_a_running_service_is_evaluated_through_its_url(manyhop, films, tmp_path):
    manyhop(f"eval q.jsonl --out out --limit 2 --url {films.url}")
    assert manyhop(f"eval q.jsonl --out out --limit 3 --url {films.url}")["passed"] == 3
    assert [run["total"] for run in films.http.get("/eval/runs").json()["runs"]] == [1, 2]


def test_a_prompt_is_submitted_approved_and_rolled_back(manyhop, tmp_path):
    manyhop("eval q.jsonl --out out --limit 1")
    shipped = manyhop("prompts show")["prompts"]["history"]
    (tmp_path / "new.txt").write_text("Make it stand alone.\r\n", encoding="utf-16")
    rewrite = manyhop("prompts submit history new.txt")
    assert manyhop("prompts show")["prompts"]["history"] == shipped
    assert manyhop(f"prompts approve {rewrite['id']}")["unused_prompts"] == ["history"]
    assert manyhop("prompts show")["prompts"]["history"] == "Make it stand alone."
    assert manyhop("prompts rollback")["version"] == 2
    assert manyhop("prompts show")["prompts"]["history"] == shipped
    assert "no prompt" in manyhop("prompts submit histroy new.txt", fails=True)


def test_a_policy_search_mends_a_bad_threshold_but_releases_nothing(manyhop, monkeypatch):
    for threshold in ("REASONING__ABSTAIN_BELOW", "SCHEDULER__SOFT", "SCHEDULER__HARD"):
        monkeypatch.setenv(f"MANYHOP_{threshold}", "1")
    monkeypatch.setenv("MANYHOP_EVALUATION__TIME_WEIGHT", "0")
    tuning = manyhop("train policy q.jsonl --trials 2")
    assert len(tuning["trials"]) == 3 and tuning["held_out"]["n"] == 3
    assert tuning["held_out"]["changes"]["f1"]["delta"] == 1
    assert tuning["policy"]["status"] == "pending" and manyhop("prompts show")["version"] == 0
    manyhop(f"prompts approve {tuning['policy']['id']}")
    assert manyhop("eval q.jsonl --out out --limit 1")["f1"] == 1
    examples = manyhop("train policy q.jsonl --trials 1")["examples"]["settings"]
    assert "Where was #1 born?" in examples["planner.examples"][0]["plan"]
