"""Question files: JSONL, a JSON list, or a table with a `question` column."""

import ast
import json
import re
import tempfile
from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from manyhop.client.evaluation import Case
from manyhop.engine.documents.blocks import Grid
from manyhop.engine.documents.readers import delimited
from manyhop.engine.documents.readers.decoding import read_text
from manyhop.engine.documents.settings import DocumentSettings
from manyhop.engine.errors import BadInput, TooLarge
from manyhop.learning.evaluation.spellings import with_plain_dates

MAX_BYTES = 64 << 20

_TABLES, _JSON = (".csv", ".tsv"), (".jsonl", ".ndjson", ".json")
_OTHER_NAMES = {
    "id": "_id qid question_id",
    "question": "query questions 问题",
    "answers": "answer answer_aliases golden_answers gold_answer expected expected_answer "
    "correct_answer ground_truth reference 答案",
    "category": "type",
    "status": "expected_status",
    "sources": "source supporting_ids",
}
_FIELDS = {name: name for name in Case.model_fields} | {
    other: name for name, others in _OTHER_NAMES.items() for other in others.split()
}
_LISTS = ("answers", "facts", "sources", "step_answers", "outdated", "forbidden")

Fields = list[tuple[str, Any]]


def read_upload(name: str, contents: bytes) -> list[Case]:
    """As `read_questions`, for a file that has no path here."""
    suffix = Path(name).suffix.lower()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "questions" + (suffix if suffix in _TABLES + _JSON else ""))
        path.write_bytes(contents)
        return read_questions(path, name)


def read_questions(path: Path, name: str | None = None) -> list[Case]:
    """Every case, each with an id. Raises BadInput, naming the file and the line."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise TooLarge(f"it is over {MAX_BYTES >> 20} MB")
        is_table = path.suffix.lower() in _TABLES
        if not is_table and path.suffix.lower() not in _JSON:
            raise BadInput("questions come as .jsonl, .json, .csv or .tsv")
        rows = _table_rows(path) if is_table else _json_rows(path)
        cases = [_case(place, fields, is_table) for place, fields in rows]
        return numbered(with_plain_dates(cases))
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except BadInput as error:
        raise type(error)(f"{name or path}: {error}") from None


def numbered(cases: Sequence[Case]) -> list[Case]:
    """A case with no id gets its position. Raises BadInput for no cases, or an id used twice."""
    found: dict[str, Case] = {}
    for position, case in enumerate(cases, 1):
        id = case.id or str(position)
        if id in found:
            raise BadInput(f"two questions have the id {id!r}")
        found[id] = case.model_copy(update={"id": id})
    if not found:
        raise BadInput("there are no questions")
    return list(found.values())


def _json_rows(path: Path) -> Iterator[tuple[str, Fields]]:
    """Values one after another, however they are laid out on lines."""
    decoder = json.JSONDecoder(parse_float=Decimal)  # 1.50 stays as typed.
    text, end, line = read_text(path, DocumentSettings()), 0, 1
    while found := re.compile(r"[^\s\ufeff]").search(text, end):
        line += text.count("\n", end, found.start())
        try:
            value, end = decoder.raw_decode(text, found.start())
        except json.JSONDecodeError as error:
            raise BadInput(f"line {line} is not valid JSON: {error.msg}") from None
        for n, row in enumerate(value if isinstance(value, list) else [value], 1):
            place = f"item {n}" if isinstance(value, list) else f"line {line}"
            if not isinstance(row, dict):
                raise BadInput(f"{place} is not an object with a `question`")
            yield place, [*row.items(), ("step_answers", _step_answers(row, place))]
        line += text.count("\n", found.start(), end)


def _step_answers(row: dict[str, Any], place: str) -> list[str] | None:
    """From the decompositions of MuSiQue, 2WikiMultihopQA and `learning/corpora`."""
    try:
        values = (
            [step["answer"] for step in row.get("decomposition") or ()]
            or [triple[2] for triple in row.get("evidences") or ()]
            or [step[0] for step in row.get("steps") or () if isinstance(step, list)]
        )
    except (LookupError, TypeError):
        raise BadInput(f"{place}: each step of a decomposition needs its answer") from None
    return [value for value in values if value] or None


def _table_rows(path: Path) -> Iterator[tuple[str, Fields]]:
    [parsed] = delimited.read(path, DocumentSettings())
    [grid] = parsed.blocks
    assert isinstance(grid, Grid)
    header: tuple[str, ...] = ()
    for row in grid.rows:
        if not header:
            header = row.cells if "question" in map(_field, row.cells) else ()
        elif len(row.cells) > len(header):
            raise BadInput(
                f"line {row.number} has more cells than the header; quote text that holds a comma"
            )
        elif row.cells != header:
            yield f"line {row.number}", list(zip(header, row.cells, strict=False))
    if grid.rows and not header:
        raise BadInput("no column is headed `question`")


def _field(name: str) -> str | None:
    """ "Expected Answer" and "answer 2" both mean `answers`."""
    name = re.sub(r"[\s-]+", "_", name.strip().lower())
    listed = _FIELDS.get(re.sub(r"_?\d+$", "", name))
    return _FIELDS.get(name) or (listed if listed in _LISTS else None)


def _case(place: str, fields: Fields, is_table: bool) -> Case:
    values: dict[str, Any] = {}
    for name, value in fields:
        field = _field(name)
        if field is None or value is None or (isinstance(value, str) and not value.strip()):
            continue
        if field in _LISTS:
            values[field] = [*values.get(field, ()), *_members(value, is_table)]
        elif field not in values or name.strip().lower() == field:
            values[field] = _as_text(value) if field in ("id", "category") else value
    if isinstance(status := values.get("status"), str):
        values["status"] = re.sub(r"[\s-]+", "_", status.strip().lower())
    try:
        return Case.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        raise BadInput(f"{place}: {problem['loc'][0]}: {problem['msg']}") from None


def _members(value: Any, is_table: bool) -> list[Any]:
    """A cell holds one value, several with | between them, or a list as JSON or pandas writes."""
    if is_table:
        try:
            value = (
                ast.literal_eval(value) if re.match(r"\[\s*['\"\]]", value) else value.split("|")
            )
        except (SyntaxError, ValueError):
            value = value.split("|")
    members = map(_as_text, value if isinstance(value, list) else [value])
    return [text for text in members if not isinstance(text, str) or text.strip()]


def _as_text(value: Any) -> Any:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return str(value) if isinstance(value, int | Decimal) else value
