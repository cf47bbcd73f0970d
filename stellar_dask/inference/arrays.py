"""Branch-free array steps. A 0-d array stands for a column that is absent."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

# One value for each star, or one for all of them.
Values = NDArray[Any]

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
    """`np.clip` without its overhead; NaN becomes `low`."""
    clipped: Values = np.fmin(np.fmax(values, low), high)
    return clipped


def ramp(values: Values, start: float, end: float) -> Values:
    """0 at `start`, 1 at `end`, and flat beyond them."""
    return clip((values - start) * (1 / (end - start)), 0, 1)


def power_of_ten(exponent: Values) -> Values:
    power: Values = np.exp(exponent * LN_10)
    return power


def quadrature(first: Values, second: Values | float) -> Values:
    """`np.hypot`, which is several times slower."""
    total: Values = np.sqrt(first * first + second * second)
    return total


@dataclass(frozen=True)
class Curves:
    """Functions of one variable, tabulated on an even grid and flat beyond it."""

    start: float
    stop: float
    table: NDArray[np.float32]  # A row for each function.

    def __call__(self, values: Values) -> list[Values]:
        steps = self.table.shape[1] - 1
        position = ramp(values, self.start, self.stop) * (steps - 0.001)
        floor = np.floor(position)
        index, fraction = floor.astype(np.intp), position - floor
        curves = []
        for row in self.table:
            left = row.take(index)
            curves.append(left + (row[1:].take(index) - left) * fraction)
        return curves
