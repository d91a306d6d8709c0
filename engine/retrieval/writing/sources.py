"""Which files an ingest means, and what each is called in its collection."""

import hashlib
import os
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path, PurePosixPath

from manyhop.engine.documents.limits import check_size
from manyhop.engine.documents.reading import READERS_VERSION, SUFFIXES
from manyhop.engine.errors import BadInput, Conflict, ManyhopError
from manyhop.engine.retrieval.identity import may_see
from manyhop.engine.settings import Settings
from manyhop.engine.store.document_changes import Change
from manyhop.engine.store.documents import Row

_LONGEST_NAME = 500
_PARSING_OPTIONS = {
    "passage_words", "record_words", "passage_tokens", "encodings", "date_order", "decimal_mark",
}  # fmt: skip
_FIRST_ENCODINGS = ("utf_8", "utf_16", "utf_32", "cp1252", "gb18030")


@dataclass
class Source:
    path: Path
    name: str
    """The name that it would like; `claim` may lengthen it."""
    origin: str | None
    """None for an upload."""
    digest: str = ""
    """Of the bytes, followed by one of the readers and settings that shape passages."""
    marks: tuple[str, ...] = ()
    """How a stored digest of these bytes starts, whatever the settings were."""
    error: str | None = None
    file_id: str = ""
    unchanged: bool = False

    def fingerprint(self, settings: Settings) -> None:
        """Settings that shape passages count as contents, so changing one parses files again."""
        if self.error:
            return
        try:
            check_size(self.path, settings.documents)
            with self.path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256")
        except ManyhopError as error:
            self.error = str(error)
        except OSError as error:
            self.error = f"it cannot be read: {error.strerror}"
        else:
            first = settings.documents.model_copy(update={"encodings": _FIRST_ENCODINGS})
            options, first_options = (
                each.model_dump_json(include=_PARSING_OPTIONS).encode()
                for each in (settings.documents, first)
            )
            mixed, first_mixed = digest.copy(), digest.copy()
            mixed.update(options)
            first_mixed.update(first_options)
            shaping = hashlib.sha256(b"%d %b" % (READERS_VERSION, options))
            self.digest = digest.hexdigest() + shaping.hexdigest()[:16]
            # The first release stored one digest of both bytes and settings.
            self.marks = (digest.hexdigest(), mixed.hexdigest(), first_mixed.hexdigest())


def as_text(path: object) -> str:
    """A path as the store can hold it; bytes that are no UTF-8 are escaped, not lost."""
    return os.fsencode(str(path)).decode(errors="backslashreplace")


def find_sources(paths: Sequence[Path], settings: Settings) -> tuple[list[Source], list[str]]:
    """The files, and the names of those passed over. Raises BadInput if a path does not exist."""
    sources: dict[str, Source] = {}
    skipped = []

    def add(path: Path, name: str, error: str | None = None) -> None:
        origin = as_text(path.parent.resolve() / path.name)
        name = unicodedata.normalize("NFC", as_text(name))
        sources.setdefault(origin, Source(path, name, origin, error=error))

    for given in paths:
        if not given.exists():
            raise BadInput(f"{given} does not exist")
        if not given.is_dir():
            add(given, given.name)
            continue
        for path, error in _walk(given, settings.data.resolve()):
            name = path.relative_to(given).as_posix()
            if error or path.suffix.lower() in SUFFIXES:
                add(path, name, error)
            else:
                skipped.append(as_text(name))
    return list(sources.values()), skipped


def _walk(folder: Path, data: Path) -> Iterator[tuple[Path, str | None]]:
    """Without hidden files, Office's lock files, our own data, or links to other folders."""
    if folder.resolve() == data:
        return
    try:
        children = sorted(folder.iterdir())
    except OSError as error:
        yield folder, f"the folder cannot be read: {error.strerror}"
        return
    for path in children:
        if path.name.startswith((".", "~$")) or path.name == "__MACOSX":
            continue
        if not path.is_dir():
            yield (
                path,
                None
                if path.is_file() or path.suffix.lower() not in SUFFIXES
                else "it is not a file",
            )
        elif not path.is_symlink():
            yield from _walk(path, data)


def upload_name(name: str) -> str:
    """Raises BadInput. The name is only ever an id, never a path on this machine."""
    parts = PurePosixPath(unicodedata.normalize("NFC", name).replace("\\", "/")).parts
    cleaned = "/".join(part for part in parts if part.strip("/.")).strip()
    unprintable = any(unicodedata.category(character) in ("Cc", "Cs") for character in cleaned)
    if not cleaned or unprintable or len(cleaned) > _LONGEST_NAME:
        raise BadInput(f"a file needs a printable name of 1 to {_LONGEST_NAME} characters")
    return cleaned


def claim(
    change: Change,
    sources: Sequence[Source],
    groups: str | None,
    metadata: str | None,
    held: Sequence[str] | None,
) -> list[str]:
    """Give each source its row, and apply new groups and metadata at once. Returns warnings.

    Raises Conflict if an upload would replace what someone in the `held` groups may not see.
    """
    warnings: list[str] = []
    known = change.files("origin", [source.origin for source in sources if source.origin])
    for source in sources:
        if source.origin is None:
            file = _for_upload(change, source, held)
        elif (row := known.get(source.origin)) and row.name:
            file = row
        else:
            file = _for_new_path(change, source, row, groups is None, warnings)
        source.file_id, source.name = file.id, file.name
        source.unchanged = file.digest == source.digest and file.status == "indexed"
        change.relabel(file, groups, metadata, widen=source.unchanged)
        if source.error:
            change.update_file(file.id, status="failed", error=source.error)
        elif not source.unchanged and file.status != "pending":
            # Its digest stays, so that a copy of the old contents is still known for one.
            change.update_file(file.id, status="pending", error=None)
    return warnings


def _for_upload(change: Change, source: Source, held: Sequence[str] | None) -> Row:
    file = change.file("name", source.name)
    if file is None:
        return change.add_file(name=source.name, status="pending")
    labels = {row.groups for row in change.documents_where("file_id", file.id)}
    if not all(may_see(held, groups) for groups in labels | {file.groups or "[]"}):
        raise Conflict(f"the name {source.name} is taken; upload the file under another")
    return file


def _for_new_path(
    change: Change, source: Source, deleted: Row | None, inherit: bool, warnings: list[str]
) -> Row:
    holder = change.file("name", source.name)
    moved = holder if holder and not (holder.origin and Path(holder.origin).exists()) else None
    if moved and not deleted and (moved.digest or "").startswith(source.marks):
        change.update_file(moved.id, origin=source.origin)
        return moved
    name = next(name for name in _names(source) if not change.file("name", name))
    if name != source.name:
        warnings.append(f"another file is already called {source.name}, so this one is {name}")
    if deleted:
        change.update_file(deleted.id, name=name, status="pending")
        return change.files("id", [deleted.id])[deleted.id]
    # Renaming, moving or copying a restricted file must not open it.
    earlier = (change.restricted_copy(source.marks) or moved) if inherit else None
    if earlier and earlier.groups not in (None, "[]"):
        warnings.append(
            f"{name} takes the groups of {earlier.name}, which it seems to be a copy of"
        )
    groups = earlier.groups if earlier else None
    return change.add_file(name=name, origin=source.origin, status="pending", groups=groups)


def _names(source: Source) -> Iterator[str]:
    """notes.md, then sales/notes.md, then 2024/sales/notes.md."""
    name = PurePosixPath(source.name)
    yield source.name
    for parent in reversed(Path(source.origin or "").parts[1 : -len(name.parts)]):
        name = parent / name
        yield str(name)
    yield from (str(name.with_stem(f"{name.stem}-{number}")) for number in count(2))
