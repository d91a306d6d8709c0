"""The verifier's fitted mix: features to three signals, and those to a confidence and a fault."""

import math
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import ValidationError

from manyhop.engine.errors import BadInput
from manyhop.engine.reasoning.reading import Proposal
from manyhop.engine.reasoning.sameness import same_value
from manyhop.engine.reasoning.types import ErrorType
from manyhop.engine.records import Record
from manyhop.engine.verification.signals import Asked, Features, observe

SHIPPED = Path(__file__).with_name("weights.json")

_FAULTS: dict[str, ErrorType] = {
    "retrieval": "retrieval",
    "consistency": "reading",
    "logic": "dependency",
}
# What is left of the confidence when the passage is about something else: below any threshold.
_VETO = 0.05
# Features that only the first release had. Its weights were fitted to another reader's scores.
_RETIRED = {"consistency.close_contradiction", "consistency.denies", "consistency.opposes"}

Branch = Literal["lookup", "direct", "premise"]


class Head(Record):
    """A softmax over the proposals and "none of them", whose logit is 0.

    Features are centred on right answers, so the lowest of the three signals names the fault.
    """

    bias: float
    weights: dict[str, float]
    centres: dict[str, float] = {}

    def signals(self, features: Features) -> dict[str, float]:
        sums = dict.fromkeys(_FAULTS, 0.0)
        for name, weight in self.weights.items():
            sums[name.partition(".")[0]] += weight * (features[name] - self.centres.get(name, 0))
        return sums

    def odds(self, features: Features) -> float:
        return math.exp(min(self.bias + sum(self.signals(features).values()), 30))

    def alone(self, features: Features) -> float:
        """The confidence in a proposal if it had no rivals."""
        odds = self.odds(features)
        return _veto(features) * odds / (1 + odds)

    def shares(self, options: Sequence[Features]) -> list[float]:
        odds = [self.odds(features) for features in options]
        return [_veto(f) * own / (1 + sum(odds)) for f, own in zip(options, odds, strict=True)]


def _veto(features: Features) -> float:
    return _VETO if features.get("consistency.wrong_entity") else 1.0


class Weights(Record):
    format: Literal[1] = 1
    heads: dict[Branch, Head]


@lru_cache(maxsize=4)
def load_weights(path: Path | None) -> Weights:
    try:
        weights = Weights.model_validate_json((path or SHIPPED).read_bytes())
    except (OSError, ValidationError) as error:
        raise BadInput(f"{path} does not hold weights from `manyhop train verifier`") from error
    if any(head.weights.keys() & _RETIRED for head in weights.heads.values()):
        raise BadInput(
            f"{path} was fitted by an earlier manyhop; "
            "unset reasoning.verifier, and run `manyhop train verifier` again"
        )
    return weights


class Verdict(NamedTuple):
    proposal: Proposal
    confidence: float
    """In its answer, whichever proposal gives it."""
    alone: float
    """In this proposal, if it had no rivals."""
    answer: int
    """Proposals that say the same thing share this number."""
    signals: dict[str, float]
    features: Features

    @property
    def error(self) -> ErrorType:
        """The likeliest fault, if the answer is wrong."""
        if self.features["consistency.wrong_entity"]:
            return "retrieval"
        return _FAULTS[min(self.signals, key=self.signals.__getitem__)]


def verify(asked: Asked, proposals: Sequence[Proposal], head: Head) -> list[Verdict]:
    """A verdict on each proposal: the most confident answer first, in its likeliest wording."""
    observed = observe(asked, proposals)
    shares = head.shares(observed)
    leader_of: dict[int, int] = {}
    totals: dict[int, float] = {}
    for n in sorted(range(len(proposals)), key=lambda n: -shares[n]):
        value = proposals[n].value
        same = (k for k in totals if same_value(value, proposals[k].value, asked.expects))
        leader_of[n] = leader = next(same, n)
        totals[leader] = totals.get(leader, 0.0) + shares[n]
    verdicts = [
        Verdict(
            proposals[n],
            totals[k],
            head.alone(observed[n]),
            k,
            head.signals(observed[n]),
            observed[n],
        )
        for n, k in leader_of.items()
    ]
    return sorted(verdicts, key=lambda verdict: -verdict.confidence)
