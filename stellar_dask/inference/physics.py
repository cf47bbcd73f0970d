"""Gravity and Stefan-Boltzmann's law in decimal logarithms: K, cgs and solar units."""

import math

from stellar_dask.inference.arrays import Values

SUN_LOG_TEFF = math.log10(5772)
SUN_LOGG = 4.438
SUN_LOG_DENSITY = math.log10(1.410)


def logg_of(log_mass: Values, log_radius: Values) -> Values:
    logg: Values = SUN_LOGG + log_mass - 2 * log_radius
    return logg


def log_mass_of(logg: Values, log_radius: Values) -> Values:
    log_mass: Values = logg - SUN_LOGG + 2 * log_radius
    return log_mass


def log_luminosity_of(log_radius: Values, log_teff: Values) -> Values:
    log_luminosity: Values = 2 * log_radius + 4 * (log_teff - SUN_LOG_TEFF)
    return log_luminosity


def log_radius_of(log_luminosity: Values, log_teff: Values) -> Values:
    log_radius: Values = 0.5 * log_luminosity - 2 * (log_teff - SUN_LOG_TEFF)
    return log_radius
