"""Checksummed folders on a path or an object store."""

import mmap
import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path

import fsspec
import xxhash
from fsspec.implementations.local import LocalFileSystem

from manyhop.engine.errors import BadInput, Unavailable
from manyhop.engine.retrieval.manifest import Part
from manyhop.engine.settings import Settings

_ABANDONED_AFTER_S = 6 * 3600
"""A folder that no manifest lists may belong to a writer that has yet to commit."""


class Damaged(Unavailable):
    """A segment's file is missing or altered."""

    code = "INDEX_DAMAGED"


class Storage:
    def __init__(self, settings: Settings) -> None:
        url = settings.index.url or str(settings.data / "index")
        try:
            self._fs, self._root = fsspec.url_to_fs(url, **settings.index.storage_options)
        except (ImportError, ValueError) as error:
            raise BadInput(f"setting index.url: {error}") from None
        self._remote = not isinstance(self._fs, LocalFileSystem)
        self._local = settings.data / "index-cache" if self._remote else Path(self._root)

    def write(self, collection_key: str, fill: Callable[[Path], None]) -> Part:
        """Have `fill` write a new folder, and make it durable."""
        name = f"{collection_key}/{int(time.time())}-{uuid.uuid4().hex[:12]}"
        folder = self._local / name
        self._local.mkdir(parents=True, exist_ok=True, mode=0o700)
        folder.mkdir(parents=True)
        try:
            fill(folder)
            files = [path for path in folder.rglob("*") if path.is_file()]
            if self._remote:
                for path in files:
                    target = f"{self._root}/{name}/{path.relative_to(folder).as_posix()}"
                    self._fs.makedirs(target.rpartition("/")[0], exist_ok=True)
                    self._fs.put_file(str(path), target)
            else:
                _flush([*folder.rglob("*"), folder, folder.parent, self._local])
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        checksums = {path.relative_to(folder).as_posix(): _checksum(path) for path in files}
        return Part(folder=name, checksums=checksums)

    def fetch(self, part: Part) -> Path:
        """The folder on this machine, verified: FAISS must never read what we did not write."""
        folder = self._local / part.folder
        for name, checksum in part.checksums.items():
            path = folder / name
            try:
                if self._remote and not path.exists():
                    self._download(f"{self._root}/{part.folder}/{name}", path)
                problem = "" if _checksum(path) == checksum else "fails its checksum"
            except FileNotFoundError:
                problem = "is missing"
            if problem:
                if self._remote:
                    path.unlink(missing_ok=True)
                raise Damaged(
                    f"the index file {part.folder}/{name} {problem}; restore it, or run "
                    "`manyhop ingest --rebuild` and ingest the files that it names again"
                )
        return folder

    def remove(self, folders: Iterable[str]) -> None:
        for name in folders:
            shutil.rmtree(self._local / name, ignore_errors=True)
            if self._remote:
                with suppress(FileNotFoundError):
                    self._fs.rm(f"{self._root}/{name}", recursive=True)

    def release(self, folders: Iterable[str]) -> None:
        """Drop this machine's copies of remote folders."""
        for name in folders if self._remote else ():
            shutil.rmtree(self._local / name, ignore_errors=True)

    def sweep(self, collection_key: str, used: Collection[str]) -> None:
        """Remove what crashed writers left."""
        with suppress(FileNotFoundError):
            for path in self._fs.ls(f"{self._root}/{collection_key}", detail=False, refresh=True):
                name = path.rstrip("/").rpartition("/")[2]
                born = name.partition("-")[0]
                abandoned = born.isdigit() and time.time() - int(born) > _ABANDONED_AFTER_S
                if abandoned and f"{collection_key}/{name}" not in used:
                    self.remove([f"{collection_key}/{name}"])

    def _download(self, source: str, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._local) as staging:
            self._fs.get_file(source, f"{staging}/file")
            Path(staging, "file").replace(path)


def _checksum(path: Path) -> str:
    """This is a file's first reading, so it decides the size of the pages that cache it."""
    digest = xxhash.xxh3_128()
    if path.stat().st_size:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            # Mapped vectors are searched up to a tenth slower in small pages.
            with suppress(AttributeError, OSError):
                data.madvise(mmap.MADV_HUGEPAGE)
            digest.update(data)
    return digest.hexdigest()


def _flush(paths: Iterable[Path]) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
