"""What the networks are shown, and the physical first guesses that they correct.

Logarithms are decimal; temperatures are in K and all else in solar units. The same
code describes simulated stars in training and real ones afterwards.
"""

import math
from dataclasses import dataclass

import numpy as np

from stellar_dask.batches import Floats
from stellar_dask.inference import dust
from stellar_dask.inference.arrays import (
    Curves,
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
from stellar_dask.inference.triage import Evidence

SUN_LOG_TEFF = math.log10(5772)
SUN_LOGG = 4.438

# Training fills these ranges, with stars or with rows known to be none.
COLOUR_RANGE = (-1.0, 8.0)
LOG_TEFF_RANGE = (2.4, 5.3)
LOG_RADIUS_RANGE = (-2.8, 3.6)
LARGEST_AV = 12.0

GSPPHOT_TEFF_ERROR = 0.04  # Its real scatter, several times the quoted error.
PARALLAX_FLOOR_MAS = 0.01  # How much the zero point varies over the sky.
BINARY_RUWE = 1.4
_USUAL_SINE_LATITUDE = 0.3
_THICK_DUST_AV = 0.5


@dataclass(frozen=True)
class DwarfSequence:
    """The main sequence, as a reference from which stars depart.

    `surface` is log R + M_G / 5, which by Stefan-Boltzmann depends on temperature.
    """

    by_colour: Curves  # log Teff, surface, log R
    by_log_teff: Curves  # colour, surface, log R


@dataclass(frozen=True)
class Extinction:
    """A_G before the star's own colour is heard. The networks move it by `scale`s."""

    ag: Values
    scale: Values
    is_users: Values
    is_assumed: Values


@dataclass(frozen=True)
class Description:
    """A block of stars with the same evidence."""

    features: list[Values]
    log_teff: Values
    log_radius: Values  # From Stefan-Boltzmann, or from gravity at one solar mass.
    is_in_range: Values
    extinction: Extinction

    def matrix(self, stars: int) -> Floats:
        """A row for each feature, and a last row of ones."""
        matrix = np.empty((len(self.features) + 1, stars), np.float32)
        for row, feature in enumerate(self.features):
            matrix[row] = feature
        matrix[-1] = 1
        return matrix


def describe(
    evidence: Evidence, stars: Readings, sequence: DwarfSequence, offset_mas: float
) -> Description:
    if evidence is Evidence.LUMINOSITY:
        return _from_luminosity(stars, sequence)
    if evidence is Evidence.GRAVITY:
        return _from_gravity(stars, sequence)
    sight = _line_of_sight(stars, sequence, offset_mas)
    if evidence is Evidence.SPECTRUM:
        return _from_spectrum(stars, sequence, sight)
    return _from_photometry(stars, sequence, sight)


def adopted_teff(stars: Readings) -> Values:
    """The user's temperature, else GSP-Phot's, which serves only without a colour."""
    return otherwise(stars["teff"], stars["teff_gspphot"])


def gravity_weight(stars: Readings) -> Values:
    """1 for a gravity from seismology or eclipses, falling to 0 for none."""
    ratio = error_of(stars, "logg") * (1 / 0.06)
    return choose(known(stars["logg"]), 1 / (1 + ratio * ratio), 0)


@dataclass(frozen=True)
class _Sight:
    """What the distance and the dust make of a star's magnitude and colour."""

    colour: Values
    absolute_g: Values
    extinction: Extinction
    features: list[Values]
    is_in_range: Values


def _line_of_sight(
    stars: Readings, sequence: DwarfSequence, offset_mas: float
) -> _Sight:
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
    return _Sight(colour, absolute_g, extinction, features, is_in_range)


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


def _from_photometry(
    stars: Readings, sequence: DwarfSequence, sight: _Sight
) -> Description:
    log_teff, surface, dwarf_log_radius = sequence.by_colour(sight.colour)
    log_radius = surface - 0.2 * sight.absolute_g
    features = [
        *_place(log_teff, log_radius, dwarf_log_radius),
        sight.colour,
        sight.absolute_g,
        *sight.features,
    ]
    is_in_range = sight.is_in_range & _within(log_radius, LOG_RADIUS_RANGE)
    return Description(features, log_teff, log_radius, is_in_range, sight.extinction)


def _from_spectrum(
    stars: Readings, sequence: DwarfSequence, sight: _Sight
) -> Description:
    has_colour = known(sight.colour)
    teff = choose(has_colour, stars["teff"], adopted_teff(stars))
    has_teff = known(teff)
    colour_log_teff = sequence.by_colour(sight.colour)[0]
    log_teff = choose(has_teff, np.log10(teff), colour_log_teff)
    expected_colour, surface, dwarf_log_radius = sequence.by_log_teff(log_teff)
    log_radius = surface - 0.2 * sight.absolute_g
    excess = otherwise(sight.colour - expected_colour, 0)
    features = [
        *_place(log_teff, log_radius, dwarf_log_radius),
        otherwise(sight.colour, expected_colour),
        sight.absolute_g,
        has_colour,
        has_teff,
        choose(has_teff, np.sqrt(_teff_error(stars)), 0.6),
        clip(excess, -3, 3),
        np.tanh(5 * excess),
        *_metallicity(stars),
        *_gravity(stars, log_radius),
        *sight.features,
    ]
    is_in_range = (
        sight.is_in_range
        & _within(log_radius, LOG_RADIUS_RANGE)
        & _within(log_teff, LOG_TEFF_RANGE)
    )
    return Description(features, log_teff, log_radius, is_in_range, sight.extinction)


def _from_luminosity(stars: Readings, sequence: DwarfSequence) -> Description:
    log_teff = np.log10(adopted_teff(stars))
    log_luminosity = np.log10(stars["luminosity"])
    log_radius = 0.5 * log_luminosity - 2 * (log_teff - SUN_LOG_TEFF)
    colour, _, dwarf_log_radius = sequence.by_log_teff(log_teff)
    features = [
        *_place(log_teff, log_radius, dwarf_log_radius),
        colour,
        log_luminosity,
        np.sqrt(_teff_error(stars)),
        np.sqrt(error_of(stars, "luminosity")),
        *_metallicity(stars),
        *_gravity(stars, log_radius),
    ]
    is_in_range = _within(log_radius, LOG_RADIUS_RANGE) & _within(
        log_teff, LOG_TEFF_RANGE
    )
    extinction = _users_extinction(stars, colour)
    return Description(features, log_teff, log_radius, is_in_range, extinction)


def _from_gravity(stars: Readings, sequence: DwarfSequence) -> Description:
    log_teff = np.log10(stars["teff"])
    log_radius = 0.5 * (SUN_LOGG - stars["logg"])
    colour, _, dwarf_log_radius = sequence.by_log_teff(log_teff)
    features = [
        *_place(log_teff, log_radius, dwarf_log_radius),
        colour,
        np.sqrt(_teff_error(stars)),
        np.sqrt(error_of(stars, "logg")),
        *_metallicity(stars),
    ]
    is_in_range = _within(log_teff, LOG_TEFF_RANGE)
    extinction = _users_extinction(stars, colour)
    return Description(features, log_teff, log_radius, is_in_range, extinction)


def _place(
    log_teff: Values, log_radius: Values, dwarf_log_radius: Values
) -> list[Values]:
    """Where the star lies in the HR diagram, magnified around the main sequence."""
    height = np.tanh(3 * (log_radius - dwarf_log_radius))
    return [log_teff, np.tanh(10 * (log_teff - 3.72)), log_radius, height]


def _teff_error(stars: Readings) -> Values:
    return choose(known(stars["teff"]), error_of(stars, "teff"), GSPPHOT_TEFF_ERROR)


def _metallicity(stars: Readings) -> list[Values]:
    has_feh = known(stars["feh"])
    return [
        has_feh,
        clip(otherwise(stars["feh"], 0), -2.5, 0.7),
        choose(has_feh, error_of(stars, "feh"), 0.6),
    ]


def _gravity(stars: Readings, log_radius: Values) -> list[Values]:
    has_logg = known(stars["logg"])
    log_mass = clip(otherwise(stars["logg"] - SUN_LOGG + 2 * log_radius, 0), -4, 4)
    weight = gravity_weight(stars)
    error = choose(has_logg, np.sqrt(error_of(stars, "logg")), 1)
    return [has_logg, error, weight, log_mass, weight * log_mass]


def _users_extinction(stars: Readings, colour: Values) -> Extinction:
    """For evidence that needs none: the user's, or null."""
    av, _ = _users_av(stars)
    ag = dust.ag_per_av(colour, av) * av
    return Extinction(ag, np.array(1, np.float32), np.array(True), np.array(False))


def _within(values: Values, limits: tuple[float, float]) -> Values:
    is_within: Values = (values >= limits[0]) & (values <= limits[1])
    return is_within
