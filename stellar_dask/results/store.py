"""Where parts go, and how one is committed. This is all that a worker needs."""

import json
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import BinaryIO

from stellar_dask.folders import Folder
from stellar_dask.results.receipt import Receipt
from stellar_dask.storage import atomic_output

PART_NAME = re.compile(r"part-\d{6}-\d{6}\.parquet")
MOST_FILES = 1_000_000
REPORT_NAME = "_report.html"


def part_name(file: int, piece: int) -> str:
    """Named for its first piece, so that every reader keeps the input's order."""
    return f"part-{file:06d}-{piece:06d}.parquet"


def is_seen_by_readers(name: str) -> bool:
    """Whether pandas, Dask or DuckDB would take this entry for part of the result."""
    return name.endswith(".parquet") or not name.startswith(("_", "."))


@dataclass(frozen=True)
class PartStore:
    """A folder of parts. In a staging folder a suffix hides them from readers."""

    folder: Folder
    suffix: str = ""

    @property
    def receipts(self) -> Folder:
        return Folder(self.folder.child("_receipts"))

    def url(self, name: str) -> str:
        return self.folder.child(name + self.suffix)

    def sizes(self) -> dict[str, int]:
        """The size in bytes of each part that is there, by name."""
        sizes = {n.removesuffix(self.suffix): s for n, s in self.folder.sizes().items()}
        return {name: size for name, size in sizes.items() if PART_NAME.fullmatch(name)}

    def remove(self, *names: str) -> None:
        self.folder.remove(*(name + self.suffix for name in names))

    def commit(self, name: str, write: Callable[[BinaryIO], Receipt]) -> Receipt:
        """Write a part. Its receipt lands first, so no finished part lacks one."""
        with atomic_output(self.url(name)) as file:
            receipt = write(file)
            self.receipts.write(f"{name}.json", json.dumps(asdict(receipt)))
        return receipt
