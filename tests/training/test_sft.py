import json

import pytest

from manyhop.learning.training import scoring
from manyhop.learning.training.plans import Example
from manyhop.serving.cli import run

EXAMPLES = [Example(f"who runs mill {n}", (f"person Who runs mill {n}?",)) for n in range(48)]


def test_matched_f1_ignores_order_and_charges_for_missing_steps():
    gold = ["Who runs the mill?", "When was #1 born?"]
    assert scoring.matched_f1(gold[::-1], gold) == 1
    assert scoring.matched_f1(gold[:1], gold) == pytest.approx(2 / 3)
    assert scoring.matched_f1(["Who runs it?"], gold[:1]) == pytest.approx(4 / 7)


def test_an_invalid_plan_scores_nothing():
    scores = scoring.score([EXAMPLES[0].completion, "sum #4"], EXAMPLES[:2])
    assert (scores.matched_f1, scores.valid, scores.same_shape) == (0.5, 0.5, 0.5)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    """A real Llama with random weights, and a tokenizer of a few words."""
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    words = Tokenizer(models.WordLevel(unk_token="<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    words.train_from_iterator(
        [example.prompt + example.completion for example in EXAMPLES],
        trainers.WordLevelTrainer(special_tokens=["<end>", "<unk>"]),
    )
    folder = tmp_path_factory.mktemp("base")
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=words, eos_token="<end>", pad_token="<end>"
    )
    tokenizer.save_pretrained(folder)
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=1,
        num_attention_heads=2,
        eos_token_id=0,
    )
    LlamaForCausalLM(config).save_pretrained(folder)
    return str(folder)


def weights(folder):
    from safetensors.torch import load_file

    return load_file(folder / "adapter_model.safetensors")


@pytest.mark.models
def test_the_command_moves_the_weights_and_scores_held_out_plans(base, tmp_path, capsys):
    rows = tmp_path / "rows.jsonl"
    rows.write_text(
        "\n".join(json.dumps({"question": e.question, "plan": e.completion}) for e in EXAMPLES)
    )
    out = tmp_path / "adapter"
    out.mkdir()
    (out / "README.md").write_text("My card")
    assert run(["train", "sft", str(rows), "--base", base, "--out", str(out), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["examples"], result["held_out"]["questions"]) == (44, 4)
    # The second matrix of a new adapter starts at zero.
    moved = [bool(w.any()) for name, w in weights(out).items() if "lora_B" in name]
    assert moved == [True] * 7
    assert (out / "README.md").read_text() == "My card"
    assert not list(out.glob("checkpoints*"))


@pytest.mark.models
def test_an_interrupted_run_resumes_and_an_adapter_can_be_continued(base, tmp_path):
    from manyhop.learning.training.lora import Recipe
    from manyhop.learning.training.sft import train

    recipe = Recipe(base, checkpoint_steps=2, epochs=2, learning_rate=0.01)
    steps = []

    def interrupt(task, done, total):
        if done == 5:
            raise KeyboardInterrupt

    whole = train(EXAMPLES, recipe, tmp_path / "whole", lambda *_: None)
    with pytest.raises(KeyboardInterrupt):
        train(EXAMPLES, recipe, tmp_path / "parts", interrupt)
    train(EXAMPLES, recipe, tmp_path / "parts", lambda task, done, total: steps.append(done))
    assert steps == [5, 6]
    resumed = weights(tmp_path / "parts")
    assert all(w.equal(resumed[name]) for name, w in weights(tmp_path / "whole").items())

    further = Recipe(base, adapter=tmp_path / "whole", epochs=2, learning_rate=0.01)
    assert train(EXAMPLES, further, tmp_path / "more", lambda *_: None).loss < whole.loss
