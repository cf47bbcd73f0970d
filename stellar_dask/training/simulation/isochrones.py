"""Stars of any age and metallicity, from PARSEC at equivalent evolutionary points."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from stellar_dask.inference.arrays import Values, ramp
from stellar_dask.inference.physics import SUN_LOG_TEFF, log_radius_of

# PARSEC's phases, grouped, and the points that each group is resampled to: the main
# sequence, subgiants, the giant branch, helium burning, and the early and late AGB.
_STAGES = (
    ((0, 1), 130),
    ((2,), 30),
    ((3,), 60),
    ((4, 5, 6), 50),
    ((7,), 25),
    ((8,), 15),
)
_QUANTITIES = ("log_initial_mass", "log_mass", "log_luminosity", "log_teff")
MAIN_SEQUENCE_POINTS = _STAGES[0][1]
HELIUM_BURNING_POINTS = range(220, 270)

# Settling lowers a dwarf's surface [Fe/H] under the birth value that labels the grid.
SETTLING_DEX = 0.06
_SUN_LOG_AGE = 9.66
# Below this mass the models are moved onto the observed mean dwarfs.
_ANCHORED_LOG_MASS = (-0.02, -0.15)


@dataclass(frozen=True)
class Isochrones:
    metallicities: Values
    log_ages: Values
    points: Values  # By metallicity, age, point and quantity.

    @classmethod
    def from_parsec(cls, parsec: pd.DataFrame, dwarfs: pd.DataFrame) -> Self:
        table = parsec.assign(
            log_initial_mass=np.log10(parsec["initial_mass"]),
            log_mass=np.log10(parsec["mass"]),
        )
        axes = [np.unique(table[name]) for name in ("metallicity", "log_age")]
        groups = table.groupby(["metallicity", "log_age"])
        points = np.array([_resample(isochrone) for _, isochrone in groups])
        points = points.reshape(*map(len, axes), *points.shape[1:])

        def field(points: Values) -> Values:
            """The dwarfs of the Sun's age and metallicity."""
            grid = cls(axes[0], axes[1], points)
            isochrone = grid.at(np.array([SETTLING_DEX]), np.array([_SUN_LOG_AGE]))
            return isochrone[0, :MAIN_SEQUENCE_POINTS]

        points = _through_the_sun(points, field(points))
        return cls(axes[0], axes[1], _anchored(points, field(points), dwarfs))

    def at(self, metallicity: Values, log_age: Values) -> Values:
        """An isochrone for each pair; a little beyond the grid it is extrapolated."""
        row, up = _bracket(self.metallicities, metallicity)
        column, on = _bracket(self.log_ages, log_age)
        young, old = (
            self.points[row, age] * (1 - up) + self.points[row + 1, age] * up
            for age in (column, column + 1)
        )
        return np.asarray(young * (1 - on) + old * on)


def stars_per_interval(isochrones: Values) -> Values:
    """The share of all stars born that lies between neighbouring points.

    The mass function is Kroupa's, from 0.09 solar masses.
    """
    log_mass = isochrones[..., 0]
    ratio = 10 ** (0.5 * (log_mass[:, 1:] + log_mass[:, :-1])) / 0.5
    per_dex = ratio ** np.where(ratio < 1, -0.3, -1.3)
    total = ((0.18**-0.3 - 1) / 0.3 + 1 / 1.3) / np.log(10)
    return np.asarray(per_dex * np.fmax(np.diff(log_mass), 0) / total)


def _bracket(axis: Values, values: Values) -> tuple[Values, Values]:
    index = np.clip(np.searchsorted(axis, values) - 1, 0, len(axis) - 2)
    fraction = (values - axis[index]) / (axis[index + 1] - axis[index])
    return index, fraction[:, np.newaxis, np.newaxis]


def _resample(isochrone: pd.DataFrame) -> Values:
    """Points evenly spaced along each stage's path through the HR diagram."""
    values = isochrone[list(_QUANTITIES)].to_numpy()
    # Some low-mass points are labelled out of order.
    phase = np.maximum.accumulate(isochrone["phase"].to_numpy())
    stages, start = [], 0
    for phases, count in _STAGES:
        # Each stage starts where the last ended; one that is absent stays there.
        end = max(int(np.searchsorted(phase, phases[-1], side="right")) - 1, start)
        path = values[start : end + 1]
        steps = np.hypot(np.diff(path[:, 2]), 8 * np.diff(path[:, 3])) + 1e-6
        length = np.concatenate([[0], np.cumsum(steps)])
        even = np.linspace(0, length[-1], count)
        stages.append(np.column_stack([np.interp(even, length, y) for y in path.T]))
        start = end
    return np.vstack(stages)


def _through_the_sun(points: Values, field: Values) -> Values:
    """Shift dwarfs with convective envelopes so that the Sun comes out right."""
    weight = ramp(points[..., 0], 0.25, 0.15)
    weight *= ramp(log_radius_of(points[..., 2], points[..., 3]), 0.6, 0.35)
    moved = points.copy()
    for index, sun in ((2, 0.0), (3, SUN_LOG_TEFF)):
        moved[..., index] += weight * (sun - np.interp(0, field[:, 0], field[:, index]))
    return moved


def _anchored(points: Values, field: Values, dwarfs: pd.DataFrame) -> Values:
    """Shift luminosity and temperature, by mass, so that `field` is as observed."""
    observed = dwarfs[dwarfs["log_mass"].between(-1.06, 0.01)]
    log_mass = observed["log_mass"].to_numpy()
    moved = points.copy()
    weight = ramp(points[..., 0], *_ANCHORED_LOG_MASS)
    # Old, metal-poor stars of these masses have left the main sequence.
    weight *= ramp(log_radius_of(points[..., 2], points[..., 3]), 0.3, 0) ** (
        points[..., 0] > -0.17
    )
    for index in (2, 3):
        shift = observed[_QUANTITIES[index]] - np.interp(
            log_mass, field[:, 0], field[:, index]
        )
        curve = np.polynomial.Polynomial.fit(log_mass, shift, 5)
        moved[..., index] += weight * curve(np.clip(points[..., 0], -1.05, 0))
    return moved
