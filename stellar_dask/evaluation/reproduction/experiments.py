"""The paper's experiments: its splits, and each model's answers on the test stars."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import train_test_split

from stellar_dask.callbacks import MapFunction
from stellar_dask.inference.model import Predictor
from stellar_dask.inference.paper import ALL_INPUTS, INPUT_SETS, TARGETS
from stellar_dask.schema import INTERVAL_ENDS
from stellar_dask.training.calibration_set import estimates_of
from stellar_dask.training.metrics import Accuracy, accuracy
from stellar_dask.training.paper import (
    GENERALISATION_MEMBERS,
    MODELS,
    STACK,
    STACK_MEMBERS,
    Regressor,
    with_draws,
)

# Torres, Andersen & Giménez 2010, A&ARv 18, 67.
TORRES_COEFFICIENTS = {
    "mass": (1.5689, 1.3787, 0.4243, 1.139, -0.1425, 0.01969, 0.1010),
    "radius": (2.4427, 0.6679, 0.1771, 0.705, -0.21415, 0.02306, 0.04173),
}
LOG_LINEAR_TERMS = ("1", "log Teff", "log L", "[Fe/H]", "log g")

DEFAULT = "stellar-dask default"
REFIT = "Log-linear relation (refit)"
TORRES = "Torres+2010"
RANDOM = "random"
# The paper's own test stars, which no seed of ours changes.
PAPER_SPLIT_STATE = 1

# The default recipe, fitted without the given stars.
RefitDefault = Callable[[pd.DataFrame], Predictor]


def torres(stars: pd.DataFrame, target: str) -> NDArray[np.float64]:
    """The target in solar units, from `teff`, `logg` and `feh`."""
    x, logg = np.log10(stars["teff"]) - 4.1, stars["logg"]
    terms = np.array([x**0, x, x**2, x**3, logg**2, logg**3, stars["feh"]])
    return np.asarray(10 ** (TORRES_COEFFICIENTS[target] @ terms))


@dataclass(frozen=True)
class LogLinear:
    """The logarithm of a target as a weighted sum of `LOG_LINEAR_TERMS`."""

    coefficients: NDArray[np.float64]

    @classmethod
    def fit(cls, stars: pd.DataFrame, target: str) -> Self:
        return cls(np.linalg.lstsq(_terms(stars), np.log10(stars[target]))[0])

    def predict(self, stars: pd.DataFrame) -> NDArray[np.float64]:
        return 10 ** (_terms(stars) @ self.coefficients)


def _terms(stars: pd.DataFrame) -> NDArray[np.float64]:
    logarithms = np.log10(stars[["teff", "luminosity"]])
    return np.column_stack([np.ones(len(stars)), logarithms, stars[["feh", "logg"]]])


@dataclass(frozen=True)
class Split:
    training: pd.DataFrame
    test: pd.DataFrame


@dataclass(frozen=True)
class Case:
    """One model's attempt at one target, on the split of that name."""

    split: str
    model: str
    target: str
    inputs: tuple[str, ...] = ALL_INPUTS


@dataclass(frozen=True)
class Outcome:
    """Estimates for the test stars, and what a grid search chose."""

    estimates: NDArray[np.floating]
    chosen: Mapping[str, object] | None = None


@dataclass(frozen=True)
class Experiments:
    splits: Mapping[str, Split]
    outcomes: Mapping[Case, Outcome]
    relations: Mapping[str, LogLinear]

    def pairs(self, case: Case) -> tuple[pd.Series, NDArray[np.floating]]:
        """The test stars' reference values, and their estimates."""
        return self.splits[case.split].test[case.target], self.outcomes[case].estimates

    def accuracy(self, case: Case) -> Accuracy:
        return accuracy(*self.pairs(case))


def top_tenth(target: str) -> str:
    """The name of the split that tests on the greatest values of a target."""
    return f"top tenth in {target}"


def paper_splits(stars: pd.DataFrame) -> dict[str, Split]:
    random = train_test_split(stars, test_size=0.2, random_state=PAPER_SPLIT_STATE)
    splits = {RANDOM: Split(*random)}
    for target in TARGETS:
        rising = stars.sort_values(target, kind="stable")
        parts = train_test_split(rising, test_size=0.1, shuffle=False)
        splits[top_tenth(target)] = Split(*parts)
    return splits


def run_experiments(
    stars: pd.DataFrame,
    refit_default: RefitDefault,
    draws: int,
    seed: int,
    map_tasks: MapFunction,
) -> Experiments:
    splits = paper_splits(stars)
    tasks = [partial(_try_default, refit_default, *named) for named in splits.items()]
    tasks += [
        partial(_try_regressor, case, splits[case.split], draws, seed)
        for case in _regressor_cases()
    ]
    outcomes: dict[Case, Outcome] = {}
    for finished in map_tasks(_perform, tasks):
        outcomes |= finished
    training, test = splits[RANDOM].training, splits[RANDOM].test
    relations = {target: LogLinear.fit(training, target) for target in TARGETS}
    for target in TARGETS:
        outcomes[Case(RANDOM, REFIT, target)] = Outcome(relations[target].predict(test))
        outcomes[Case(RANDOM, TORRES, target)] = Outcome(torres(test, target))
    return Experiments(splits, outcomes, relations)


def _regressor_cases() -> list[Case]:
    """The slowest come first, so that no worker is left alone with one at the end."""
    cases = [
        Case(RANDOM, STACK, target, inputs)
        for inputs in INPUT_SETS[1:]
        for target in TARGETS
    ]
    return cases + [
        Case(split, model, target)
        for model in reversed(MODELS)
        for target in TARGETS
        for split in (RANDOM, top_tenth(target))
    ]


def _perform(task: Callable[[], dict[Case, Outcome]]) -> dict[Case, Outcome]:
    return task()


def _try_regressor(
    case: Case, split: Split, draws: int, seed: int
) -> dict[Case, Outcome]:
    members = STACK_MEMBERS if case.split == RANDOM else GENERALISATION_MEMBERS
    regressor = Regressor(case.model, case.target, case.inputs, members[case.target])
    fitted = regressor.fit(with_draws(split.training, draws, seed), seed)
    estimates = fitted.predict(split.test[list(case.inputs)].to_numpy())
    return {case: Outcome(estimates, getattr(fitted[-1], "best_params_", None))}


def _try_default(
    refit_default: RefitDefault, name: str, split: Split
) -> dict[Case, Outcome]:
    predictor = refit_default(split.test)
    outcomes = {}
    for inputs in INPUT_SETS:
        columns = [quantity + end for quantity in inputs for end in INTERVAL_ENDS]
        estimates = estimates_of(predictor, split.test[columns])
        for target in TARGETS:
            case = Case(name, DEFAULT, target, inputs)
            outcomes[case] = Outcome(estimates[target].to_numpy())
    return outcomes
