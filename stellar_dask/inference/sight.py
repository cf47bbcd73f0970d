"""The line of sight: a star's distance and dust, and its light without them."""

import math
from dataclasses import dataclass

import numpy as np

from stellar_dask.inference import dust
from stellar_dask.inference.arrays import (
    Values,
    choose,
    clip,
    known,
    otherwise,
    quadrature,
    ramp,
)
from stellar_dask.inference.readings import (
    AV_PER_EBV,
    Readings,
    error_of,
    parallax_error_mas,
)
from stellar_dask.inference.sequence import COLOUR_RANGE, DwarfSequence

LARGEST_AV = 12.0
PARALLAX_FLOOR_MAS = 0.01  # How much the zero point varies over the sky.
BINARY_RUWE = 1.4
_USUAL_SINE_LATITUDE = 0.3
_THICK_DUST_AV = 0.5


@dataclass(frozen=True)
class Extinction:
    """A_G before the star's own colour is heard. The networks move it by `scale`s."""

    ag: Values
    scale: Values
    is_users: Values
    is_assumed: Values


@dataclass(frozen=True)
class Sight:
    """What the distance and the dust make of a star's magnitude and colour."""

    colour: Values
    absolute_g: Values
    extinction: Extinction
    features: list[Values]
    is_in_range: Values


def line_of_sight(stars: Readings, sequence: DwarfSequence, offset_mas: float) -> Sight:
    g_mag, observed_colour = stars["phot_g_mean_mag"], stars["bp_rp"]
    distance_pc, distance_error = _distance(stars, offset_mas)
    position = dust.sine_of_latitude(stars["ra"], stars["dec"])
    latitude = otherwise(position, _USUAL_SINE_LATITUDE)
    users_av, users_error = _users_av(stars)
    is_users = known(users_av)
    expected = dust.expected_av(distance_pc, latitude)
    av = otherwise(users_av, expected)
    av_error = choose(is_users, users_error, 0.01 + 0.6 * expected)
    colour = observed_colour - dust.COLOUR_EXCESS_PER_AV * av
    ratio = dust.ag_per_av(otherwise(colour, 1.0), av)
    hint = _gspphot_av(stars, sequence, ratio)
    # Behind little dust, GSP-Phot's errors are larger than the dust layer's.
    is_heard = ((expected > _THICK_DUST_AV) | (hint > 2 * _THICK_DUST_AV)) & ~is_users
    hint = choose(is_heard, hint, math.nan)
    ag = ratio * av
    absolute_g = g_mag - 5 * np.log10(distance_pc) + 5 - ag
    is_given = is_users | (is_heard & known(stars["ag_gspphot"]))
    features = [
        np.sqrt(av),
        np.sqrt(av_error),
        is_users,
        known(hint),
        clip(otherwise(hint - av, 0), -5, 8),
        np.sqrt(distance_error),
        # Height above the plane tells of age and metallicity.
        np.log10(clip(distance_pc * latitude, 30, 5000)),
        known(position),
        # Gaia's colours fail at both ends: faint BP is biased, bright stars saturate.
        ramp(g_mag, 15, 22),
        ramp(g_mag, 6, 2),
        ramp(stars["ruwe"], 1.1, 2),
    ]
    is_in_range = (av <= LARGEST_AV) & ~(
        (observed_colour < COLOUR_RANGE[0]) | (observed_colour > COLOUR_RANGE[1])
    )
    extinction = Extinction(ag, av_error + 0.05, is_users, ~is_given)
    return Sight(colour, absolute_g, extinction, features, is_in_range)


def _distance(stars: Readings, offset_mas: float) -> tuple[Values, Values]:
    """In parsecs, with its relative error."""
    parallax = stars["parallax"] - offset_mas
    # A poor astrometric fit has errors up to three times those quoted.
    inflation = clip(stars["ruwe"] * (1 / BINARY_RUWE), 1, 3)
    error = quadrature(parallax_error_mas(stars) * inflation, PARALLAX_FLOOR_MAS)
    is_users = known(stars["distance"])
    relative = choose(is_users, error_of(stars, "distance"), error / parallax)
    return choose(is_users, stars["distance"], 1000 / parallax), clip(relative, 0, 0.6)


def _users_av(stars: Readings) -> tuple[Values, Values]:
    has_av = known(stars["av"])
    av = choose(has_av, stars["av"], stars["ebv"] * AV_PER_EBV)
    error = choose(has_av, error_of(stars, "av"), error_of(stars, "ebv") * AV_PER_EBV)
    return np.maximum(av, 0), error


def _gspphot_av(stars: Readings, sequence: DwarfSequence, ratio: Values) -> Values:
    """GSP-Phot's extinction, or the one that its temperature implies."""
    quoted = stars["ag_gspphot"] / ratio
    if not (known(stars["teff_gspphot"]) & ~known(quoted)).any():
        return quoted
    log_teff = np.log10(stars["teff_gspphot"])
    excess = stars["bp_rp"] - sequence.by_log_teff(log_teff)[0]
    implied = np.maximum(excess * (1 / dust.COLOUR_EXCESS_PER_AV), 0)
    # Cooler than this, colour depends too much on gravity and metallicity.
    return otherwise(quoted, choose(log_teff > math.log10(4200), implied, math.nan))


def users_extinction(stars: Readings, colour: Values) -> Extinction:
    """For evidence that needs none: the user's, or null."""
    av, _ = _users_av(stars)
    ag = dust.ag_per_av(colour, av) * av
    return Extinction(ag, np.array(1, np.float32), np.array(True), np.array(False))
