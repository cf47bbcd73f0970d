"""Where each population's stars lie, and how many real sources each stands for."""

import numpy as np
import pandas as pd

from stellar_dask.inference.arrays import Values, ramp
from stellar_dask.training.simulation.grids import COLOURS
from stellar_dask.training.simulation.physics import Rng, SpecialCase
from stellar_dask.training.simulation.population import POPULATIONS
from stellar_dask.training.simulation.satellites import Satellite

SUN_KPC, _SUN_HEIGHT_KPC = 8.2, 0.02
FAINTEST_G = 21.0
_QUASARS, _GALAXIES, _BULGE_STARS = 2.4e6, 7e5, 3.3e10
_BAR_KPC, _BAR_DEG = (0.7, 0.36, 0.26), 27
# Stars of further galaxies, whose users know the distance.
_STARS_BEYOND = 1e5


def as_float32(stars: pd.DataFrame) -> pd.DataFrame:
    return stars.astype(np.float32)


def evenly_drawn(stars: pd.DataFrame, size: int, rng: Rng) -> pd.DataFrame:
    first = rng.integers(len(stars))
    drawn = stars.take((first + np.arange(size) * len(stars) // size) % len(stars))
    return drawn.assign(weight=drawn["weight"] * (len(stars) / size))


def _reach_kpc(stars: pd.DataFrame, g_mag: float) -> Values:
    return np.asarray(10 ** (0.2 * (g_mag - stars["absolute_g"].to_numpy()) - 2))


def _isotropic(size: int, rng: Rng) -> Values:
    vectors = rng.normal(size=(3, size))
    return np.asarray(vectors / np.linalg.norm(vectors, axis=0))


def placed_at(
    stars: pd.DataFrame, position_kpc: Values, weight: Values | float
) -> pd.DataFrame:
    distance = np.linalg.norm(position_kpc, axis=0)
    x, y, z = position_kpc / distance
    return as_float32(stars.assign(x=x, y=y, z=z, distance_kpc=distance, weight=weight))


def _scale_height_kpc(age_gyr: Values) -> Values:
    return np.asarray(0.028 + 0.06 * age_gyr**0.72)


def around_the_sun(
    stars: pd.DataFrame, name: str, reach_kpc: float, depth: float, rng: Rng
) -> pd.DataFrame:
    """Drawn where Gaia could see them, and weighted by the true density there."""
    size, age = len(stars), stars["age_gyr"].to_numpy()
    nearest = np.clip(_reach_kpc(stars, 1), 0.0013, 0.2)
    span = np.log(
        np.clip(_reach_kpc(stars, FAINTEST_G + 0.7), 0.015, reach_kpc) / nearest
    )
    along = rng.random(size) ** (1 / depth)
    distance = nearest * np.exp(span * along)
    height = {"thin": 2.2 * _scale_height_kpc(age) + 0.03, "thick": 1.2, "halo": 1e3}[
        name
    ]
    steepness = 1 / (height / distance + 0.02)
    within = -np.expm1(-steepness)
    sine = -np.log1p(-rng.random(size) * within) / steepness
    longitude = rng.uniform(0, 2 * np.pi, size)
    chance = depth * along ** (depth - 1) / span
    chance = chance * steepness * np.exp(-steepness * sine) / within / (4 * np.pi)
    cosine = np.sqrt(np.fmax(1 - sine * sine, 0))
    position = distance * np.array(
        [
            cosine * np.cos(longitude),
            cosine * np.sin(longitude),
            sine * rng.choice([-1, 1], size),
        ]
    )
    per_kpc3 = 1e9 * _density_per_pc3(name, position, age, stars["feh"].to_numpy())
    return placed_at(
        stars, position, stars["weight"].to_numpy() * per_kpc3 * distance**3 / chance
    )


def _density_per_pc3(
    name: str, position_kpc: Values, age_gyr: Values, feh: Values
) -> Values:
    x, y, z = position_kpc + np.array([[-SUN_KPC], [0], [_SUN_HEIGHT_KPC]])
    radius = np.hypot(x, y)
    if name == "halo":
        spheroid = np.sqrt(radius**2 + (z / 0.7) ** 2 + 1)
        inner = 1.9e-4 * (spheroid / SUN_KPC) ** -2.6
        return np.asarray(inner * np.fmin(spheroid / 25, 1e3).clip(1) ** -1.6)
    outward = radius - SUN_KPC
    flare = np.exp(np.fmax(outward, 0) / 9)
    z = np.abs(z - 0.055 * np.fmax(radius - 9, 0) ** 1.5 * y / radius)  # The warp.
    if name == "thick":
        return np.asarray(
            0.0048 * np.exp(-np.fmax(outward, -6) / 2.2 - z / (0.8 * flare)) / flare
        )
    height = _scale_height_kpc(age_gyr) * flare
    # A few stars are runaways, or were scattered from the plane.
    vertical = sum(
        share
        / (4e3 * height * factor)
        / np.cosh(np.fmin(z / (2 * height * factor), 30)) ** 2
        for share, factor in ((0.97, 1), (0.03, 2.3))
    )
    length = np.interp(age_gyr, [0, 10], [3.3, 2.4])
    radial = np.exp(-outward / length - np.fmax(radius - 14, 0) / 2) * ramp(
        radius, 1, 3.5
    )
    mean = 0.05 - 0.012 * age_gyr - 0.055 * np.clip(outward, -4, 7)
    spread, (drawn_mean, drawn_spread) = 0.11 + 0.013 * age_gyr, POPULATIONS["thin"].feh
    exponent = ((feh - drawn_mean) / drawn_spread) ** 2 - ((feh - mean) / spread) ** 2
    return np.asarray(
        66 * vertical * radial * np.exp(0.5 * exponent) * drawn_spread / spread
    )


def in_the_bar(stars: pd.DataFrame, rng: Rng) -> pd.DataFrame:
    size, angle = len(stars), np.radians(_BAR_DEG)
    along, across, z = (
        _isotropic(size, rng) * rng.gamma(3, 1, size) * np.array(_BAR_KPC)[:, None]
    )
    x = SUN_KPC - along * np.cos(angle) + across * np.sin(angle)
    y = along * np.sin(angle) + across * np.cos(angle)
    return placed_at(
        stars,
        np.array([x, y, z - _SUN_HEIGHT_KPC]),
        stars["weight"].to_numpy() * _BULGE_STARS,
    )


def in_satellite(
    populations: dict[str, pd.DataFrame], satellite: Satellite, size: int, rng: Rng
) -> pd.DataFrame:
    stars = populations[satellite.population]
    stars = evenly_drawn(
        stars[_reach_kpc(stars, FAINTEST_G) > satellite.distance_kpc], size, rng
    )
    lengths, angle = rng.gamma(2, 1, size), rng.uniform(0, 2 * np.pi, size)
    offsets = np.radians(
        [satellite.scale_deg * np.cos(angle), satellite.minor_deg * np.sin(angle)]
    )
    direction = satellite.axes.T @ np.vstack([np.ones(size), lengths * offsets])
    distance = satellite.distance_kpc * rng.normal(1, 0.04, size)
    weight = stars["weight"].to_numpy() * satellite.sources / stars["weight"].sum()
    return placed_at(
        stars, direction / np.linalg.norm(direction, axis=0) * distance, weight
    )


def in_far_galaxies(stars: pd.DataFrame, size: int, rng: Rng) -> pd.DataFrame:
    stars = evenly_drawn(stars[stars["absolute_g"] < 0], size, rng)
    distance = 30 * (np.fmin(_reach_kpc(stars, FAINTEST_G), 8000) / 30) ** rng.random(
        size
    )
    weight = stars["weight"].to_numpy() * _reach_kpc(stars, FAINTEST_G)
    return placed_at(
        stars, _isotropic(size, rng) * distance, weight * _STARS_BEYOND / weight.sum()
    )


def quasars(like: pd.DataFrame, size: int, rng: Rng) -> pd.DataFrame:
    """And compact galaxies, which are redder. All are put at one great distance."""
    distance_kpc, is_galaxy = 1e6, rng.random(size) < 0.3
    g_mag = FAINTEST_G + 0.3 - 8 * rng.random(size) ** 1.5
    weight = 10 ** (0.55 * np.fmin(g_mag - 19, 0) + 0.25 * np.fmax(g_mag - 19, 0))
    weight *= (FAINTEST_G + 0.31 - g_mag) ** (1 / 3) * np.where(
        is_galaxy, _GALAXIES / 0.3, _QUASARS / 0.7
    )
    quasar = rng.normal(0.5, 0.17, size) + rng.exponential(0.2, size)
    colour = np.where(is_galaxy, rng.normal(1.3, 0.3, size), quasar)
    infrared = {
        name: colour + rng.normal(0.5 * n, 0.5, size)
        for n, name in enumerate(COLOURS[1:], 1)
    }
    stars = like.iloc[np.zeros(size, int)].assign(
        absolute_g=g_mag - 5 * np.log10(distance_kpc) - 10,
        colour=colour,
        **infrared,
        log_teff=3.8,
        log_radius=1,
        log_mass=0,
        age_gyr=10,
        special_case=SpecialCase.QUASAR.value,
    )
    return placed_at(
        stars,
        _isotropic(size, rng) * distance_kpc,
        weight * (_QUASARS + _GALAXIES) / weight.sum(),
    )
