"""`_fetch.json`: what was asked of which service, and the pieces that answer it."""

import json
import re
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from stellar_dask.archive.releases import named_release, query_release
from stellar_dask.errors import ResultError
from stellar_dask.storage import Folder
from stellar_dask.targets import FETCH_RECORD_NAME

JOB_PREFIX = "_job."
PIECE_NAME = re.compile(r"piece-\d{19}\.parquet")


class FetchPiece(BaseModel):
    """The rows from `first` to `last`: source ids, or rows of an id list.

    A selection that cannot be split has no bounds. A range of ids that is still to
    be counted has 0 rows until then.
    """

    model_config = ConfigDict(frozen=True)

    first: int | None = None
    last: int | None = None
    rows: int
    is_counted: bool = True

    @property
    def name(self) -> str:
        return f"piece-{self.first or 0:019d}.parquet"


class FetchRecord(BaseModel):
    format_version: Literal[1] = 1
    service: str
    adql: str
    request: dict[str, Any]
    started: datetime
    finished: datetime | None = None
    rows: int
    matches: dict[str, int] = Field(default_factory=dict)  # Of a fetch by id.
    keep: tuple[str, ...] = ()  # Columns that the user asked for or brought.
    pieces: list[FetchPiece]
    sizes: dict[str, int] = Field(default_factory=dict)  # Bytes, once finished.

    @property
    def model_inputs(self) -> frozenset[str]:
        """Of the model that it was begun for. A user's query has none."""
        return frozenset(self.request.get("model_inputs", ()))

    @property
    def release(self) -> str:
        """Gaia's, if the request shows it. The pieces' columns need not."""
        query, table = self.request.get("query"), self.request.get("table", "")
        named = query_release(query) if query else named_release(table)
        return str(self.request.get("release") or named or "").removeprefix("E")

    def save(self, folder: Folder) -> None:
        folder.write_json(FETCH_RECORD_NAME, self.model_dump(mode="json"))

    def replace_piece(self, piece: FetchPiece, parts: list[FetchPiece]) -> None:
        at = self.pieces.index(piece)
        self.pieces[at : at + 1] = parts
        self.rows += sum(part.rows for part in parts) - piece.rows

    def altered_pieces(self, folder: Folder) -> list[str]:
        """The pieces of a finished fetch that have since been lost or changed size."""
        present = folder.sizes()
        return [name for name, size in self.sizes.items() if present.get(name) != size]


def load_record(folder: Folder) -> FetchRecord | None:
    content = folder.read(FETCH_RECORD_NAME)
    try:
        return None if content is None else FetchRecord.model_validate_json(content)
    except ValidationError:
        raise ResultError(
            f"{folder.child(FETCH_RECORD_NAME)} is damaged or from a later release. "
            "Upgrade stellar-dask, or fetch into a new folder."
        ) from None


def differences(theirs: dict[str, Any], ours: dict[str, Any]) -> list[str]:
    """In words, how the folder's request differs from ours.

    Another model makes no other request: the rows are the same.
    """

    def shown(value: object) -> str:
        return json.dumps(value)[:200] if value else "unset"

    def describe(key: str) -> str:
        if key == "ids" and theirs.get(key) and ours[key]:
            return "the id file's content differs"
        return f"{key} was {shown(theirs.get(key))} and is now {shown(ours[key])}"

    keys = (key for key in ours if key != "model_inputs")
    return [describe(k) for k in keys if (theirs.get(k) or None) != (ours[k] or None)]
