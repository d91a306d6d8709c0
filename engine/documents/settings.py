"""Limits on files, and the size of passages."""

from typing import Literal

from pydantic import Field

from manyhop.engine.records import Section

_ENCODINGS = (
    "utf_8", "utf_8_sig", "utf_16", "utf_16_le", "utf_16_be", "utf_32",
    "cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256",
    "gb18030", "big5hkscs", "cp932", "euc_kr",
)  # fmt: skip


class DocumentSettings(Section):
    max_file_mb: float = Field(100, gt=0)
    """The largest file."""
    max_unpacked_mb: float = Field(400, gt=0)
    """The most that a DOCX or XLSX file may hold once unzipped."""
    max_pages: int = Field(1000, ge=1)
    """The most pages of a PDF."""
    max_rows: int = Field(200_000, ge=1)
    """The most table rows in one file, counting headers."""
    max_columns: int = Field(500, ge=1)
    """The most columns of a table."""
    timeout_s: float = Field(60, gt=0)
    """How long parsing a file may take, before `timeout_s_per_mb` is added."""
    timeout_s_per_mb: float = Field(30, ge=0)
    """Further time for each megabyte of the file."""
    memory_mb: int = Field(4096, ge=256)
    """The address space of a parsing process."""

    passage_words: int = Field(150, ge=20, le=400)
    """A longer section is split. A Chinese character counts as 0.6 words."""
    record_words: int = Field(220, ge=20, le=400)
    """A longer JSONL record is split."""
    passage_tokens: int = Field(512, ge=256)
    """The embedder's window, which a passage and its context must fit."""

    encodings: tuple[str, ...] = Field(_ENCODINGS, min_length=1)
    """What a text file may be encoded in. The shorter the list, the surer the detection."""
    date_order: Literal["auto", "dmy", "mdy"] = "auto"
    """How to read 01/02/2024 in a column where no other value settles it."""
    decimal_mark: Literal["auto", ".", ","] = "auto"
    """How to read 1.234 in a column where nothing else in the file settles it."""
