"""Each trainer on a small real model: two layers of the planner's, and the reranker."""

import json
import re
from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manyhop.engine.errors import BadInput
from manyhop.engine.models import loading
from manyhop.engine.models.files import download
from manyhop.engine.models.protocols import Generation
from manyhop.engine.models.settings import SHIPPED_ADAPTERS
from manyhop.engine.reasoning.planning.grammar import grammar, parse_plan, planner_prompt
from manyhop.engine.settings import Settings
from manyhop.engine.store.database import open_database
from manyhop.engine.store.trained_models import FILES, ModelStore
from manyhop.learning.training.artifact import Training, read_card
from manyhop.learning.training.dataset import EXAMPLES
from manyhop.learning.training.inputs import Pair, preferences
from tests.evaluation.world import FILMS
from tests.gym.world import carded, right, wrong
from tests.models.support import SMALL, VLLM_ON_CPU, pieces_of

PAIRS = tuple(Pair(f"Question: {f.title}\n", right(f.title), wrong(f.title)) for f in FILMS)


@pytest.fixture(scope="module")
def cut(tmp_path_factory):
    import manyhop.learning.training  # noqa: F401

    # isort: split
    from transformers import AutoModelForCausalLM, AutoTokenizer

    folder, source = tmp_path_factory.mktemp("cut"), download(SMALL)
    AutoModelForCausalLM.from_pretrained(source, num_hidden_layers=2).save_pretrained(folder)
    AutoTokenizer.from_pretrained(source).save_pretrained(folder)
    return str(folder)


def weights(folder):
    from safetensors.torch import load_file

    return load_file(folder / FILES["weights"])


def store(data, folder, card):
    database = open_database(Settings(data=data))
    ModelStore(database).add(card, folder)
    database.dispose()


@pytest.mark.models
def test_each_trainer_moves_the_weights_and_widens_the_chosen_actions_margin(
    manyhop, cut, tmp_path, models
):
    models.luck = 1
    manyhop("train collect q.jsonl --out runs --limit 4")
    options = {
        "sft": f"--base {cut} --learning-rate 1e-3",
        "dpo": f"--base {cut} --adapter sft",
        "prm": "",
    }
    for method, more in options.items():
        scores = manyhop(f"train {method} runs --out {method} {more}")["scores"]
        assert scores["margin_after"] > scores["margin_before"], method
        # The second matrix of a new adapter starts at zero.
        assert all(w.any() for name, w in weights(tmp_path / method).items() if "lora_B" in name)
    sft, dpo = read_card(tmp_path / "sft"), read_card(tmp_path / "dpo")
    assert (dpo.parent, dpo.settings["beta"], dpo.inputs) == (sft.id, 0.1, ("runs",))
    before = weights(tmp_path / "sft")
    assert not any(
        w.equal(before[name]) for name, w in weights(tmp_path / "dpo").items() if "lora_B" in name
    )
    assert len((tmp_path / "dpo/examples.jsonl").read_text().splitlines()) == dpo.examples == 8


@pytest.mark.models
def test_dpo_that_goes_on_from_an_adapter_resumes_to_the_same_weights(cut, tmp_path):
    from manyhop.learning.training.methods import train

    def interrupt(task, done, total):
        if done == 2:
            raise KeyboardInterrupt

    options = {"batch_size": 1, "checkpoint_steps": 1, "beta": 0.1}
    first = Training("dpo", cut, None, options, (), pairs=PAIRS[:1])
    train(first, tmp_path / "first", lambda *_: None)
    further = replace(first, adapter=tmp_path / "first", pairs=PAIRS[:4])
    whole = train(further, tmp_path / "whole", lambda *_: None)
    with pytest.raises(KeyboardInterrupt):
        train(further, tmp_path / "parts", interrupt)
    assert list((tmp_path / "parts").glob("checkpoints-*/checkpoint-1"))
    assert train(further, tmp_path / "parts", lambda *_: None).id == whole.id


@pytest.mark.models
async def test_a_served_reward_model_scores_as_it_did_in_training(tmp_path):
    from manyhop.engine.models.encoders import EncoderVerifier
    from manyhop.learning.training.methods import train

    chosen = Settings().changed({"data": tmp_path, "models": {"cache": tmp_path / "cache"}})
    options = {"batch_size": 2, "epochs": 3, "learning_rate": 2e-3}
    training = Training("prm", chosen.models.reranker.name, None, options, (), pairs=PAIRS)
    card = train(training, tmp_path / "prm", lambda *_: None)
    store(tmp_path, tmp_path / "prm", card)
    usual = [loading._runtime(Settings().models, role) for role in ("reranker", "entailment")]
    verifier = EncoderVerifier(
        chosen.models, usual[0], *usual, lambda id: loading._reward_runtime(chosen, id)
    )
    with closing(verifier):
        scored = await verifier.reward(card.id, [(p.prompt, a) for p in PAIRS for a in p[1:3]])
    margin = sum(a.logit - b.logit for a, b in zip(scored[::2], scored[1::2], strict=True))
    assert card.scores["margin_after"] > 0.1
    assert margin / len(PAIRS) == pytest.approx(card.scores["margin_after"], rel=0.2)  # In int8.


@pytest.mark.parametrize(
    "backend",
    [
        pytest.param("openvino", marks=pytest.mark.models),
        pytest.param("vllm", marks=pytest.mark.vllm),
    ],
)
async def test_a_running_planner_takes_an_adapter_from_the_store(backend, tmp_path, monkeypatch):
    """The shipped adapter plays the trained one, beside the bare model."""
    (folder := tmp_path / "model").mkdir()
    for name in (FILES["config"], FILES["weights"]):
        (folder / name).write_bytes((SHIPPED_ADAPTERS / "planner" / name).read_bytes())
    card = carded(folder, "sft", SMALL)
    store(tmp_path, folder, card)
    monkeypatch.setattr(loading, "SHIPPED_ADAPTERS", tmp_path / "none")
    for name, value in VLLM_ON_CPU.items():
        monkeypatch.setenv(name, value)
    options = {"enforce_eager": True, "enable_lora": True, "max_lora_rank": 32}
    planner = {"backend": backend, "vllm_options": options, "speculate": 0}
    chosen = Settings().changed({"data": tmp_path, "models": {"planner": planner}})
    prompt = planner_prompt("Where was the director of Glass Harbor born?")
    with closing(loading.load_planner(chosen)) as model:
        await model.load(card.id)
        adapted, bare = [
            "".join(
                p.text
                for p in await pieces_of(
                    model, Generation(prompt=prompt, max_tokens=32, adapter=id)
                )
            )
            for id in (card.id, None)
        ]
    assert len(parse_plan(adapted)) == 2 and not bare.startswith("complex")


@settings(max_examples=3, deadline=None, derandomize=True)
@given(st.integers(0, 1000))
def test_decompositions_give_pairs_of_sound_and_different_plans(seed):
    pairs = preferences([EXAMPLES / "news.plans"], "dpo", 50, None, seed)
    assert pairs.made_up == len(pairs.train) > 0
    assert not {p.prompt for p in pairs.train} & {p.prompt for p in pairs.held_out}
    for pair in pairs.train:
        assert pair.chosen != pair.rejected and re.fullmatch(grammar(), pair.rejected)


def test_rows_of_preferences_are_read_and_a_bad_one_is_named(tmp_path):
    rows = [{"prompt": "a", "chosen": "b", "rejected": "c", "margin": 1}, {"chosen": "b"}]
    (path := tmp_path / "pairs.jsonl").write_text(json.dumps(rows[0]))
    assert preferences([path], "prm", 50, None, 0).train == [Pair("a", "b", "c", 1.0)]
    path.write_text("\n".join(map(json.dumps, rows)))
    with pytest.raises(BadInput, match="line 2 needs"):
        preferences([path], "prm", 50, None, 0)
