"""`_provenance.json`: where a result came from, and what it should hold."""

import json
import platform
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import pyarrow as pa
from pydantic import BaseModel, ValidationError

from stellar_dask import __version__
from stellar_dask.arrow import label
from stellar_dask.catalogs.layout import ColumnUse
from stellar_dask.errors import ResultError
from stellar_dask.results.part import FORMAT_VERSION
from stellar_dask.results.store import Counts, Receipt
from stellar_dask.schema import Flag
from stellar_dask.storage import Folder
from stellar_dask.targets import PROVENANCE_NAME

_PACKAGES = "astropy astroquery dask distributed numpy pandas pyarrow scikit-learn"


class InputRecord(BaseModel):
    """One input file. `rows` is null until all of it has been read or counted."""

    path: str
    number: int | None = None  # In its parts' names; by default, its place in the list.
    size_bytes: int
    stamp: str
    fingerprint: str | None = None
    format: str | None = None
    rows: int | None = None
    estimated_rows: int = 0
    pieces: int = 0
    columns: tuple[ColumnUse, ...] = ()
    notes: tuple[str, ...] = ()
    error: str | None = None


class ModelRecord(BaseModel):
    name: str
    sha256: str


class Settings(BaseModel):
    """Every setting that can change a part."""

    parallax_offset: float | None  # None if each star has its own.
    columns: dict[str, str]
    units: dict[str, str]
    keep: tuple[str, ...]
    constants: dict[str, float] = {}
    extra: tuple[str, ...] = ()
    format: str | None
    hdu: int | None = None
    chunk_rows: int


class ColumnRecord(BaseModel):
    name: str
    type: str
    unit: str
    description: str


class Attempt(BaseModel):
    """One attempt of the run; a resumed run has several."""

    started: datetime
    finished: datetime | None = None
    cluster: dict[str, Any]
    packages: dict[str, str]


class Provenance(BaseModel):
    format_version: int = FORMAT_VERSION
    complete: bool = False
    run_id: str
    rows: int = 0
    counts: Counts = Counts()
    model: ModelRecord
    settings: Settings
    cite: tuple[str, ...]
    attempts: list[Attempt] = []
    archives: list[dict[str, Any]] = []
    columns: list[ColumnRecord] = []
    flag_bits: dict[str, int] = {flag.word: flag.value for flag in Flag}
    inputs: list[InputRecord] = []
    parts: list[Receipt] = []

    @property
    def expected_rows(self) -> int:
        """The rows of a complete result; an estimate while a file is uncounted."""
        return sum(i.estimated_rows if i.rows is None else i.rows for i in self.inputs)


def now() -> datetime:
    return datetime.now(UTC)


def package_versions() -> dict[str, str]:
    ours = {"stellar-dask": __version__, "python": platform.python_version()}
    return ours | {name: version(name) for name in _PACKAGES.split()}


def column_records(schema: pa.Schema) -> list[ColumnRecord]:
    return [
        ColumnRecord(
            name=field.name,
            type=str(field.type),
            unit=label(field, "unit"),
            description=label(field, "description"),
        )
        for field in schema
    ]


def read_provenance(folder: Folder) -> Provenance | None:
    content = folder.read(PROVENANCE_NAME)
    if content is None:
        return None
    url = folder.child(PROVENANCE_NAME)
    try:
        stored = json.loads(content)
        if stored["format_version"] > FORMAT_VERSION:
            raise ResultError(
                f"{url} has format version {stored['format_version']}, but this "
                f"release reads up to {FORMAT_VERSION}. Upgrade stellar-dask."
            )
        return Provenance.model_validate(stored)
    except (ValueError, KeyError, TypeError, ValidationError) as error:
        raise ResultError(
            f"{url} is damaged or invalid. Restore it, or run into another folder."
        ) from error


def write_provenance(folder: Folder, provenance: Provenance) -> None:
    folder.write(PROVENANCE_NAME, provenance.model_dump_json(indent=1))
