"""Simulated stars in their places: the Galaxy, its satellites, and quasars beyond.

Each row has a `direction` (x, y, z), a distance, a velocity against the Sun, its dust,
and a `weight`: the number of real sources that it stands for.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stellar_dask.inference.arrays import Values, ramp
from stellar_dask.inference.formulas.astrometry import (
    ICRS_TO_GALACTIC,
    KM_S_PER_MAS_YR_KPC,
)
from stellar_dask.inference.stack.block import Block, Stack
from stellar_dask.training.simulation import other_stars
from stellar_dask.training.simulation.grids import COLOURS
from stellar_dask.training.simulation.physics import Physics, Rng, SpecialCase
from stellar_dask.training.simulation.population import POPULATIONS, population
from stellar_dask.training.simulation.sampling import roulette
from stellar_dask.training.simulation.satellites import SATELLITES, Satellite

# How much each row is wanted, from its table, before anything is observed.
Preference = Callable[[pd.DataFrame], Values]

SUN_KPC, _SUN_HEIGHT_KPC = 8.2, 0.02
_SUN_KM_S, _CIRCULAR_KM_S = (11.1, 247, 7.3), 235
FAINTEST_G = 21.0
# The shares of the stars drawn, and how far each population reaches in kpc.
_DRAWN = {
    "thin": (0.57, 20),
    "thick": (0.13, 25),
    "halo": (0.18, 150),
    "bulge": (0.07, 20),
}
_QUASARS, _GALAXIES, _BULGE_STARS = 2.4e6, 7e5, 3.3e10
_BAR_KPC, _BAR_DEG = (0.7, 0.36, 0.26), 27
# Stars of further galaxies, whose users know the distance.
_STARS_BEYOND = 1e5
_CHUNK_ROWS = 1_500_000


@dataclass(frozen=True)
class Galaxy:
    """`stack` has the dust map."""

    physics: Physics
    stack: Stack
    populations: dict[str, pd.DataFrame]

    @classmethod
    def draw(cls, physics: Physics, stack: Stack, size: int, rng: Rng) -> "Galaxy":
        shares = {name: _DRAWN.get(name, (0.05,))[0] for name in POPULATIONS}
        drawn = {
            n: population(physics, n, int(size * s), rng) for n, s in shares.items()
        }
        return cls(physics, stack, {n: _single(stars) for n, stars in drawn.items()})

    def sample(
        self,
        size: int,
        preference: Preference,
        rng: Rng,
        *,
        depth: float = 2,
        surplus: float = 4,
    ) -> pd.DataFrame:
        """About `size` rows, the best of `surplus` times as many.

        A greater `depth` draws more of them near Gaia's limit, and changes no weight.
        """
        chunks = int(np.ceil(size * surplus / _CHUNK_ROWS))
        kept = []
        for _ in range(chunks):
            parts = self._placed(int(size * surplus / chunks), depth, rng)
            stars = self._with_dust(pd.concat(parts, ignore_index=True), rng)
            rows, weight = roulette(
                stars["weight"].to_numpy(), preference(stars), size / chunks, rng
            )
            kept.append(stars.take(rows).assign(weight=weight / chunks))
        return _with_velocities(pd.concat(kept, ignore_index=True), rng)

    def unreal(self, like: pd.DataFrame, size: int, rng: Rng) -> pd.DataFrame:
        """Put where stars as bright in `like` are, so that place tells nothing."""
        stars = _single(other_stars.unreal(self.physics, size, rng))
        like = like[like["distance_kpc"] < 1000].sort_values("absolute_g")
        rank = np.searchsorted(like["absolute_g"], stars["absolute_g"]) + rng.integers(
            -100, 100, size
        )
        twins = like.take(np.clip(rank, 0, len(like) - 1))
        gap = twins["absolute_g"].to_numpy() - stars["absolute_g"].to_numpy()
        distance = np.fmax(twins["distance_kpc"].to_numpy() * 10 ** (0.2 * gap), 0.0013)
        stars = _at(stars, twins[["x", "y", "z"]].to_numpy().T * distance, 1.0)
        stars["population"] = np.clip(twins["population"].to_numpy(), 0, 3)
        stars["age_gyr"] = twins["age_gyr"].to_numpy()
        return _with_velocities(self._with_dust(stars, rng), rng)

    def _placed(self, size: int, depth: float, rng: Rng) -> Iterator[pd.DataFrame]:
        for number, (name, (share, reach_kpc)) in enumerate(_DRAWN.items()):
            if name not in self.populations:
                return
            stars = _some(self.populations[name], int(size * share), rng)
            if name == "bulge":
                yield _in_the_bar(stars, rng).assign(population=number)
            else:
                yield _around_the_sun(stars, name, reach_kpc, depth, rng).assign(
                    population=number
                )
        total = sum(satellite.sources**0.5 for satellite in SATELLITES)
        for number, satellite in enumerate(SATELLITES, len(_DRAWN)):
            count = int(0.04 * size * satellite.sources**0.5 / total) + 1
            yield _in_satellite(self.populations, satellite, count, rng).assign(
                population=number
            )
        yield _beyond(self.populations["clouds"], size // 300, rng).assign(
            population=-1
        )
        yield _quasars(self.populations["thin"], size // 100, rng).assign(population=-1)

    def _with_dust(self, stars: pd.DataFrame, rng: Rng) -> pd.DataFrame:
        """The map's extinction, times the error of the map; and G roughly."""
        size, distance = len(stars), stars["distance_kpc"].to_numpy()
        x, y, z = ICRS_TO_GALACTIC.T @ stars[["x", "y", "z"]].to_numpy().T
        ra, dec = (
            np.degrees(np.arctan2(y, x)) % 360,
            np.degrees(np.arcsin(np.clip(z, -1, 1))),
        )
        known = {"ra": ra, "dec": dec, "log_distance_guess": np.log10(distance) + 3}
        here, nearer, total = Block(self.stack, size, known)["dust_profile"]
        # Behind all the dust and off the plane, Planck's total holds the map.
        is_held = ramp(here / total, 0.7, 0.95) * ramp(
            stars["z"].abs().to_numpy(), 0.08, 0.2
        )
        error = 0.27 - 0.1 * is_held + 0.15 * ramp(distance, 0.5, 0.2)
        av = here * np.exp(error * np.clip(rng.standard_t(6, size), -6, 5))
        av += 0.03 * ramp(distance, 0.06, 0.4) * rng.normal(size=size)
        av = np.abs(av)
        # Young stars are born in the clouds, and behind more of them than any map has.
        youth = ramp(np.log10(stars["age_gyr"].to_numpy()), -1.6, -2.3) * (
            distance < 20
        )
        clouds = np.clip((here - nearer) / np.fmin(distance, 1.5), 0.15, 6) ** youth
        is_hidden = rng.random(size) < (0.007 + 0.35 * youth) * ramp(
            distance, 0.1, 0.15
        )
        # The largest cool stars make dust of their own, as other galaxies have theirs.
        own = (
            0.8
            * ramp(stars["log_radius"].to_numpy(), 2.1, 2.8)
            * ramp(stars["log_teff"].to_numpy(), 3.7, 3.6)
        )
        own += 0.25 * (distance > 40) * (stars["age_gyr"].to_numpy() < 8)
        av = np.fmin(av + (1.5 * is_hidden + own) * rng.exponential(1, size), 20)
        modulus = 5 * np.log10(distance) + 10
        g_mag = stars["absolute_g"].to_numpy() + modulus + av * (0.85 - 0.015 * av)
        stars = stars.assign(
            ra=ra, dec=dec, av=av, g_mag=g_mag, weight=stars["weight"] * clouds
        )
        # Whatever is near is kept: it may be measured without Gaia.
        return _single(
            stars[
                ((g_mag < FAINTEST_G + 0.9) | (distance < 0.015))
                & (stars["weight"] > 0)
            ]
        )


def _single(stars: pd.DataFrame) -> pd.DataFrame:
    return stars.astype(np.float32)


def _some(stars: pd.DataFrame, size: int, rng: Rng) -> pd.DataFrame:
    first = rng.integers(len(stars))
    drawn = stars.take((first + np.arange(size) * len(stars) // size) % len(stars))
    return drawn.assign(weight=drawn["weight"] * (len(stars) / size))


def _reach_kpc(stars: pd.DataFrame, g_mag: float) -> Values:
    return np.asarray(10 ** (0.2 * (g_mag - stars["absolute_g"].to_numpy()) - 2))


def _isotropic(size: int, rng: Rng) -> Values:
    vectors = rng.normal(size=(3, size))
    return np.asarray(vectors / np.linalg.norm(vectors, axis=0))


def _at(
    stars: pd.DataFrame, position_kpc: Values, weight: Values | float
) -> pd.DataFrame:
    distance = np.linalg.norm(position_kpc, axis=0)
    x, y, z = position_kpc / distance
    return _single(stars.assign(x=x, y=y, z=z, distance_kpc=distance, weight=weight))


def _scale_height_kpc(age_gyr: Values) -> Values:
    return np.asarray(0.028 + 0.06 * age_gyr**0.72)


def _around_the_sun(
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
    return _at(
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


def _in_the_bar(stars: pd.DataFrame, rng: Rng) -> pd.DataFrame:
    size, angle = len(stars), np.radians(_BAR_DEG)
    along, across, z = (
        _isotropic(size, rng) * rng.gamma(3, 1, size) * np.array(_BAR_KPC)[:, None]
    )
    x = SUN_KPC - along * np.cos(angle) + across * np.sin(angle)
    y = along * np.sin(angle) + across * np.cos(angle)
    return _at(
        stars,
        np.array([x, y, z - _SUN_HEIGHT_KPC]),
        stars["weight"].to_numpy() * _BULGE_STARS,
    )


def _in_satellite(
    populations: dict[str, pd.DataFrame], satellite: Satellite, size: int, rng: Rng
) -> pd.DataFrame:
    stars = populations[satellite.population]
    stars = _some(
        stars[_reach_kpc(stars, FAINTEST_G) > satellite.distance_kpc], size, rng
    )
    lengths, angle = rng.gamma(2, 1, size), rng.uniform(0, 2 * np.pi, size)
    offsets = np.radians(
        [satellite.scale_deg * np.cos(angle), satellite.minor_deg * np.sin(angle)]
    )
    direction = satellite.axes.T @ np.vstack([np.ones(size), lengths * offsets])
    distance = satellite.distance_kpc * rng.normal(1, 0.04, size)
    weight = stars["weight"].to_numpy() * satellite.sources / stars["weight"].sum()
    return _at(stars, direction / np.linalg.norm(direction, axis=0) * distance, weight)


def _beyond(stars: pd.DataFrame, size: int, rng: Rng) -> pd.DataFrame:
    stars = _some(stars[stars["absolute_g"] < 0], size, rng)
    distance = 30 * (np.fmin(_reach_kpc(stars, FAINTEST_G), 8000) / 30) ** rng.random(
        size
    )
    weight = stars["weight"].to_numpy() * _reach_kpc(stars, FAINTEST_G)
    return _at(
        stars, _isotropic(size, rng) * distance, weight * _STARS_BEYOND / weight.sum()
    )


def _quasars(like: pd.DataFrame, size: int, rng: Rng) -> pd.DataFrame:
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
    return _at(
        stars,
        _isotropic(size, rng) * distance_kpc,
        weight * (_QUASARS + _GALAXIES) / weight.sum(),
    )


def _with_velocities(stars: pd.DataFrame, rng: Rng) -> pd.DataFrame:
    """`u`, `v` and `w`, against the Sun, in km/s."""
    size, kind, age = (
        len(stars),
        stars["population"].to_numpy(int),
        stars["age_gyr"].to_numpy(),
    )
    distance = stars["distance_kpc"].to_numpy()
    x, y = stars["x"].to_numpy() * distance - SUN_KPC, stars["y"].to_numpy() * distance
    radius, own = np.hypot(x, y), np.clip(kind, 0, 3)
    heating = np.exp(-np.clip(radius - SUN_KPC, -6, 4) / 8)
    thin = 42 * ((age + 0.1) / 10) ** 0.32 * heating
    thin *= np.where(rng.random(size) < 0.025, 3, 1)  # Runaways.
    outward = np.choose(own, [thin, 62 * heating, 145, 110])
    ratios = (
        np.choose(own, [0.62, 0.72, 0.62, 0.88]),
        np.choose(own, [0.36 + 0.02 * age, 0.65, 0.6, 0.85]),
    )
    circular = _CIRCULAR_KM_S * radius / np.hypot(radius, 1.0)
    thick_lag = 45 - 50 * np.fmin(stars["feh"].to_numpy() + 0.5, 0.4) * 0.8
    rotation = np.choose(
        own,
        [
            circular - np.fmin(thin**2 / 85, 80),
            circular - thick_lag,
            20,
            0.45 * circular,
        ],
    )
    scatter = 0.88 * rng.standard_t(9, (3, size)) * outward
    v_out, v_round, w = (
        scatter[0],
        rotation + ratios[0] * scatter[1],
        ratios[1] * scatter[2],
    )
    velocity = (
        np.array([v_out * x + v_round * y, v_out * y - v_round * x, w * radius])
        / radius
    )
    velocity -= np.array(_SUN_KM_S)[:, np.newaxis]
    for number, satellite in enumerate(SATELLITES, len(_DRAWN)):
        rows = np.flatnonzero(kind == number)
        motion = satellite.velocity_mas_yr[
            :, np.newaxis
        ] + satellite.dispersion_mas_yr * rng.standard_t(6, (3, len(rows)))
        velocity[:, rows] = motion * KM_S_PER_MAS_YR_KPC * satellite.distance_kpc
    is_outside = (kind < 0) | (kind >= len(_DRAWN))
    is_beyond = (kind < 0) & (stars["special_case"] != SpecialCase.QUASAR)
    return stars.assign(
        **dict(zip("uvw", velocity.astype("f"), strict=True)),
        is_extragalactic=is_outside,
        needs_distance=is_beyond,
    )
