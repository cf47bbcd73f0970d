"""A star's direction and motion in the Galaxy.

Vectors have Galactic axes: x towards the centre, y with the rotation, z north.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stellar_dask.batches import Floats
from stellar_dask.inference.arrays import (
    Values,
    both,
    choose,
    clip,
    known,
    log10,
    otherwise,
    quadrature,
    soft_log,
)
from stellar_dask.inference.stack.block import Block, formula

KM_S_PER_MAS_YR_KPC = 4.74047
ICRS_TO_GALACTIC = np.array(
    [
        [-0.05487556, -0.87343709, -0.48383502],
        [0.49410943, -0.44482963, 0.74698224],
        [-0.86766615, -0.19807637, 0.45598378],
    ],
    np.float32,
)
_RADIANS = math.pi / 180
_COLUMNS = ICRS_TO_GALACTIC.T[:, :, np.newaxis]


class Sky(NamedTuple):
    """Unit vectors: towards each star, and east and north on the sky. 0 if unknown."""

    direction: Floats
    east: Floats
    north: Floats


@formula
def sky(s: Block) -> Sky:
    ra, dec = (otherwise(s[name], 0) * _RADIANS for name in ("ra", "dec"))
    has = s["has_position"]
    sin_ra, cos_ra, sin_dec, cos_dec = np.sin(ra), np.cos(ra), np.sin(dec), np.cos(dec)
    outward = _COLUMNS[0] * cos_ra + _COLUMNS[1] * sin_ra
    vectors = (
        outward * cos_dec + _COLUMNS[2] * sin_dec,
        _COLUMNS[1] * cos_ra - _COLUMNS[0] * sin_ra,
        _COLUMNS[2] * cos_dec - outward * sin_dec,
    )
    return Sky(*(vectors if has.all() else (vector * has for vector in vectors)))


@formula
def towards_centre(s: Block) -> Values:
    return np.asarray(s["sky"].direction[0])


@formula
def towards_rotation(s: Block) -> Values:
    return np.asarray(s["sky"].direction[1])


@formula
def latitude(s: Block, *, thin_sine: float = 0.06) -> Values:
    return soft_log(s["sky"].direction[2], thin_sine)


@formula
def log_height(s: Block, *, sun_kpc: float = 0.02, least_kpc: float = 0.04) -> Values:
    """Height above the plane tells of age and metallicity."""
    height = s["distance_kpc"] * s["sky"].direction[2] + sun_kpc
    return np.asarray(
        log10(quadrature(height, least_kpc) * (1 / least_kpc)) * s["has_position"]
    )


@formula
def has_motion(s: Block) -> Values:
    return both(known(s["pmra"]), known(s["pmdec"]), s["has_position"])


@formula
def motion(s: Block) -> Floats:
    """The proper motion as a vector, in mas/yr; 0 if unknown."""
    east, north = (choose(s["has_motion"], s[name], 0) for name in ("pmra", "pmdec"))
    return np.asarray(s["sky"].east * east + s["sky"].north * north)


@formula
def motion_variance(s: Block, *, floor_mas_yr: float = 0.05) -> Values:
    """For each axis."""
    error = quadrature(s["pmra_error"], s["pmdec_error"]) * math.sqrt(0.5)
    if not known(error).all():
        error = otherwise(error, s["typical_parallax_error"])
    error = error * s["error_inflation"]
    return np.asarray(error * error + floor_mas_yr**2)


@formula
def motion_significance(s: Block, *, largest_chi_square: float = 1000) -> Values:
    """Quasars and galaxies do not move."""
    chi_square = (s["pmra"] * s["pmra"] + s["pmdec"] * s["pmdec"]) / s[
        "motion_variance"
    ]
    chi_square = choose(s["has_motion"], chi_square, largest_chi_square)
    return np.asarray(np.log(np.fmin(chi_square, largest_chi_square) + 1))


@formula
def motion_along_plane(s: Block, *, scale_mas_yr: float = 5) -> Values:
    (x, y, _), (along_x, along_y, _) = s["sky"].direction, s["motion"]
    return soft_log(x * along_y - y * along_x, scale_mas_yr)


@formula
def motion_across_plane(s: Block, *, scale_mas_yr: float = 3) -> Values:
    return soft_log(s["motion"][2], scale_mas_yr)


@formula
def peculiar_velocity(
    s: Block,
    *,
    sun_kpc: float = 8.2,
    sun_km_s: Sequence[float] = (11.1, 247, 7.3),
    circular_km_s: float = 235,
    core_kpc: float = 1.5,
    fastest_km_s: float = 1000,
) -> list[Values]:
    """Across the line of sight, against a circular orbit: outwards, forwards and up."""
    direction, distance = s["sky"].direction, s["distance_kpc"]
    x, y = distance * direction[0] - sun_kpc, distance * direction[1]
    per_kpc = 1 / np.sqrt(x * x + y * y + core_kpc**2)
    x, y = x * per_kpc, y * per_kpc
    orbit = (
        circular_km_s * y - sun_km_s[0],
        -circular_km_s * x - sun_km_s[1],
        -sun_km_s[2],
    )
    radial = sum(speed * axis for speed, axis in zip(orbit, direction, strict=True))
    velocity = s["motion"] * (KM_S_PER_MAS_YR_KPC * distance) + direction * radial
    u, v, w = (own - usual for own, usual in zip(velocity, orbit, strict=True))
    parts = (u * x + v * y, u * y - v * x, w)
    return [clip(part, -fastest_km_s, fastest_km_s) * s["has_motion"] for part in parts]


@formula
def outward_velocity(s: Block, *, scale_km_s: float = 40) -> Values:
    return soft_log(s["peculiar_velocity"][0], scale_km_s)


@formula
def forward_velocity(s: Block, *, scale_km_s: float = 40) -> Values:
    return soft_log(s["peculiar_velocity"][1], scale_km_s)


@formula
def log_speed(s: Block, *, scale_km_s: float = 12, upward_weight: float = 3) -> Values:
    """Old stars move fast, above all out of the plane."""
    u, v, w = s["peculiar_velocity"]
    return np.asarray(
        np.log((u * u + v * v + upward_weight * w * w) * scale_km_s**-2 + 1)
    )


@formula
def satellite_membership(
    s: Block, *, field_density: float = 3, usual_likelihood: float = 0.01
) -> Floats:
    """The nearest satellite galaxy's log density at a star's place and motion, and the
    absolute magnitude that the star would have in it. Both fade to 0 far from any.

    Densities are for each square degree and square mas/yr.
    """
    found = np.zeros((2, s.size), np.float32)
    number = s.stack.arrays["satellites/map"].take(s["sky_cell"].node)
    rows = np.flatnonzero(np.broadcast_to(number != 0, s.size))
    if not len(rows):
        return found
    near = s.rows(rows)
    index = number[rows].astype(np.intp) - 1
    table = s.stack.arrays["satellites/table"].take(index, axis=1)
    major, minor, velocity = table[:3], table[3:6], table[6:9]
    central_density, dispersion, modulus = table[9:]
    direction, motion = (
        v.take(rows, axis=1) for v in (s["sky"].direction, s["motion"])
    )
    scale_lengths = quadrature((major * direction).sum(0), (minor * direction).sum(0))
    miss = motion - velocity + direction * (velocity * direction).sum(axis=0)
    variance = near["motion_variance"] + dispersion * dispersion
    # A Student's t of four degrees of freedom.
    base = 1 + (miss * miss).sum(0) / (4 * variance)
    likelihood = 1 / (base * base * base * (2 * math.pi * variance))
    likelihood = choose(near["has_motion"], likelihood, usual_likelihood)
    density = central_density * np.exp(-scale_lengths) * likelihood
    found[0][rows] = odds = np.log1p(density * (1 / field_density))
    found[1][rows] = np.tanh(odds) * clip(near["phot_g_mean_mag"] - modulus, -10, 5)
    return found


@formula
def satellite_density(s: Block) -> Values:
    return np.asarray(s["satellite_membership"][0])


@formula
def satellite_absolute_g(s: Block) -> Values:
    return np.asarray(s["satellite_membership"][1])
