"""What the isochrones lack: remnants, the lightest objects, and rows of no star."""

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline, RegularGridInterpolator

from stellar_dask.inference.arrays import Values
from stellar_dask.inference.physics import SUN_LOG_TEFF, SUN_LOGG, log_mass_of
from stellar_dask.schema import StarType
from stellar_dask.training.simulation.grids import (
    COLOUR_RANGE,
    LOG_RADIUS_RANGE,
    LOG_TEFF_RANGE,
)
from stellar_dask.training.simulation.physics import Nature, Physics, Rng, star_table

# Numbers for each hydrogen-burning star above 0.09 solar masses.
_LIGHTEST_STARS, _BROWN_DWARFS = 0.06, 0.15


def white_dwarfs(physics: Physics, size: int, rng: Rng) -> pd.DataFrame:
    """Most have atmospheres of hydrogen, which sets the median; a tenth pure helium."""
    is_typical, is_hot = rng.random(size) < 0.2, rng.random(size) < 0.1
    logg = np.where(
        is_typical, rng.normal(8, 0.15, size), rng.triangular(6.8, 8.1, 9.6, size)
    )
    log_teff = np.where(
        is_hot, rng.uniform(4.4, 5.1, size), rng.triangular(3.45, 3.8, 4.6, size)
    )
    log_radius, absolute_g, colour = np.where(
        rng.random(size) < 0.9,
        _cooling(physics.hydrogen_cooling, logg, log_teff),
        _cooling(physics.helium_cooling, logg, log_teff),
    )
    log_mass = log_mass_of(logg, log_radius)
    stars = star_table(
        physics, log_mass, log_radius, log_teff, rng.normal(-0.1, 0.3, size)
    )
    return stars.assign(absolute_g=absolute_g, colour=colour)


def _cooling(grid: pd.DataFrame, logg: Values, log_teff: Values) -> Values:
    """Log radius, absolute G and colour."""
    tables = [
        grid.pivot(index="logg", columns="log_teff", values=name)
        for name in ("log_radius", "absolute_g", "colour")
    ]
    axes = (tables[0].index, tables[0].columns)
    # The grid's gravities are too far apart for straight lines.
    gravities = np.linspace(axes[0][0], axes[0][-1], 41)
    fine = CubicSpline(axes[0], np.stack(tables, axis=-1))(gravities)
    interpolate = RegularGridInterpolator(
        (gravities, axes[1]), fine, bounds_error=False, fill_value=None
    )
    values = interpolate((logg, np.clip(log_teff, axes[1][0], None))).T
    # Past the grid's last gravity, the mass levels off towards Chandrasekhar's limit.
    shrinkage = 0.06 * np.fmax(logg - axes[0][-1], 0) ** 2
    return np.asarray(values + np.outer([-1, 5, 0], shrinkage))


def lightest_stars(physics: Physics, size: int, rng: Rng) -> pd.DataFrame:
    """Old stars between the hydrogen-burning limit and PARSEC's lowest mass."""
    mean = physics.dwarfs.dropna(subset="log_mass")
    log_mass = np.log10(rng.uniform(0.075, 0.091, size))
    log_radius, log_teff = (
        np.interp(log_mass, mean["log_mass"], mean[name]) + rng.normal(0, scatter, size)
        for name, scatter in (("log_radius", 0.015), ("log_teff", 0.012))
    )
    feh = rng.normal(-0.03, 0.2, size)
    stars = star_table(physics, log_mass - 0.05 * feh, log_radius, log_teff, feh)
    return stars.assign(weight=_LIGHTEST_STARS / size)


def brown_dwarfs(physics: Physics, size: int, rng: Rng) -> pd.DataFrame:
    """Catalogued ultracool dwarfs, jittered: with no age their masses are loose."""
    drawn = physics.ultracool.iloc[rng.integers(len(physics.ultracool), size=size)]
    log_luminosity = drawn["log_luminosity"].to_numpy() + rng.normal(0, 0.08, size)
    looseness = np.interp(log_luminosity, [-4.6, -3.6], [0.17, 0.06])
    heavier = rng.normal(0, looseness)
    log_mass = drawn["log_mass"].to_numpy() + heavier
    heaviest = np.interp(
        log_luminosity, [-4.3, -3.8, -3], np.log10([0.073, 0.077, 0.12])
    )
    log_mass = heaviest - np.abs(heaviest - log_mass)
    log_radius = (
        drawn["log_radius"].to_numpy() - 0.2 * heavier + rng.normal(0, 0.02, size)
    )
    log_teff = SUN_LOG_TEFF + 0.25 * log_luminosity - 0.5 * log_radius
    stars = star_table(
        physics, log_mass, log_radius, log_teff, rng.normal(0, 0.2, size)
    )
    # The catalogue favours young objects where old stars in fact outnumber them.
    weight = np.interp(log_luminosity, [-4, -3.5], [1, 0.15])
    return stars.assign(weight=weight * _BROWN_DWARFS / size)


def hot_subdwarfs(physics: Physics, size: int, rng: Rng) -> pd.DataFrame:
    log_teff = rng.triangular(4.3, 4.45, 4.8, size)
    logg = rng.normal(np.interp(log_teff, [4.3, 4.55], [5.1, 5.85]), 0.22)
    log_mass = rng.normal(np.log10(0.47), 0.05, size)
    log_radius = 0.5 * (log_mass + SUN_LOGG - logg)
    stars = star_table(
        physics, log_mass, log_radius, log_teff, rng.normal(-0.3, 0.5, size)
    )
    return stars.assign(
        nature=Nature.STRIPPED.value,
        star_type=StarType.MAIN_SEQUENCE.value,
        scale_height_pc=600.0,
    )


def misweighed(stars: pd.DataFrame, rng: Rng) -> pd.DataFrame:
    """Real stars but for their gravity, which contradicts their size."""
    error = rng.uniform(0.8, 4, len(stars)) * rng.choice([-1, 1], len(stars))
    return stars.assign(log_mass=stars["log_mass"] + error, nature=Nature.UNREAL.value)


def unreal(physics: Physics, size: int, rng: Rng) -> pd.DataFrame:
    log_radius, log_teff = (
        rng.uniform(low - 0.1, high + 0.1, size)
        for low, high in (LOG_RADIUS_RANGE, LOG_TEFF_RANGE)
    )
    # Half are of stellar temperatures, where the gaps between real stars lie.
    is_stellar = rng.random(size) < 0.5
    log_teff = np.where(is_stellar, rng.triangular(3.3, 3.6, 4.5, size), log_teff)
    log_mass = rng.uniform(-3, 3, size)
    stars = star_table(
        physics, log_mass, log_radius, log_teff, rng.normal(-0.2, 0.6, size)
    )
    any_colour = rng.uniform(COLOUR_RANGE[0] - 0.5, COLOUR_RANGE[1], size)
    return stars.assign(
        nature=Nature.UNREAL.value,
        scale_height_pc=10 ** rng.uniform(2, 3.5, size),
        colour=np.where(is_stellar, stars["colour"], any_colour),
        absolute_g=np.where(
            is_stellar, stars["absolute_g"], rng.uniform(-18, 28, size)
        ),
    )
