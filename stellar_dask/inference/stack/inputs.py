"""A catalogue's columns as a model reads them: a checked value, and one error."""

import math
from collections.abc import Mapping

import numpy as np

from stellar_dask.inference.arrays import (
    MISSING,
    Values,
    choose,
    either,
    known,
    otherwise,
)
from stellar_dask.inference.stack.spec import Limits

_ERROR_SUFFIXES = ("_error", "_lower", "_upper")


def input_columns(limits: Mapping[str, Limits]) -> frozenset[str]:
    return frozenset(
        name + suffix
        for name, limit in limits.items()
        for suffix in ("", *_ERROR_SUFFIXES * (limit.typical_error is not None))
    )


def checked_inputs(
    limits: Mapping[str, Limits], columns: Mapping[str, Values]
) -> dict[str, Values]:
    """Every input, NaN if absent, and three masks that say what was wrong with them."""
    inputs = {}
    is_impossible = is_too_uncertain = has_placeholder = np.array(False)
    for name, limit in limits.items():
        value = inputs[name] = columns.get(name, MISSING)
        if limit.typical_error is not None:
            inputs[f"{name}_error"] = MISSING
        if name not in columns:
            continue
        for placeholder in limit.placeholders:
            is_placeholder = value == placeholder
            value = inputs[name] = choose(is_placeholder, math.nan, value)
            has_placeholder = either(has_placeholder, is_placeholder)
        low, high = limit.possible
        is_impossible = either(is_impossible, (value < low) | (value > high))
        if limit.typical_error is not None:
            error, is_nonsense = _one_error(columns, name, value)
            error = error / value if limit.is_relative else error
            is_useless = known(value) & (error > limit.largest_error)
            inputs[name] = choose(is_useless, math.nan, value)
            inputs[f"{name}_error"] = error
            is_impossible = either(is_impossible, is_nonsense)
            is_too_uncertain = either(is_too_uncertain, is_useless)
    return inputs | {
        "is_impossible": np.asarray(is_impossible),
        "is_too_uncertain": np.asarray(is_too_uncertain),
        "has_placeholder": np.asarray(has_placeholder),
    }


def _one_error(
    columns: Mapping[str, Values], name: str, value: Values
) -> tuple[Values, Values]:
    """The error, else half the range of the bounds; and where they make no sense."""
    error, lower, upper = (columns.get(name + end, MISSING) for end in _ERROR_SUFFIXES)
    is_nonsense = known(value) & (error < 0)
    if not (lower.ndim or upper.ndim):
        return error, is_nonsense
    below, above = value - lower, upper - value
    from_bounds = (otherwise(below, above) + otherwise(above, below)) * 0.5
    return otherwise(error, from_bounds), is_nonsense | (below < 0) | (above < 0)
