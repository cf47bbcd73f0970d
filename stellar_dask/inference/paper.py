"""Models of the recipe `paper`: the two stacks of Moya & López-Sastre 2022.

They take a temperature and a luminosity, with [Fe/H] and log g where a row has them,
and classify nothing. They are stored through skops: no pickle, and fixed types.
"""

import copy
import io
import warnings
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
import sklearn
from numpy.typing import NDArray
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.pipeline import Pipeline

from stellar_dask.batches import Estimates, Stars
from stellar_dask.errors import ModelError, missing_extra
from stellar_dask.schema import VALUE_COLUMNS, Column, Route, Status

# What skops is told to trust, beyond scikit-learn's estimators and NumPy's arrays.
TRUSTED_TYPES = (
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
)
MAX_STACK_BYTES = 128 * 2**20
_LEAF = -1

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


def require_skops(purpose: str) -> None:
    if not find_spec("skops"):
        raise missing_extra("paper", purpose)


def stack_bytes(pipeline: Pipeline) -> bytes:
    import skops.io

    stack = copy.copy(pipeline[-1])
    stack.named_estimators_ = None  # The members again: skops would store them twice.
    lean = Pipeline([("scaler", pipeline[0]), ("stack", stack)])
    return bytes(skops.io.dumps(lean, compression=zipfile.ZIP_DEFLATED))


def load_stack(content: bytes, inputs: int) -> Pipeline:
    """A stack that takes this many inputs. Raises if it is not safe to run."""
    import skops.io

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_STACK_BYTES:
            raise ValueError(f"a stack holds over {MAX_STACK_BYTES >> 20} MB")
    strangers = set(skops.io.get_untrusted_types(data=content)) - set(TRUSTED_TYPES)
    if strangers:
        raise ValueError(f"it holds untrusted types: {', '.join(sorted(strangers))}")
    pipeline = skops.io.loads(content, trusted=list(TRUSTED_TYPES))
    _require_type(pipeline, "Pipeline")
    (_, scaler), (_, stack) = pipeline.steps
    _require_type(scaler, "StandardScaler")
    _require_type(stack, "StackingRegressor")
    _require_type(stack.final_estimator_, "BayesianRidge")
    for member in stack.estimators_:
        _check_member(member, inputs)
    return pipeline


def _require_type(estimator: object, *names: str) -> str:
    name = type(estimator).__name__
    if name not in names:
        raise ValueError(f"it holds a {name} in place of a {' or '.join(names)}")
    return name


def _check_member(member: Any, inputs: int) -> None:
    """skops checks types alone, and compiled code follows these arrays unchecked."""
    name = _require_type(
        member, "MLPRegressor", "KNeighborsRegressor", "RandomForestRegressor", "SVR"
    )
    if name == "RandomForestRegressor":
        for estimator in member.estimators_:
            _require_type(estimator, "DecisionTreeRegressor")
            _check_tree(estimator.tree_, inputs)
    elif name == "SVR":
        vectors = len(member.support_)
        arrays = (member.support_vectors_, member._dual_coef_, member._intercept_)
        shapes = [array.shape for array in (*arrays, member._n_support)]
        if shapes != [(vectors, inputs), (1, vectors), (1,), (2,)] or (
            member.kernel != "rbf" or member._impl != "epsilon_svr" or member._sparse
        ):
            raise ValueError("its support vectors are malformed")


def _check_tree(tree: Any, inputs: int) -> None:
    if not 0 < tree.node_count == tree.capacity:
        raise ValueError("a tree has the wrong number of nodes")
    forks = np.flatnonzero(tree.children_left != _LEAF)
    children = np.array([tree.children_left[forks], tree.children_right[forks]])
    features = tree.feature[forks]
    leads_onward = (forks < children) & (children < tree.node_count)
    if not (leads_onward.all() and ((features >= 0) & (features < inputs)).all()):
        raise ValueError("a tree points outside itself")


@dataclass(frozen=True)
class StackPair:
    """The mass and radius stacks of one input set, and where they may be used."""

    inputs: tuple[str, ...]
    stacks: Mapping[str, Pipeline]
    ranges: Matrix  # Each input's least and greatest value.
    hull: Matrix  # Facets in `hull_coordinates`: outward normal, then offset.
    hull_tolerance: float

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
        is_covered[is_covered] = (heights <= self.hull_tolerance).all(axis=1)
        return is_covered


@dataclass(frozen=True)
class PaperPredictor:
    pairs: tuple[StackPair, ...]
    inputs: frozenset[str]
    extras: tuple[str, ...] = ()
    parallax_offset_mas: float | None = None

    def columns(self, extra: Sequence[str] = ()) -> tuple[Column, ...]:
        return tuple(VALUE_COLUMNS.values())

    def predict(
        self,
        stars: Stars,
        parallax_offset_mas: float | None = None,
        extra: Sequence[str] = (),
    ) -> Estimates:
        estimates = Estimates.blank(stars, self.columns())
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
            pairs = [
                _load_pair(card, members, tuple(key.split("+")))
                for key in card["input_sets"]
            ]
    # Another version's estimators can fail in any way at all.
    except Exception as error:
        if fitted_with == sklearn.__version__:
            raise ValueError(error) from error
        raise ModelError(
            f"{origin} was fitted with scikit-learn {fitted_with}, and "
            f"{sklearn.__version__} cannot reproduce it ({error}). Install that "
            "version, or rebuild it with `stellar-dask train --recipe paper`."
        ) from error
    return PaperPredictor(tuple(pairs), frozenset(card["inputs"]))


def _load_pair(
    card: Mapping[str, Any], members: Mapping[str, bytes], inputs: tuple[str, ...]
) -> StackPair:
    record = card["input_sets"]["+".join(inputs)]
    stacks = {
        target: load_stack(members[member_name(inputs, target)], len(inputs))
        for target in TARGETS
    }
    ranges = np.array([card["ranges"][name] for name in inputs], float)
    pair = StackPair(
        inputs, stacks, ranges, np.array(record["hull"], float), card["hull_tolerance"]
    )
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
