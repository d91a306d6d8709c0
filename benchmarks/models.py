"""What int8 encoders and speculative planning earn on this machine's CPU, and what they change.

    python -m benchmarks.models encoders|planner DATASET [--limit N]

DATASET holds `corpus.jsonl` (id, text) and `questions.jsonl` (question, supporting_ids). Speeds
are by processor time on one thread, so other load on the machine matters little.
"""

import argparse
import asyncio
import json
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from manyhop.engine.models.encoders import EncoderEmbedder, EncoderVerifier
from manyhop.engine.models.loading import chosen_encoder, load_embedder, load_planner, load_verifier
from manyhop.engine.models.protocols import Generation
from manyhop.engine.models.runtimes import TorchRuntime
from manyhop.engine.reasoning.planning.grammar import grammar, planner_prompt
from manyhop.engine.settings import Settings, load_settings

Pairs = list[tuple[str, str]]

PLANNERS: dict[str, dict[str, Any]] = {
    "float": {"precision": "float"},
    "int8, no speculation": {"speculate": 0},
    "int8": {},
}


def in_torch(settings: Settings) -> tuple[EncoderEmbedder, EncoderVerifier]:
    import torch

    torch.set_num_threads(1)
    models = settings.models
    return EncoderEmbedder(
        models.embedder, TorchRuntime(models.embedder, models.embedder.pooling, "cpu")
    ), EncoderVerifier(
        models,
        TorchRuntime(chosen_encoder(models, "reranker"), "classify", "cpu"),
        TorchRuntime(chosen_encoder(models, "reader"), "read", "cpu"),
        TorchRuntime(chosen_encoder(models, "entailment"), "classify", "cpu"),
    )


async def run_encoders(
    embedder: EncoderEmbedder, verifier: EncoderVerifier, pairs: Pairs
) -> dict[str, tuple[Any, float]]:
    """Each role's results, and its milliseconds for one pair."""
    calls = {
        "embedder": embedder.embed([text for _, text in pairs], "passage"),
        "reranker": verifier.rerank(pairs),
        "reader": verifier.read(pairs),
        "entailment": verifier.entail([(text, question) for question, text in pairs]),
    }
    results = {}
    with closing(embedder), closing(verifier):
        for role, call in calls.items():
            start = time.process_time()
            results[role] = await call, (time.process_time() - start) * 1000 / len(pairs)
    return results


def agreement(role: str, ours: Any, exact: Any) -> str:
    if role == "embedder":
        return f"least cosine {(ours * exact).sum(axis=1).min():.4f}"
    both = list(zip(ours, exact, strict=True))
    if role != "reader":
        return f"mean error of the score {np.mean([abs(a[0] - b[0]) for a, b in both]):.3f}"
    same = sum(a.spans[0][:2] == b.spans[0][:2] for a, b in both)
    errors = [
        (a.spans[0].logit - a.null_logit) - (b.spans[0].logit - b.null_logit) for a, b in both
    ]
    return f"same span {same}/{len(both)}, mean error of its margin {np.abs(errors).mean():.2f}"


async def encoders(settings: Settings, pairs: Pairs) -> None:
    exact = await run_encoders(*in_torch(settings), pairs)
    settings = settings.changed({"models": {role: {"threads": 1} for role in exact}})
    ours = await run_encoders(load_embedder(settings), load_verifier(settings), pairs)
    print(f"{np.mean([r.tokens for r in exact['reader'][0]]):.0f} tokens a pair")
    for role, (results, ms) in ours.items():
        reference, torch_ms = exact[role]
        print(f"{role}: {ms:.1f} ms, float32 {torch_ms:.1f};", agreement(role, results, reference))


async def planners(settings: Settings, questions: list[str]) -> None:
    reference: list[str] = []
    for name, changes in PLANNERS.items():
        chosen = settings.changed({"models": {"planner": changes | {"threads": 1}}})
        with closing(load_planner(chosen)) as planner:
            [engine] = psutil.Process().children()
            plans, tokens, start = [], 0, sum(engine.cpu_times()[:2])
            for question in questions:
                request = Generation(
                    prompt=planner_prompt(question), max_tokens=96, regex=grammar()
                )
                pieces = [piece async for piece in planner.generate(request)]
                plans.append("".join(piece.text for piece in pieces))
                tokens += pieces[-1].completion_tokens
            ms = (sum(engine.cpu_times()[:2]) - start) * 1000 / len(plans)
        reference = reference or plans
        same = sum(a == b for a, b in zip(plans, reference, strict=True))
        print(
            f"{name}: {ms:.0f} ms, {tokens / len(plans):.0f} tokens; {same}/{len(plans)} as float"
        )


def rows(file: Path) -> list[dict[str, Any]]:
    with file.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["encoders", "planner"])
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--limit", type=int, default=40)
    arguments = parser.parse_args()
    asked = rows(arguments.dataset / "questions.jsonl")[: arguments.limit]
    if arguments.part == "planner":
        asyncio.run(planners(load_settings(), [row["question"] for row in asked]))
        return
    texts = {row["id"]: row["text"] for row in rows(arguments.dataset / "corpus.jsonl")}
    pairs = [(row["question"], texts[n]) for row in asked for n in row["supporting_ids"]]
    asyncio.run(encoders(load_settings(), pairs))


if __name__ == "__main__":
    main()
