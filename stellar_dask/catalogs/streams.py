"""Opening a catalogue's bytes, and naming the file in whatever goes wrong."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, cast

import pyarrow as pa

from stellar_dask import storage
from stellar_dask.errors import InputError
from stellar_dask.storage import is_access_error

NOT_UTF8 = (
    "its text is not UTF-8. Save it as UTF-8 (in a spreadsheet, 'CSV UTF-8'), or "
    "check --format."
)


def damaged(cause: object) -> InputError:
    return InputError(
        f"it is truncated, damaged or in another format ({cause}). Copy or download "
        "it again, or check --format."
    )


@contextmanager
def reading_errors(url: str) -> Iterator[None]:
    """Put `url` before the messages of readers, which leave it out."""
    try:
        yield
    except Exception as error:
        explained = _explained(error)
        if explained is None or str(error).startswith(url):
            raise
        raise InputError(f"{url}: {explained}") from error


def _explained(error: Exception) -> object:
    library = type(error).__module__
    if isinstance(error, InputError):
        return error
    if isinstance(error, MemoryError):
        return None
    if isinstance(error, UnicodeDecodeError) or "UTF8" in str(error):
        return NOT_UTF8
    # Arrow and gzip report bad content as a bare OSError or one of their own.
    is_content = type(error) is OSError and error.errno is None
    is_content |= library.startswith(("gzip", "isal", "zlib")) or "Isal" in repr(error)
    if is_content or isinstance(error, pa.ArrowException | EOFError):
        return damaged(str(error).strip().splitlines()[0][:200])
    if is_access_error(error):
        return f"cannot be read ({error}). Check the path and your access to it."
    return None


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
    raise too_large(kind, limit_bytes)


def too_large(kind: str, limit_bytes: int) -> InputError:
    return InputError(
        f"{kind} has to be read into memory, and this is over the limit of "
        f"{limit_bytes // 10**6} MB uncompressed. Get the table as FITS, CSV or "
        "Parquet, which have no limit, or in several files."
    )
