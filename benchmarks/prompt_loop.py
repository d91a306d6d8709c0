"""The whole review loop with real models, on the built-in suite's open-ended baseline cases.

    python -m benchmarks.prompt_loop [--weak TEXT]

A weakened `explain` prompt is put to the gate, and then forced live. Evaluation names the worst
pair, the proposer rewrites the prompt without seeing the shipped one, and the gate decides. It
exits non-zero unless the first is refused, the second approved, and the failed cases improve.
"""

import argparse
import asyncio
import json
import tempfile
from typing import Any

from manyhop.client.evaluation import RewriteRequest
from manyhop.engine.local import open_engine
from manyhop.engine.settings import load_settings
from manyhop.learning.evaluation.suites import BUILTIN, builtin_cases, suite_of
from manyhop.learning.review.gate import RegressionDetected
from manyhop.learning.service import Learning, local_learning
from manyhop.serving.demo import DOCUMENTS

WEAK = "Reply with a single word."
_BY = "benchmark"


def _say(step: str, **facts: Any) -> None:
    print(json.dumps({"step": step, **facts}), flush=True)


async def loop(learning: Learning, weak: str) -> bool:
    runs, review = learning.runs, learning.review
    cases = [case for case in builtin_cases() if case.facts and case.category == "baseline"]
    suite = suite_of("open-ended", cases, BUILTIN, ())

    def report(step: str, run_id: str | None) -> None:
        summary = runs.summary(runs.chosen(run_id))
        _say(step, **summary.model_dump(include={"n", "passed", "dimensions", "worst"}))

    async def evaluate(step: str) -> None:
        run = await runs.start(suite, await runs.live(), "request")
        await runs.finished(run)
        report(step, run.run_id)

    async def is_approved(rewrite_id: str) -> bool:
        try:
            _say("approved", version=(await review.approve(rewrite_id, _BY)).version)
        except RegressionDetected as error:
            _say("refused", status=error.status, error_code=error.code, message=str(error))
            return False
        return True

    await evaluate("shipped")
    harmful = await review.add(RewriteRequest(prompt="explain", text=weak), _BY)
    if await is_approved(harmful.id):
        return False
    await review.approve(harmful.id, _BY, force=True)
    await evaluate("weakened")
    proposed = await review.add(RewriteRequest(), _BY)
    _say("proposed", prompts=proposed.prompts, reason=proposed.reason)
    is_live = await is_approved(proposed.id)
    report("rewritten", review.store.rewrite(proposed.id).run_id)
    retry = await review.retry_failed(proposed.id)
    deltas = {case.id: case.deltas["answer_correctness"] for case in retry.cases}
    _say("retried", fixed=retry.fixed, correctness_deltas=deltas)
    return is_live and retry.fixed > 0


async def _main(weak: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        settings = load_settings().confined_to(folder).changed({"evaluation": {"concurrency": 8}})
        async with open_engine(settings) as engine:
            await engine.warm()
            return await loop(local_learning(engine, DOCUMENTS), weak)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weak", default=WEAK, help="the weakened prompt")
    raise SystemExit(not asyncio.run(_main(parser.parse_args().weak)))


if __name__ == "__main__":
    main()
