"""The two-tower verifier, as a yardstick for the fitted mix.

The step is embedded by one tower, so that side could be cached; the answer with its sentence by
the other. A logistic model scores their elementwise product.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from manyhop.engine.models.protocols import Embedder
from manyhop.learning.verifier.collect import LabelledJob, LabelledStep
from manyhop.learning.verifier.fit import RIGHT, ranked_pairs, steps_of


async def _products(step: LabelledStep, embedder: Embedder) -> NDArray[np.float32]:
    question = await embedder.embed([step.text], "query")
    answers = await embedder.embed([f"{o.value}. {o.sentence}" for o in step.options], "passage")
    return np.asarray(question * answers * question.shape[1], np.float32)


async def two_tower_accuracy(
    train: Sequence[LabelledJob], held_out: Sequence[LabelledJob], embedder: Embedder
) -> float:
    """The share of held-out look-ups' (right, wrong) pairs that it ranks rightly."""
    steps = steps_of(train, "lookup")
    rows = np.vstack([await _products(step, embedder) for step in steps])
    labels = [option.label >= RIGHT for step in steps for option in step.options]
    model = LogisticRegression(C=0.01, max_iter=1000).fit(rows, labels)
    ranked = []
    for step in steps_of(held_out, "lookup"):
        scores = model.decision_function(await _products(step, embedder))
        best = {
            o.answer: (score, o.label)
            for score, o in sorted(zip(scores, step.options, strict=True), key=lambda p: p[0])
        }
        ranked += ranked_pairs(list(best.values()))
    return sum(ranked) / (len(ranked) or 1)
