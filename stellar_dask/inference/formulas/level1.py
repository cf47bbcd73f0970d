"""Level 1: a linear blend of the members, region by region of the HR diagram.

The networks know simulated stars only. Here measured stars correct them: through
relations fitted to those stars, and through weights fitted out of fold. A term is one
member's departure from the network, in dex. A region with no measured stars has zero
weights, and keeps the network's answer.
"""

import math
from collections.abc import Sequence

import numpy as np

from stellar_dask.batches import Floats
from stellar_dask.inference.arrays import (
    Span,
    Values,
    choose,
    clip,
    known,
    otherwise,
    ramp,
)
from stellar_dask.inference.physics import (
    SUN_LOG_TEFF,
    SUN_LOGG,
    log_luminosity_of,
    log_mass_of,
    logg_of,
)
from stellar_dask.inference.stack.block import Block, formula

# The regions of `hr_shares` that follow the dwarfs'.
RED_GIANTS, OTHER_GIANTS, WHITE_DWARFS = 10, 11, 12
REGIONS = 15  # Of `shares`.
_STARS_IN_CACHE = 256


@formula
def correction(s: Block) -> Floats:
    """To log mass and to log radius."""
    terms = s.stack.spec.input_sets[s.input_set].terms
    if not terms:
        return np.zeros(2, np.float32)
    weights, shares = s.stack.arrays[f"{s.input_set}/weights"], s["shares"]
    local = (weights.reshape(-1, len(shares)) @ shares).reshape(2, len(terms), -1)
    corrections: Floats = np.zeros_like(local[:, 0])
    for index, term in enumerate(terms):
        corrections += local[:, index] * s[term]
    return corrections


@formula
def mass_shift(s: Block) -> Values:
    return np.asarray(s["correction"][0])


@formula
def radius_shift(s: Block) -> Values:
    return np.asarray(s["correction"][1])


@formula
def teff_shift(s: Block) -> Values:
    """The radius moves at a fixed luminosity, which is what was observed."""
    return np.asarray(-0.5 * s["radius_shift"])


@formula
def hr_position(s: Block) -> Floats:
    """Log mass, log radius, log Teff and log luminosity, by the networks."""
    mass, radius, teff = map(s.network_median, ("mass", "radius", "teff_adopted"))
    return np.array([mass, radius, teff, log_luminosity_of(radius, teff)], np.float32)


@formula
def hr_shares(
    s: Block,
    *,
    dwarf_masses: Sequence[float] = (0.07, 0.12, 0.28, 0.55, 0.7, 1, 1.5, 2.5, 8, 30),
    giant_logg: Span = (3.6, 3.3),
    remnant_logg: Span = (6, 6.5),
    seismic_log_mass: Span = (0.45, 0.25),
    seismic_log_radius: Span = (1.8, 1.4),
) -> Floats:
    """How far each star belongs to each region; a column sums to 1.

    Dwarfs share out between masses, as overlapping triangles. Red giants are those
    that seismology has weighed.
    """
    log_mass, log_radius = s["hr_position"][:2]
    logg = logg_of(log_mass, log_radius)
    giant, remnant = ramp(logg, *giant_logg), ramp(logg, *remnant_logg)
    knots = np.log10(dwarf_masses, dtype=np.float32)[:, np.newaxis]
    passed = clip((log_mass - knots[:-1]) * (1 / np.diff(knots, axis=0)), 0, 1)
    shares = np.empty((WHITE_DWARFS + 1, s.size), np.float32)
    shares[0], shares[1:RED_GIANTS] = 1, passed
    shares[: RED_GIANTS - 1] -= passed
    shares[:RED_GIANTS] *= 1 - giant - remnant
    is_light = ramp(log_mass, *seismic_log_mass)
    shares[RED_GIANTS] = giant * is_light * ramp(log_radius, *seismic_log_radius)
    shares[OTHER_GIANTS] = giant - shares[RED_GIANTS]
    shares[WHITE_DWARFS] = remnant
    return shares


@formula
def shares(
    s: Block, *, metal_poor: Span = (-0.6, -1.0), distance_error: Span = (0.13, 0.07)
) -> Floats:
    """The regions of `hr_shares`, then dwarfs and giants unlike any measured star.

    Those are metal-poor, or have more than Gaia's columns but no temperature. The
    measured stars have good distances too, so level 1 fades out for poor ones.
    """
    regions, is_unlike = s["hr_shares"], ramp(s.head("feh")[0], *metal_poor)
    if s.input_set == "spectrum":
        is_unlike = np.fmax(is_unlike, 1 - s["teff_weight"])
    is_unlike = is_unlike * (1 - regions[WHITE_DWARFS])
    giants = regions[RED_GIANTS] + regions[OTHER_GIANTS]
    shares = np.vstack(
        [regions * (1 - is_unlike), is_unlike * (1 - giants), is_unlike * giants]
    )
    if s["uses_photometry"]:
        shares *= ramp(s["distance_guess"].error, *distance_error)
    return shares


@formula
def relation_shares(
    s: Block,
    *,
    regions: Sequence[Sequence[int]] = ((1, 2, 3), (4, 5, 6), (7, 8, 9), (RED_GIANTS,)),
) -> Floats:
    """Of the relations for red dwarfs, Sun-like stars, hot stars and red giants."""
    return np.array([sum(s["hr_shares"][n] for n in own) for own in regions])


@formula
def relation_feh(s: Block, *, limits: Span = (-1, 0.5)) -> Values:
    return choose(known(s["feh"]), clip(s["feh"], *limits), 0)


@formula
def relation_terms(s: Block, *, scales: Span = (5, 0.5)) -> Floats:
    """A relation gives log mass as this polynomial in Teff, L and [Fe/H]."""
    _, _, log_teff, log_luminosity = s["hr_position"]
    x, y = scales[0] * (log_teff - SUN_LOG_TEFF), scales[1] * log_luminosity
    terms = np.empty((12, s.size), np.float32)
    terms[0], terms[1], terms[2], terms[3] = 1, x, y, s["relation_feh"]
    np.multiply(terms[1:4], x, out=terms[4:7])
    np.multiply(terms[2:4], y, out=terms[7:9])
    np.multiply(terms[4:6], y, out=terms[9:11])
    np.multiply(terms[7], y, out=terms[11])
    return terms


@formula
def largest_departure(s: Block, *, dex: float = 0.12) -> float:
    """Far from its stars, a polynomial may not pull further than this."""
    return dex


def _departure(s: Block, dex: Values) -> Values:
    return clip(dex, -s["largest_departure"], s["largest_departure"])


@formula
def usual_weight(s: Block) -> Values:
    """The kernel has all the other members' inputs, and takes their place."""
    return np.asarray(1 - s["kernel_weight"])


@formula
def offset_term(s: Block, *, dex: float = 0.03) -> Values:
    """`dex` gives its weight the size of the others, as the ridge's prior assumes."""
    return np.asarray(dex * s["usual_weight"])


@formula
def relation_term(s: Block) -> Values:
    # In float64, so that the order of summation, which BLAS chooses, does not show.
    relations = s.stack.arrays["relations"].astype(float) @ s["relation_terms"]
    departures = _departure(s, relations.astype(np.float32) - s["hr_position"][0])
    return np.asarray((departures * s["relation_shares"]).sum(0) * s["usual_weight"])


@formula
def plain_log_radius(s: Block) -> Values:
    """Stefan-Boltzmann's, where there is a luminosity."""
    is_dark = s.input_set == "gravity"
    return np.asarray(s["hr_position"][1] if is_dark else s["log_radius_guess"])


@formula
def stefan_boltzmann_term(s: Block) -> Values:
    departure = _departure(s, s["plain_log_radius"] - s["hr_position"][1])
    return np.asarray(departure * s["usual_weight"])


@formula
def metallicity_term(s: Block, *, dex_per_feh: float = 0.1) -> Values:
    return np.asarray(dex_per_feh * s["relation_feh"] * s["usual_weight"])


@formula
def offset_with_gravity_term(s: Block) -> Values:
    return np.asarray(s["offset_term"] * s["gravity_weight"])


@formula
def relation_with_gravity_term(s: Block) -> Values:
    return np.asarray(s["relation_term"] * s["gravity_weight"])


@formula
def gravity_log_mass(s: Block) -> Values:
    """From M = g R²."""
    return log_mass_of(otherwise(s["logg"], 0), s["plain_log_radius"])


@formula
def gravity_term(s: Block) -> Values:
    departure = _departure(s, s["gravity_log_mass"] - s["hr_position"][0])
    return np.asarray(departure * s["gravity_weight"] * s["usual_weight"])


@formula
def kernel_weight(
    s: Block,
    *,
    logg_error: Span = (0.045, 0.03),
    luminosity_error: Span = (0.02, 0.04),
    logg: Sequence[Span] = ((3, 3.3), (5, 4.7)),
    teff: Sequence[Span] = ((3500, 4500), (13000, 10000)),
    feh: Span = (-1.6, -1.1),
    discord_dex: Span = (0.9, 0.6),
) -> Values:
    """For stars like the kernel's own, with a gravity more precise than their L."""
    if s.input_set != "luminosity":
        return np.zeros((), np.float32)
    discord = np.abs(s["gravity_log_mass"] - s["hr_position"][0])
    factors = (
        ramp(s.error("logg"), *logg_error),
        ramp(s.error("luminosity"), *luminosity_error),
        *(ramp(s["logg"], *edge) for edge in logg),
        *(ramp(s["teff"], *edge) for edge in teff),
        ramp(s["feh"], *feh),
        ramp(discord, *discord_dex),
    )
    return np.asarray(math.prod(factors))


@formula
def track_log_mass(s: Block, *, logg_error: float = 0.008) -> Values:
    """By the gravity network, from Teff, [Fe/H] and a log g taken as precise."""
    precise = s.afresh("gravity", logg_error=np.array(logg_error, np.float32))
    outputs = s.stack.network("gravity/general")(precise["features"])
    return choose(s["kernel_weight"] > 0, outputs[0], 0)


@formula
def kernel_points(
    s: Block,
    *,
    centre: Span = (3.78, 4),
    scales: Sequence[float] = (0.045, 0.3, 1.3, 0.8, 2),
    least_error: float = 0.002,
    discord_per_dex: float = 10,
) -> Floats:
    """Where each star lies for the kernel, in units of how far one informs another."""
    discord = s["gravity_log_mass"] - s["track_log_mass"]
    coordinates = np.broadcast_arrays(
        s["hr_position"][2] - centre[0],
        otherwise(s["logg"], 0) - centre[1],
        np.log10(clip(s.error("logg"), 0, 1) + least_error),
        s["relation_feh"],
        np.tanh(discord_per_dex * discord),
    )
    return np.array(coordinates, np.float32) / np.array(scales, np.float32)[:, None]


@formula
def kernel_term(s: Block, *, largest_dex: float = 0.2) -> Values:
    """For dwarfs with a precise gravity: a support-vector regression on real stars.

    Temperature, gravity and metallicity place such a star on its track. The regression
    corrects that track's mass, with the kernel exp(-distance²).
    """
    rows = np.flatnonzero(s["kernel_weight"])
    vectors = s.stack.arrays["kernel/vectors"].astype(float)
    coefficients = s.stack.arrays["kernel/coefficients"]
    if not len(rows):
        return np.zeros((), np.float32)
    regressed = s["track_log_mass"] - s["hr_position"][0]
    for start in range(0, len(rows), _STARS_IN_CACHE):
        block = rows[start : start + _STARS_IN_CACHE]
        x = s["kernel_points"][:, block].astype(float)
        exponent = 2 * vectors @ x - (x * x).sum(axis=0)
        exponent -= (vectors * vectors).sum(axis=1, keepdims=True)
        likeness = np.exp(np.fmax(exponent, -40))  # Subnormal numbers are slow.
        regressed[block] += coefficients[:-1] @ likeness + coefficients[-1]
    return np.asarray(clip(regressed, -largest_dex, largest_dex) * s["kernel_weight"])


@formula
def kernel_radius_term(s: Block) -> Values:
    """With the gravity known, the radius follows from the mass."""
    log_mass, log_radius = s["hr_position"][:2]
    implied = 0.5 * (log_mass - otherwise(s["logg"], 0) + SUN_LOGG)
    return np.asarray(_departure(s, implied - log_radius) * s["kernel_weight"])
