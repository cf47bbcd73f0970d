"""Local paths and object-store URLs behind one small interface."""

import errno
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from urllib.parse import urlsplit

import fsspec
from fsspec import AbstractFileSystem

from stellar_dask.errors import ResultError, SettingsError, missing_extra

# A leading dot and no format's ending: readers of the folder pass over it.
_STAGED_NAME = re.compile(r"\..*\.[0-9a-f]{8}\.tmp")


def is_staged(name: str) -> bool:
    """Whether this names a file that `atomic_output` has not finished."""
    return bool(_STAGED_NAME.fullmatch(name))


def is_local(url: str) -> bool:
    return "://" not in url


def absolute(location: str | os.PathLike[str]) -> str:
    """The spelling of a path or URL that means the same on every worker."""
    text = os.fspath(location).removeprefix("file://")
    if is_local(text):
        return os.path.abspath(os.path.expanduser(text))
    parts = urlsplit(text)
    if "@" in parts.netloc or (parts.scheme.startswith("http") and parts.query):
        # Locations are written to logs and results, and sent to workers.
        raise SettingsError(
            f"A {parts.scheme}:// URL holds credentials or a query. Give a plain URL, "
            "and put credentials in the environment."
        )
    return text.rstrip("/")


def parent(url: str) -> str:
    return url.rpartition("/")[0]


def base_name(url: str) -> str:
    return url.rpartition("/")[2]


def locate(url: str) -> tuple[AbstractFileSystem, str]:
    """The file system that holds `url`, and the path within it."""
    if is_local(url):
        return fsspec.filesystem("file"), url
    try:
        # Cached listings would hide what other processes write.
        filesystem, path = fsspec.core.url_to_fs(url, use_listings_cache=False)
    except (ImportError, ValueError) as error:
        if url.startswith("s3://"):
            raise missing_extra("s3", url) from error
        raise SettingsError(f"{url}: {error}") from error
    return filesystem, path


@contextmanager
def atomic_output(url: str) -> Iterator[BinaryIO]:
    """A file that appears at `url` whole and on disk, or not at all."""
    if not is_local(url):
        filesystem, path = locate(url)
        with filesystem.open(path, "wb", autocommit=False) as upload:
            try:
                yield upload
            except BaseException:
                upload.discard()
                upload.closed = True
                raise
        upload.commit()
        return
    target = Path(url)
    staged = target.with_name(f".{target.stem}.{secrets.token_hex(4)}.tmp")
    try:
        with staged.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        staged.replace(target)
    finally:
        staged.unlink(missing_ok=True)


def is_access_error(error: Exception) -> bool:
    """Remote stores report lost connections and bad credentials as no OSError."""
    library = type(error).__module__
    return isinstance(error, OSError) or library.startswith(
        ("botocore", "aiobotocore", "aiohttp")
    )


@contextmanager
def storage_errors(url: str) -> Iterator[None]:
    """Report a failure to read or write under `url` as a ResultError."""
    try:
        yield
    except Exception as error:
        if not is_access_error(error):
            raise
        is_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        mend = "Free some space" if is_full else "Check the path and your access to it"
        cause = getattr(error, "strerror", None) or str(error)
        raise ResultError(
            f"{url}: {cause}. {mend}, then run again; finished work is kept."
        ) from error
