"""A star's distance: from its parallax and Gaia's zero point, or from the user."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stellar_dask.inference.arrays import (
    LN_10,
    Span,
    Values,
    both,
    choose,
    clip,
    known,
    log10,
    otherwise,
    power_of_ten,
    quadrature,
    ramp,
)
from stellar_dask.inference.stack.block import Block, formula
from stellar_dask.schema import Flag

_RADIANS = math.pi / 180


class Distance(NamedTuple):
    log_pc: Values
    error: Values  # Relative.
    users_weight: Values
    is_conflict: Values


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
    q = table.take(place.astype(np.intp), axis=1)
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
    log_pc, error = log10(2000 / (error_mas * (snr + root))), 1 / root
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
    gap = otherwise(log10(s["distance"]) - log_pc, 0)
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
