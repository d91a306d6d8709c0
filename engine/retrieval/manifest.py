"""What a collection consists of at one version."""

import hashlib
import json
from pathlib import Path
from typing import NamedTuple

import xxhash

from manyhop.engine.errors import Conflict
from manyhop.engine.models.encoders import embedder_identity
from manyhop.engine.records import Record
from manyhop.engine.settings import Settings

FORMAT = 1
"""Rises with any change to the files of a segment, or to the tokens and names in them."""
_MODEL_FILES = ("*.safetensors", "config.json", "tokenizer*.json", "vocab.*", "*.model")


class EmbedderLabel(NamedTuple):
    """Vectors of two models may have one length, so they are told apart by this."""

    name: str
    """All that the first release recorded."""
    detail: str

    @classmethod
    def of(cls, settings: Settings) -> "EmbedderLabel":
        """A model's folder can change under a running process, so take this as it is loaded."""
        embedder = settings.models.embedder
        name = f"{embedder_identity(embedder)} for {', '.join(sorted(embedder.languages))}"
        detail = f"{embedder.max_tokens} tokens"
        if (folder := Path(embedder.name).expanduser()).is_dir():
            detail += f", files {_digest(folder)}"
        return cls(name, detail)

    def __str__(self) -> str:
        return f"{self.name}, {self.detail}"

    def key(self, text: str) -> str:
        """What the text's vector is kept under. Under the defaults, the first release's keys."""
        model = self.name if self.detail == "512 tokens" else self
        return xxhash.xxh3_128_hexdigest(f"{model}\n{text}".encode())


def _digest(folder: Path) -> str:
    """By contents, so that it is the same on every machine and for a copy."""
    whole = xxhash.xxh3_64()
    for path in sorted({path for pattern in _MODEL_FILES for path in folder.glob(pattern)}):
        with path.open("rb") as file:
            whole.update(hashlib.file_digest(file, xxhash.xxh3_128).digest())
    return whole.hexdigest()[:12]


class Part(Record):
    """A folder that is written once and never changed."""

    folder: str
    checksums: dict[str, str]


class SegmentEntry(Record):
    text: Part
    """Passages, keywords and names. Its folder is the segment's id."""
    vectors: Part | None = None
    """None until the passages are embedded; keyword search serves meanwhile."""
    shard: int
    passages: int
    dead: int = 0
    """How many of the passages were since deleted or replaced."""

    @property
    def id(self) -> str:
        return self.text.folder

    @property
    def live(self) -> int:
        return self.passages - self.dead

    @property
    def folders(self) -> set[str]:
        return {part.folder for part in (self.text, self.vectors) if part}


class Manifest(Record):
    format: int = FORMAT
    version: int = 0
    embedder: str = ""
    segments: tuple[SegmentEntry, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "Manifest":
        """Raises Conflict for the format of a later release."""
        fields = json.loads(text)
        if fields["format"] > FORMAT:
            raise Conflict(
                f"the index has format {fields['format']} and this manyhop reads up to {FORMAT}; "
                "upgrade manyhop"
            )
        return cls.model_validate(fields)

    def check_embedder(self, wanted: EmbedderLabel) -> None:
        if self.segments and self.embedder not in (str(wanted), wanted.name):
            raise Conflict(
                f"the index was embedded with {self.embedder}, but the settings name {wanted}; "
                "switch back, or run `manyhop ingest --rebuild`"
            )
