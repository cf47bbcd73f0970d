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
from stellar_dask.training.simulation.physics import Physics, Rng, SpecialCase
from stellar_dask.training.simulation.places import (
    FAINTEST_G,
    SUN_KPC,
    around_the_sun,
    as_float32,
    evenly_drawn,
    in_far_galaxies,
    in_satellite,
    in_the_bar,
    placed_at,
    quasars,
)
from stellar_dask.training.simulation.population import POPULATIONS, population
from stellar_dask.training.simulation.sampling import roulette
from stellar_dask.training.simulation.satellites import SATELLITES

# How much each row is wanted, from its table, before anything is observed.
Preference = Callable[[pd.DataFrame], Values]

_SUN_KM_S, _CIRCULAR_KM_S = (11.1, 247, 7.3), 235
# The shares of the stars drawn, and how far each population reaches in kpc.
_DRAWN = {
    "thin": (0.57, 20),
    "thick": (0.13, 25),
    "halo": (0.18, 150),
    "bulge": (0.07, 20),
}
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
        return cls(physics, stack, {n: as_float32(stars) for n, stars in drawn.items()})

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
        stars = as_float32(other_stars.unreal(self.physics, size, rng))
        like = like[like["distance_kpc"] < 1000].sort_values("absolute_g")
        rank = np.searchsorted(like["absolute_g"], stars["absolute_g"]) + rng.integers(
            -100, 100, size
        )
        twins = like.take(np.clip(rank, 0, len(like) - 1))
        gap = twins["absolute_g"].to_numpy() - stars["absolute_g"].to_numpy()
        distance = np.fmax(twins["distance_kpc"].to_numpy() * 10 ** (0.2 * gap), 0.0013)
        stars = placed_at(stars, twins[["x", "y", "z"]].to_numpy().T * distance, 1.0)
        stars["population"] = np.clip(twins["population"].to_numpy(), 0, 3)
        stars["age_gyr"] = twins["age_gyr"].to_numpy()
        return _with_velocities(self._with_dust(stars, rng), rng)

    def _placed(self, size: int, depth: float, rng: Rng) -> Iterator[pd.DataFrame]:
        for number, (name, (share, reach_kpc)) in enumerate(_DRAWN.items()):
            if name not in self.populations:
                return
            stars = evenly_drawn(self.populations[name], int(size * share), rng)
            if name == "bulge":
                yield in_the_bar(stars, rng).assign(population=number)
            else:
                yield around_the_sun(stars, name, reach_kpc, depth, rng).assign(
                    population=number
                )
        total = sum(satellite.sources**0.5 for satellite in SATELLITES)
        for number, satellite in enumerate(SATELLITES, len(_DRAWN)):
            count = int(0.04 * size * satellite.sources**0.5 / total) + 1
            yield in_satellite(self.populations, satellite, count, rng).assign(
                population=number
            )
        yield in_far_galaxies(self.populations["clouds"], size // 300, rng).assign(
            population=-1
        )
        yield quasars(self.populations["thin"], size // 100, rng).assign(population=-1)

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
        return as_float32(
            stars[
                ((g_mag < FAINTEST_G + 0.9) | (distance < 0.015))
                & (stars["weight"] > 0)
            ]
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
