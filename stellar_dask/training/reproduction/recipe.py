"""`train --recipe paper`: the paper's stacks, fitted on all its stars, as a model."""

import os
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from scipy.spatial import ConvexHull
from sklearn.pipeline import Pipeline

from stellar_dask.callbacks import Spread
from stellar_dask.inference.model_file import model_bytes
from stellar_dask.inference.paper import (
    ALL_INPUTS,
    INPUT_SETS,
    TARGETS,
    hull_coordinates,
    member_name,
)
from stellar_dask.inference.paper_storage import require_skops, stack_bytes
from stellar_dask.training.moya import paper_stars
from stellar_dask.training.reproduction.regressors import (
    DRAWS,
    Regressor,
    paper_stack,
    with_draws,
)
from stellar_dask.training.sources import SOURCES

SEED = 1
CITATION = "Moya & López-Sastre 2022, A&A, doi:10.1051/0004-6361/202142930"
CHECK_STARS = 8


def train_paper_model(
    stars: pd.DataFrame, spread: Spread, seed: int = SEED, draws: int = DRAWS
) -> bytes:
    """A model file's content, from stars of `moya.paper_stars`."""
    require_skops("The paper recipe")
    drawn = _shuffled_with_draws(stars, draws, seed)
    ranks = np.linspace(0, len(stars) - 1, CHECK_STARS).astype(int)
    check_stars = stars.sort_values("mass").iloc[ranks]
    # Brute force finds the same neighbours as a k-d tree, which is unsafe to load.
    regressors = [
        replace(paper_stack(target, inputs), neighbour_search="brute")
        for inputs in INPUT_SETS
        for target in TARGETS
    ]
    records = {inputs: _record(inputs, drawn, check_stars) for inputs in INPUT_SETS}
    members = {}
    fits = spread(partial(_fit_and_store, drawn, check_stars, seed), regressors)
    for regressor, (content, answers) in zip(regressors, fits, strict=True):
        members[member_name(regressor.inputs, regressor.target)] = content
        records[regressor.inputs]["check_answers"].append(answers)
    card = {
        "name": "paper",
        "recipe": "paper",
        "citations": [CITATION, SOURCES["moya"].credit],
        "stars": len(stars),
        "draws": draws,
        "seed": seed,
        "scikit_learn": sklearn.__version__,
        "ranges": {name: [stars[name].min(), stars[name].max()] for name in ALL_INPUTS},
        "input_sets": {"+".join(inputs): record for inputs, record in records.items()},
    }
    return model_bytes(card, members)


def fit_paper_stacks(
    data_dir: str | os.PathLike[str] | None = None,
) -> dict[str, Pipeline]:
    """The mass and radius stacks as plain scikit-learn, on arrays of `ALL_INPUTS`."""
    drawn = _shuffled_with_draws(paper_stars(data_dir), DRAWS, SEED)
    return {target: paper_stack(target).fit(drawn, SEED) for target in TARGETS}


def _shuffled_with_draws(stars: pd.DataFrame, draws: int, seed: int) -> pd.DataFrame:
    # Folds are runs of consecutive stars, and the table is in order of catalogue.
    return with_draws(stars.sample(frac=1, random_state=seed), draws, seed)


def _record(
    inputs: tuple[str, ...], drawn: pd.DataFrame, check_stars: pd.DataFrame
) -> dict[str, Any]:
    points = hull_coordinates(inputs, drawn[list(inputs)].to_numpy())
    return {
        "hull": ConvexHull(points).equations.tolist(),
        "check_stars": check_stars[list(inputs)].to_numpy().tolist(),
        "check_answers": [],
    }


def _fit_and_store(
    drawn: pd.DataFrame, check_stars: pd.DataFrame, seed: int, regressor: Regressor
) -> tuple[bytes, list[list[float]]]:
    stack = regressor.fit(drawn, seed)
    values = check_stars[list(regressor.inputs)].to_numpy()
    return stack_bytes(stack), np.array(stack.predict(values, return_std=True)).tolist()
