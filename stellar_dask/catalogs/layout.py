"""What is known of an input file: how its columns become inputs, and how it splits."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

import pyarrow as pa

from stellar_dask.batches import Stars
from stellar_dask.catalogs.columns.units import Conversion


class Operation(Enum):
    """How an input follows from a column, or two. The value shows it to the user."""

    COPY = "{}"
    SUM = "{} + {}"
    DIFFERENCE = "{} - {}"
    RATIO = "|{} / {}|"
    MEAN = "mean of |{}| and |{}|"
    BELOW = "{} - |{}|"
    ABOVE = "{} + |{}|"


@dataclass(frozen=True)
class Term:
    """One of the table's columns, and the way from its unit to ours."""

    column: str
    unit: str = ""
    conversion: Conversion = field(default_factory=Conversion)
    is_vouched: bool = False  # The user gave the unit, so odd values are believed.
    is_chosen: bool = False  # The user named the column, so it is never set aside.
    part: str = ""  # A pattern for its part of each cell, if others share the column.


@dataclass(frozen=True)
class Step:
    """How to get the input `name`. No error is taken as less than `floor_dex`."""

    name: str
    terms: tuple[Term, ...]
    operation: Operation = Operation.COPY
    floor_dex: float = 0.0

    @property
    def formula(self) -> str:
        text = self.operation.value.format(*(t.column for t in self.terms), "error")
        return f"{text}, {self.floor_dex} dex or more" if self.floor_dex else text


@dataclass(frozen=True)
class ColumnPlan:
    """Everything decided about a table before its rows are read."""

    steps: tuple[Step, ...] = ()
    inputs: frozenset[str] = frozenset()  # The steps that the model is given.
    constants: Mapping[str, float] = field(default_factory=dict)  # For every row.
    id_column: str | None = None
    copied: Mapping[str, str] = field(default_factory=dict)  # Result's name: theirs.
    masks: Mapping[str, str] = field(default_factory=dict)  # Column: its mask column.
    match_column: str | None = None
    found: frozenset[str] = frozenset()  # What `keep` and `columns` named, and is here.
    ids_rounded: bool = False
    releases: tuple[str, ...] = ()  # Gaia's, that its astrometry or photometry is from.
    release_marks: tuple[str, ...] = ()  # Columns whose cells may know better.
    release_column: str | None = None  # Says each row's release, where they differ.
    infrared_quality: tuple[str, ...] = ()  # Columns of 2MASS's quality letters.
    # If the distance is only the inverse of the parallax: the zero point that it took.
    restating_offset_mas: float | None = None
    is_text: bool = False  # Cells come as bytes, to be parsed.
    decimal_comma: bool = False

    @property
    def numeric_columns(self) -> list[str]:
        columns = (term.column for step in self.steps for term in step.terms)
        return list(dict.fromkeys(columns))

    @property
    def special_columns(self) -> list[str]:
        """The ids, and the columns whose words say something of each row."""
        marks = (self.match_column, self.release_column, *self.infrared_quality)
        return list(filter(None, (self.id_column, *marks)))

    @property
    def columns(self) -> list[str]:
        """Every column to read."""
        columns = [*self.numeric_columns, *self.special_columns, *self.copied.values()]
        masks = [self.masks[column] for column in columns if column in self.masks]
        return list(dict.fromkeys(columns + masks))


@dataclass(frozen=True)
class ReadOptions:
    """How the user wants catalogues read. `wanted` is the model's inputs."""

    wanted: frozenset[str]
    columns: Mapping[str, str] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    keep: tuple[str, ...] = ()
    format: str | None = None
    hdu: int | None = None  # Of a FITS file, with the primary as 0.
    chunk_rows: int = 500_000
    constants: Mapping[str, float] = field(default_factory=dict)
    outputs: frozenset[str] = frozenset()  # No kept column may shadow one.
    keep_all: bool = False
    require_inputs: bool = True  # Refuse a file whose columns can answer no row.

    def __hash__(self) -> int:
        return hash((self.wanted, *self.columns.items(), *self.units.items()))


@dataclass(frozen=True)
class InputFile:
    """A file as listed. `stamp` changes whenever the file is written again."""

    url: str
    size_bytes: int
    stamp: str
    release: str = field(default="", compare=False)  # Gaia's, if a fetch recorded it.


@dataclass(frozen=True)
class ColumnUse:
    """Which of the file's columns gave one of ours, and in what unit it was read."""

    name: str
    theirs: str
    unit: str


@dataclass(frozen=True)
class Piece:
    """Consecutive rows that one task can read on its own.

    `rows` is exact unless `counted` is false, which only a file's sole piece may be.
    `start` and `stop` mean what the format needs: bytes, rows or row groups.
    """

    first_row: int
    rows: int
    counted: bool = True
    start: int = 0
    stop: int = 0


@dataclass(frozen=True)
class Layout:
    """How to read a file. Small, since it travels with every task."""

    url: str
    format: str
    uses: tuple[ColumnUse, ...]
    passthrough: pa.Schema  # Identity, name and kept columns, as named in the result.
    notes: tuple[str, ...] = ()  # What the user should be told about this file.
    column_plan: ColumnPlan = field(default_factory=ColumnPlan)
    details: Any = None  # What the format's reader needs, such as a CSV's dialect.
    small_integers: frozenset[str] = frozenset()  # Passed through, and exact as floats.
    untyped: tuple[str, ...] = ()  # Passthrough text that has no type yet.
    origins: frozenset[str] = frozenset()  # Of an exported result: its first inputs.


@dataclass(frozen=True)
class Source:
    """A surveyed file. It has at least one piece, even with no rows."""

    layout: Layout
    pieces: tuple[Piece, ...]


@dataclass(frozen=True)
class Batch:
    """Consecutive rows: the model's inputs, and the columns copied to the result."""

    stars: Stars
    passthrough: Mapping[str, pa.Array]
    fields: pa.Schema  # The passthrough columns, with units and descriptions.
    notes: tuple[str, ...] = ()  # Of a whole table: what the user should be told.
