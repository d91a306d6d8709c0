"""The least that each feature could cost: its bare model and library calls.

`python -m benchmarks.timings.floors NAME ARGUMENT...` runs a floor that needs a new process.
"""

import inspect
import json
import sys
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from pathlib import Path
from typing import Any

from manyhop.engine.models import loading
from manyhop.engine.models.libraries import hide_torchvision
from manyhop.engine.settings import Settings, load_settings

_COMPUTING = ("embed", "rerank", "read", "entail", "generate")


class RecordedModels:
    """Has the `load_*` functions. `replay` makes the finished calls again, with no engine."""

    def __init__(self) -> None:
        self.calls: list[Callable[[], Any]] = []

    def __getattr__(self, loader: str) -> Callable[[Settings], Any]:
        return lambda settings: _Recording(getattr(loading, loader)(settings), self)


class _Recording:
    def __init__(self, model: Any, into: RecordedModels) -> None:
        self._model, self._into = model, into

    def __getattr__(self, name: str) -> Any:
        method = getattr(self._model, name)

        async def call(*arguments: Any) -> Any:
            result = await method(*arguments)
            self._into.calls.append(lambda: method(*arguments))
            return result

        async def stream(request: Any) -> AsyncGenerator[Any, None]:
            async with aclosing(method(request)) as pieces:
                async for piece in pieces:
                    if piece.finish:
                        self._into.calls.append(lambda: method(request))
                    yield piece

        return stream if name == "generate" else call if name in _COMPUTING else method


async def replay(calls: list[Callable[[], Any]]) -> None:
    for call in calls:
        if inspect.isasyncgen(result := call()):
            async for _ in result:
                pass
        else:
            await result


def load(*roles: str) -> None:
    for role in roles:
        getattr(loading, f"load_{role}")(load_settings()).close()


def serve() -> None:
    """Ray Serve with one empty deployment, and the models in this process."""
    from manyhop.cluster.launcher import connected

    with connected():
        from ray import serve

        serve.start(http_options={"host": "127.0.0.1", "port": 0})
        serve.run(serve.deployment(name="empty")(lambda: None).bind())
        load("embedder", "verifier", "planner", "generator")
        print("ready", flush=True)


def _plain_loop(
    name: str, head: str, rank: int, texts: list[Any], reference: bool, out: str, **options: Any
) -> None:
    """PEFT and one pass over the texts. With `reference`, each also runs without gradients."""
    hide_torchvision()
    import torch
    import transformers
    from peft import LoraConfig, get_peft_model

    from manyhop.engine.models.files import download

    folder = download(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    kind = getattr(transformers, f"AutoModelFor{head}")
    base = kind.from_pretrained(folder, dtype=torch.bfloat16, **options)
    model = get_peft_model(base, LoraConfig(r=rank, target_modules="all-linear"))
    optimizer = torch.optim.AdamW(p for p in model.parameters() if p.requires_grad)
    for start in range(0, len(texts), 8):
        batch = tokenizer(texts[start : start + 8], padding=True, return_tensors="pt")
        with torch.autocast("cpu", torch.bfloat16):
            if reference:
                with torch.no_grad():
                    model(**batch)
            if head == "CausalLM":
                loss = model(**batch, labels=batch["input_ids"]).loss
            else:
                loss = model(**batch)[0].float().square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    model.save_pretrained(out, save_embedding_layers=False)


def train(method: str, examples: str, out: str) -> None:
    """With the model, rank, precision and passes of `train METHOD`.

    A preference is two texts. DPO also runs them through a reference, and `prm` has two epochs.
    """
    rows = map(json.loads, Path(examples).read_text().splitlines())
    texts = [f"Question: {row['question']}\ncomplex\n{row['plan']}\n" for row in rows]
    texts *= {"sft": 1, "dpo": 2, "prm": 4}[method]
    models = load_settings().models
    if method == "prm":
        _plain_loop(models.reranker.name, "SequenceClassification", 16, texts, False, out)
    else:
        _plain_loop(models.planner.name, "CausalLM", 16, texts, method == "dpo", out)


def adapt(role: str, pairs: str, out: str) -> None:
    """The same for an encoder, after loading the embedder that finds its examples.

    The reranker's examples also go through the base model, for their targets.
    """
    load("embedder")
    rows = map(json.loads, Path(pairs).read_text().splitlines())
    texts = sorted(((row["question"], row["text"]) for row in rows), key=lambda p: len(p[1]))
    head = "QuestionAnswering" if role == "reader" else "SequenceClassification"
    name = getattr(load_settings().models, role).name
    _plain_loop(name, head, 8, texts, role == "reranker", out, attn_implementation="eager")


if __name__ == "__main__":
    {"load": load, "serve": serve, "train": train, "adapt": adapt}[sys.argv[1]](*sys.argv[2:])
