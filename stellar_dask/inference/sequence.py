"""The main sequence, and the part of the HR diagram that the model spans."""

from dataclasses import dataclass

from stellar_dask.inference.arrays import Curves

# Training fills these ranges, with stars or with rows known to be none.
COLOUR_RANGE = (-1.0, 8.0)
LOG_TEFF_RANGE = (2.4, 5.3)
LOG_RADIUS_RANGE = (-2.8, 3.6)


@dataclass(frozen=True)
class DwarfSequence:
    """The main sequence, as a reference from which stars depart.

    `surface` is log R + M_G / 5, which by Stefan-Boltzmann depends on temperature.
    """

    by_colour: Curves  # log Teff, surface, log R
    by_log_teff: Curves  # colour, surface, log R
