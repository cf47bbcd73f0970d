"""Telling whether an input is still the file that a run read."""

import hashlib

from stellar_dask.catalogs.faults import reading_errors
from stellar_dask.catalogs.files import describe_file
from stellar_dask.catalogs.source import InputFile
from stellar_dask.errors import InputError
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
