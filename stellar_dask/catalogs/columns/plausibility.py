"""Columns and cells that cannot be what their names say, with the likely cause."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from stellar_dask.catalogs.cells import Mask
from stellar_dask.catalogs.columns.units import Numbers
from stellar_dask.catalogs.layout import Operation, Step
from stellar_dask.errors import InputError
from stellar_dask.inputs import INPUT_COLUMNS, INPUTS

FEWEST_VALUES = 3  # Fewer odd values than this are bad rows, not a bad column.
_EMPTY_SPACE = {name: each.gap for name, each in INPUTS.items() if any(each.gap)}
# Within d parsecs lie about 0.4 d³ stars and brown dwarfs.
_MOST_STARS_PER_PC3 = 1.5
_NEIGHBOURHOOD_PC = 6.0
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


def require_plausible(step: Step, values: Mapping[str, Numbers]) -> None:
    """Check one input of a sample, given all of the sample's `values`."""
    known = values[step.name]
    known = known[np.isfinite(known) & (known != 0)]
    if not len(known) or step.terms[0].is_vouched:
        return
    symptom = (
        _by_range(step.name, known)
        or _by_company(step, known, values)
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
        is_good = values["parallax"] > 5 * values.get("parallax_error", 0.02)
        product = (values[name] * values["parallax"])[is_good & (values[name] > 0)]
        is_kpc = _mostly((product > 0.5) & (product < 2), len(product))
        if is_kpc or _mostly(product < 50, len(product), fewest=20):
            cause = f"{_NOT_PARSECS}, as the parallaxes disagree with them"
            return Symptom(name, 0, 0, cause, "kpc")
    elif name.endswith("_upper") and step.operation is Operation.COPY:
        excess = values[name] - values.get(name.removesuffix("_upper"), np.nan)
        if _mostly(excess < 0, int(np.isfinite(excess).sum())):
            cause = "offsets, since they are less than the value; bounds are absolute"
            return Symptom(name, 0, 0, cause)
    return None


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
