"""Telling whether an input has changed: since a run, or while one reads it."""

import hashlib
import os
from collections.abc import Sequence

from stellar_dask.catalogs.files import changed_files, describe_file
from stellar_dask.catalogs.layout import (
    InputFile,
)
from stellar_dask.catalogs.streams import reading_errors
from stellar_dask.errors import InputError
from stellar_dask.results.provenance import InputRecord
from stellar_dask.storage import locate

WHOLE_HASH_BYTES = 16 * 2**20
END_BYTES = 2**20


def fingerprint(file: InputFile) -> str:
    """A small file's SHA-256; for a large one, that of its two ends and its stamp.

    Hashing terabytes would cost a second pass, so any write to a large file, even of
    the same bytes, makes it another file.
    """
    filesystem, path = locate(file.url)
    with reading_errors(file.url):
        if file.size_bytes <= WHOLE_HASH_BYTES:
            return "sha256:" + hashlib.sha256(filesystem.cat_file(path)).hexdigest()
        head = filesystem.cat_file(path, start=0, end=END_BYTES)
        tail = filesystem.cat_file(path, start=file.size_bytes - END_BYTES)
    return "ends:" + hashlib.sha256(head + tail + file.stamp.encode()).hexdigest()


def changed_input(known: tuple[str, str | None]) -> str | None:
    """Given a path and its recorded fingerprint, say if the file is gone or changed."""
    path, recorded = known
    try:
        is_same = fingerprint(describe_file(path)) == recorded
    except InputError:
        return f"the input {path} cannot be reached from here, so it was not compared."
    return None if is_same else f"the input {path} has changed since the run."


class InputWatch:
    """Notices the inputs that are written to from now on."""

    def __init__(self, files: Sequence[InputFile]) -> None:
        self.files = files
        self.change_times = list(map(_change_time, files))

    def rewritten(self, records: Sequence[InputRecord]) -> set[int]:
        found = set(changed_files(self.files))
        # A writer can put back the modification time, but not this one.
        for index, (file, record) in enumerate(zip(self.files, records, strict=True)):
            if (
                _change_time(file) not in (None, self.change_times[index])
                and record.fingerprint
                and fingerprint(file) != record.fingerprint
            ):
                found.add(index)
        return found


def _change_time(file: InputFile) -> int | None:
    try:
        return os.stat(file.url).st_ctime_ns
    except OSError:  # It is a URL, or has been removed.
        return None
