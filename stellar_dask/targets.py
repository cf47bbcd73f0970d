"""The one rule for every command that writes.

An input is never replaced, and nothing is put among a result's or a fetch's rows. What
the command did not itself write is replaced only with --overwrite. The old output
stays until the new one is whole.
"""

import json
import os
import secrets
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import BinaryIO

from stellar_dask.errors import ResultError
from stellar_dask.storage import (
    INCOMPLETE_MARKER,
    Folder,
    atomic_output,
    base_name,
    is_local,
    locate,
    parent,
    sha256_of,
    storage_errors,
    with_slashes,
)

PROVENANCE_NAME = "_provenance.json"
FETCH_RECORD_NAME = "_fetch.json"
HATS_PROPERTIES_NAME = "hats.properties"
# The checksums of the files that we wrote in a folder, by name.
WRITTEN_NAME = ".stellar-dask.json"
STAGING_NAME = "_next"
_RESERVED = (PROVENANCE_NAME, FETCH_RECORD_NAME, STAGING_NAME, "_receipts", "_lock.")
_STAGED_SUFFIX = ".next"
_PARQUET_MAGIC = b"PAR1"


@dataclass(frozen=True)
class Target:
    """Where a command is to write, and the files and folders that it reads."""

    url: str
    inputs: Collection[str] = ()
    overwrite: bool = False

    def child(self, name: str) -> str:
        return Folder(self.url).child(name)

    def check_place(self, *, holds_rows: bool = False) -> None:
        """Refuse what --overwrite does not allow either."""
        with storage_errors(self.url):
            if held := next(self._held_inputs(), None):
                raise ResultError(
                    f"The output {self.url} is, or holds, the input {held}. An input "
                    "is never replaced: choose another place for the output."
                )
            _refuse_nesting(self.url, holds_rows)

    def _held_inputs(self) -> Iterator[str]:
        if is_local(self.url) and not os.path.exists(self.url):
            return
        target, resolved_folder = resolved(self.url), cache(resolved)
        for url in self.inputs:
            named = f"{resolved_folder(parent(url))}/{base_name(url)}"
            real = resolved(url) if os.path.islink(url) else named
            if is_under(named, target) or is_under(real, target) or self._is(url):
                yield url

    def _is(self, url: str) -> bool:
        """By a hard link, or by another spelling where case does not count."""
        try:
            return os.path.samefile(url, self.url)
        except OSError:
            return False

    def check_file(self) -> None:
        self.check_place()
        filesystem, path = locate(self.url)
        with storage_errors(self.url):
            if filesystem.isdir(path):
                raise ResultError(f"{self.url} is a folder. Give the name of a file.")
            if is_local(self.url) and os.path.exists(path) and not os.path.isfile(path):
                raise ResultError(f"{self.url} is a device or a pipe. Name a file.")
            if filesystem.lexists(path) and not self.overwrite:
                raise self.occupied()

    def occupied(self) -> ResultError:
        return ResultError(
            f"{self.url} exists. Choose another name, or give --overwrite."
        )

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """The one file, which appears whole or not at all."""
        self.check_file()
        with storage_errors(self.url):
            Folder.around(self.url).create()
            with atomic_output(self.url) as file:
                yield file
                self.check_file()  # The work may have taken hours.

    def written(self) -> dict[str, list[str]]:
        """The checksums of what `renewing` has put in this folder, by name."""
        with storage_errors(self.url), suppress(ValueError, AttributeError, TypeError):
            stored = json.loads(Folder(self.url).read(WRITTEN_NAME) or "{}")
            return {name: list(checksums) for name, checksums in stored.items()}
        return {}

    def check_files(self, names: Iterable[str]) -> None:
        """For files in this folder. Our own, if unaltered, may be written again."""
        written = self.written()
        for name in names:
            url = self.child(name)
            is_ours = name in written and _checksum(url) in written[name]
            replace(self, url=url, overwrite=self.overwrite or is_ours).check_file()

    @contextmanager
    def renewing(self, names: Collection[str]) -> Iterator[dict[str, str]]:
        """Where to write each of these files. None is in place until all are whole."""
        self.check_files(names)
        folder = Folder(self.url)
        hidden = {name: f".new.{secrets.token_hex(4)}.tmp" for name in names}
        with storage_errors(self.url):
            folder.create()
            try:
                yield {name: folder.child(hidden[name]) for name in names}
                self.check_files(names)
                old = self.written()
                new = {n: [_checksum(folder.child(hidden[n]))] for n in names}
                # Both count as ours meanwhile, in case we are stopped half-way.
                both = {name: new[name] + old.get(name, [])[:1] for name in names}
                folder.write_json(WRITTEN_NAME, old | both)
                for name in names:
                    move(folder.child(hidden[name]), folder.child(name))
            finally:
                folder.remove(*hidden.values())


def _checksum(url: str) -> str | None:
    filesystem, path = locate(url)
    with storage_errors(url):
        is_file = not os.path.islink(url) and filesystem.isfile(path)
        return sha256_of(url) if is_file else None


def _refuse_nesting(url: str, holds_rows: bool) -> None:
    for place in {resolved(url), f"{resolved(parent(url))}/{base_name(url)}"}:
        while (above := parent(place)) and not above.endswith("/"):
            name = base_name(place)
            is_harmful = is_seen_by_readers(name) or name.startswith(_RESERVED)
            if (holds_rows or is_harmful) and (kind := _kind(Folder(above), name)):
                raise ResultError(
                    f"{url} is inside the {kind} {above}, where readers would take it "
                    "for rows. Choose a place outside it."
                )
            place = above


def _kind(folder: Folder, entry: str) -> str | None:
    with suppress(PermissionError):  # Access may begin further down.
        if entry == "dataset" and folder.has(HATS_PROPERTIES_NAME):
            return "HATS catalogue"
        if folder.has(FETCH_RECORD_NAME):
            return "fetch"
        if is_result(folder):
            return "result"
    return None


def is_result(folder: Folder) -> bool:
    """Whether a run, or its export as HATS, wrote this folder."""
    content = folder.read(PROVENANCE_NAME) or b""
    return b'"format_version"' in content and b'"run_id"' in content


def is_seen_by_readers(name: str) -> bool:
    """Whether pandas, Dask or DuckDB would take this entry for part of a table."""
    return name.endswith(".parquet") or not name.startswith(("_", "."))


def is_cut(url: str, whole_bytes: int) -> bool:
    """Whether a Parquet file of ours has lost an end, and was not saved by somebody."""
    filesystem, path = locate(url)
    size = filesystem.size(path)
    if not 0 < size < whole_bytes:
        return bool(size == 0)
    head = filesystem.cat_file(path, start=0, end=4)
    tail = filesystem.cat_file(path, start=max(size - 4, 0))
    return [head, tail].count(_PARQUET_MAGIC) == 1


def resolved(url: str) -> str:
    """With links followed."""
    return (
        with_slashes(os.path.realpath(url or "/")).rstrip("/") if is_local(url) else url
    )


def is_under(url: str, folder: str) -> bool:
    return f"{url}/".startswith(f"{folder}/")


def move(source: str, destination: str) -> None:
    """Move a file or a folder. fsspec's `mv` would take brackets for a glob."""
    if is_local(source):
        os.replace(source, destination)
        return
    (filesystem, start), (_, end) = locate(source), locate(destination)
    for path in filesystem.find(start):
        filesystem.cp_file(path, end + path.removeprefix(start))
        filesystem.rm_file(path)


class Staging(Folder):
    """Where a folder's replacement is built, within that folder.

    Its Parquet files get a suffix, which hides them from readers that search
    subfolders.
    """

    @classmethod
    def within(cls, folder: Folder) -> "Staging":
        return cls(folder.child(STAGING_NAME))

    def child(self, name: str) -> str:
        return super().child(_staged_name(name))

    def sizes(self) -> dict[str, int]:
        return {n.removesuffix(_STAGED_SUFFIX): s for n, s in super().sizes().items()}

    def remove(self, *names: str) -> None:
        super().remove(*{*names, *map(_staged_name, names)})

    def swap_in(self, old: Iterable[str], new: Iterable[str], record: str) -> None:
        """Replace the outer folder's files. It is left marked as unfinished."""
        folder = Folder.around(self.url)
        folder.mark_incomplete()
        folder.remove(*old)
        # First, so that a rerun keeps whatever has been moved.
        folder.write(record, (self.read(record) or b"").decode())
        for name in new:
            move(self.child(name), folder.child(name))

    def discard(self, names: Iterable[str]) -> None:
        self.remove(*names, INCOMPLETE_MARKER)
        self.remove_leftovers()
        self.remove_if_empty()


def _staged_name(name: str) -> str:
    return name + _STAGED_SUFFIX * name.endswith(".parquet")
