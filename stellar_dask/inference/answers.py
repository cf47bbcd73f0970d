"""From the stack's outputs to estimates, types, reasons and flags, for one block."""

import math

import numpy as np

from stellar_dask.batches import NO_CODE, Estimates, Floats
from stellar_dask.inference import network
from stellar_dask.inference.arrays import (
    Values,
    choose,
    clip,
    known,
    otherwise,
    power_of_ten,
    quadrature,
    ramp,
)
from stellar_dask.inference.blend import Members
from stellar_dask.inference.features import Description, adopted_teff, describe
from stellar_dask.inference.physics import log_luminosity_of
from stellar_dask.inference.plausibility import defies_gravity, fits_type
from stellar_dask.inference.readings import Readings
from stellar_dask.inference.sequence import LOG_TEFF_RANGE
from stellar_dask.inference.sight import BINARY_RUWE
from stellar_dask.inference.stack import Stack
from stellar_dask.inference.triage import Evidence
from stellar_dask.schema import VALUE_COLUMNS, Flag, Route, StarType, Status

# Errors in the scales themselves (temperatures, bolometric corrections, stellar
# models), which no simulation built on those scales can show.
MASS_FLOOR_DEX = 0.010
RADIUS_FLOOR_DEX = 0.007
COOL_FLOOR_DEX = 0.011  # More, where the temperature comes from a cool colour.

# Rare real stars are refused only where random rows clearly outnumber them.
# Supergiants are so rare, away from the plane, that they need more of a margin.
_UNREAL_LOG_ODDS, _SUPERGIANT_MARGIN = 1.0, np.float32(2)
_WIDE_MASS_DEX = math.log10(1.15)
_FAINTEST_RELIABLE_BP = 20.3
_BRIGHTEST_RELIABLE_G = 4.0

_ROW = {name: row for row, name in enumerate(VALUE_COLUMNS)}
_MASSES = slice(_ROW["mass"], _ROW["mass_upper"] + 1)
_RADII = slice(_ROW["radius"], _ROW["radius_upper"] + 1)
_PROBABILITIES = slice(_ROW[f"p_{StarType(0).word}"], None)
_TYPE_CODES = np.arange(len(StarType), dtype=np.int8)[:, np.newaxis]


def answer(
    stack: Stack, evidence: Evidence, stars: Readings, size: int, offset_mas: float
) -> Estimates:
    """Estimates for `size` stars that triage has passed, all with this evidence."""
    description = describe(evidence, stars, stack.sequence, offset_mas)
    outputs, members = stack.level_0(evidence, stars, description, size)
    mass_shift, radius_shift = stack.blend(evidence)(members)
    log_mass, log_radius = (
        members.log_mass + mass_shift,
        members.log_radius + radius_shift,
    )

    values = np.empty((len(VALUE_COLUMNS), size), np.float32)
    given_teff = _given_teff(evidence, stars)
    # Molecules make the colours of cool stars a poor thermometer.
    cool = COOL_FLOOR_DEX * ramp(members.log_teff, 3.63, 3.58) * ~known(given_teff)
    mass_width = _interval(
        values[_MASSES], log_mass, outputs[network.MASS :], MASS_FLOOR_DEX + cool
    )
    _interval(
        values[_RADII], log_radius, outputs[network.RADIUS :], RADIUS_FLOOR_DEX + cool
    )
    # Level 1 moves the radius at a fixed luminosity, which is what was observed.
    teff = otherwise(given_teff, power_of_ten(members.log_teff - 0.5 * radius_shift))
    values[_ROW["teff_adopted"]] = teff
    values[_ROW["luminosity_adopted"]] = _luminosity(evidence, stars, log_radius, teff)
    values[_ROW["ag_adopted"]] = _extinction(description, outputs)
    star_type = _classify(values[_PROBABILITIES], outputs[network.TYPES])

    estimates = Estimates(
        values,
        route=np.full(size, _route(evidence, given_teff), np.int8),
        star_type=star_type,
        status=_status(stars, description, outputs, members, star_type),
        flags=_flags(evidence, stars, description, mass_width),
    )
    _withhold(estimates)
    return estimates


def _interval(rows: Floats, median: Values, outputs: Floats, floor: Values) -> Values:
    """Fill three rows with a value and its bounds; return the half-width in dex."""
    below, above = quadrature(np.exp(clip(outputs[1:3], -9, 0.5)), floor)
    rows[0] = power_of_ten(median)
    rows[1] = power_of_ten(median - below)
    rows[2] = power_of_ten(median + above)
    half_width: Values = 0.5 * (below + above)
    return half_width


def _given_teff(evidence: Evidence, stars: Readings) -> Values:
    if evidence is Evidence.LUMINOSITY:
        return adopted_teff(stars)
    return choose(known(stars["bp_rp"]), stars["teff"], adopted_teff(stars))


def _route(evidence: Evidence, given_teff: Values) -> Values | int:
    if evidence is Evidence.LUMINOSITY:
        return Route.LUMINOSITY.value
    if evidence is Evidence.GRAVITY:
        return Route.GRAVITY.value
    return np.where(known(given_teff), Route.TEMPERATURE.value, Route.PHOTOMETRY.value)


def _luminosity(
    evidence: Evidence, stars: Readings, log_radius: Values, teff: Values
) -> Values:
    if evidence is Evidence.LUMINOSITY:
        return stars["luminosity"]
    return power_of_ten(log_luminosity_of(log_radius, np.log10(teff)))


def _extinction(description: Description, outputs: Floats) -> Values:
    extinction = description.extinction
    learnt = extinction.ag + extinction.scale * outputs[network.EXTINCTION]
    return choose(extinction.is_users, extinction.ag, np.fmax(learnt, 0))


def _classify(probabilities: Floats, logits: Floats) -> Values:
    """Fill in the softmax; return the most probable type."""
    np.subtract(logits, logits.max(axis=0), out=probabilities)
    # An argmax along the short axis would transpose the block.
    star_type: Values = ((probabilities == 0).view(np.int8) * _TYPE_CODES).max(axis=0)
    np.exp(probabilities, out=probabilities)
    probabilities *= 1 / probabilities.sum(axis=0)
    return star_type


def _status(
    stars: Readings,
    description: Description,
    outputs: Floats,
    members: Members,
    star_type: Values,
) -> Values:
    size = members.log_mass, members.log_radius
    is_stripped = outputs[network.STRIPPED] > 0
    margin = (star_type == StarType.SUPERGIANT.value) * _SUPERGIANT_MARGIN
    is_star = (
        (outputs[network.UNREAL] < _UNREAL_LOG_ODDS + margin)
        & description.is_in_range
        & (members.log_teff < LOG_TEFF_RANGE[1])
        & (is_stripped | fits_type(star_type, *size))
        & ~defies_gravity(stars, *size)
    )
    is_stripped &= is_star
    is_young = is_star & ~is_stripped & (outputs[network.YOUNG] > 0)
    status: Values = (
        (~is_star).view(np.int8) * Status.UNLIKE_ANY_STAR.value
        + is_stripped.view(np.int8) * Status.HOT_SUBDWARF.value
        + is_young.view(np.int8) * Status.PRE_MAIN_SEQUENCE.value
    )
    return status


def _flags(
    evidence: Evidence, stars: Readings, description: Description, mass_width: Values
) -> Values:
    caveats = {
        Flag.MASS_FROM_PRIOR: mass_width > _WIDE_MASS_DEX,
        Flag.EXTINCTION_ASSUMED: description.extinction.is_assumed,
        Flag.LIKELY_BINARY: stars["ruwe"] > BINARY_RUWE,
        Flag.ERRORS_ASSUMED: _lacks_errors(evidence, stars),
    }
    if evidence in (Evidence.PHOTOMETRY, Evidence.SPECTRUM):
        g_mag, colour = stars["phot_g_mean_mag"], stars["bp_rp"]
        # BP - G is about 0.55 of BP - RP for the red stars that this concerns.
        caveats[Flag.UNRELIABLE_COLOUR] = (
            g_mag + 0.55 * colour > _FAINTEST_RELIABLE_BP
        ) | ((g_mag < _BRIGHTEST_RELIABLE_G) & known(colour))
    flags = np.zeros(len(mass_width), np.int32)
    for flag, holds in caveats.items():
        flags += holds * np.int32(flag)
    return flags


def _lacks_errors(evidence: Evidence, stars: Readings) -> Values:
    used = ["teff", "logg", "feh"]
    lacks = np.array(False)
    if evidence is Evidence.LUMINOSITY:
        used.append("luminosity")
    elif evidence is not Evidence.GRAVITY:
        used += ["distance", "av", "ebv"]
        lacks = ~(known(stars["distance"]) | known(stars["parallax_error"]))
    for name in stars.keys() & used:
        lacks = lacks | (known(stars[name]) & ~known(stars[f"{name}_error"]))
    return lacks


def _withhold(estimates: Estimates) -> None:
    """Null what each status says cannot be given."""
    rows = np.flatnonzero(estimates.status)
    if not len(rows):
        return
    status = estimates.status[rows]
    typeless = rows[status != Status.PRE_MAIN_SEQUENCE.value]
    unreal = rows[status == Status.UNLIKE_ANY_STAR.value]
    estimates.values[_MASSES, rows] = np.nan
    estimates.flags[rows] &= ~Flag.MASS_FROM_PRIOR.value
    estimates.values[_PROBABILITIES, typeless] = np.nan
    estimates.star_type[typeless] = NO_CODE
    estimates.values[:, unreal] = np.nan
    estimates.route[unreal] = NO_CODE
    estimates.flags[unreal] &= Flag.LIKELY_BINARY.value
