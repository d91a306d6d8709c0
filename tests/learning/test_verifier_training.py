import json
import random
from pathlib import Path

import pytest

from manyhop.engine.errors import BadInput
from manyhop.engine.models import loading
from manyhop.engine.settings import load_settings
from manyhop.engine.verification.model import Head, Weights, load_weights
from manyhop.learning import corpora
from manyhop.learning.verifier import fit, runs, thresholds
from manyhop.learning.verifier.collect import LabelledJob, LabelledStep, Option
from manyhop.learning.verifier.gold import labelled_set
from manyhop.learning.verifier.thresholds import MAX_USEFUL_PRUNED, fit_thresholds
from manyhop.serving.cli import run
from tests.gym.world import Models

SOFTWARE = Path(next(iter(corpora.__path__))) / "software"


def jobs(count, seed):
    """Right options have the larger margin, on the whole. A third of the steps have none."""
    rng = random.Random(seed)

    def job(n):
        options = tuple(
            Option(
                value=str(k),
                sentence="",
                answer=k,
                label=(right := k == 0 and n % 3 > 0),
                features={
                    "consistency.margin": rng.gauss(3 * right, 1),
                    "logic.noise": rng.random(),
                },
            )
            for k in range(3)
        )
        step = LabelledStep(branch="lookup", text="?", options=options)
        return LabelledJob(
            collection="c",
            id=str(n),
            right=n % 3 > 0,
            complex_probability=0.75 if n % 2 else 0.65,
            hops=1 + n % 2,
            steps=(step,),
        )

    return [job(n) for n in range(count)]


def test_fitted_weights_rank_unseen_steps_and_keep_heads_that_had_no_labels():
    shipped = load_weights(None)
    weights = fit.fit_weights(jobs(300, 0), shipped)
    assert fit.pair_accuracy((jobs(100, 1), weights))["accepted"] > 0.95
    assert weights.heads["direct"] == shipped.heads["direct"]


def test_a_verifier_that_ranks_badly_is_refused():
    useless = Weights(heads={"lookup": Head(bias=0, weights={"logic.noise": 1})})
    with pytest.raises(BadInput, match=r"refused.*accepted steps"):
        fit.check(fit.pair_accuracy((jobs(100, 1), useless)))


def test_a_handful_of_steps_gives_no_thresholds():
    with pytest.raises(BadInput, match="5 right and 5 wrong"):
        fit_thresholds(jobs(2, 2), fit.fit_weights(jobs(60, 0), load_weights(None)))


def test_thresholds_prune_wrong_steps_and_spare_useful_ones():
    sample = jobs(600, 2)
    fitted = fit_thresholds(sample, fit.fit_weights(sample, load_weights(None)))
    assert 0 < fitted.hard <= fitted.soft
    assert fitted.wrong_pruned > 0.2
    assert fitted.useful_pruned <= MAX_USEFUL_PRUNED
    assert 0.65 < fitted.routing <= 0.75


def test_gold_steps_have_their_references_resolved():
    facts = [fact for gold in labelled_set(SOFTWARE).questions for fact in gold.facts]
    assert len(facts) > 50
    assert not any("#" in fact.text for fact in facts)


@pytest.fixture
def with_weights(tmp_path, monkeypatch):
    """A working folder in which `train thresholds --out out` needs no real model."""
    monkeypatch.chdir(tmp_path)
    Path("out").mkdir()
    weights = fit.fit_weights(jobs(60, 0), load_weights(None))
    Path("out/weights.json").write_text(weights.model_dump_json())
    monkeypatch.setattr(loading, "load_embedder", Models().load_embedder)
    monkeypatch.setattr(thresholds, "MIN_STEPS", 1)


@pytest.mark.usefixtures("with_weights")
def test_sets_stay_out_of_the_store_and_stale_labels_are_made_again(tmp_path, monkeypatch):
    asked, sample = [], iter(jobs(100, 3))

    async def label_job(gold, *_):
        asked.append(gold.question)
        return next(sample)

    def labelled(fee):
        """The questions that one more run of the command asks."""
        questions = (f"? one number What is fee {n}? -> {fee}" for n in range(3))
        Path("default.set").write_text("\n".join(["=== fees.md", f"Each is {fee}.", *questions]))
        asked.clear()
        assert run(["train", "thresholds", "default.set", "--out", "out"]) == 0
        return len(asked)

    monkeypatch.setenv("MANYHOP_INDEX__URL", str(tmp_path / "live-index"))
    monkeypatch.setattr(runs, "label_job", label_job)
    assert (labelled("£5"), labelled("£5"), labelled("£6")) == (3, 0, 3)
    monkeypatch.setenv("MANYHOP_MODELS__READER__NAME", "another/reader")
    assert labelled("£6") == 3
    assert {path.name for path in tmp_path.iterdir()} == {"default.set", "out"}


@pytest.mark.usefixtures("with_weights")
def test_a_set_joins_no_collection_of_the_data_folder(monkeypatch, capsys):
    sample = iter(jobs(100, 3))

    async def label_job(*_):
        return next(sample)

    def listed():
        capsys.readouterr()
        assert run(["documents", "list", "--data", "live", "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    monkeypatch.setattr(runs, "label_job", label_job)
    Path("fees.md").write_text("Each is £9.")
    assert run(["ingest", "fees.md", "--groups", "finance", "--data", "live"]) == 0
    before = listed()
    questions = (f"? one number What is fee {n}? -> £5" for n in range(3))
    Path("default.set").write_text("\n".join(["=== fees.md", "Each is £5.", *questions]))
    assert run(["train", "thresholds", "default.set", "--out", "out", "--data", "live"]) == 0
    assert listed() == before


@pytest.mark.models
def test_the_commands_fit_a_verifier_thresholds_and_the_encoders(tmp_path, capsys, monkeypatch):
    from safetensors.torch import load_file

    monkeypatch.setenv("MANYHOP_MODELS__GENERATOR__NAME", "HuggingFaceTB/SmolLM2-135M-Instruct")
    small = tmp_path / "small"
    small.mkdir()
    (small / "docs").symlink_to(SOFTWARE / "docs")
    rows = (SOFTWARE / "questions.jsonl").read_text().splitlines(keepends=True)
    (small / "questions.jsonl").write_text("".join(rows[:20]))
    out = tmp_path / "out"

    def train(name):
        options = ["--out", str(out), "--data", str(tmp_path / "data"), "--json"]
        assert run(["train", *name.split(), str(small), *options]) == 0, capsys.readouterr().err
        return json.loads(capsys.readouterr().out)

    assert train("verifier --two-tower")["pair_accuracy"].keys() >= {"accepted steps", "two-tower"}
    logged = (out / "steps.jsonl").read_bytes()
    settings = load_settings(Path(train("thresholds")["settings"]))
    assert (out / "steps.jsonl").read_bytes() == logged
    assert load_weights(settings.reasoning.verifier) != load_weights(None)

    (small / "questions.jsonl").write_text("".join(rows[:2]))
    for role in ("reader", "entailment", "reranker --layer 0 --layer 5"):
        assert train(role)["examples"] > 8
        adapter = load_file(out / "adapter_model.safetensors")
        assert any(tensor.abs().sum() > 0 for name, tensor in adapter.items() if "lora_B" in name)
    assert not any(".layer.2." in name for name in adapter)
