"""The eight types, defined by mass, gravity and luminosity."""

import numpy as np

from stellar_dask.inference.arrays import Values
from stellar_dask.inference.laws import log_luminosity_of, logg_of
from stellar_dask.schema import StarType

HYDROGEN_BURNING_MASS = 0.075
LARGEST_RED_DWARF_MASS = 0.6
WHITE_DWARF_LOGG = 6.5
GIANT_LOGG = 3.4
SUPERGIANT_LOG_LUMINOSITY = 3.8


def physical_type(log_mass: Values, log_radius: Values, log_teff: Values) -> Values:
    logg = logg_of(log_mass, log_radius)
    log_luminosity = log_luminosity_of(log_radius, log_teff)
    # The main sequence ends at a lower gravity in hotter stars.
    last_dwarf_logg = np.interp(log_teff, np.log10([6500, 8500]), [4.0, 3.7])
    # The brightest stars observed are fainter when cool (Humphreys-Davidson limit).
    hypergiant = np.interp(log_teff, np.log10([4500, 10000]), [5.33, 5.6])
    is_giant = logg < GIANT_LOGG
    cases = {
        StarType.WHITE_DWARF: logg > WHITE_DWARF_LOGG,
        StarType.BROWN_DWARF: log_mass < np.log10(HYDROGEN_BURNING_MASS),
        StarType.HYPERGIANT: is_giant & (log_luminosity > hypergiant),
        StarType.SUPERGIANT: is_giant & (log_luminosity > SUPERGIANT_LOG_LUMINOSITY),
        StarType.GIANT: is_giant,
        StarType.RED_DWARF: log_mass < np.log10(LARGEST_RED_DWARF_MASS),
        StarType.SUBGIANT: logg < last_dwarf_logg,
    }
    return np.select(list(cases.values()), list(cases), StarType.MAIN_SEQUENCE)
