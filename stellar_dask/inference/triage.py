"""Which inputs answer each row, or why none can."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from stellar_dask.inference.arrays import Values, known
from stellar_dask.inference.readings import Checked, Readings, parallax_error_mas
from stellar_dask.schema import Status

LEAST_PARALLAX_SNR = 5.0

# In crowded fields faint sources get large, false parallaxes with large errors.
_SPURIOUS_FAINTER_THAN_G = 18.0
_SPURIOUS_ERROR_MAS = 0.6
_SPURIOUS_BELOW_SNR = 20.0


class Evidence(IntEnum):
    """The sets of inputs that have networks of their own."""

    PHOTOMETRY = 0  # G, colour and distance alone: most of Gaia, and the cheapest.
    SPECTRUM = 1  # G and distance, with a temperature, gravity or metallicity.
    LUMINOSITY = 2
    GRAVITY = 3


@dataclass(frozen=True)
class Triage:
    """`evidence` means something only where `status` is `ok`."""

    status: Values
    evidence: Values


def triage(checked: Checked, offset_mas: float, rows: int) -> Triage:
    readings = checked.readings
    has_g, has_colour = known(readings["phot_g_mean_mag"]), known(readings["bp_rp"])
    has_teff, has_logg = known(readings["teff"]), known(readings["logg"])
    has_temperature = has_teff | known(readings["teff_gspphot"])
    has_distance, has_parallax = (known(readings[n]) for n in ("distance", "parallax"))
    is_measured, is_spurious = _judge_parallax(readings, offset_mas)
    is_placed = _either(has_distance, is_measured & ~is_spurious)

    by_luminosity = _both(known(readings["luminosity"]), has_temperature)
    by_magnitude = has_g & is_placed & _either(has_colour, has_temperature)
    by_gravity = _both(has_teff, has_logg)
    has_spectrum = _either(has_teff | has_logg | known(readings["feh"]), ~has_colour)
    evidence = _first_that_holds(
        rows,
        (by_luminosity, Evidence.LUMINOSITY),
        (~by_magnitude, Evidence.GRAVITY),
        (has_spectrum, Evidence.SPECTRUM),
    )
    status = _first_that_holds(
        rows,
        (checked.is_impossible, Status.IMPOSSIBLE_VALUE),
        (_either(by_luminosity | by_gravity, by_magnitude), Status.OK),
        (checked.is_too_uncertain, Status.TOO_UNCERTAIN),
        (~_either(has_distance, has_g | has_parallax), Status.TOO_FEW_INPUTS),
        (~_either(has_distance, has_parallax), Status.NO_PARALLAX),
        (~has_g, Status.NO_MAGNITUDE),
        (~_either(has_distance, is_measured), Status.POOR_PARALLAX),
        (~is_placed, Status.SPURIOUS_PARALLAX),
        (np.array(True), Status.NO_COLOUR),
    )
    return Triage(status, evidence)


def _judge_parallax(readings: Readings, offset_mas: float) -> tuple[Values, Values]:
    # The ratio is the catalogue's own parallax_over_error, so that users can check it.
    parallax, error = readings["parallax"], parallax_error_mas(readings)
    is_measured = (parallax >= LEAST_PARALLAX_SNR * error) & (
        parallax > max(offset_mas, 0)
    )
    is_spurious = (
        (readings["phot_g_mean_mag"] > _SPURIOUS_FAINTER_THAN_G)
        & (error > _SPURIOUS_ERROR_MAS)
        & (parallax < _SPURIOUS_BELOW_SNR * error)
    )
    return is_measured, is_spurious


# NumPy's logic between a mask and a single value is many times slower than between
# two masks, and a column that is absent gives a single value.
def _either(first: Values, second: Values) -> Values:
    if first.ndim == 0:
        return first if first else second
    return _either(second, first) if second.ndim == 0 else first | second


def _both(first: Values, second: Values) -> Values:
    return ~_either(~first, ~second)


def _first_that_holds(rows: int, *cases: tuple[Values, IntEnum]) -> Values:
    """The code of each row's first true case, or 0."""
    codes = np.zeros(rows, np.int8)
    for holds, code in reversed(cases):
        if holds.ndim:
            codes += (np.int8(code) - codes) * holds.view(np.int8)
        elif holds:
            codes.fill(code)
    return codes
