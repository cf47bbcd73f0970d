"""An output folder, local or on an object store, that says when it is unfinished."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from stellar_dask.errors import ResultError
from stellar_dask.storage import atomic_output, is_local, is_staged, locate, parent

# Not Parquet on purpose: pandas, Dask and DuckDB all stop on it, by name.
INCOMPLETE_MARKER = "INCOMPLETE.parquet"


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
        with atomic_output(self.child(name)) as file:
            file.write(text.encode())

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
