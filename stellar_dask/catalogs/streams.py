"""Opening a catalogue's bytes: local or remote, plain or gzipped."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, cast

from stellar_dask import storage
from stellar_dask.errors import InputError


def open_raw(url: str, read_ahead: bool = True) -> BinaryIO:
    if storage.is_local(url):
        return open(url, "rb")
    filesystem, path = storage.locate(url)
    cache = "readahead" if read_ahead else "none"
    return cast(BinaryIO, filesystem.open(path, block_size=1 << 23, cache_type=cache))


@contextmanager
def open_stream(url: str) -> Iterator[tuple[BinaryIO, BinaryIO]]:
    """A file's content, and the file itself: one and the same unless it is gzipped."""
    with open_raw(url) as raw:
        # The archive's downloads are often gzipped without saying so in their names.
        is_gzipped = raw.read(2) == b"\x1f\x8b"
        raw.seek(0)
        if not is_gzipped:
            yield raw, raw
            return
        from isal import igzip

        with igzip.open(raw) as stream:
            yield cast(BinaryIO, stream), raw


def read_whole(url: str, limit_bytes: int, kind: str) -> bytes:
    """The content of a file that cannot be streamed, unless it is too large."""
    blocks: list[bytes] = []
    with open_stream(url) as (stream, raw):
        size = raw.seek(0, 2)
        raw.seek(0)
        while max(size, sum(map(len, blocks))) <= limit_bytes:
            blocks.append(stream.read(1 << 24))
            if not blocks[-1]:
                return b"".join(blocks)
    raise InputError(
        f"{kind} has to be read whole, and this is over the limit of "
        f"{limit_bytes // 10**6} MB uncompressed. Get the table as FITS, CSV or "
        "Parquet, which have no limit, or in several files."
    )
