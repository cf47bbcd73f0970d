"""The star-type tutorial: its network, and its experiments on `Stars.csv`.

The network has min-max scaling, one tanh layer and a softmax. scikit-learn offers
neither its loss nor an L1 penalty, so SciPy minimises it with a written-out gradient.
"""

import re
import tomllib
from dataclasses import dataclass
from functools import partial
from importlib.resources import files

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import softmax

from stellar_dask.callbacks import MapFunction
from stellar_dask.training.metrics import confusion_matrix

Matrix = NDArray[np.float64]

# The tutorial scales by the extremes of its whole table.
RANGES = {
    "Temperature": (1939.0, 40000.0),
    "L": (0.00008, 849420.0),
    "R": (0.0084, 1948.5),
    "A_M": (-11.92, 20.06),
}
COLOURS = (
    *("Red", "Blue-White", "White", "Yellowish-White", "Pale Yellow-Orange", "Blue"),
    *("Whitish", "Yellow-White", "Orange", "Yellowish", "Orange-Red"),
)
SPECTRAL_CLASSES = ("M", "B", "A", "F", "O", "K", "G")
INPUTS = (*RANGES, *COLOURS, *SPECTRAL_CLASSES)
# The tutorial's names for labels 0 to 5. It has the first two the wrong way round.
TYPES = (
    *("Red Dwarf", "Brown Dwarf", "White Dwarf"),
    *("Main Sequence", "Supergiants", "Hypergiants"),
)
LOWEST, HIGHEST = np.array([RANGES.get(name, (0.0, 1.0)) for name in INPUTS]).T
MAX_EPOCHS = 1000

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
class TutorialNetwork:
    """Each layer has a column for each neuron, with the biases in its first row."""

    hidden: Matrix
    output: Matrix

    def activations(self, inputs: Matrix) -> Matrix:
        return np.tanh(_with_ones(inputs) @ self.hidden)

    def probabilities(self, inputs: Matrix) -> Matrix:
        """A row for each row of `scaled_inputs`, a column for each of `TYPES`."""
        return np.asarray(
            softmax(_with_ones(self.activations(inputs)) @ self.output, 1)
        )

    def error(self, inputs: Matrix, targets: Matrix) -> float:
        """The normalised squared error: 1 for a network that always says the mean."""
        squares = np.square(self.probabilities(inputs) - targets).sum()
        return float(squares / _scatter(targets))

    def expression(self) -> str:
        """The network as assignments, valid in Python once it has `exp` and `tanh`."""
        inputs = [_identifier(name) for name in INPUTS]
        scaled = [f"scaled_{name}" for name in inputs]
        neurons = [f"neuron_{number}" for number in range(self.hidden.shape[1])]
        scores = [f"score_{_identifier(name)}" for name in TYPES]
        lines = [
            f"scaled_{name} = 2 * ({name} - {low:g}) / ({high:g} - {low:g}) - 1"
            for name, low, high in zip(inputs, LOWEST, HIGHEST, strict=True)
        ]
        for neuron, weights in zip(neurons, self.hidden.T, strict=True):
            lines.append(f"{neuron} = tanh({_weighted_sum(weights, scaled)})")
        for score, weights in zip(scores, self.output.T, strict=True):
            lines.append(f"{score} = exp({_weighted_sum(weights, neurons)})")
        lines.append(f"total = {' + '.join(scores)}")
        lines += [
            f"p{score.removeprefix('score')} = {score} / total" for score in scores
        ]
        return "\n".join(lines) + "\n"


def printed_network() -> TutorialNetwork:
    """The network whose weights the tutorial prints."""
    text = files(__package__).joinpath("tutorial_weights.toml").read_text("utf-8")
    layers = tomllib.loads(text)
    return TutorialNetwork(np.array(layers["hidden"]), np.array(layers["output"]))


def merged_colour(spelling: str) -> str:
    """The tutorial's name for a colour, whatever its case, hyphens or word order."""
    return {_words(colour): colour for colour in COLOURS}[_words(spelling)]


def scaled_inputs(stars: pd.DataFrame) -> Matrix:
    """The 22 inputs, from -1 to 1, of a table with the columns of `Stars.csv`."""
    colours = stars["Color"].map(merged_colour)
    columns = [
        *(stars[name] for name in RANGES),
        *(colours == colour for colour in COLOURS),
        *(stars["Spectral_Class"] == letter for letter in SPECTRAL_CLASSES),
    ]
    return np.asarray(
        2 * (np.array(columns, float).T - LOWEST) / (HIGHEST - LOWEST) - 1
    )


def fit_network(
    inputs: Matrix,
    targets: Matrix,
    neurons: int,
    l1_weight: float,
    random: np.random.Generator,
) -> list[TutorialNetwork]:
    """Minimise the normalised squared error plus an L1 penalty, by quasi-Newton.

    Returns the network at the start and after each epoch. Each weight is the
    difference of two non-negative parts, which makes the penalty smooth, so the line
    search does not stall where a weight crosses zero.
    """
    hidden_size = (len(INPUTS) + 1) * neurons

    def network_of(parts: Matrix) -> TutorialNetwork:
        hidden, output = np.split(np.subtract(*np.split(parts, 2)), [hidden_size])
        return TutorialNetwork(
            hidden.reshape(-1, neurons), output.reshape(-1, len(TYPES))
        )

    def loss_and_slope(parts: Matrix) -> tuple[float, Matrix]:
        network = network_of(parts)
        slope = error_gradient(network, inputs, targets)
        loss = network.error(inputs, targets) + l1_weight * parts.sum()
        return loss, np.concatenate([slope, -slope]) + l1_weight

    start = random.uniform(-0.2, 0.2, hidden_size + (neurons + 1) * len(TYPES))
    first_parts = np.concatenate([start, -start]).clip(0)
    epochs = [network_of(first_parts)]
    minimize(
        loss_and_slope,
        first_parts,
        method="L-BFGS-B",
        jac=True,
        bounds=[(0, None)] * len(first_parts),
        callback=lambda parts: epochs.append(network_of(parts)),
        options={"maxiter": MAX_EPOCHS},
    )
    return epochs


def error_gradient(network: TutorialNetwork, inputs: Matrix, targets: Matrix) -> Matrix:
    """The slope of `Network.error` along each hidden, then each output, weight."""
    activations, shares = network.activations(inputs), network.probabilities(inputs)
    by_share = 2 * (shares - targets) / _scatter(targets)
    by_score = shares * (by_share - (by_share * shares).sum(axis=1, keepdims=True))
    by_neuron = (by_score @ network.output[1:].T) * (1 - activations**2)
    hidden = _with_ones(inputs).T @ by_neuron
    output = _with_ones(activations).T @ by_score
    return np.concatenate([hidden.ravel(), output.ravel()])


def _scatter(targets: Matrix) -> float:
    return float(np.square(targets - targets.mean(axis=0)).sum())


def _with_ones(values: Matrix) -> Matrix:
    return np.column_stack([np.ones(len(values)), values])


def _words(spelling: str) -> frozenset[str]:
    return frozenset(re.findall("[a-z]+", spelling.lower()))


def _identifier(name: str) -> str:
    return re.sub(r"\W", "_", name)


def _weighted_sum(weights: Matrix, names: list[str]) -> str:
    terms = [
        f"{'-' if weight < 0 else '+'} {abs(weight):.6g} * {name}"
        for weight, name in zip(weights[1:], names, strict=True)
        if weight
    ]
    return " ".join([f"{weights[0]:z.6g}", *terms])


@dataclass(frozen=True)
class Trial:
    """A network fitted on one random 60/20/20 split."""

    seed: int
    network: TutorialNetwork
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
    stars: pd.DataFrame, seed: int, splits: int, map_tasks: MapFunction
) -> Tutorial:
    """Fit on `splits` splits, seeded from `seed` upwards, and select the order."""
    plans = [(seed + number, NEURONS) for number in range(splits)]
    plans += [(seed, neurons) for neurons in range(1, MOST_NEURONS + 1)]
    trials = tuple(map_tasks(partial(_run_trial, stars), plans))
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


def _confusion(network: TutorialNetwork, stars: pd.DataFrame) -> pd.DataFrame:
    found = network.probabilities(scaled_inputs(stars)).argmax(axis=1)
    return confusion_matrix(np.take(TYPES, stars["Type"]), np.take(TYPES, found), TYPES)


def _outcome(trial: Trial) -> dict[str, float]:
    return {
        "training_error": trial.errors["training"].iloc[-1],
        "selection_error": trial.errors["selection"].iloc[-1],
        "right": np.trace(trial.confusion),
        "tested": trial.confusion.to_numpy().sum(),
    }
