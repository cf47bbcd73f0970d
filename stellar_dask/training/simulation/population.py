"""The stars of each of the Galaxy's populations, before they are placed or observed.

Rare kinds are drawn far more often than they occur. `weight` is each row's true share
of its population, counted in stars born above 0.09 solar masses.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from stellar_dask.inference.arrays import Values, ramp
from stellar_dask.inference.physics import log_radius_of, logg_of
from stellar_dask.training.simulation import other_stars
from stellar_dask.training.simulation.isochrones import (
    HELIUM_BURNING_POINTS,
    MAIN_SEQUENCE_POINTS,
    SETTLING_DEX,
    stars_per_interval,
)
from stellar_dask.training.simulation.physics import (
    Physics,
    Rng,
    SpecialCase,
    physical_type,
    star_table,
)
from stellar_dask.training.simulation.sampling import evened, resampled


@dataclass(frozen=True)
class Population:
    ages_gyr: tuple[float, float]
    feh: tuple[float, float]  # Mean and spread.
    white_dwarfs: float = 0
    faintest: float = 30  # In absolute G: no fainter star of it is ever seen.

    @property
    def is_forming_stars(self) -> bool:
        return self.ages_gyr[0] == 0


# The thin disc's metallicities are weighted again by age and place, in `galaxy`.
POPULATIONS = {
    "thin": Population((0, 11), (-0.05, 0.27), white_dwarfs=0.055),
    "thick": Population((8.5, 12.8), (-0.5, 0.28), white_dwarfs=0.1),
    "halo": Population((10.5, 13.2), (-1.5, 0.45), white_dwarfs=0.11),
    "bulge": Population((7, 12.8), (-0.08, 0.36), faintest=8),
    "clouds": Population((0, 12), (-0.5, 0.25), faintest=4),
}
# For each star born above 0.09 solar masses.
_LIGHTEST_STARS, _BROWN_DWARFS, _HOT_SUBDWARFS = 0.06, 0.15, 1e-5
# The share of an old population that mass transfer or a merger has made look young.
_BLUE_STRAGGLERS = 0.004
_MORE_MASS_LOST = 0.07


def population(physics: Physics, name: str, size: int, rng: Rng) -> pd.DataFrame:
    described = POPULATIONS[name]
    generations = _generations(described, max(size // 60, 500), rng)
    parts = [_from_isochrones(physics, described, generations, size, rng)]
    others = (
        (other_stars.white_dwarfs, described.white_dwarfs, 0.12),
        (other_stars.lightest_stars, _LIGHTEST_STARS * (name == "thin"), 0.03),
        (other_stars.brown_dwarfs, _BROWN_DWARFS * (name == "thin"), 0.06),
        (
            other_stars.hot_subdwarfs,
            _HOT_SUBDWARFS * bool(described.white_dwarfs),
            0.01,
        ),
    )
    for draw, share, drawn in others:
        if share:
            stars = draw(physics, int(size * drawn), rng)
            born = resampled(generations["weight"].to_numpy(), len(stars), rng, np.inf)
            # These ages set the orbits. No model here ties them to the stars' state.
            stars["age_gyr"] = np.fmax(generations["age_gyr"].to_numpy()[born], 0.3)
            if draw in (other_stars.white_dwarfs, other_stars.hot_subdwarfs):
                stars["feh"] = generations["feh"].to_numpy()[born]
            parts.append(
                stars.assign(weight=stars["weight"] * share / stars["weight"].sum())
            )
    stars = pd.concat(parts, ignore_index=True)
    return stars[stars["absolute_g"] < described.faintest]


def _generations(described: Population, count: int, rng: Rng) -> pd.DataFrame:
    """Ages, metallicities and weights. `apparent_gyr` picks the isochrone."""
    youngest, oldest = described.ages_gyr
    feh = rng.normal(*described.feh, count)
    if described.is_forming_stars:
        # Young ages are drawn too often, for their massive stars, and weighted down.
        age = apparent = np.fmax(oldest * rng.random(count) ** 3, 0.001)
        formation = 1 + 0.085 * age  # Stars formed twice as fast at first.
        weight = age ** (2 / 3) * formation
        feh -= 0.06 * age * (described.faintest < 30)  # The Clouds were enriched late.
    else:
        age, is_straggler = (
            rng.uniform(youngest, oldest, count),
            rng.random(count) < 0.1,
        )
        apparent = np.where(is_straggler, rng.uniform(1.8, 7, count), age)
        weight = np.where(is_straggler, _BLUE_STRAGGLERS / 0.1, 1 / 0.9)
    feh = np.clip(feh, -2.6, None)
    feh = 0.55 - np.abs(0.55 - feh)
    columns = {"age_gyr": age, "apparent_gyr": apparent, "feh": feh}
    return pd.DataFrame(columns).assign(weight=weight / weight.sum())


def _from_isochrones(
    physics: Physics,
    described: Population,
    generations: pd.DataFrame,
    size: int,
    rng: Rng,
) -> pd.DataFrame:
    feh = generations["feh"].to_numpy()
    # Metal-poor stars are rich in alpha elements, which count as metals.
    metallicity = feh + SETTLING_DEX + 0.25 * ramp(feh, -0.2, -0.9)
    log_age = np.log10(generations["apparent_gyr"].to_numpy()) + 9
    tracks = physics.isochrones.at(np.fmin(metallicity, 0.5), log_age)
    counts = (stars_per_interval(tracks) * generations[["weight"]].to_numpy()).ravel()
    log_luminosity, log_teff = (tracks[:, 1:, n].ravel() for n in (2, 3))
    is_seen = 4.7 - 2.5 * log_luminosity < described.faintest + 1
    chance = evened(
        counts * is_seen,
        ((log_luminosity / 0.15, log_teff / 0.025), 0.72),
        contrast=1e8,
    )
    drawn = resampled(chance, size, rng, np.inf)
    row, point = np.divmod(drawn, tracks.shape[1] - 1)
    along = rng.random((size, 1))
    state = tracks[row, point] * (1 - along) + tracks[row, point + 1] * along
    born = generations.iloc[row]
    stars = _at_state(physics, born, state, point, rng)

    is_old = born["apparent_gyr"].to_numpy() > 9
    blue_share = np.interp(
        born["feh"], [-1.9, -1.6, -0.8, -0.5], [0.85, 0.65, 0.08, 0.01]
    )
    is_blue = (
        is_old & np.isin(point, HELIUM_BURNING_POINTS) & (rng.random(size) < blue_share)
    )
    blue = other_stars.blue_horizontal_branch(
        physics, stars["feh"].to_numpy()[is_blue], rng
    )
    stars.loc[is_blue] = blue.set_axis(np.flatnonzero(is_blue))
    weight = counts[drawn] / chance[drawn] / size
    return stars.assign(age_gyr=born["age_gyr"].to_numpy(), weight=weight)


def _at_state(
    physics: Physics, born: pd.DataFrame, state: Values, point: Values, rng: Rng
) -> pd.DataFrame:
    log_initial_mass, log_mass, log_luminosity, log_teff = state.T
    size = len(point)
    # Seismology finds lighter clump stars than PARSEC's mass loss leaves.
    lost = (
        _MORE_MASS_LOST * ramp(log_mass, 0.27, 0) * (point >= HELIUM_BURNING_POINTS[0])
    )
    log_mass = np.log10(10**log_mass - lost * rng.uniform(0.3, 1.7, size))
    # Rotation, helium, spots and mass transfer set real stars apart from the models.
    is_odd = rng.random(size) < 0.03
    unsure = np.interp(log_mass, [-0.3, -0.12, 0.3, 1], [0.023, 0.012, 0.012, 0.022])
    unsure = np.hypot(unsure, 0.006 * ramp(point, MAIN_SEQUENCE_POINTS, 190))
    log_mass = log_mass + rng.normal(0, np.where(is_odd, 0.07, unsure))
    scatter = np.interp(log_teff, [3.5, 3.62, 3.85, 4], [0.006, 0.003, 0.003, 0.008])
    # The models' coolest supergiants are warmer than those observed.
    red = ramp(log_luminosity, 3.6, 4.4) * ramp(log_teff, 3.7, 3.62)
    log_teff = log_teff + rng.normal(-0.012 * red, scatter + 0.016 * red)
    # Stars with radiative envelopes spin fast, which cools them.
    log_teff -= ramp(log_teff, 3.82, 3.95) * rng.exponential(0.009, size)
    log_radius = log_radius_of(log_luminosity, log_teff)
    # A giant's deep convection brings back up what had settled.
    dredged_up = SETTLING_DEX * ramp(logg_of(log_mass, log_radius), 3.9, 3.5)
    stars = star_table(
        physics, log_mass, log_radius, log_teff, born["feh"].to_numpy() + dredged_up
    )

    settled = physics.dwarfs.dropna(subset="log_mass")
    swelling = log_radius - np.interp(
        log_initial_mass, settled["log_mass"], settled["log_radius"]
    )
    is_arriving = (born["apparent_gyr"].to_numpy() < 0.1) & (log_initial_mass < 0.5)
    is_arriving &= point < MAIN_SEQUENCE_POINTS
    stars.loc[is_arriving & (swelling > np.log10(1.6)), "special_case"] = (
        SpecialCase.YOUNG.value
    )
    # Low gravity alone would make a giant of a contracting star: type it as it will be.
    as_settled = physical_type(log_mass, log_radius - swelling, log_teff)
    stars["star_type"] = np.where(is_arriving, as_settled, stars["star_type"])
    return stars
