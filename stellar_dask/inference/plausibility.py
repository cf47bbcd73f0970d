"""A last check: an answer that contradicts itself is no answer.

Odd combinations of inputs, each possible alone, can lie far from any simulated row.
The networks' outputs then stop agreeing with one another.
"""

import numpy as np

from stellar_dask.inference.arrays import Values, known
from stellar_dask.inference.physics import logg_of
from stellar_dask.inference.readings import Readings, error_of
from stellar_dask.schema import StarType

# The least and greatest mass, then radius. They overlap widely, because a median near
# a boundary may fall on its other side, and young stars are large for their type.
_LIMITS = {
    StarType.BROWN_DWARF: (0.003, 0.085, 0.05, 1.2),
    StarType.RED_DWARF: (0.06, 0.75, 0.06, 3.5),
    StarType.WHITE_DWARF: (0.12, 1.44, 0.002, 0.06),
    StarType.MAIN_SEQUENCE: (0.45, 120, 0.4, 30),
    StarType.SUBGIANT: (0.6, 120, 1, 40),
    StarType.GIANT: (0.5, 15, 2, 700),
    StarType.SUPERGIANT: (0.6, 60, 7, 2500),
    StarType.HYPERGIANT: (7, 120, 15, 3000),
}
_LOG_LIMITS = np.log10([_LIMITS[kind] for kind in StarType]).T.astype(np.float32).copy()
_LARGEST_DISCORD_DEX = 0.8


def fits_type(star_type: Values, log_mass: Values, log_radius: Values) -> Values:
    index = star_type.astype(np.intp)
    lightest, heaviest, smallest, largest = (row.take(index) for row in _LOG_LIMITS)
    fits: Values = (lightest < log_mass) & (log_mass < heaviest)
    fits &= (smallest < log_radius) & (log_radius < largest)
    return fits


def defies_gravity(stars: Readings, log_mass: Values, log_radius: Values) -> Values:
    """Whether the user's log g rules the answer out."""
    if not known(stars["logg"]).any():
        return np.zeros(len(log_mass), bool)
    discord = np.abs(logg_of(log_mass, log_radius) - stars["logg"])
    defies: Values = discord > _LARGEST_DISCORD_DEX + 3 * error_of(stars, "logg")
    return defies
