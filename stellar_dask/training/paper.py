"""The regressors of Moya & López-Sastre 2022, and its stacks as a model file."""

import os
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from scipy.spatial import ConvexHull
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestRegressor, StackingRegressor
from sklearn.linear_model import BayesianRidge, LinearRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

from stellar_dask.callbacks import MapFunction
from stellar_dask.inference.model import model_bytes
from stellar_dask.inference.paper import (
    ALL_INPUTS,
    INPUT_SETS,
    TARGETS,
    hull_coordinates,
    member_name,
    require_skops,
    stack_bytes,
)
from stellar_dask.training.calibration_set import augment
from stellar_dask.training.measured import paper_stars
from stellar_dask.training.sources import SOURCES

DRAWS = 10
STACK = "Stacking"
MODELS = ("LR", "BRR", "RT", "RF", "SVR", "kNN", "NN", STACK)
STACK_MEMBERS = {"mass": ("NN", "kNN", "RF"), "radius": ("NN", "SVR")}
GENERALISATION_MEMBERS = {"mass": ("LR", "NN"), "radius": ("SVR", "NN")}
FOLDS = 5

GRIDS = {
    "RT": {
        "splitter": ["best", "random"],
        "min_samples_leaf": [5, 10, 50, 100],
        # The paper also lists friedman_mse, which scikit-learn has retired because it
        # grows the same trees as squared_error.
        "criterion": ["squared_error", "absolute_error", "poisson"],
    },
    "SVR": {"C": [1, 10, 100, 1000], "gamma": [1e-3, 1e-4]},
}
# What the paper's search found; the stacks use these.
SVR_PENALTY = {"mass": 10, "radius": 1000}
LEARNING_RATE = {"mass": 0.2, "radius": 0.09}

SEED = 1
CITATION = "Moya & López-Sastre 2022, A&A, doi:10.1051/0004-6361/202142930"
CHECK_STARS = 8


def with_draws(stars: pd.DataFrame, draws: int, seed: int) -> pd.DataFrame:
    """Each star and `draws` copies, uniform in the error bars of every quantity."""
    quantities = [*ALL_INPUTS, *TARGETS]
    return augment(stars, quantities, draws, np.random.default_rng(seed))[quantities]


def star_folds(draws: pd.DataFrame) -> PredefinedSplit:
    """The paper's standard folds: five runs of consecutive stars.

    A star's draws stay in one fold, or its copies would vouch for each other.
    """
    places, stars = pd.factorize(draws.index)
    return PredefinedSplit(places * FOLDS // len(stars))


def paper_stack(target: str, inputs: tuple[str, ...] = ALL_INPUTS) -> "Regressor":
    return Regressor(STACK, target, inputs, STACK_MEMBERS[target])


@dataclass(frozen=True)
class Regressor:
    """One model of one target. `members` are a stack's level 0."""

    model: str
    target: str
    inputs: tuple[str, ...]
    members: tuple[str, ...] = ()
    neighbour_search: str = "auto"

    def fit(self, draws: pd.DataFrame, seed: int) -> Pipeline:
        """Fit on standardised inputs. Rows that share an index are one star's."""
        inputs, target = draws[list(self.inputs)].to_numpy(), draws[self.target]
        estimator = self._estimator(star_folds(draws), seed)
        pipeline = make_pipeline(StandardScaler(), estimator)
        pipeline.fit(inputs, target.to_numpy())
        if self.model == STACK:
            estimator.cv = FOLDS  # The rows' folds are no use to a saved model.
        return pipeline

    def _estimator(self, folds: PredefinedSplit, seed: int) -> BaseEstimator:
        if self.model == STACK:
            members = [(name, self._single(name, seed)) for name in self.members]
            return StackingRegressor(members, BayesianRidge(), cv=folds)
        single = self._single(self.model, seed)
        if self.model in GRIDS:
            return GridSearchCV(
                single, GRIDS[self.model], cv=folds, error_score="raise"
            )
        return single

    def _single(self, model: str, seed: int) -> BaseEstimator:
        return {
            "LR": LinearRegression(),
            "BRR": BayesianRidge(),
            "RT": DecisionTreeRegressor(random_state=seed),
            "RF": RandomForestRegressor(100, min_samples_leaf=1, random_state=seed),
            "SVR": SVR(C=SVR_PENALTY[self.target], gamma=1e-3, epsilon=0.1),
            "kNN": KNeighborsRegressor(5, algorithm=self.neighbour_search),
            "NN": MLPRegressor(
                hidden_layer_sizes=(25, 25, 25, 25),
                solver="sgd",
                alpha=0.01,
                learning_rate="adaptive",
                learning_rate_init=LEARNING_RATE[self.target],
                max_iter=1000,
                random_state=seed,
            ),
        }[model]


def train_paper_model(
    stars: pd.DataFrame, map_tasks: MapFunction, seed: int = SEED, draws: int = DRAWS
) -> bytes:
    """A model file's content, from stars of `measured.paper_stars`."""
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
    fits = map_tasks(partial(_fit_and_store, drawn, check_stars, seed), regressors)
    for regressor, (content, answers) in zip(regressors, fits, strict=True):
        members[member_name(regressor.inputs, regressor.target)] = content
        records[regressor.inputs]["check_answers"].append(answers)
    card = {
        "name": "paper",
        "recipe": "paper",
        "citations": [CITATION, SOURCES["moya"].credit],
        "inputs": [*ALL_INPUTS, "teff_gspphot"],
        "hull_tolerance": 1e-6,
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
