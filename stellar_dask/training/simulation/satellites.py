"""The galaxies whose stars Gaia resolves, as exponential discs on the sky."""

import math
from dataclasses import dataclass

import numpy as np

from stellar_dask.batches import Floats
from stellar_dask.inference.arrays import Values
from stellar_dask.inference.formulas.astrometry import (
    ICRS_TO_GALACTIC,
    KM_S_PER_MAS_YR_KPC,
)


def local_axes(ra_deg: Values | float, dec_deg: Values | float) -> Floats:
    """Unit vectors towards a place, and east and north there, on Galactic axes."""
    ra, dec = np.radians(ra_deg), np.radians(dec_deg)
    cos_ra, sin_ra, cos_dec, sin_dec = np.cos(ra), np.sin(ra), np.cos(dec), np.sin(dec)
    vectors = (
        (cos_dec * cos_ra, cos_dec * sin_ra, sin_dec),
        (-sin_ra, cos_ra, 0 * ra),
        (-sin_dec * cos_ra, -sin_dec * sin_ra, cos_dec),
    )
    return np.array([ICRS_TO_GALACTIC @ np.array(v) for v in vectors], np.float32)


@dataclass(frozen=True)
class Satellite:
    name: str
    ra: float
    dec: float
    distance_kpc: float
    motion: tuple[float, float]  # In mas/yr.
    radial_km_s: float
    dispersion_mas_yr: float
    scale_deg: float
    sources: float  # In Gaia, roughly.
    population: str
    axis_ratio: float = 1.0
    angle_deg: float = 0.0  # Of the major axis, east of north.

    @property
    def minor_deg(self) -> float:
        return self.scale_deg * self.axis_ratio

    @property
    def axes(self) -> Floats:
        """Towards the centre, and along the major and minor axes."""
        centre, east, north = local_axes(self.ra, self.dec)
        sin, cos = (
            math.sin(math.radians(self.angle_deg)),
            math.cos(math.radians(self.angle_deg)),
        )
        return np.array([centre, east * sin + north * cos, east * cos - north * sin])

    @property
    def velocity_mas_yr(self) -> Values:
        """Its whole velocity, which gives each part of it a different proper motion."""
        radial = self.radial_km_s / (KM_S_PER_MAS_YR_KPC * self.distance_kpc)
        return np.asarray(
            np.array([radial, *self.motion]) @ local_axes(self.ra, self.dec)
        )

    def parameters(self) -> list[float]:
        """As `satellite_membership` reads them."""
        _, major, minor = self.axes
        return [
            *major / math.radians(self.scale_deg),
            *minor / math.radians(self.minor_deg),
            *self.velocity_mas_yr,
            self.sources / (2 * math.pi * self.scale_deg * self.minor_deg),
            self.dispersion_mas_yr,
            5 * math.log10(self.distance_kpc) + 10,
        ]


# Round values: they place a galaxy well enough to refuse its stars, and no better.
SATELLITES = (
    Satellite("LMC", 81.3, -69.8, 49.6, (1.86, 0.39), 262,
              0.28, 1.5, 1.3e7, "clouds"),
    Satellite("SMC", 13.2, -72.9, 62.4, (0.69, -1.24), 146,
              0.17, 0.85, 2e6, "clouds", 0.8, 55),
    Satellite("Sagittarius", 283.8, -30.5, 26.5, (-2.69, -1.39), 140,
              0.2, 3.4, 8e5, "thick", 0.45, 102),
    Satellite("Fornax", 39.96, -34.5, 143, (0.38, -0.36), 55,
              0.03, 0.2, 2.5e4, "halo", 0.7, 42),
    Satellite("Sculptor", 15.03, -33.71, 84, (0.10, -0.15), 111,
              0.03, 0.14, 7e3, "halo", 0.7, 94),
    Satellite("Carina", 100.41, -50.96, 105, (0.53, 0.12), 223,
              0.03, 0.11, 2e3, "halo", 0.7, 60),
    Satellite("Sextans", 153.26, -1.61, 86, (-0.40, 0.03), 224,
              0.03, 0.22, 1.3e3, "halo", 0.7, 57),
    Satellite("Draco", 260.07, 57.92, 76, (0.04, -0.19), -291,
              0.03, 0.11, 1.7e3, "halo", 0.7, 88),
    Satellite("Ursa Minor", 227.24, 67.22, 76, (-0.12, 0.07), -247,
              0.03, 0.19, 2e3, "halo", 0.5, 50),
    Satellite("Leo I", 152.11, 12.31, 254, (-0.05, -0.11), 283,
              0.03, 0.04, 1.3e3, "halo"),
    Satellite("Leo II", 168.36, 22.15, 233, (-0.11, -0.14), 78,
              0.03, 0.03, 400, "halo"),
    Satellite("M31", 10.68, 41.27, 780, (0.05, -0.04), -300,
              0.1, 0.5, 3e4, "clouds", 0.3, 38),
    Satellite("M33", 23.46, 30.66, 850, (0.05, 0.01), -180,
              0.1, 0.12, 1.2e4, "clouds", 0.6, 23),
    Satellite("NGC 6822", 296.24, -14.80, 470, (0.0, -0.05), -57,
              0.1, 0.04, 1.5e3, "clouds"),
    Satellite("IC 1613", 16.20, 2.12, 750, (0.04, 0.01), -233,
              0.1, 0.05, 400, "clouds"),
)  # fmt: skip
