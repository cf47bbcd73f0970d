"""Gaia source ids: exact, or null and flagged, but never rounded."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stellar_dask.arrow import arrow_array
from stellar_dask.catalogs import cells
from stellar_dask.catalogs.cells import Mask

# Also '123 and ="123", which is how people shield ids from a spreadsheet.
ID_TEXT = r"""(?i:gaia[ _]*(?:e?dr[1-4])?[ _]+|'|=")?\+?(\d{1,19})(?:[.,]0*|")?"""
_SPREADSHEET_DIGITS = 15
_LONG = 10**_SPREADSHEET_DIGITS


def source_ids(array: pa.Array, rounded: bool = False) -> tuple[pa.Array, Mask | None]:
    """The ids as int64, and which were lost to rounding or unreadable, if any were.

    `rounded` says that the column's long ids have been through floating point.
    """
    lost = None
    if cells.is_text(array.type):
        array, lost = _from_text(array)
    elif pa.types.is_floating(array.type):
        array, lost = _from_floats(array)
    array = array.cast(pa.int64(), safe=False)
    values = cells.raw_values(array)
    if not rounded and (not len(values) or values.min() >= 0):
        return array, lost
    valid = cells.validity(array) & (values >= 0)  # Such as -9999: no match.
    if rounded:
        long = valid & (values >= _LONG)
        valid &= ~long
        lost = long if lost is None else lost | long
    return arrow_array(values, valid), lost


def _from_text(array: pa.Array) -> tuple[pa.Array, Mask]:
    text = cells.filled_text(array)
    text = cells.where(~cells.matches(text, r"-\d+(\.0*)?"), text)
    digits = pc.replace_substring_regex(
        cells.where(cells.matches(text, ID_TEXT), text), f"^{ID_TEXT}$", r"\1"
    ).cast(pa.uint64())
    values = cells.raw_values(digits).view(np.int64)
    valid = cells.validity(digits) & (values >= 0)
    return arrow_array(values, valid), cells.validity(text) & ~valid


def _from_floats(array: pa.Array) -> tuple[pa.Array, Mask]:
    values, _ = cells.numbers(array)
    exact_below = 2.0 ** (np.finfo(f"f{array.type.byte_width}").nmant + 1)
    exact = (np.abs(values) < exact_below) & (values == np.floor(values))
    ids = np.where(exact, values, 0).astype(np.int64)
    return arrow_array(ids, exact), ~exact & ~np.isnan(values)


def are_names(sample: pa.Array) -> bool:
    """Whether a column taken for ids holds only other text, such as `KIC 123`."""
    if not cells.is_text(sample.type):
        return False
    text = cells.filled_text(sample)
    is_id = cells.matches(text, rf"{ID_TEXT}|[-+]?[\d.,]+([eE][-+]?\d+)?")
    return bool(text.null_count < len(text) and not is_id.any())


def are_rounded(sample: pa.Array) -> bool:
    """Whether ids that look whole bear the marks of a spreadsheet or of a float."""
    ids, _ = source_ids(sample)
    values = cells.raw_values(ids)[cells.validity(ids)]
    long = np.sort(values[values >= _LONG])
    if not len(long):
        return False
    long = long[np.diff(long, prepend=0) > 0]  # Quicker than np.unique.
    digits = np.searchsorted(10 ** np.arange(19), long, side="right")
    is_cut = (long % 10 ** (digits - _SPREADSHEET_DIGITS) == 0).all()
    if is_cut and (long % 10 ** (digits - 4)).any():
        # A real id is a multiple of 128, and one in 625 ends in four zeros.
        return bool((digits - _SPREADSHEET_DIGITS).sum() >= 8 or (long % 128).any())
    spacing = np.spacing(long.astype(np.float64)).astype(np.int64).clip(1)
    if (long % spacing).any():
        return False
    if cells.is_text(sample.type) and cells.matches(sample, r".*\d[.,]0*\s*").any():
        return True
    # Only chance lets a float hold an id above 2^60. Rounding leaves the float's last
    # bit set in half of them, which ids that are merely round numbers do not.
    huge = spacing > 128
    last_bits = (long[huge] // spacing[huge]) % 2
    return bool(len(last_bits) >= 24 and 0.2 < last_bits.mean() < 0.8)
