import json
import xml.etree.ElementTree as ET
from contextlib import nullcontext

import pytest

from benchmarks.headline import simulation
from benchmarks.headline.__main__ import run
from benchmarks.headline.options import parse
from manyhop.engine.access import OPERATOR
from manyhop.engine.local import open_engine
from manyhop.engine.settings import Settings
from manyhop.learning.baselines.agent import MAX_TURNS, sequential_agent
from tests.evaluation.world import FILMS, documents
from tests.models.fakes import ScriptedGenerator

FILM = FILMS[0]


def searching(query):
    return f"Thought: More is needed.\nSearch: {query}"


@pytest.mark.parametrize(
    ("replies", "calls", "limit_hit"),
    [
        (
            [searching(f"Where was {FILM.director} born?"), "Thought: Found.\nAnswer: Here"],
            2,
            False,
        ),
        ([*[searching(f"Where was {FILM.director} born?")] * 2, "Answer: Here"], 3, False),
        (
            [
                *(searching(f"Who directed {f.title}?") for f in FILMS[1 : MAX_TURNS + 1]),
                "Answer: Here",
            ],
            MAX_TURNS + 1,
            True,
        ),
    ],
    ids=["answers", "repeats itself", "never stops"],
)
async def test_the_agent_always_ends_with_an_answer(tmp_path, models, replies, calls, limit_hit):
    generator = ScriptedGenerator(replies)
    models.load_generator = lambda settings: generator
    async with open_engine(Settings(data=tmp_path), models) as engine:
        await engine.library.upload([("films.jsonl", documents().encode())])
        question, scope = FILM.case("1").question, OPERATOR.scope("default")
        attempt = await sequential_agent(question, scope, engine.services)
    assert (attempt.answer, len(generator.requests), attempt.limit_hit) == (
        "Here",
        calls,
        limit_hit,
    )
    earlier, later = (request.prompt for request in generator.requests[-2:])
    assert later[: len(earlier)] == earlier


def test_the_benchmark_resumes_and_pairs_systems_on_the_same_questions(
    films, models, tmp_path, monkeypatch
):
    monkeypatch.setattr(
        "benchmarks.headline.__main__.running", lambda *_, **__: nullcontext(films.url)
    )
    cases = [film.case(str(n)) for n, film in enumerate(FILMS[:6])]
    (tmp_path / "q.jsonl").write_text("\n".join(case.model_dump_json() for case in cases))
    out = tmp_path / "bench.json"
    common = (
        f"--data {films.settings.data} --questions {tmp_path}/q.jsonl --half second --out {out}"
    )
    run(parse(f"{common} --systems one_shot --peer-limit 1".split()), models)
    first = out.with_suffix(".rows.jsonl").read_text()
    more = "--systems manyhop,reader,one_shot --peer-limit 2 --ablations generator_only"
    run(parse(f"{common} {more}".split()), models)
    assert out.with_suffix(".rows.jsonl").read_text().startswith(first)
    systems, ablations = (json.loads(out.read_text())[key] for key in ("systems", "ablations"))
    assert {name: each["n"] for name, each in systems.items()} == {
        "one_shot": 2,
        "manyhop": 3,
        "reader": 3,
    }
    paired = systems["one_shot"]["paired"]
    assert (paired["n"], paired["f1"], paired["f1_lead"]) == (2, 1, 1) and paired[
        "throughput_ratio"
    ]
    assert systems["one_shot"]["tokens"]["generator"]["in"] > 0
    assert (ablations["full"]["n"], ablations["full"]["f1"]) == (3, 1)
    assert ablations["generator_only"]["paired"]["n"] == 2
    assert "one_shot" in "".join(ET.parse(out.with_suffix(".svg")).getroot().itertext())


def test_the_simulation_runs_the_real_scheduler(monkeypatch):
    monkeypatch.setattr(simulation, "_JOBS", 2)
    variants = simulation.simulation()["variants"]
    assert variants["full"]["six items"]["p95_s"] < variants["serial_steps"]["six items"]["p95_s"]
