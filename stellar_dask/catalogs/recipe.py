"""The steps that turn one table's columns into the standard inputs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum

from stellar_dask.catalogs.units import Conversion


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
class Recipe:
    """Everything decided about a table before its rows are read."""

    steps: tuple[Step, ...] = ()
    inputs: frozenset[str] = frozenset()  # The steps that the model is given.
    id_column: str | None = None
    copied: Mapping[str, str] = field(default_factory=dict)  # Result's name: theirs.
    masks: Mapping[str, str] = field(default_factory=dict)  # Column: its mask column.
    match_column: str | None = None
    found: frozenset[str] = frozenset()  # What `keep` and `columns` named, and is here.
    ids_rounded: bool = False
    older_passbands: bool = False
    is_text: bool = False  # Cells come as bytes, to be parsed.
    decimal_comma: bool = False

    @property
    def numeric_columns(self) -> list[str]:
        columns = (term.column for step in self.steps for term in step.terms)
        return list(dict.fromkeys(columns))

    @property
    def columns(self) -> list[str]:
        """Every column to read."""
        special = filter(None, (self.id_column, self.match_column))
        columns = [*self.numeric_columns, *special, *self.copied.values()]
        masks = [self.masks[column] for column in columns if column in self.masks]
        return list(dict.fromkeys(columns + masks))
