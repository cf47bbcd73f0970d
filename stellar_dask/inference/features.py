"""What the networks are shown, and the physical first guesses that they correct.

Logarithms are decimal; temperatures are in K and all else in solar units. The same
code describes simulated stars in training and real ones afterwards.
"""

from dataclasses import dataclass

import numpy as np

from stellar_dask.batches import Floats
from stellar_dask.inference.arrays import Values, choose, clip, known, otherwise
from stellar_dask.inference.physics import SUN_LOGG, log_mass_of, log_radius_of
from stellar_dask.inference.readings import Readings, error_of
from stellar_dask.inference.sequence import (
    LOG_RADIUS_RANGE,
    LOG_TEFF_RANGE,
    DwarfSequence,
)
from stellar_dask.inference.sight import (
    Extinction,
    Sight,
    line_of_sight,
    users_extinction,
)
from stellar_dask.inference.triage import Evidence

GSPPHOT_TEFF_ERROR = 0.04  # Its real scatter, several times the quoted error.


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
    sight = line_of_sight(stars, sequence, offset_mas)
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


def _from_photometry(
    stars: Readings, sequence: DwarfSequence, sight: Sight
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
    stars: Readings, sequence: DwarfSequence, sight: Sight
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
    log_radius = log_radius_of(log_luminosity, log_teff)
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
    extinction = users_extinction(stars, colour)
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
    extinction = users_extinction(stars, colour)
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
    log_mass = clip(otherwise(log_mass_of(stars["logg"], log_radius), 0), -4, 4)
    weight = gravity_weight(stars)
    error = choose(has_logg, np.sqrt(error_of(stars, "logg")), 1)
    return [has_logg, error, weight, log_mass, weight * log_mass]


def _within(values: Values, limits: tuple[float, float]) -> Values:
    is_within: Values = (values >= limits[0]) & (values <= limits[1])
    return is_within
