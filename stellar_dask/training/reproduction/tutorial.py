"""The tutorial's experiments on `Stars.csv`: training, order selection and testing."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from stellar_dask.callbacks import Spread
from stellar_dask.training.metrics import confusion_matrix
from stellar_dask.training.reproduction.tutorial_network import (
    TYPES,
    Network,
    fit_network,
    printed_network,
    scaled_inputs,
)

NEURONS = 6
MOST_NEURONS = 10
# The tutorial gives no weight. Its printed network is at rest under this one: there
# the error's slope along the large weights has a median of 0.0097.
L1_WEIGHT = 0.01
# The penalty can kill neurons early and strand a fit, so the selection stars pick
# among a few random starts.
STARTS = 3

WORKED_EXAMPLE = {
    "Temperature": 10497.5,
    "L": 107188.0,
    "R": 237.2,
    "A_M": 4.4,
    "Color": "Red",
    "Spectral_Class": "M",
}
WORKED_EXAMPLE_PER_CENT = (1.3, 81.1, 0.2, 7.3, 8.2, 1.9)


@dataclass(frozen=True)
class Trial:
    """A network fitted on one random 60/20/20 split."""

    seed: int
    network: Network
    errors: pd.DataFrame  # The `training` and `selection` error after each epoch.
    confusion: pd.DataFrame  # Of the testing stars.


@dataclass(frozen=True)
class Tutorial:
    """Everything that the tutorial shows, from our own fits and from its weights."""

    splits: tuple[Trial, ...]  # Six neurons on each split; the first is the one shown.
    orders: tuple[Trial, ...]  # One neuron, two, and so on, on the first split.
    printed_confusion: pd.DataFrame  # The printed weights on every star.

    def split_table(self) -> pd.DataFrame:
        return pd.DataFrame(
            {"seed": trial.seed, **_outcome(trial)} for trial in self.splits
        )

    def order_table(self) -> pd.DataFrame:
        """Incremental order selection: the least selection error wins."""
        table = pd.DataFrame(
            {"neurons": trial.network.hidden.shape[1], **_outcome(trial)}
            for trial in self.orders
        )
        return table.assign(chosen=table.index == table["selection_error"].idxmin())

    def example_table(self) -> pd.DataFrame:
        """The worked example's probabilities, in per cent."""
        inputs = scaled_inputs(pd.DataFrame([WORKED_EXAMPLE]))
        return pd.DataFrame(
            {
                "type": TYPES,
                "published": WORKED_EXAMPLE_PER_CENT,
                "printed_weights": 100 * printed_network().probabilities(inputs)[0],
                "refitted": 100 * self.splits[0].network.probabilities(inputs)[0],
            }
        )


def run_tutorial(
    stars: pd.DataFrame, seed: int, splits: int, spread: Spread
) -> Tutorial:
    """Fit on `splits` splits, seeded from `seed` upwards, and select the order."""
    plans = [(seed + number, NEURONS) for number in range(splits)]
    plans += [(seed, neurons) for neurons in range(1, MOST_NEURONS + 1)]
    trials = tuple(spread(partial(_run_trial, stars), plans))
    return Tutorial(
        trials[:splits], trials[splits:], _confusion(printed_network(), stars)
    )


def split_stars(stars: pd.DataFrame, random: np.random.Generator) -> list[pd.DataFrame]:
    """Training, selection and testing stars: 60, 20 and 20 per cent."""
    fifth = len(stars) // 5
    parts = np.split(random.permutation(len(stars)), [3 * fifth, 4 * fifth])
    return [stars.iloc[rows] for rows in parts]


def _run_trial(stars: pd.DataFrame, plan: tuple[int, int]) -> Trial:
    seed, neurons = plan
    random = np.random.default_rng(seed)
    *watched, testing = split_stars(stars, random)
    training, selection = (
        (scaled_inputs(part), np.eye(len(TYPES))[part["Type"]]) for part in watched
    )
    fits = [fit_network(*training, neurons, L1_WEIGHT, random) for _ in range(STARTS)]
    epochs = min(fits, key=lambda epochs: epochs[-1].error(*selection))
    errors = pd.DataFrame(
        {"training": network.error(*training), "selection": network.error(*selection)}
        for network in epochs
    )
    return Trial(seed, epochs[-1], errors, _confusion(epochs[-1], testing))


def _confusion(network: Network, stars: pd.DataFrame) -> pd.DataFrame:
    found = network.probabilities(scaled_inputs(stars)).argmax(axis=1)
    return confusion_matrix(np.take(TYPES, stars["Type"]), np.take(TYPES, found), TYPES)


def _outcome(trial: Trial) -> dict[str, float]:
    return {
        "training_error": trial.errors["training"].iloc[-1],
        "selection_error": trial.errors["selection"].iloc[-1],
        "right": np.trace(trial.confusion),
        "tested": trial.confusion.to_numpy().sum(),
    }
