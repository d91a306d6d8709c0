"""The folder that `manyhop train collect` writes, and resumes from."""

import contextlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from manyhop.client.evaluation import Case, Provenance
from manyhop.engine.errors import BadInput, Conflict
from manyhop.engine.hashing import digest
from manyhop.learning.evaluation.runs import require_same
from manyhop.learning.folders import append_row, held, json_line, replace_text, whole_lines
from manyhop.learning.gym.examples import rows
from manyhop.learning.gym.tree import RollOut, Shape
from manyhop.learning.training.inputs import ROLL_OUTS

_RUN = "collection.json"
_TRAINERS = ("sft", "dpo", "prm")
_ELSEWHERE = "give another --out, or --restart"


class Collected(BaseModel):
    questions: int
    solved: int
    solved_unaided: int
    """By the planner's first choice. The difference is what there is to learn."""
    model_calls: int
    rows: dict[str, int]
    """For each trainer."""


class _Run(BaseModel):
    shape: Shape
    provenance: Provenance
    summary: Collected | None = None


class Folder:
    def __init__(self, path: Path, restart: bool) -> None:
        self._path = path
        self._roll_outs: dict[str, RollOut] = {}
        self._run: _Run | None = None
        if restart or not (path / ROLL_OUTS).exists():
            return
        try:
            found = [RollOut.model_validate_json(line) for line in whole_lines(path / ROLL_OUTS)]
            self._run = _Run.model_validate_json((path / _RUN).read_bytes()) if found else None
        except (ValidationError, OSError):
            raise BadInput(f"{path} does not hold a whole collection; {_ELSEWHERE}") from None
        self._roll_outs = {each.id: each for each in found}

    def missing(self, cases: Sequence[Case]) -> list[Case]:
        """Raises Conflict if an id now stands for another question."""
        for case in cases:
            done = self._roll_outs.get(case.id)
            if done and done.case_version != digest(case):
                raise Conflict(f"{self._path} holds another question {case.id!r}; {_ELSEWHERE}")
        return [case for case in cases if case.id not in self._roll_outs]

    def begin(self, shape: Shape, provenance: Provenance) -> None:
        """Raises Conflict if the roll-outs so far came from another system or other options."""
        if self._run:
            changed = [name for name, value in shape if getattr(self._run.shape, name) != value]
            if changed:
                raise Conflict(f"{self._path} began with another --{changed[0]}; {_ELSEWHERE}")
            try:
                require_same(self._run.provenance, provenance)
            except Conflict as error:
                cause = str(error).partition(";")[0]
                raise Conflict(f"{self._path}: {cause}; {_ELSEWHERE}") from None
        self._run = _Run(shape=shape, provenance=provenance)
        # After a kill, trainers would take these for the rows of this collection.
        for trainer in _TRAINERS:
            (self._path / f"{trainer}.jsonl").unlink(missing_ok=True)
        replace_text(self._path / ROLL_OUTS, "".join(map(json_line, self._roll_outs.values())))
        replace_text(self._path / _RUN, self._run.model_dump_json(indent=2))

    def add(self, roll_out: RollOut) -> None:
        if self._roll_outs.setdefault(roll_out.id, roll_out) is roll_out:
            append_row(self._path / ROLL_OUTS, roll_out)

    def finish(self) -> Collected:
        """Writes each trainer's file, in an order that does not depend on the workers'."""
        assert self._run
        every = [self._roll_outs[id] for id in sorted(self._roll_outs)]
        made = [row for roll_out in every for row in rows(roll_out)]
        counts = Counter(dict.fromkeys(_TRAINERS, 0))
        counts.update(name for name, _ in made)
        for wanted in counts:
            lines = (json.dumps(row) + "\n" for name, row in made if name == wanted)
            replace_text(self._path / f"{wanted}.jsonl", "".join(lines))
        self._run.summary = Collected(
            questions=len(every),
            solved=sum(each.solved for each in every),
            solved_unaided=sum(bool(each.solved_unaided) for each in every),
            model_calls=sum(sum(each.calls.values()) for each in every),
            rows=counts,
        )
        replace_text(self._path / _RUN, self._run.model_dump_json(indent=2))
        return self._run.summary


@contextlib.contextmanager
def opened(path: Path, restart: bool) -> Iterator[Folder]:
    with held(path, "collection"):
        yield Folder(path, restart)
