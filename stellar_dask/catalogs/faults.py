"""Whatever goes wrong in reading a file, as an InputError that names it."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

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
