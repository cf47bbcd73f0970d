"""A star's direction, distance and motion in the Galaxy.

Vectors have Galactic axes: x towards the centre, y with the rotation, z north.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stellar_dask.batches import Floats
from stellar_dask.inference.arrays import (
    LN_10,
    Span,
    Values,
    both,
    choose,
    clip,
    known,
    otherwise,
    power_of_ten,
    quadrature,
    ramp,
    soft_log,
)
from stellar_dask.inference.stack.block import Block, formula
from stellar_dask.schema import Flag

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


class Distance(NamedTuple):
    log_pc: Values
    error: Values  # Relative.
    users_weight: Values
    is_conflict: Values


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
def typical_parallax_error(
    s: Block,
    *,
    floor_mas: float = 0.017,
    at_g_20_mas: float = 0.47,
    dex_per_mag: float = 0.32,
) -> Values:
    """Gaia DR3's."""
    return floor_mas + at_g_20_mas * power_of_ten(
        dex_per_mag * (s["phot_g_mean_mag"] - 20)
    )


@formula
def quoted_parallax_error(s: Block) -> Values:
    given: Values = s["parallax_error"]
    return (
        given if known(given).all() else otherwise(given, s["typical_parallax_error"])
    )


@formula
def error_inflation(
    s: Block,
    *,
    bump: Sequence[float] = (0.21, 12.65, 0.90),
    trend: Sequence[float] = (1.141, 0.0040, -0.00062),
    ruwe: Span = (1.4, 3),
) -> Values:
    """Gaia's errors are too small (El-Badry et al. 2021), more so for a poor fit."""
    g_mag = clip(s["phot_g_mean_mag"], 6, 18)
    offset = (g_mag - bump[1]) * (1 / bump[2])
    factor = bump[0] * np.exp(-np.fmin(offset * offset, 20))
    factor += trend[0] + g_mag * (trend[1] + trend[2] * g_mag)
    return np.asarray(np.fmax(factor, 1) * clip(s["ruwe"] * (1 / ruwe[0]), 1, ruwe[1]))


@formula
def true_parallax_error(s: Block, *, zero_point_mas: float = 0.01) -> Values:
    return quadrature(s["quoted_parallax_error"] * s["error_inflation"], zero_point_mas)


@formula
def dr3_zero_point(
    s: Block,
    *,
    g_range: Span = (6, 21),
    wavenumber: Sequence[float] = (1.76, 1.61, 0.531),
    knots: Sequence[float] = (1.1, 1.24, 1.48, 1.72, 1.9),
    obliquity_deg: float = 23.4393,
) -> Values:
    """Lindegren et al. 2021, for five-parameter solutions."""
    table = s.stack.arrays["zero_point"]
    place = ramp(s["phot_g_mean_mag"], *g_range) * (table.shape[1] - 1) + 0.5
    q = table.take(place.astype(np.intp), axis=1, mode="clip")
    least, red, middle, blue, most = knots
    nu = wavenumber[0] - wavenumber[1] / math.pi * np.arctan(wavenumber[2] * s["bp_rp"])
    nu = clip(otherwise(nu, middle), least, most)
    ra, dec, tilt = s["ra"] * _RADIANS, s["dec"] * _RADIANS, obliquity_deg * _RADIANS
    sine = np.sin(dec) * math.cos(tilt) - np.cos(dec) * np.sin(ra) * math.sin(tilt)
    sine = otherwise(sine, 0)
    c1 = clip(nu - middle, red - middle, blue - middle)
    redder = np.fmax(-c1, 0)
    return np.asarray(
        q[0]
        + q[1] * sine
        + q[2] * (sine * sine - 1 / 3) * s["has_position"]
        + (q[3] + q[4] * sine) * c1
        + q[5] * redder * redder * redder
        + q[6] * np.fmin(nu - red, 0)
        + q[7] * np.fmax(nu - blue, 0)
    )


@formula
def corrected_parallax(s: Block) -> Values:
    offset = s["parallax_offset"]
    if not known(offset):
        is_dr4 = s["reader_flags"] & Flag.NEWER_PASSBANDS.value > 0
        own = choose(is_dr4, 0, s["dr3_zero_point"])
        offset = otherwise(s["tentative_parallax_bias"], own)
    return np.asarray(s["parallax"] - offset)


@formula
def parallax_snr(s: Block, *, least: float = -3) -> Values:
    """With the zero point applied. 0 where there is no parallax."""
    snr = otherwise(s["corrected_parallax"] / s["true_parallax_error"], 0)
    return np.asarray(np.fmax(snr, least))


@formula
def prior_weight(s: Block, *, snr: Span = (7, 4)) -> Values:
    """The share of the network that was trained on poor parallaxes."""
    return np.asarray(ramp(s["parallax_snr"], *snr) * s["has_position"])


@formula
def users_distance_error(
    s: Block, *, most_assumed: float = 0.2, least: float = 0.003
) -> Values:
    """With none given, it is taken to be no better than a parallax would be."""
    from_parallax = s["true_parallax_error"] * s["distance"] * 1e-3
    typical = s.stack.spec.inputs["distance"].typical_error or 0
    assumed = quadrature(np.fmin(from_parallax, most_assumed), typical)
    return quadrature(otherwise(s["distance_error"], assumed), least)


@formula
def distance_guess(
    s: Block,
    *,
    conflict_sigmas: Span = (3, 6),
    good_snr: Span = (5, 12),
    useful_error: Span = (0.6, 0.3),
    widening: float = 1.5,
    largest_error: float = 0.6,
) -> Distance:
    """From a parallax of any sign, or the user's distance: whichever is more precise.

    Where the two conflict, a good parallax is followed, and the error grows to span
    whatever doubt remains.
    """
    snr, error_mas = s["parallax_snr"], s["true_parallax_error"]
    root = np.sqrt(snr * snr + 4)
    log_pc, error = np.log10(2000 / (error_mas * (snr + root))), 1 / root
    if not known(s["distance"]).any():
        return Distance(log_pc, error, np.zeros((), np.float32), np.array(False))
    users_mas, users_error = 1000 / s["distance"], s["users_distance_error"]
    has_both = both(known(s["parallax"]), known(users_mas), ~s["is_plainly_spurious"])
    gap_mas = np.abs(s["corrected_parallax"] - users_mas)
    sigmas = gap_mas / quadrature(error_mas, users_error * users_mas)
    conflict = ramp(sigmas, *conflict_sigmas) * has_both
    ratio = np.square(np.square(np.fmin(users_error * users_mas / error_mas, 1e3)))
    weight = 1 / (1 + ratio) * (1 - conflict * ramp(snr, *good_snr))
    weight = weight * ramp(users_error, *useful_error)
    weight = choose(has_both, weight, known(users_mas))
    gap = otherwise(np.log10(s["distance"]) - log_pc, 0)
    error = error + weight * otherwise(users_error - error, 0)
    doubt = widening * LN_10 * conflict * gap * np.fmin(weight, 1 - weight)
    error = np.fmin(quadrature(error, doubt), largest_error)
    return Distance(log_pc + weight * gap, error, weight, conflict > 0.5)


@formula
def log_distance_guess(s: Block) -> Values:
    return np.asarray(s["distance_guess"].log_pc)


@formula
def distance_scale(s: Block, *, least: float = 1e-4) -> Values:
    return np.asarray(np.fmax(s["distance_guess"].error, least))


@formula
def root_distance_error(s: Block) -> Values:
    return np.asarray(np.sqrt(s["distance_guess"].error))


@formula
def users_distance_weight(s: Block) -> Values:
    return np.asarray(s["distance_guess"].users_weight)


@formula
def log_distance(s: Block, *, limits: Span = (0.5, 5)) -> Values:
    return clip(s["log_distance_guess"], *limits)


@formula
def distance_kpc(s: Block, *, farthest: float = 50) -> Values:
    return np.asarray(np.fmin(power_of_ten(s["log_distance_guess"] - 3), farthest))


@formula
def low_snr(s: Block, *, highest: float = 8) -> Values:
    """Tells a negative parallax from a positive one of the same size."""
    return np.asarray(
        np.fmin(s["parallax_snr"], highest) * (1 - s["users_distance_weight"])
    )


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
        np.log10(quadrature(height, least_kpc) * (1 / least_kpc)) * s["has_position"]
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
    rows = np.flatnonzero(np.broadcast_to(number, s.size))
    if not len(rows):
        return found
    near = s.rows(rows)
    table = s.stack.arrays["satellites/table"].take(number[rows] - 1, axis=1)
    major, minor, velocity = table[:3], table[3:6], table[6:9]
    central_density, dispersion, modulus = table[9:]
    direction, motion = (
        v.take(rows, axis=1) for v in (s["sky"].direction, s["motion"])
    )
    scale_lengths = quadrature((major * direction).sum(0), (minor * direction).sum(0))
    miss = motion - velocity + direction * (velocity * direction).sum(axis=0)
    variance = near["motion_variance"] + dispersion * dispersion
    # A Student's t of four degrees of freedom.
    likelihood = (1 + (miss * miss).sum(0) / (4 * variance)) ** -3 / (
        2 * math.pi * variance
    )
    likelihood = choose(near["has_motion"], likelihood, usual_likelihood)
    density = central_density * np.exp(-scale_lengths) * likelihood
    found[0, rows] = odds = np.log1p(density * (1 / field_density))
    found[1, rows] = np.tanh(odds) * clip(near["phot_g_mean_mag"] - modulus, -10, 5)
    return found


@formula
def satellite_density(s: Block) -> Values:
    return np.asarray(s["satellite_membership"][0])


@formula
def satellite_absolute_g(s: Block) -> Values:
    return np.asarray(s["satellite_membership"][1])
