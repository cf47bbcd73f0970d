"""A catalogue's columns as the model reads them: a value and one error for each."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from stellar_dask.inference.arrays import (
    MISSING,
    Values,
    choose,
    known,
    otherwise,
    power_of_ten,
)

AV_PER_EBV = 3.1


@dataclass(frozen=True)
class Measurement:
    """How one of the user's quantities is read.

    Values outside `possible` cannot be real. A value whose error is above
    `largest_error` tells nothing, and counts as missing.
    """

    possible: tuple[float, float]
    typical_error: float
    largest_error: float
    is_relative: bool = False  # Whether the two errors are fractions of the value.


_POSITIVE = (1e-30, 1e30)
MEASUREMENTS = {
    "teff": Measurement(_POSITIVE, 0.02, 0.3, is_relative=True),
    "luminosity": Measurement(_POSITIVE, 0.06, 1.5, is_relative=True),
    "distance": Measurement(_POSITIVE, 0.05, 0.6, is_relative=True),
    "logg": Measurement((-2, 10), 0.12, 1.0),
    "feh": Measurement((-8, 2), 0.1, 0.6),
    # Noise makes small extinctions negative.
    "av": Measurement((-1, 100), 0.1, 3.0),
    "ebv": Measurement((-0.3, 30), 0.03, 1.0),
}

_GAIA_RANGES = {
    "ra": (-360.0, 360.0),
    "dec": (-90.0, 90.0),
    "parallax": (-1e4, 1e9),
    "parallax_error": (0.0, 1e9),
    "ruwe": (0.0, 1e6),
    "phot_g_mean_mag": (-30.0, 35.0),
    "bp_rp": (-15.0, 15.0),
    "teff_gspphot": _POSITIVE,
    "ag_gspphot": (-1.0, 100.0),
}

_ERROR_SUFFIXES = ("_error", "_lower", "_upper")
INPUTS = frozenset(_GAIA_RANGES) | {
    name + suffix for name in MEASUREMENTS for suffix in ("", *_ERROR_SUFFIXES)
}


class Readings(dict[str, Values]):
    """Values by name, `NAME_error` beside them. Anything absent reads as NaN."""

    def __missing__(self, name: str) -> Values:
        return MISSING

    def rows(self, index: Values | slice) -> "Readings":
        return Readings(
            (name, values[index] if values.ndim else values)
            for name, values in self.items()
        )


@dataclass(frozen=True)
class Checked:
    """Readings, and for each row what was wrong with them."""

    readings: Readings
    is_impossible: Values
    is_too_uncertain: Values  # Some measurement was set aside for its error.


def read_inputs(inputs: Mapping[str, Values]) -> Checked:
    """Combine errors and bounds, and find the values that cannot be real."""
    given = Readings(inputs)
    readings = Readings()
    is_impossible = is_too_uncertain = np.array(False)
    for name in _GAIA_RANGES.keys() & given.keys():
        readings[name] = given[name]
        is_impossible = is_impossible | _outside(given[name], _GAIA_RANGES[name])
    for name in MEASUREMENTS.keys() & given.keys():
        kind, value = MEASUREMENTS[name], given[name]
        error, is_nonsense = _one_error(given, name)
        error = error / value if kind.is_relative else error
        is_useless = known(value) & (error > kind.largest_error)
        readings[name] = choose(is_useless, math.nan, value)
        readings[f"{name}_error"] = error
        is_impossible = is_impossible | _outside(value, kind.possible) | is_nonsense
        is_too_uncertain = is_too_uncertain | is_useless
    return Checked(readings, is_impossible, is_too_uncertain)


def error_of(readings: Readings, name: str) -> Values:
    """The error given with a measurement, or else the typical one."""
    return otherwise(readings[f"{name}_error"], MEASUREMENTS[name].typical_error)


def parallax_error_mas(readings: Readings) -> Values:
    given = readings["parallax_error"]
    if known(given).all():
        return given
    return otherwise(given, typical_parallax_error_mas(readings["phot_g_mean_mag"]))


def typical_parallax_error_mas(g_mag: Values) -> Values:
    """Gaia DR3's: 0.02 mas when bright, 0.07 at G = 17 and 0.5 at G = 20."""
    return 0.02 + 0.5 * power_of_ten(0.33 * (g_mag - 20))


def _outside(values: Values, limits: tuple[float, float]) -> Values:
    is_outside: Values = (values < limits[0]) | (values > limits[1])
    return is_outside


def _one_error(given: Readings, name: str) -> tuple[Values, Values]:
    """The error, else half the range of the bounds; and where they make no sense."""
    value = given[name]
    error, lower, upper = (given[name + suffix] for suffix in _ERROR_SUFFIXES)
    is_nonsense = known(value) & (error < 0)
    if not (lower.ndim or upper.ndim):
        return error, is_nonsense
    below, above = value - lower, upper - value
    from_bounds = (otherwise(below, above) + otherwise(above, below)) * 0.5
    return otherwise(error, from_bounds), is_nonsense | (below < 0) | (above < 0)
