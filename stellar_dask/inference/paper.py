"""Models of the recipe `paper`: the two stacks of Moya & López-Sastre 2022.

They take a temperature and a luminosity, with [Fe/H] and log g where a row has them.
The paper derives nothing from photometry and classifies nothing, and neither do they.
"""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sklearn
from numpy.typing import NDArray
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.pipeline import Pipeline

from stellar_dask.batches import Estimates, Stars
from stellar_dask.errors import ModelError
from stellar_dask.inference.paper_storage import load_stack, require_skops
from stellar_dask.inference.verdict import blank_estimates
from stellar_dask.schema import Route, Status

Matrix = NDArray[np.float64]

TARGETS = ("mass", "radius")
ALL_INPUTS: tuple[str, ...] = ("teff", "luminosity", "feh", "logg")
# The paper's Table 3. A row takes the first set that it can fill.
INPUT_SETS: tuple[tuple[str, ...], ...] = (
    ALL_INPUTS,
    ("teff", "luminosity", "feh"),
    ("teff", "luminosity", "logg"),
    ("teff", "luminosity"),
)
CHECK_TOLERANCE = 1e-6  # Relative: above rounding, far below any error bar.
_BLOCK_ROWS = 20_000


@dataclass(frozen=True)
class StackPair:
    """The mass and radius stacks of one input set, and where they may be used."""

    inputs: tuple[str, ...]
    stacks: Mapping[str, Pipeline]
    ranges: Matrix  # Each input's least and greatest value.
    hull: Matrix  # Facets in `hull_coordinates`: outward normal, then offset.

    def answers(self, values: Matrix) -> Matrix:
        """For each target and star, the estimate and the ridge's standard deviation."""
        return np.array(
            [self.stacks[name].predict(values, return_std=True) for name in TARGETS]
        )

    def covers(self, values: Matrix) -> NDArray[np.bool_]:
        """Which stars lie among the fitted ones, input by input and taken together."""
        # In the catalogue's precision, so that the outermost star is itself inside.
        least, greatest = self.ranges.astype(np.float32).T
        rounded = values.astype(np.float32)
        is_covered = np.asarray(
            ((least <= rounded) & (rounded <= greatest)).all(axis=1)
        )
        points = hull_coordinates(self.inputs, values[is_covered])
        heights = points @ self.hull[:, :-1].T + self.hull[:, -1]
        is_covered[is_covered] = (heights <= 1e-6).all(axis=1)
        return is_covered


@dataclass(frozen=True)
class PaperPredictor:
    pairs: tuple[StackPair, ...]

    @property
    def inputs(self) -> frozenset[str]:
        return frozenset({*ALL_INPUTS, "teff_gspphot"})

    def predict(self, stars: Stars, parallax_offset_mas: float) -> Estimates:
        estimates = blank_estimates(stars)
        absent = np.full(stars.rows, np.nan)
        given = {name: stars.inputs.get(name, absent) for name in self.inputs}
        own_teff = given["teff"]
        given["teff"] = np.where(np.isnan(own_teff), given["teff_gspphot"], own_teff)
        is_impossible = (given["teff"] <= 0) | (given["luminosity"] <= 0)
        is_waiting = estimates.status == Status.OK
        estimates.status[is_waiting & is_impossible] = Status.IMPOSSIBLE_VALUE
        is_waiting &= ~is_impossible
        for pair in self.pairs:
            values = np.array([given[name] for name in pair.inputs], np.float64).T
            rows = np.flatnonzero(is_waiting & ~np.isnan(values).any(axis=1))
            is_waiting[rows] = False
            for start in range(0, len(rows), _BLOCK_ROWS):
                block = rows[start : start + _BLOCK_ROWS]
                _answer(pair, values[block], block, estimates)
        estimates.status[is_waiting] = Status.TOO_FEW_INPUTS
        return estimates


def hull_coordinates(inputs: Sequence[str], values: Matrix) -> Matrix:
    """The HR diagram, with log g as a third axis if it is an input."""
    gravity = [name == "logg" for name in inputs]
    return np.column_stack([np.log10(values[:, :2]), values[:, gravity]])


def member_name(inputs: Sequence[str], target: str) -> str:
    return f"{target}_from_{'_'.join(inputs)}.skops"


def load_predictor(
    card: Mapping[str, Any], members: Mapping[str, bytes], origin: str
) -> PaperPredictor:
    """Open the stacks, under any scikit-learn that reproduces the check stars."""
    require_skops(f"{origin}, a paper-recipe model,")
    fitted_with = card["scikit_learn"]
    try:
        with warnings.catch_warnings(
            action="ignore", category=InconsistentVersionWarning
        ):
            pairs = [_load_pair(card, members, inputs) for inputs in INPUT_SETS]
    # Another version's estimators can fail in any way at all.
    except Exception as error:
        if fitted_with == sklearn.__version__:
            raise ValueError(error) from error
        raise ModelError(
            f"{origin} was fitted with scikit-learn {fitted_with}, and "
            f"{sklearn.__version__} cannot reproduce it ({error}). Install that "
            "version, or rebuild it with `stellar-dask train --recipe paper`."
        ) from error
    return PaperPredictor(tuple(pairs))


def _load_pair(
    card: Mapping[str, Any], members: Mapping[str, bytes], inputs: tuple[str, ...]
) -> StackPair:
    record = card["input_sets"]["+".join(inputs)]
    stacks = {
        target: load_stack(members[member_name(inputs, target)], len(inputs))
        for target in TARGETS
    }
    ranges = np.array([card["ranges"][name] for name in inputs], float)
    pair = StackPair(inputs, stacks, ranges, np.array(record["hull"], float))
    stars = np.array(record["check_stars"], float)
    expected = np.array(record["check_answers"], float)
    if not (
        np.allclose(pair.answers(stars), expected, rtol=CHECK_TOLERANCE, atol=0)
        and pair.covers(stars).all()
    ):
        raise ValueError("its check stars get other answers")
    return pair


def _answer(
    pair: StackPair, values: Matrix, rows: NDArray[np.intp], estimates: Estimates
) -> None:
    estimates.status[rows] = Status.OUTSIDE_MODEL_RANGE
    is_covered = pair.covers(values)
    if not is_covered.any():
        return
    values, rows = values[is_covered], rows[is_covered]
    for target, (value, deviation) in zip(TARGETS, pair.answers(values), strict=True):
        estimates.value(target)[rows] = value
        estimates.value(f"{target}_lower")[rows] = value - deviation
        estimates.value(f"{target}_upper")[rows] = value + deviation
    estimates.value("teff_adopted")[rows] = values[:, 0]
    estimates.value("luminosity_adopted")[rows] = values[:, 1]
    estimates.route[rows] = Route.LUMINOSITY
    estimates.status[rows] = Status.OK
