"""What the isochrones lack: remnants, the lightest objects, and rows of no star."""

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline, RegularGridInterpolator

from stellar_dask.inference.arrays import Values, ramp
from stellar_dask.inference.formulas.photometry import (
    COLOUR_RANGE,
    LOG_RADIUS_RANGE,
    LOG_TEFF_RANGE,
)
from stellar_dask.inference.physics import (
    SUN_LOG_TEFF,
    SUN_LOGG,
    log_mass_of,
    log_radius_of,
)
from stellar_dask.schema import StarType
from stellar_dask.training.simulation.grids import COLOURS
from stellar_dask.training.simulation.physics import (
    Physics,
    Rng,
    SpecialCase,
    star_table,
)

_HELIUM_SHARE = 0.13
# Cool white dwarfs are redder than their models, which lack an opacity: by Teff, the
# reddening that gives them the masses of the warm ones.
_COOL_TEFF, _COOL_REDDENING = (
    (3600, 4400, 5000, 5600, 6400),
    (0.3, 0.17, 0.085, 0.025, 0),
)


def white_dwarfs(physics: Physics, size: int, rng: Rng) -> pd.DataFrame:
    """With atmospheres of hydrogen or helium, weighted by the time spent cooling."""
    log_teff = rng.triangular(3.5, 3.7, 5.1, size)
    chance = np.interp(log_teff, [3.5, 3.7, 5.1], [0, 1, 0]) + 1e-3
    coolness = ramp(log_teff, 3.8, 3.7)
    is_typical = rng.random(size) < 0.2 + 0.7 * coolness
    logg = np.where(
        is_typical, rng.normal(8.02, 0.14, size), rng.triangular(6.8, 8.2, 9.6, size)
    )
    log_radius, absolute_g, colour, *infrared = np.where(
        rng.random(size) < _HELIUM_SHARE,
        _cooling(physics.helium_cooling, logg, log_teff),
        _cooling(physics.hydrogen_cooling, logg, log_teff),
    )
    reddening = np.interp(10**log_teff, _COOL_TEFF, _COOL_REDDENING)
    colour = colour + reddening * rng.normal(1, 0.5, size)
    # The lightest have helium cores, which are heavier for their size than the grid's.
    mass = 10 ** log_mass_of(logg, log_radius)
    log_mass = np.log10(mass + 0.055 * ramp(mass, 0.5, 0.34))
    stars = star_table(
        physics, log_mass, log_radius, log_teff, rng.normal(-0.1, 0.3, size)
    )
    weight = (
        10 ** (-2.2 * np.fmax(log_teff - 3.7, 0)) * ramp(log_teff, 3.5, 3.68) / chance
    )
    colours = dict(zip(COLOURS, (colour, *infrared), strict=True))
    return stars.assign(absolute_g=absolute_g, **colours, weight=weight)


def _cooling(grid: pd.DataFrame, logg: Values, log_teff: Values) -> Values:
    """Log radius, absolute G and the colours."""
    tables = [
        grid.pivot(index="logg", columns="log_teff", values=name)
        for name in ("log_radius", "absolute_g", *COLOURS)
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
    return np.asarray(values + np.outer([-1, 5, 0, 0, 0, 0], shrinkage))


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
    return stars.assign(weight=1.0)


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
    return stars.assign(weight=weight)


def hot_subdwarfs(physics: Physics, size: int, rng: Rng) -> pd.DataFrame:
    log_teff = rng.triangular(4.3, 4.45, 4.8, size)
    logg = rng.normal(np.interp(log_teff, [4.3, 4.55], [5.1, 5.85]), 0.22)
    log_mass = rng.normal(np.log10(0.47), 0.05, size)
    log_radius = 0.5 * (log_mass + SUN_LOGG - logg)
    stars = star_table(
        physics, log_mass, log_radius, log_teff, rng.normal(-0.3, 0.5, size)
    )
    return stars.assign(
        special_case=SpecialCase.STRIPPED.value,
        star_type=StarType.MAIN_SEQUENCE.value,
        weight=1.0,
    )


def blue_horizontal_branch(physics: Physics, feh: Values, rng: Rng) -> pd.DataFrame:
    """Helium burners with thin envelopes, which PARSEC's mass loss does not make."""
    size, knots = len(feh), np.log10([6300, 7500, 9000, 11500, 16000, 21000])
    log_teff = np.interp(rng.random(size), [0, 0.17, 0.5, 0.75, 0.92, 1], knots)
    mass = np.interp(log_teff, knots, [0.69, 0.66, 0.63, 0.59, 0.54, 0.51])
    log_luminosity = np.interp(log_teff, knots, [1.68, 1.66, 1.6, 1.48, 1.33, 1.24])
    # They brighten as they evolve.
    log_luminosity += rng.exponential(0.06, size) + rng.normal(-0.03, 0.03, size)
    log_mass = np.log10(mass) - 0.03 * (feh + 1.6) + rng.normal(0, 0.025, size)
    log_radius = log_radius_of(log_luminosity, log_teff)
    stars = star_table(physics, log_mass, log_radius, log_teff, feh)
    return stars.assign(star_type=StarType.GIANT.value)


def unreal(physics: Physics, size: int, rng: Rng) -> pd.DataFrame:
    log_radius, log_teff = (
        rng.uniform(low - 0.1, high + 0.1, size)
        for low, high in (LOG_RADIUS_RANGE, LOG_TEFF_RANGE)
    )
    # Half are of stellar temperatures, where the gaps between real stars lie.
    is_stellar = rng.random(size) < 0.5
    log_teff = np.where(is_stellar, rng.triangular(3.3, 3.6, 4.5, size), log_teff)
    log_mass = rng.normal(0, 0.7, size)
    stars = star_table(
        physics, log_mass, log_radius, log_teff, rng.normal(-0.2, 0.6, size)
    )
    any_colour = rng.uniform(COLOUR_RANGE[0] - 0.5, COLOUR_RANGE[1], size)
    return stars.assign(
        special_case=SpecialCase.UNREAL.value,
        colour=np.where(is_stellar, stars["colour"], any_colour),
        absolute_g=np.where(
            is_stellar, stars["absolute_g"], rng.uniform(-18, 28, size)
        ),
    )
