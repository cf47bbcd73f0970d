"""Histograms of fixed size, which add up part by part."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from stellar_dask.catalogs import cells
from stellar_dask.results.part import StoredPart
from stellar_dask.schema import Flag, StarType

Counts = NDArray[np.int64]
Places = NDArray[np.int32]
Coordinates = tuple[NDArray[Any], ...]
BATCH_ROWS = 262_144


@dataclass(frozen=True)
class Axis:
    """Equal bins. Outliers count in the end bins, and nulls in one more after them."""

    low: float
    high: float
    bins: int

    @property
    def edges(self) -> NDArray[np.float64]:
        return np.linspace(self.low, self.high, self.bins + 1)

    @property
    def centres(self) -> NDArray[np.float64]:
        return (self.edges[1:] + self.edges[:-1]) / 2

    def places(self, values: NDArray[Any]) -> Places:
        scaled = (values - self.low) * (self.bins / (self.high - self.low))
        places: Places = np.fmin(scaled.clip(0, self.bins - 1), self.bins).astype("i4")
        return places


# All but the sky's are of base-10 logarithms. Cells of RA and sin(Dec) have equal area.
TEFF = Axis(2.4, 5.4, 400)
LUMINOSITY = Axis(-7.5, 7.5, 300)
MASS = Axis(-2.2, 2.3, 360)
RADIUS = Axis(-2.7, 3.5, 310)
RATIO = Axis(-1, 1, 8001)
RA = Axis(0, 360, 240)
SINE_DEC = Axis(-1, 1, 120)
TYPE = Axis(0, len(StarType), len(StarType))
PRIOR = Axis(0, 1, 1)  # A distance from the prior counts as null.

# Log g is tallied as it is, being a logarithm already.
EXTRAS = {
    "age": Axis(-3.5, 1.5, 250),
    "density": Axis(-10, 10, 500),
    "logg_adopted": Axis(-2, 10, 600),
    "distance_adopted": Axis(-0.5, 7, 750),
}
HISTOGRAMS = {
    "hr": (PRIOR, TYPE, TEFF, LUMINOSITY),
    "mass_radius": (PRIOR, TYPE, MASS, RADIUS),
    **{name: (TYPE, axis) for name, axis in EXTRAS.items()},
    "sky": (RA, SINE_DEC),
    "flame_mass": (MASS, MASS),
    "flame_radius": (RADIUS, RADIUS),
    "flame_mass_ratio": (RATIO,),
    "flame_radius_ratio": (RATIO,),
}
_LOGARITHMS = ("teff_adopted", "luminosity_adopted", "mass", "radius")
# As ESA's archive and VizieR spell them.
_FLAME_NAMES = {
    "mass_flame": "mass",
    "mass-flame": "mass",
    "radius_flame": "radius",
    "rad-flame": "radius",
}

# The occupied cells of each histogram, and their counts: all that a task returns.
Tally = dict[str, tuple[NDArray[np.intp], Counts]]


def flame_columns(schema: pa.Schema) -> dict[str, str]:
    """The kept column that holds FLAME's value, for mass and for radius."""
    return {
        _FLAME_NAMES[field.name.lower()]: field.name
        for field in schema
        if field.name.lower() in _FLAME_NAMES and cells.can_hold_numbers(field.type)
    }


def estimate_names(schema: pa.Schema) -> list[str]:
    """The model's columns. A kept one, before them, may be named like an extra."""
    names: list[str] = schema.names
    return names[names.index("input_row") + 1 :]


def empty_histograms() -> dict[str, Counts]:
    return {
        name: np.zeros([axis.bins + 1 for axis in axes], np.int64)
        for name, axes in HISTOGRAMS.items()
    }


def add_tally(histograms: Mapping[str, Counts], tally: Tally) -> None:
    for name, (occupied, counts) in tally.items():
        histograms[name].ravel()[occupied] += counts


def tally_part(part: StoredPart) -> Tally:
    flat = {name: counts.ravel() for name, counts in empty_histograms().items()}
    for name, coordinates in coordinates_in(part):
        cell = np.zeros(len(coordinates[0]), np.int32)
        for axis, values in zip(HISTOGRAMS[name], coordinates, strict=True):
            cell = cell * (axis.bins + 1) + axis.places(values)
        np.add.at(flat[name], cell, 1)
    occupied = {name: np.flatnonzero(counts) for name, counts in flat.items()}
    return {name: (at, flat[name][at]) for name, at in occupied.items()}


def coordinates_in(part: StoredPart) -> Iterator[tuple[str, Coordinates]]:
    """Batch by batch, each histogram's name and the rows' values on its axes."""
    schema = part.schema()
    flame = flame_columns(schema)
    position = ["ra", "dec"] if {"ra", "dec"} <= set(schema.names) else []
    extras = [name for name in estimate_names(schema) if name in EXTRAS]
    columns = ["star_type", "flags", *_LOGARITHMS, *extras, *position, *flame.values()]
    for table in part.tables(columns, most_rows=BATCH_ROWS):
        with np.errstate(all="ignore"):
            found = list(_coordinates(table, flame))
        yield from found


def _coordinates(
    table: pa.Table, flame: Mapping[str, str]
) -> Iterator[tuple[str, Coordinates]]:
    teff, luminosity, mass, radius = (np.log10(_numbers(table, n)) for n in _LOGARITHMS)
    kind = _type_codes(table["star_type"].combine_chunks())
    flags = cells.raw_values(cells.whole(table["flags"]))
    prior = np.where(flags & Flag.DISTANCE_FROM_PRIOR.value, np.float32(np.nan), 0)
    yield "hr", (prior, kind, teff, luminosity)
    yield "mass_radius", (prior, kind, mass, radius)
    for name in EXTRAS.keys() & table.column_names:
        values = _numbers(table, name)
        yield name, (kind, values if name == "logg_adopted" else np.log10(values))
    if "ra" in table.column_names:
        ra, dec = _numbers(table, "ra"), _numbers(table, "dec")
        sine = np.where(np.abs(dec) <= 90, np.sin(np.radians(dec)), np.nan)
        yield "sky", (ra - 360 * np.floor(ra / 360), sine)
    for quantity, column in flame.items():
        ours = mass if quantity == "mass" else radius
        theirs = _numbers(table, column)
        theirs = np.log10(np.where(theirs > 0, theirs, np.nan))
        yield f"flame_{quantity}", (theirs, ours)
        yield f"flame_{quantity}_ratio", (ours - theirs,)


def _numbers(table: pa.Table, column: str) -> NDArray[np.float32]:
    return cells.column_numbers(table[column]).astype(np.float32, copy=False)


def _type_codes(words: pa.DictionaryArray) -> NDArray[np.float32]:
    codes = [StarType[word.upper()] for word in words.dictionary.to_pylist()]
    places = np.where(cells.validity(words), cells.raw_values(words.indices), -1)
    return np.array([*codes, np.nan], np.float32).take(places)
