"""The generator's instructions as data, so that a job can pin them and a reviewer replace them."""

import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from manyhop.engine.errors import BadInput
from manyhop.engine.hashing import digest


@cache
def _shipped() -> dict[str, str]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


class Prompts:
    """`Prompts({"explain": "..."})["explain"]`. Raises BadInput for a name that nothing uses."""

    def __init__(self, changes: Mapping[str, str] | None = None) -> None:
        changes = dict(changes or {})
        if unknown := changes.keys() - _shipped().keys():
            raise BadInput(f"there is no prompt {min(unknown)}; they are {', '.join(_shipped())}")
        self.texts = _shipped() | changes
        self.version = digest(self.texts)

    def __getitem__(self, name: str) -> str:
        return self.texts[name]
