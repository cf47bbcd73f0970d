"""A simulated Galaxy's stars as they are, before anyone observes them.

Stars are drawn as the mass function and the Galaxy's history would have them, then
evened out in absolute magnitude alone. That keeps rare luminous stars in the sample
and leaves the odds between stars of the same brightness as they were.
"""

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from stellar_dask.inference.arrays import Values, ramp
from stellar_dask.inference.physics import SUN_LOGG, log_radius_of
from stellar_dask.training.simulation import grids
from stellar_dask.training.simulation.isochrones import (
    MAIN_SEQUENCE_POINTS,
    SETTLING_DEX,
    stars_per_interval,
)
from stellar_dask.training.simulation.other_stars import (
    brown_dwarfs,
    hot_subdwarfs,
    lightest_stars,
    misweighed,
    unreal,
    white_dwarfs,
)
from stellar_dask.training.simulation.physics import (
    Nature,
    Physics,
    Rng,
    physical_type,
    star_table,
)

# The share of the sample wanted at each absolute G.
_EVENED = (
    (-11, -8, -6, -2, 0.5, 4, 7, 12, 16, 21, 28),
    (0.002, 0.05, 0.25, 0.5, 1.3, 1.5, 1, 0.8, 0.4, 0.1, 0.02),
)
# Shares of the sample that are added afterwards.
_RARE_PHASES, _NEWBORN, _STRIPPED = 0.012, 0.004, 0.005
_UNREAL, _MISWEIGHED = 0.025, 0.01
_WHITE_DWARFS = 0.09  # For each hydrogen-burning star above 0.09 solar masses.


def population(physics: Physics, size: int, rng: Rng) -> pd.DataFrame:
    """Stars of every kind, in random order."""
    burning, rare = _from_isochrones(physics, size, rng)
    parts = [
        burning,
        white_dwarfs(physics, size // 10, rng).assign(
            weight=_WHITE_DWARFS / (size // 10)
        ),
        lightest_stars(physics, size // 20, rng),
        brown_dwarfs(physics, size // 10, rng),
    ]
    pool = pd.concat(parts, ignore_index=True)
    weight = _evened(pool["absolute_g"].to_numpy(), pool.pop("weight").to_numpy())
    drawn = pool.iloc[rng.choice(len(pool), size, p=weight)]
    stars = [
        drawn,
        misweighed(drawn[: int(size * _MISWEIGHED)], rng),
        rare,
        hot_subdwarfs(physics, int(size * _STRIPPED), rng),
        unreal(physics, int(size * _UNREAL), rng),
    ]
    return pd.concat(stars).sample(frac=1, random_state=rng).reset_index(drop=True)


def _generations(count: int, rng: Rng) -> pd.DataFrame:
    """Ages, metallicities and weights.

    The parts are the thin disc, the thick disc, the halo, and a trace of young,
    metal-poor stars like those of the Magellanic Clouds.
    """
    part = rng.choice(4, count, p=[0.78, 0.12, 0.04, 0.06])
    # Young ages are drawn too often, for their massive stars, and weighted down.
    thin_age = np.fmax(11 * rng.random(count) ** 2.5, 0.001)
    # Star formation peaked some billions of years ago.
    formation = 1.3 * np.exp(-0.5 * ((thin_age - 5) / 3.7) ** 2)
    thin_weight = 2.5 * (thin_age / 11) ** 0.6 * formation
    age_gyr = np.where(np.isin(part, (0, 3)), thin_age, rng.uniform(8.5, 13, count))
    mean = np.choose(part, [0.04 - 0.011 * thin_age, -0.5, -1.4, -0.6])
    spread = np.choose(part, [0.13 + 0.01 * thin_age, 0.25, 0.45, 0.25])
    feh = np.clip(rng.normal(mean, spread), -2.5, 0.5)
    return pd.DataFrame(
        {
            "log_age": np.log10(age_gyr) + 9,
            "feh": feh,
            # Metal-poor stars are rich in alpha elements, which count as metals.
            "metallicity": feh + SETTLING_DEX + 0.25 * ramp(feh, -0.2, -0.9),
            "scale_height_pc": np.choose(
                part, [45 + 75 * thin_age**0.7, 800, 3000, 150]
            ),
            "weight": np.choose(part, [thin_weight, 1.1, 0.4, 0.15 * thin_weight]),
        }
    )


def _from_isochrones(
    physics: Physics, size: int, rng: Rng
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A weighted pool of stars; and some spread evenly over phases however brief."""
    generations = _generations(max(size // 100, 1000), rng)
    tracks = physics.isochrones.at(
        generations["metallicity"].to_numpy(), generations["log_age"].to_numpy()
    )
    counts = stars_per_interval(tracks) * generations[["weight"]].to_numpy()
    counts /= counts.sum()
    rough_magnitude = grids.SUN_BOLOMETRIC_MAG - 2.5 * tracks[:, 1:, 2]
    chance = _evened(rough_magnitude.ravel(), counts.ravel())
    drawn = rng.choice(counts.size, 2 * size, p=chance)
    pool = _at_intervals(physics, generations, tracks, drawn, rng)
    pool["weight"] = counts.ravel()[drawn] / chance[drawn] / len(drawn)

    # Red giants are common already, and more of the massive ones would skew them.
    evolved = (counts > 0) & ((tracks[:, 1:, 3] > 3.72) | (tracks[:, 1:, 2] > 3.3))
    evolved &= tracks[:, 1:, 1] < np.log10(40)
    evolved[:, :MAIN_SEQUENCE_POINTS] = False
    # Star-forming regions hold a larger share of studied stars than of all stars.
    newborn = counts * (generations[["log_age"]].to_numpy() < 6.9)
    newborn = (newborn * (tracks[:, 1:, 0] < 0.3) * 10 ** tracks[:, 1:, 0]).ravel()
    drawn = np.concatenate(
        [
            rng.choice(np.flatnonzero(evolved), int(size * _RARE_PHASES)),
            rng.choice(counts.size, int(size * _NEWBORN), p=newborn / newborn.sum()),
        ]
    )
    return pool, _at_intervals(physics, generations, tracks, drawn, rng)


def _at_intervals(
    physics: Physics, generations: pd.DataFrame, tracks: Values, drawn: Values, rng: Rng
) -> pd.DataFrame:
    size = len(drawn)
    row, point = np.divmod(drawn, tracks.shape[1] - 1)
    along = rng.random((size, 1))
    state = tracks[row, point] * (1 - along) + tracks[row, point + 1] * along
    _, log_mass, log_luminosity, log_teff = state.T
    # Rotation, helium, spots and mass transfer set real stars apart from the models.
    is_odd = rng.random(size) < 0.03
    log_mass = log_mass + rng.normal(0, np.where(is_odd, 0.08, 0.008))
    scatter = np.interp(log_teff, [3.5, 3.62, 3.85, 4], [0.006, 0.003, 0.003, 0.008])
    # The models' coolest supergiants are warmer than those observed.
    red = ramp(log_luminosity, 3.6, 4.4) * ramp(log_teff, 3.7, 3.62)
    log_teff = log_teff + rng.normal(-0.012 * red, scatter + 0.016 * red)
    log_radius = log_radius_of(log_luminosity, log_teff)
    born = generations.iloc[row]
    # A giant's deep convection brings back up what had settled.
    dredged_up = SETTLING_DEX * ramp(log_mass - 2 * log_radius + SUN_LOGG, 3.9, 3.5)
    feh = born["feh"].to_numpy() + dredged_up
    stars = star_table(physics, log_mass, log_radius, log_teff, feh)
    # Runaways and blue stragglers stray far from the plane.
    is_astray = rng.random(size) < 0.01
    stars["scale_height_pc"] = np.where(is_astray, 1500, born["scale_height_pc"])

    settled = physics.dwarfs.dropna(subset="log_mass")
    swelling = log_radius - np.interp(
        state[:, 0], settled["log_mass"], settled["log_radius"]
    )
    is_arriving = (
        (born["log_age"].to_numpy() < 8)
        & (state[:, 0] < 0.5)
        & (point < MAIN_SEQUENCE_POINTS)
    )
    stars.loc[is_arriving & (swelling > np.log10(1.6)), "nature"] = Nature.YOUNG.value
    # Low gravity alone would make a giant of a contracting star: type it as it will be.
    as_settled = physical_type(log_mass, log_radius - swelling, log_teff)
    stars["star_type"] = np.where(is_arriving, as_settled, stars["star_type"])
    return stars


def _evened(magnitude: Values, weight: Values) -> Values:
    """Chances that follow `weight` locally, and `_EVENED` over a few magnitudes."""
    edges = np.arange(-13, 30, 0.25)
    centres = edges[1:] - 0.125
    counts, _ = np.histogram(magnitude, edges, weights=weight)
    filled = np.interp(centres, centres[counts > 0], np.log(counts[counts > 0]))
    trend = gaussian_filter1d(filled, 5, mode="nearest")
    boost = np.log(np.interp(centres, *_EVENED)) - np.fmax(trend, filled - 1)
    chance = weight * np.exp(np.interp(magnitude, centres, boost))
    return np.asarray(chance / chance.sum())
