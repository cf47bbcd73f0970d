"""The extinction to expect when none is given: a smooth layer of Galactic dust."""

import math

import numpy as np

from stellar_dask.inference.arrays import Values, clip

AV_PER_PC = 0.7e-3
SCALE_HEIGHT_PC = 125.0
BUBBLE_RADIUS_PC = 60.0  # The Sun sits in a cavity.
COLOUR_EXCESS_PER_AV = 0.41  # E(BP-RP) / A_V of a Sun-like star.

_POLE_RA, _POLE_DEC = math.radians(192.85948), math.radians(27.12825)
_RADIANS = math.pi / 180
# No star that Gaia places well lies behind more of the layer than this.
_LONGEST_PATH_PC = 5000.0


def sine_of_latitude(ra_deg: Values, dec_deg: Values) -> Values:
    """|sin b|, for Galactic latitude b."""
    dec = dec_deg * _RADIANS
    along = np.cos(dec) * np.cos(ra_deg * _RADIANS - _POLE_RA)
    sine: Values = np.abs(
        np.sin(dec) * math.sin(_POLE_DEC) + along * math.cos(_POLE_DEC)
    )
    return sine


def expected_av(distance_pc: Values, sine_latitude: Values) -> Values:
    """The median A_V towards a star."""
    climb = np.fmax(sine_latitude, 0.005) * (1 / SCALE_HEIGHT_PC)
    path = clip(distance_pc, BUBBLE_RADIUS_PC, _LONGEST_PATH_PC)
    column_pc = (np.exp(climb * -BUBBLE_RADIUS_PC) - np.exp(-climb * path)) / climb
    # Molecular clouds add to the few degrees nearest the plane.
    clouds = 1 + 0.6 * np.exp(sine_latitude * (-1 / 0.06))
    av: Values = np.fmax(column_pc, 0) * clouds * AV_PER_PC
    return av


def ag_per_av(intrinsic_colour: Values, av: Values) -> Values:
    """A_G / A_V: the leading terms of Gaia's EDR3 extinction law."""
    colour = clip(intrinsic_colour, -0.3, 3.0)
    ratio: Values = 0.996 + colour * (0.014 * colour - 0.158) - 0.019 * np.fmin(av, 8)
    return ratio
