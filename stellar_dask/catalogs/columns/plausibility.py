"""Columns and cells that cannot be what their names say, with the likely cause."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from stellar_dask.catalogs.cells import Mask
from stellar_dask.catalogs.columns.names import INFRARED_BANDS
from stellar_dask.catalogs.columns.units import Numbers
from stellar_dask.catalogs.layout import Operation, Step
from stellar_dask.catalogs.placeholders import restates_parallax
from stellar_dask.errors import InputError
from stellar_dask.inputs import INPUT_COLUMNS, INPUTS, possible_range

FEWEST_VALUES = 3  # Fewer odd values than this are bad rows, not a bad column.
_EMPTY_SPACE = {name: each.gap for name, each in INPUTS.items() if any(each.gap)}
# Within d parsecs lie about 0.4 d³ stars and brown dwarfs.
_MOST_STARS_PER_PC3 = 1.5
_NEIGHBOURHOOD_PC = 6.0
_LIGHT_YEARS_PER_PC = 3.2616
_SUNS_ABSOLUTE_G = 4.67
_KM_S_PER_AU_YR = 4.74
_LARGEST_ZERO_POINT_MAS = 0.1
_NOT_PARSECS = "in kiloparsecs, or angles from a search or crossmatch"


@dataclass(frozen=True)
class Symptom:
    """A range that a whole column of `name` cannot lie in, and why it might."""

    name: str
    low: float
    high: float
    cause: str
    unit: str = ""
    fewest: int = FEWEST_VALUES


_SYMPTOMS = (
    Symptom("teff", 3.0, 5.4, "logarithms", "dex(K)", fewest=1),
    Symptom("teff", 1.5, 100, "in kK, or have a point between thousands", "kK"),
    Symptom("teff", 0, 100, "in units of the Sun's temperature", "5772 K"),
    Symptom("teff", 2e6, np.inf, "another quantity"),
    Symptom("luminosity", 1e30, np.inf, "in erg/s (or in W)", "erg/s", fewest=1),
    Symptom("luminosity", 1e18, np.inf, "in W (or in erg/s)", "W", fewest=1),
    Symptom("logg", 11, np.inf, "gravities, not their logarithms", "cm/s2"),
    Symptom("feh", 5, np.inf, "absolute abundances, not relative to the Sun's"),
    Symptom("parallax", INPUTS["parallax"].gap[0], np.inf, "in microarcseconds", "uas"),
    Symptom("parallax_error", 0, 5e-4, "in arcseconds, like the parallax", "arcsec"),
    Symptom("distance", 1e-5, 1.25, _NOT_PARSECS, "kpc"),
    Symptom("distance", 1e8, np.inf, "in metres or another small unit", "m"),
    Symptom("phot_g_mean_mag", 35, np.inf, "fluxes"),
    Symptom("bp_rp", 10, np.inf, "magnitudes, not colours"),
)
_CHECKED_ENDINGS = (*(symptom.name for symptom in _SYMPTOMS), "_gspphot", "_upper")


def require_plausible(step: Step, values: Mapping[str, Numbers]) -> None:
    """Check one input of a sample, given all of the sample's `values`."""
    if step.terms[0].is_vouched or not step.name.endswith(_CHECKED_ENDINGS):
        return
    known = values[step.name]
    known = known[np.isfinite(known) & (known != 0) & (known != -1)]
    if not len(known):
        return
    symptom = (
        _by_company(step, known, values)
        or _by_range(step.name, known)
        or _by_crowding(step.name, known)
    )
    if symptom is None:
        return
    fix = "Name"
    if symptom.unit:
        name = step.name.removesuffix("_error")
        fix = f"If so, add --unit '{name}={symptom.unit}'. Otherwise name"
    raise InputError(
        f"column '{step.formula}', taken for {step.name} in "
        f"{INPUT_COLUMNS[step.name].unit}, has values such as {np.median(known):.4g}. "
        f"They may be {symptom.cause}. {fix} another column with "
        f"--column {step.name}=THEIRS, or none with --column {step.name}=."
    )


def is_too_near(step: Step, values: Numbers) -> Mask | None:
    """The rows that lie where there is no star, if any do."""
    if step.name not in _EMPTY_SPACE or step.terms[0].is_vouched:
        return None
    low, high = _EMPTY_SPACE[step.name]
    inside = (values > low) & (values < high)
    return inside if inside.any() else None


def _by_range(name: str, known: Numbers) -> Symptom | None:
    for symptom in _SYMPTOMS:
        if symptom.name == name.removesuffix("_gspphot"):
            inside = (known > symptom.low) & (known < symptom.high)
            if _mostly(inside, len(known), symptom.fewest):
                return symptom
    if name == "luminosity" and known.max() < 8:
        # Whole negative numbers are more likely placeholders.
        negative = np.unique(known[(known < 0) & (known > -8) & (known % 1 != 0)])
        if len(negative) >= max(2, 0.1 * len(known)):
            return Symptom(
                name, 0, 0, "logarithms, as some are negative", "dex(solLum)"
            )
    return None


def _by_company(
    step: Step, known: Numbers, values: Mapping[str, Numbers]
) -> Symptom | None:
    """Faults that only the table's other columns reveal."""
    name = step.name
    others = ("parallax_error", "distance", "luminosity", "logg")
    if name == "parallax" and not any(other in values for other in others):
        # Taken as mas with a typical error, none of these could be answered.
        if known.min() > 0 and _mostly(known < 0.2, len(known)):
            return Symptom(name, 0, 0, "in arcseconds", "arcsec")
    elif name == "distance" and "parallax" in values:
        return _against_parallax(values)
    elif name == "luminosity" and {"parallax", "phot_g_mean_mag"} <= values.keys():
        absolute = values["phot_g_mean_mag"] + 5 * np.log10(values["parallax"] / 100)
        rough = 0.4 * (_SUNS_ABSOLUTE_G - absolute)  # Without dust, or light beyond G.
        is_far_off = np.log10(values[name]) < rough - 0.5
        is_logarithm = is_far_off & (np.abs(values[name] - rough - 0.3) < 0.6)
        if _mostly(is_logarithm, int(np.isfinite(values[name] + rough).sum())):
            cause = "logarithms, as G and the parallax show"
            return Symptom(name, 0, 0, cause, "dex(solLum)")
    elif name.endswith("_upper") and step.operation is Operation.COPY:
        excess = values[name] - values.get(name.removesuffix("_upper"), np.nan)
        if _mostly(excess < 0, int(np.isfinite(excess).sum())):
            cause = "offsets, since they are less than the value; bounds are absolute"
            return Symptom(name, 0, 0, cause)
    return None


def _against_parallax(values: Mapping[str, Numbers]) -> Symptom | None:
    """Why a whole column of distances disagrees with the good parallaxes."""
    distance, parallax = values["distance"], values["parallax"]
    has_both = (distance > 0) & np.isfinite(parallax)
    is_good = has_both & (parallax > 5 * values.get("parallax_error", 0.02))
    distance, expected = distance[is_good], 1000 / parallax[is_good]
    ratio, modulus = distance / expected, 5 * np.log10(expected) - 5
    disagree = "as the parallaxes show"
    if _mostly(np.abs(np.log2(1000 * ratio)) < 1, len(ratio), fewest=1):
        return Symptom("distance", 0, 0, f"in kiloparsecs, {disagree}", "kpc")
    if _mostly(np.abs(ratio / _LIGHT_YEARS_PER_PC - 1) < 0.2, len(ratio), fewest=2):
        return Symptom("distance", 0, 0, f"in light years, {disagree}", "lyr")
    if _mostly(np.abs(distance - modulus) < 0.5, len(ratio), fewest=2):
        return Symptom("distance", 0, 0, f"distance moduli, {disagree}")
    # Towards a far system, the few good parallaxes are those of foreground stars.
    is_typical = 2 * len(ratio) > has_both.sum() and len(np.unique(distance)) > 2
    if _mostly(ratio < 0.05, len(ratio), fewest=20) or (
        is_typical and _mostly(np.abs(np.log2(ratio)) > 1, len(ratio), fewest=5)
    ):
        cause = "angles from a search or crossmatch, as the parallaxes disagree"
        return Symptom("distance", 0, 0, cause)
    return None


def restating_offset_mas(values: Mapping[str, Numbers]) -> float | None:
    """If the distances are only inverse parallaxes, the zero point that they took."""
    distance, parallax = values["distance"], values["parallax"]
    rows = np.isfinite(distance) & (distance != 0) & np.isfinite(parallax)
    width = values.get("distance_upper", np.nan) - values.get("distance_lower", np.nan)
    error = np.abs(values.get("distance_error", width / 2) / distance)[rows]
    own_error = np.abs(values.get("parallax_error", np.inf) / parallax)[rows]
    if not rows.any() or np.count_nonzero(error < own_error / 2) > 0.1 * rows.sum():
        return None  # It knows more than the parallax does.
    distance, parallax = distance[rows], parallax[rows]
    offsets = [0.0]
    if np.ptp(1000 / distance) > _LARGEST_ZERO_POINT_MAS and np.isnan(error).all():
        offsets.append(float(np.median(1000 / distance - parallax)))
    for offset in offsets:
        restates = restates_parallax(distance, parallax, offset)
        fewest = FEWEST_VALUES if offset else 1
        if abs(offset) < _LARGEST_ZERO_POINT_MAS and _mostly(
            restates, len(restates), fewest
        ):
            return offset
    return None


def doubt(name: str, values: Mapping[str, Numbers]) -> str:
    """Why a whole column cannot be the optional input `name`, if it cannot."""
    if name in INFRARED_BANDS and "phot_g_mean_mag" in values:
        colour = values["phot_g_mean_mag"] - values[name]
        reddest = 1.5 + 1.6 * np.nan_to_num(values.get("bp_rp", np.nan), nan=4)
        odd = (colour < -1.5) | (colour > reddest)
        if 2 * np.count_nonzero(odd) > np.count_nonzero(np.isfinite(colour)):
            return "it is too far from G to be an apparent 2MASS magnitude"
    if name in ("pmra", "pmdec") and {"pmra", "pmdec", "parallax"} <= values.keys():
        motion, parallax = np.hypot(values["pmra"], values["pmdec"]), values["parallax"]
        speed = (_KM_S_PER_AU_YR * motion / parallax)[(parallax > 0.5) & (motion > 0)]
        if _mostly(speed < 0.5, len(speed)):
            return (
                "the stars would barely move. If it is in arcseconds a year, add "
                f"--unit {name}=arcsec/yr"
            )
    return ""


def impossible_cells(step: Step, values: Numbers) -> str:
    """Which column gives rows the status impossible_value, if this step's does."""
    if step.name.endswith(("_lower", "_upper")):
        return ""
    low, high = possible_range(step.name)
    rows = ((values < low) | (values > high)) & (values != 0) & (values != -1)
    if (too_near := is_too_near(step, values)) is not None:
        rows |= too_near
    if not rows.any():
        return ""
    row = int(rows.argmax())
    return (
        f"Column '{step.formula}' gives an impossible {step.name}, such as "
        f"{values[row]:.4g} in data row {row + 1}: see the rows with impossible_value."
    )


def _by_crowding(name: str, known: Numbers) -> Symptom | None:
    """More stars next to the Sun than there are, as a thousandfold error puts them."""
    if name not in _EMPTY_SPACE or len(known) < 2 * FEWEST_VALUES:
        return None
    positive = known[known > 0]
    distances_pc = positive if name == "distance" else 1000 / positive
    if 2 * np.count_nonzero(distances_pc < _NEIGHBOURHOOD_PC) <= len(distances_pc):
        return None
    distinct = np.unique(distances_pc)
    near, median, far = np.quantile(distinct, [0.25, 0.5, 0.75])
    is_one_star = far < 1.2 * near  # Measured, or drawn, many times.
    if (
        is_one_star
        or len(distinct) / 2 < FEWEST_VALUES + _MOST_STARS_PER_PC3 * median**3
    ):
        return None
    if name == "distance":
        return Symptom(name, 0, 0, "in kiloparsecs, as so few stars are so near", "kpc")
    return Symptom(name, 0, 0, "in microarcseconds, as so few stars are so near", "uas")


def _mostly(true: Mask, count: float, fewest: int = FEWEST_VALUES) -> bool:
    return bool(np.count_nonzero(true) >= max(fewest, 0.9 * count))
