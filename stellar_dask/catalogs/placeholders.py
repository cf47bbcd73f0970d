"""Numbers that stand in for a missing measurement, told by the input they are in."""

from collections.abc import Mapping

import numpy as np

from stellar_dask.catalogs.cells import Mask
from stellar_dask.catalogs.columns.names import INFRARED_BANDS, OPTIONAL
from stellar_dask.catalogs.columns.units import Numbers
from stellar_dask.catalogs.layout import Operation, Step
from stellar_dask.inputs import INPUTS, possible_range

_MAGNITUDE = (0.0, -1.0)
# The model itself knows 0 and -1 in a temperature, a luminosity or a distance.
_PLACEHOLDERS = {
    **dict.fromkeys(
        ("phot_g_mean_mag", "phot_rp_mean_mag", *INFRARED_BANDS), _MAGNITUDE
    ),
    **dict.fromkeys(("ruwe", "phot_bp_rp_excess_factor"), _MAGNITUDE),
    **dict.fromkeys(("bp_rp", "logg", "av", "ebv"), (-1.0,)),
    **{each.error_name: (-1.0,) for each in INPUTS.values() if each.error_name},
    "distance": (-1000.0,),  # The inverse of a parallax of -1.
}
# These can be measurements, but then they have an error.
_UNLESS_MEASURED = {"parallax": (0.0, -1.0), "pmra": (0.0,), "pmdec": (0.0,)}
_LARGEST_INFRARED_ERROR_MAG = 1.0  # 2MASS marks an upper limit with none, or with 9.99.


def blanked(values: Numbers, rows: Mask) -> Numbers:
    return np.where(rows, values.dtype.type(np.nan), values) if rows.any() else values


def _among(values: Numbers, marks: tuple[float, ...]) -> Mask:
    if not len(values) or not np.fmin.reduce(values) <= max(marks):
        return np.zeros(0, np.bool_)
    found: Mask = np.logical_or.reduce([values == mark for mark in marks])
    return found


def without_placeholders(step: Step, raw: Numbers) -> Numbers:
    """One of the step's columns, still in its own unit."""
    marks = _PLACEHOLDERS.get(step.name) if step.operation is Operation.COPY else None
    is_log_teff = step.name == "teff" and step.terms[0].conversion.from_log
    if is_log_teff or step.operation is Operation.DIFFERENCE:
        marks = _MAGNITUDE
    return blanked(raw, _among(raw, marks)) if marks else raw


def only_measured(values: Mapping[str, Numbers]) -> dict[str, Numbers]:
    """Without what a row's errors show to be no measurement, or no star could have."""
    kept = dict(values)
    for name in OPTIONAL & kept.keys():
        low, high = possible_range(name)
        each = kept[name]
        if len(each) and (np.fmin.reduce(each) < low or np.fmax.reduce(each) > high):
            kept[name] = blanked(each, (each < low) | (each > high))
    for name in _UNLESS_MEASURED.keys() & kept.keys():
        rows = _among(kept[name], _UNLESS_MEASURED[name])
        if rows.any():
            error = kept.get(INPUTS[name].error_name, np.float32(0))
            kept[name] = blanked(kept[name], rows & ~(error > 0))
    for name in kept.keys() & set(INFRARED_BANDS):
        if (errors := kept.get(INPUTS[name].error_name)) is not None:
            kept[name] = blanked(kept[name], ~(errors < _LARGEST_INFRARED_ERROR_MAG))
    return kept


def restates_parallax(distance: Numbers, parallax: Numbers, offset_mas: float) -> Mask:
    """The rows whose distance is the inverse parallax, to within rounding."""
    restates: Mask = np.abs(1000 / distance - parallax - offset_mas) <= (
        0.01 * np.abs(parallax) + 0.006
    )
    return restates
