"""One labelled question beside one text, and which encoder learns from which."""

from typing import Literal, NamedTuple

Stance = Literal["entails", "neutral", "contradicts"]
Form = Literal["passage", "pair", "yesno", "claim", "candidate"]
Role = Literal["reader", "entailment", "reranker"]


class Reading(NamedTuple):
    question: str
    text: str
    answer: tuple[int, int] | None
    """Character offsets; None if the text does not hold the answer."""
    stance: Stance
    """The text bears the question out, is silent on it, or denies what it takes for granted."""
    form: Form
    """A candidate is one of the passages that a search for a whole question finds."""
    is_cut: bool = False
    """A sentence or a cell was taken out of the passage."""

    def teaches(self, role: Role) -> bool:
        if role == "reader":
            is_located = self.answer is not None or self.stance != "entails"
            return self.form in ("passage", "pair") and is_located
        if role == "reranker":
            return self.form in ("passage", "yesno", "candidate") and not self.is_cut
        return self.form in ("passage", "yesno", "claim")
