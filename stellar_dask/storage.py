"""Local paths and object-store URLs behind one interface, and output folders."""

import errno
import hashlib
import json
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, Self
from urllib.parse import urlsplit

import fsspec
from fsspec import AbstractFileSystem

from stellar_dask.errors import ResultError, SettingsError, missing_extra

# A leading dot and no format's ending: readers of the folder pass over it.
_STAGED_NAME = re.compile(r"\..*\.[0-9a-f]{8}\.tmp")

# Not Parquet on purpose: pandas, Dask and DuckDB all stop on it, by name.
INCOMPLETE_MARKER = "INCOMPLETE.parquet"

# Whether a bucket wants unsigned requests, by the signing file system and its name.
_IS_UNSIGNED: dict[tuple[int, str], bool] = {}


def is_local(url: str) -> bool:
    return "://" not in url


def absolute(location: str | os.PathLike[str]) -> str:
    """The spelling of a path or URL that means the same on every worker."""
    text = os.fspath(location).removeprefix("file://")
    if is_local(text):
        return with_slashes(os.path.abspath(os.path.expanduser(text)))
    parts = urlsplit(text)
    if "@" in parts.netloc or (parts.scheme.startswith("http") and parts.query):
        # Locations are written to logs and results, and sent to workers.
        raise SettingsError(
            f"A {parts.scheme}:// URL holds credentials or a query. Give a plain URL, "
            "and put credentials in the environment."
        )
    return text.rstrip("/")


def with_slashes(url: str) -> str:
    """Windows takes either separator and gives its own; we split on `/` alone."""
    return url.replace(os.path.sep, "/") if is_local(url) else url


def parent(url: str) -> str:
    return with_slashes(url).rpartition("/")[0]


def base_name(url: str) -> str:
    return with_slashes(url).rpartition("/")[2]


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
    if url.startswith("s3://"):
        filesystem = _admitted(filesystem, path)
    return filesystem, path


def _admitted(signed: AbstractFileSystem, path: str) -> AbstractFileSystem:
    """Unsigned requests, for a public bucket that our credentials do not open."""
    unsigned = partial(fsspec.filesystem, "s3", anon=True, use_listings_cache=False)
    bucket = id(signed), path.partition("/")[0]
    if bucket not in _IS_UNSIGNED:
        is_refused = _is_refused(signed, path)
        if is_refused and _is_refused(unsigned(), path):
            return signed  # Whose error says what is lacking.
        _IS_UNSIGNED[bucket] = is_refused
    return unsigned() if _IS_UNSIGNED[bucket] else signed


def _is_refused(filesystem: AbstractFileSystem, path: str) -> bool:
    from botocore.exceptions import ConnectionError as Unreachable

    try:
        filesystem.info(path)
    except (FileNotFoundError, Unreachable):
        return False
    except Exception as error:
        if not is_access_error(error):
            raise
        return True
    return False


def is_staged(name: str) -> bool:
    """Whether this names a file that `atomic_output` has not finished."""
    return bool(_STAGED_NAME.fullmatch(name))


@contextmanager
def atomic_output(url: str) -> Iterator[BinaryIO]:
    """A file that appears at `url` whole and on disk, or not at all."""
    if not is_local(url):
        filesystem, path = locate(url)
        with filesystem.open(path, "wb", autocommit=False) as upload:
            try:
                yield upload
            except BaseException:
                upload.closed = True
                with suppress(PermissionError):  # Aborting is a permission of its own.
                    upload.discard()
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


def sha256_of(url: str) -> str:
    filesystem, path = locate(url)
    with filesystem.open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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
        fix = "Free some space" if is_full else "Check the path and your access to it"
        cause = getattr(error, "strerror", None) or str(error)
        raise ResultError(
            f"{url}: {cause}. {fix}, then run again; finished work is kept."
        ) from error


@dataclass(frozen=True)
class Folder:
    """A folder at an absolute path or URL. It need not exist yet."""

    url: str

    @classmethod
    def around(cls, url: str) -> Self:
        """The folder that holds this file."""
        return cls(parent(url) or "/")

    def child(self, name: str) -> str:
        return f"{self.url}/{name}"

    def create(self) -> None:
        # Object stores have no folders, and a mistyped bucket must not be made.
        if is_local(self.url):
            filesystem, path = locate(self.url)
            filesystem.makedirs(path, exist_ok=True)

    def sizes(self) -> dict[str, int]:
        """The size in bytes of each entry, by name; empty if there is no folder."""
        filesystem, path = locate(self.url)
        try:
            entries = filesystem.ls(path, detail=True)
        except FileNotFoundError:
            return {}
        if [(entry["name"], entry["type"]) for entry in entries] == [(path, "file")]:
            raise ResultError(f"{self.url} is a file, but a folder is needed.")
        sizes = {entry["name"].rsplit("/", 1)[-1]: entry["size"] for entry in entries}
        return {name: size for name, size in sizes.items() if name}

    def has(self, name: str) -> bool:
        filesystem, path = locate(self.child(name))
        return bool(filesystem.exists(path))

    def read(self, name: str) -> bytes | None:
        """The file's content, or None if it is absent."""
        filesystem, path = locate(self.child(name))
        try:
            return bytes(filesystem.cat_file(path))
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write(self, name: str, text: str) -> None:
        if is_local(self.url):
            with atomic_output(self.child(name)) as file:
                file.write(text.encode())
        else:  # One PUT, which is atomic. An empty upload in parts would be aborted.
            filesystem, path = locate(self.child(name))
            filesystem.pipe_file(path, text.encode())

    def check_writable(self) -> None:
        name = f".probe.{secrets.token_hex(4)}.tmp"
        self.write(name, "")
        self.remove(name)

    def write_json(self, name: str, content: Any) -> None:
        self.write(name, json.dumps(content, indent=1))

    def remove(self, *names: str) -> None:
        """Remove these files, if they are there."""
        filesystem, path = locate(self.url)
        for name in names:
            with suppress(FileNotFoundError):
                filesystem.rm_file(f"{path}/{name}")

    def remove_leftovers(self) -> None:
        """Remove half-written files. Call only while holding the folder's lock."""
        self.remove(*filter(is_staged, self.sizes()))

    def remove_if_empty(self) -> None:
        if is_local(self.url):
            filesystem, path = locate(self.url)
            with suppress(OSError):
                filesystem.rmdir(path)

    def mark_incomplete(self) -> None:
        self.write(
            INCOMPLETE_MARKER,
            "This folder is unfinished. Run the same stellar-dask command again to "
            "finish it; this file then goes away.\n",
        )

    def mark_complete(self) -> None:
        self.remove(INCOMPLETE_MARKER)
