"""A scikit-learn stack as bytes, through skops: no pickle, and a fixed set of types."""

import copy
import io
import zipfile
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from stellar_dask.errors import missing_extra

# What skops is told to trust, beyond scikit-learn's estimators and NumPy's arrays.
TRUSTED_TYPES = (
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
)
MAX_STACK_BYTES = 128 * 2**20
_LEAF = -1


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
