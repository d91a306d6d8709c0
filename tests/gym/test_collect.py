import json
import re
from pathlib import Path

import pytest

from manyhop.engine.errors import BadInput
from manyhop.engine.overrides import Overrides
from manyhop.engine.reasoning.planning.grammar import planner_prompt
from manyhop.learning.gym.examples import rows
from manyhop.learning.gym.folder import Folder
from manyhop.learning.gym.tree import Episode, Shape, roll_out
from manyhop.learning.training.inputs import roll_outs
from tests.evaluation.world import FILMS, RUMOURED_PLACE
from tests.gym.world import right, wrong


async def rolled(engine, film=FILMS[0], **shape):
    case = film.case("1").model_copy(update={"collection": "default"})
    return await roll_out(Episode(case, Overrides(), Shape(**shape)), engine.services)


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


async def test_a_sample_that_ends_right_is_preferred_to_the_planners_habit(engine, models):
    models.luck = 1
    done = await rolled(engine)
    assert (done.solved, done.solved_unaided, len(done.decisions)) == (True, False, 1)
    made = list(rows(done))
    prompt, title = planner_prompt(done.question), FILMS[0].title
    pair = {"prompt": prompt, "chosen": right(title), "rejected": wrong(title)}
    assert ("dpo", pair | {k: f"complex\n{pair[k]}\n" for k in ("chosen", "rejected")}) in made
    seen = pair | {"prompt": f"Question: {done.question}\n"}
    # The verifier prefers the right plan already, so the reward model owes it no lead.
    assert any(name == "prm" and row.pop("margin") < 0 and row == seen for name, row in made)
    assert [row["completion"] for name, row in made if name == "sft"] == [
        f"complex\n{right(title)}\n"
    ]


async def test_a_trajectory_that_ends_wrong_teaches_nothing(engine, models):
    models.luck = 0
    done = await rolled(engine)
    assert (done.solved, done.decisions, list(rows(done))) == (False, (), [])
    assert done.calls["planner"] == 12


async def test_pruning_saves_most_calls_and_solves_what_the_full_tree_does(engine):
    pruned = [await rolled(engine, film) for film in FILMS[:2]]
    full = [await rolled(engine, film, prune="none") for film in FILMS[:2]]
    assert [each.solved for each in pruned] == [each.solved for each in full] == [True] * 2
    assert [each.calls["planner"] for each in full] == [4 + 16 + 64] * 2
    assert all(each.calls["planner"] <= 12 for each in pruned)


async def test_a_new_query_can_mend_a_plan(engine, models):
    models.luck, models.mends = 0, True
    done = await rolled(engine)
    assert [decision[0].kind for decision in done.decisions] == ["plan", "search"]
    last = [row for name, row in rows(done) if name == "sft"][-1]
    assert re.match(r"Question: Who produced (.+)\?\n", last["prompt"])
    assert last["completion"].startswith("simple\nperson Who directed ")


async def test_a_judge_ranks_blind_and_only_its_choice_is_carried_out(engine, models):
    def judge(request):
        shown = request.prompt[-1].content
        if answering := re.search(r"(\w)\. answer:", shown):
            return answering[1]
        assert FILMS[0].birthplace not in shown
        return re.search(r"(\w)\. plan:\nperson Who directed", shown)[1]

    models.luck, models._write = 1, judge
    done = await rolled(engine, judge="generator")
    assert [decision[0].kind for decision in done.decisions] == ["plan", "answer"]
    assert [each.reward for each in done.decisions[0]] == [1, None, None]
    assert [name for name, _ in rows(done)].count("dpo") == 2


def test_collection_resumes_after_a_kill_and_writes_what_trl_reads(manyhop, tmp_path):
    out = tmp_path / "out"
    whole = manyhop("train collect q.jsonl --out whole")
    assert manyhop("train collect q.jsonl --out out --limit 3")["questions"] == 3
    kept = (out / "rollouts.jsonl").read_text()[:-30]
    (out / "rollouts.jsonl").write_text(kept)
    assert manyhop("train collect q.jsonl --out out") == whole
    assert (out / "rollouts.jsonl").read_text().startswith(kept.rpartition("\n")[0])
    assert (whole["questions"], whole["solved_unaided"]) == (6, 0) and whole["solved"] >= 5
    for name in ("sft", "dpo", "prm"):
        written = lines(out / f"{name}.jsonl")
        assert written == lines(tmp_path / f"whole/{name}.jsonl")
        assert len(written) == whole["rows"][name] > 0
        wanted = {"prompt", "completion"} if name == "sft" else {"prompt", "chosen", "rejected"}
        assert wanted <= written[0].keys()
    assert manyhop("train collect q.jsonl --out out --limit 1") == whole
    assert "--depth" in manyhop("train collect q.jsonl --out out --depth 2", fails=True)
    assert (
        manyhop("train collect q.jsonl --out out --depth 2 --limit 1 --restart")["questions"] == 1
    )


def test_a_restart_that_is_killed_leaves_no_earlier_rows_to_train_on(manyhop, monkeypatch):
    def killed(self):
        raise OSError("killed")

    manyhop("train collect q.jsonl --out out --limit 2")
    monkeypatch.setattr(Folder, "finish", killed)
    manyhop("train collect q.jsonl --out out --limit 1 --restart", fails=True)
    with pytest.raises(BadInput, match="cut short"):
        roll_outs(Path("out"))


def test_what_cannot_be_learnt_from_is_refused_by_name(manyhop, tmp_path, models):
    (tmp_path / "bare.csv").write_text("question\nWho directed it?\n")
    assert "has an answer" in manyhop("train collect bare.csv --out a", fails=True)
    assert "no collection" in manyhop("train collect q.jsonl --out a --collection x", fails=True)
    manyhop("ingest films.jsonl --collection hr --groups hr")
    assert "has groups" in manyhop("train collect q.jsonl --out a --collection hr", fails=True)
    models.luck = 0
    assert manyhop("train collect q.jsonl --out a --limit 1")["solved"] == 0
    for method in ("sft", "dpo", "prm"):
        assert "no roll-out gave" in manyhop(f"train {method} a --out b", fails=True)


def test_nothing_is_learnt_from_a_restricted_document(manyhop, tmp_path, models):
    models.luck = 1
    (tmp_path / "open.md").write_text("The canteen opens at noon.")
    manyhop("ingest films.jsonl --collection mixed --groups hr")
    manyhop("ingest open.md --collection mixed")
    assert manyhop("train collect q.jsonl --out a --limit 2 --collection mixed")["solved"] == 0
    assert "no passage" in manyhop("train questions --out g.jsonl --collection mixed", fails=True)


def test_generated_questions_need_both_documents_and_resume(manyhop, tmp_path, models):
    directors = {film.director: film for film in FILMS}

    def write(request):
        _, name, given = re.findall(r": (.+)", request.prompt[-1].content)
        if not (film := directors.get(name)):
            return "Nobody"
        if request.regex.startswith("the "):
            return f"the person who directed {film.title}"
        # Asked for a home too, it writes a question whose answer the reader finds to be another.
        assert given in (film.birthplace, film.home, RUMOURED_PLACE)
        return f"Where was {name} born?"

    models._write = write
    assert manyhop("train questions --out g.jsonl --limit 3")["questions"] == 3
    first = lines(tmp_path / "g.jsonl")
    manyhop("train questions --out g.jsonl --limit 50")
    written = lines(tmp_path / "g.jsonl")
    assert written[:3] == first and {row["type"] for row in written} == {"model-labelled"}
    assert sorted((row["question"], row["answers"]) for row in written) == sorted(
        (f"Where was the person who directed {f.title} born?", [f.birthplace]) for f in FILMS
    )
    assert manyhop("train collect g.jsonl --out a --limit 1")["questions"] == 1
    assert "not generated" in manyhop("train questions --out q.jsonl", fails=True)
