"""The regressors of Moya & López-Sastre 2022, as their section 3 gives them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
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

from stellar_dask.inference.paper import ALL_INPUTS, TARGETS
from stellar_dask.training.augmentation import augment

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
