"""What a collection consists of at one version."""

import json

from manyhop.engine.errors import Conflict
from manyhop.engine.models.encoders import embedder_identity
from manyhop.engine.records import Record
from manyhop.engine.settings import Settings

FORMAT = 1
"""Rises with any change to the files of a segment, or to the tokens and names in them."""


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

    def check_embedder(self, settings: Settings) -> None:
        """Vectors of two models may have one length, so they are told apart by name."""
        wanted = embedder_label(settings)
        if self.segments and self.embedder != wanted:
            raise Conflict(
                f"the index was embedded with {self.embedder}, but the settings name {wanted}; "
                "switch back, or run `manyhop ingest --rebuild`"
            )


def embedder_label(settings: Settings) -> str:
    embedder = settings.models.embedder
    return f"{embedder_identity(embedder)} for {', '.join(sorted(embedder.languages))}"
