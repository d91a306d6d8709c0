"""How deep steps search and read, and when a job abstains."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from manyhop.engine.records import Section


class ReasoningSettings(Section):
    rerank_depth: int = Field(8, ge=1, le=100)
    """Passages that the reranker scores for one search."""
    read_depth: int = Field(4, ge=1, le=20)
    """The most passages that the reader reads for one look-up."""
    read_margin: float = Field(7, ge=0)
    """A passage whose reranker logit is this far below the best is not read."""
    direct_seeds: int = Field(3, ge=1, le=10)
    """Top passages whose links the direct branch follows."""
    direct_pairs: int = Field(2, ge=1, le=10)
    """Pairs of linked passages that the direct branch reads."""
    reader: Literal["encoder", "generator"] = "encoder"
    """Who reads a look-up first. The generator always reads languages that the encoder lacks."""
    remedies: tuple[Literal["rewrite", "reread", "replan"], ...] = ("rewrite",)
    """The corrections that may be tried. `reread` calls the generator, which suits a GPU."""
    abstain_below: float = Field(0.35, ge=0, le=1)
    """A look-up with less confidence is `not_found`. A question of several hops needs less."""
    challenge_above: float = Field(0.15, ge=0, le=1)
    """An objection to the question's premise that is this sure makes it `false_premise`.
    At 1, premises are not checked."""
    verifier: Path | None = None
    """Weights from `manyhop train verifier`, in place of the shipped ones."""
