"""Branch-free array steps. A 0-d array stands for a column that is absent."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

# One value for each star, or one for all of them.
Values = NDArray[Any]
Span = Sequence[float]  # Two numbers.

MISSING: Values = np.array(np.nan, np.float32)
LN_10 = 2.302585092994046


def known(values: Values) -> Values:
    is_number: Values = values == values
    return is_number


def choose(condition: Values, chosen: Values | float, other: Values | float) -> Values:
    """`np.where` for float32, by integer arithmetic: a random mask costs no more."""
    first, second = np.asarray(chosen, np.float32), np.asarray(other, np.float32)
    if condition.all():
        return first
    if not condition.any():
        return second
    base = second.view(np.int32)
    bits: Values = np.subtract(first.view(np.int32), base) * condition + base
    return bits.view(np.float32)


def otherwise(values: Values, fallback: Values | float) -> Values:
    """`values`, with `fallback` in place of NaN."""
    return choose(known(values), values, fallback)


def clip(values: Values, low: float, high: float) -> Values:
    """`np.clip`, but NaN becomes `low`."""
    clipped: Values = np.asarray(values).clip(low, high)
    return np.fmax(clipped, low) if np.isnan(clipped).any() else clipped


def log10(values: Values) -> Values:
    """`np.log10`, which is slower in single precision."""
    return np.asarray(np.log(values) * (1 / LN_10))


def ramp(values: Values, start: float, end: float) -> Values:
    """0 at `start`, 1 at `end`, and flat beyond them."""
    return clip((values - start) * (1 / (end - start)), 0, 1)


def power_of_ten(exponent: Values, out: Values | None = None) -> Values:
    power: Values = np.exp(np.multiply(exponent, LN_10, out=out), out=out)
    return power


def quadrature(first: Values, second: Values | float) -> Values:
    """`np.hypot`, which is several times slower."""
    total: Values = np.sqrt(first * first + second * second)
    return total


def soft_log(values: Values, scale: float) -> Values:
    """Linear within `scale` of 0 and logarithmic beyond; cheaper than `np.arcsinh`."""
    return np.asarray(np.copysign(np.log(np.abs(values) * (1 / scale) + 1), values))


def within(values: Values, limits: Span) -> Values:
    is_within: Values = (values >= limits[0]) & (values <= limits[1])
    return is_within


def interpolate(table: Values, span: Span, values: Values) -> list[Values]:
    """Each row of `table`: a function on an even grid over `span`, flat beyond it."""
    position = ramp(values, *span) * (table.shape[1] - 1.001)
    floor = np.floor(position)
    index, fraction = floor.astype(np.intp), position - floor
    curves = []
    for row in table:
        left = row.take(index)
        curves.append(left + (row[1:].take(index) - left) * fraction)
    return curves


# NumPy's logic between a mask and a single value is many times slower than between
# two masks, and a column that is absent gives a single value.
def either(*masks: Values) -> Values:
    if any(mask.ndim == 0 and mask for mask in masks):
        return np.array(True)
    whole = [mask for mask in masks if mask.ndim]
    return functools.reduce(operator.or_, whole) if whole else np.array(False)


def both(*masks: Values) -> Values:
    if any(mask.ndim == 0 and not mask for mask in masks):
        return np.array(False)
    whole = [mask for mask in masks if mask.ndim]
    return functools.reduce(operator.and_, whole) if whole else np.array(True)


def first_that_holds(rows: int, *cases: tuple[Values, int]) -> Values:
    """The code of each row's first true case, or 0."""
    codes = np.zeros(rows, np.int8)
    for holds, code in reversed(cases):
        if holds.ndim:
            codes += (np.int8(code) - codes) * holds.view(np.int8)
        elif holds:
            codes.fill(code)
    return codes
