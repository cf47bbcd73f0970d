"""The columns, types, statuses and flags that every result has, defined once."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum, IntFlag
from typing import Self

LARGEST_OFFSET_MAS = 1  # Catches an offset given in microarcseconds.
# What follows a name in the columns of its median and its two bounds.
INTERVAL_ENDS = ("", "_lower", "_upper")


@dataclass(frozen=True)
class Column:
    """One column. `unit` is an astropy string, `dtype` an Arrow type alias."""

    name: str
    unit: str
    description: str
    dtype: str = "float32"


def with_bounds(column: Column) -> list[Column]:
    name, unit = column.name, column.unit
    return [
        column,
        Column(f"{name}_lower", unit, f"16th percentile of {name}"),
        Column(f"{name}_upper", unit, f"84th percentile of {name}"),
    ]


def _by_name(*columns: Column) -> dict[str, Column]:
    return {column.name: column for column in columns}


POSITION_COLUMNS = _by_name(
    Column("ra", "deg", "Right ascension (ICRS)", "float64"),
    Column("dec", "deg", "Declination (ICRS)", "float64"),
)

# Copied to the result where the input has them, before any kept columns.
IDENTITY_COLUMNS = _by_name(
    Column("source_id", "", "Gaia source identifier", "int64"),
    *POSITION_COLUMNS.values(),
)

ORIGIN_COLUMNS = _by_name(
    Column("input_file", "", "File that the row came from", "string"),
    Column("input_row", "", "Row in that file, counting data rows from 0", "int64"),
)

# A fetch by id says in this column how each row fared.
ARCHIVE_MATCH_COLUMN = "archive_match"
ARCHIVE_MATCHES = ("found", "not_found", "far_from_position")


class Word(IntEnum):
    """A code that results show as its lower-case name."""

    description: str

    def __new__(cls, code: int, description: str = "") -> Self:
        member = int.__new__(cls, code)
        member._value_ = code
        member.description = description
        return member

    @property
    def word(self) -> str:
        return self.name.lower()


class StarType(Word):
    """The eight types."""

    BROWN_DWARF = 0, "Too low in mass to fuse hydrogen"
    RED_DWARF = 1, "Cool, low-mass star fusing hydrogen in its core"
    WHITE_DWARF = 2, "Degenerate remnant"
    MAIN_SEQUENCE = 3, "Any other star fusing hydrogen in its core"
    SUBGIANT = 4, "Between the main sequence and the giant branch"
    GIANT = 5, "Evolved star of low or intermediate mass"
    SUPERGIANT = 6, "Evolved massive star"
    HYPERGIANT = 7, "Evolved star near the upper limit of luminosity"


class Route(Word):
    """Which inputs gave the answer."""

    PHOTOMETRY = 0, "G, colour and a parallax or distance"
    TEMPERATURE = 1, "G, a temperature and a parallax or distance"
    LUMINOSITY = 2, "Temperature and your luminosity"
    GRAVITY = 3, "Your temperature and surface gravity"


class Status(Word):
    """`ok`, or why the estimates, or the mass alone, are null."""

    OK = 0, "Answered"
    NO_PARALLAX = 1, "Neither a parallax nor a distance"
    POOR_PARALLAX = 2, "Signal-to-noise under 5, and no position or error for the prior"
    SPURIOUS_PARALLAX = 3, "The large parallax of this faint source is probably false"
    NO_MAGNITUDE = 4, "No G magnitude"
    NO_COLOUR = 5, "Neither a colour nor a temperature"
    TOO_FEW_INPUTS = 6, "The row holds no sufficient set of inputs"
    NOT_A_NUMBER = 7, "A cell that the model needs holds something other than a number"
    IMPOSSIBLE_VALUE = 8, "An input cannot be real, such as a negative temperature"
    UNLIKE_ANY_STAR = 9, "The inputs resemble no star that the model knows"
    PRE_MAIN_SEQUENCE = 10, "Probably still contracting: a radius and a type, no mass"
    OUTSIDE_MODEL_RANGE = 11, "Beyond the stars that a paper-recipe model was fitted on"
    NOT_FOUND = 12, "The archive has no source with this id"
    MALFORMED_ROW = 13, "The line has more or fewer cells than the header"
    HOT_SUBDWARF = 14, "A stripped star, none of the eight types: a radius alone"
    TOO_UNCERTAIN = 15, "An input that is needed has too large an error to be of use"
    EXTRAGALACTIC = 16, "Probably a quasar, a galaxy or a star of another galaxy"


class Flag(IntFlag):
    """Caveats on a row, as bits of `flags`."""

    EXTINCTION_ASSUMED = 1 << 0
    LIKELY_BINARY = 1 << 1
    MASS_FROM_PRIOR = 1 << 2
    UNRELIABLE_COLOUR = 1 << 3
    ERRORS_ASSUMED = 1 << 4
    OLDER_PASSBANDS = 1 << 5
    ROUNDED_ID = 1 << 6
    FAR_FROM_POSITION = 1 << 7
    DISTANCE_FROM_PRIOR = 1 << 8
    INPUTS_CONFLICT = 1 << 9
    NEWER_PASSBANDS = 1 << 10

    @property
    def word(self) -> str:
        return str(self.name).lower()


FLAG_DESCRIPTIONS = {
    Flag.EXTINCTION_ASSUMED: "Extinction was estimated from the dust map",
    Flag.LIKELY_BINARY: "RUWE above 1.4: probably more than one star",
    Flag.MASS_FROM_PRIOR: "The mass is poorly constrained: use its interval",
    Flag.UNRELIABLE_COLOUR: "BP is too faint to trust, or the star is saturated",
    Flag.ERRORS_ASSUMED: "An input came without an error; a typical one was used",
    Flag.OLDER_PASSBANDS: "Gaia DR2 photometry, whose passbands differ from DR3's",
    Flag.ROUNDED_ID: "The input's id was rounded or unreadable, so source_id is null",
    Flag.FAR_FROM_POSITION: "The archive's source lies far from your own position",
    Flag.DISTANCE_FROM_PRIOR: "The parallax's signal-to-noise is under 5",
    Flag.INPUTS_CONFLICT: "Two inputs disagree; the more reliable one was followed",
    Flag.NEWER_PASSBANDS: "Gaia DR4 photometry, whose passbands differ from DR3's",
}

PROBABILITY_COLUMNS = tuple(
    Column(f"p_{kind.word}", "", f"Probability of {kind.word}") for kind in StarType
)

# The floating-point estimates that every model gives. Its file may list more.
VALUE_COLUMNS = _by_name(
    *with_bounds(Column("mass", "solMass", "Mass, median")),
    *with_bounds(Column("radius", "solRad", "Radius, median")),
    Column("teff_adopted", "K", "Effective temperature, given or derived"),
    Column("luminosity_adopted", "solLum", "Luminosity, given or derived"),
    Column("ag_adopted", "mag", "Extinction in G, given or derived"),
    *PROBABILITY_COLUMNS,
)


def estimate_columns(values: Iterable[Column]) -> dict[str, Column]:
    """Every column that a model with these values adds, in the order of the result."""
    return _by_name(
        *(column for column in values if column not in PROBABILITY_COLUMNS),
        Column("route", "", "Which inputs gave the answer", "string"),
        Column("star_type", "", "The most probable type", "string"),
        *PROBABILITY_COLUMNS,
        Column("status", "", "ok, or why the estimates or the mass are null", "string"),
        Column("flags", "", "Caveats, as bits", "int32"),
    )


ESTIMATE_COLUMNS = estimate_columns(VALUE_COLUMNS.values())
