"""Level 0: perceptrons that learn medians, intervals and types from simulated stars."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import sklearn
from scipy.special import expit, softmax
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler

from stellar_dask.batches import Floats
from stellar_dask.inference import network
from stellar_dask.inference.features import describe
from stellar_dask.inference.network import Network, fold_biases
from stellar_dask.inference.readings import read_inputs
from stellar_dask.inference.sequence import DwarfSequence
from stellar_dask.inference.triage import Evidence, triage
from stellar_dask.schema import StarType, Status
from stellar_dask.training.simulation.observing import catalogue
from stellar_dask.training.simulation.physics import Nature, Rng

_BATCH_ROWS = 512
_STEP_ROWS = 8 * _BATCH_ROWS
_PEAK_LEARNING_RATE = 4e-3
_TAIL = 0.16

# A network's output is this scale times scikit-learn's, plus this start, so that
# everything that scikit-learn fits is near 1 in size.
_SCALES = np.array([0.3, 1, 1, 0.1, 1, 1, 0.05, 1, *[3] * 11], np.float32)
_STARTS = np.array([0, -3, -3, 0, -3.5, -3.5, 0, 0, *[0] * 8, -3, -3, -3], np.float32)


@dataclass(frozen=True)
class Lessons:
    """Features and true outputs, a row for each simulated star.

    In `truth` a quantity's three columns all hold its true value; NaN teaches nothing.
    """

    features: Floats
    truth: Floats

    @classmethod
    def of(
        cls, evidence: Evidence, stars: pd.DataFrame, sequence: DwarfSequence, rng: Rng
    ) -> Self:
        """Observe placed stars, and keep the rows that would reach the network."""
        with np.errstate(all="ignore"):
            checked = read_inputs(catalogue(evidence, stars, rng))
            verdict = triage(checked, 0, len(stars))
            described = describe(evidence, checked.readings, sequence, 0)
        extinction = described.extinction
        truth = np.empty((len(stars), network.OUTPUTS), np.float32)
        truth[:, network.MASS : network.RADIUS] = stars[["log_mass"]]
        residual = stars["log_radius"].to_numpy() - described.log_radius
        truth[:, network.RADIUS : network.TEFF] = residual[:, np.newaxis]
        truth[:, network.TEFF] = stars["log_teff"] - described.log_teff
        truth[:, network.EXTINCTION] = (stars["ag"] - extinction.ag) / extinction.scale
        truth[:, network.TYPES] = np.eye(len(StarType))[stars["star_type"]]
        nature = stars["nature"].to_numpy()
        truth[:, network.YOUNG] = nature == Nature.YOUNG
        truth[:, network.STRIPPED] = nature == Nature.STRIPPED
        truth[:, network.UNREAL] = nature == Nature.UNREAL
        truth[nature == Nature.UNREAL, : network.UNREAL] = np.nan
        reaches = (verdict.status == Status.OK) & described.is_in_range
        reaches &= verdict.evidence == evidence
        return cls(described.matrix(len(stars))[:-1].T[reaches], truth[reaches])

    def for_general_network(self) -> "Lessons":
        """White dwarfs teach it their type alone."""
        truth = self.truth.copy()
        is_remnant = truth[:, network.TYPES][:, StarType.WHITE_DWARF] == 1
        truth[is_remnant, : network.TYPES.start] = np.nan
        return Lessons(self.features, truth)

    def quantities_only(self) -> "Lessons":
        return Lessons(self.features, self.truth[:, : network.TYPES.start].copy())


@dataclass(frozen=True)
class FittedNetwork:
    """scikit-learn's estimators, from which the shipped arrays are made."""

    scaler: StandardScaler
    perceptron: MLPRegressor

    def predict(self, features: Floats) -> Floats:
        return _outputs(self.perceptron.predict(self.scaler.transform(features)))

    def to_network(self) -> Network:
        weights = [np.array(w, float) for w in self.perceptron.coefs_]
        biases = [np.array(b, float) for b in self.perceptron.intercepts_]
        weights[0] /= self.scaler.scale_[:, np.newaxis]
        biases[0] -= self.scaler.mean_ @ weights[0]
        weights[-1] *= _SCALES[: len(biases[-1])]
        biases[-1] = _outputs(biases[-1])
        # Weights of dead units decay into subnormal numbers, which are very slow.
        return fold_biases([np.where(np.abs(w) < 1e-9, 0, w) for w in weights], biases)


def fit_network(
    lessons: Lessons, hidden: tuple[int, ...], steps: int, seed: int
) -> FittedNetwork:
    """Fit quantiles and probabilities together.

    `MLPRegressor` knows only the squared error. Its gradient towards the target
    "prediction less g" is g, so each step hands it the gradient of our own loss.
    """
    scaler = StandardScaler().fit(lessons.features)
    features = scaler.transform(lessons.features)
    perceptron = MLPRegressor(
        hidden_layer_sizes=hidden,
        alpha=1e-3,
        batch_size=_BATCH_ROWS,
        learning_rate_init=1e-6,
        beta_2=0.99,
        shuffle=False,
        random_state=seed,
    )
    starts = np.random.default_rng(seed).integers(
        len(features) - _STEP_ROWS, size=steps
    )
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        blank = np.zeros_like(lessons.truth[:_BATCH_ROWS])
        perceptron.partial_fit(features[:_BATCH_ROWS], blank)
        for step, start in enumerate(starts):
            rate = _PEAK_LEARNING_RATE * min((step + 1) / 40, 1 - step / steps)
            # scikit-learn has no public schedule for Adam.
            perceptron._optimizer.learning_rate_init = rate
            rows = slice(start, start + _STEP_ROWS)
            raw = perceptron.predict(features[rows])
            gradient = _gradient(_outputs(raw).T.copy(), lessons.truth[rows].T.copy())
            perceptron.partial_fit(features[rows], raw - gradient.T)
    return FittedNetwork(scaler, perceptron)


def _outputs(raw: Floats) -> Floats:
    count = raw.shape[-1]
    return raw * _SCALES[:count] + _STARTS[:count]


def _gradient(outputs: Floats, truth: Floats) -> Floats:
    """Of pinball losses and cross-entropies; a column for each star."""
    excess = outputs - truth
    gradient = np.sign(excess)
    for row, weight in ((network.MASS, 1.5), (network.RADIUS, 1.0)):
        widths = np.exp(np.clip(outputs[row + 1 : row + 3], -6, 1))
        beyond = np.array([excess[row], -excess[row]]) - widths
        gradient[row + 1 : row + 3] = _TAIL - np.heaviside(beyond, 0)
        # A miss matters more where the interval is narrow.
        gradient[row] *= weight * np.clip(np.sqrt(0.06 / widths.sum(axis=0)), 0.3, 1.7)
    gradient[network.TEFF] *= 0.25
    gradient[network.EXTINCTION] *= 0.1
    if len(outputs) == network.OUTPUTS:
        types, natures = network.TYPES, slice(network.YOUNG, None)
        gradient[types] = 2 * (softmax(outputs[types], axis=0) - truth[types])
        gradient[natures] = 3 * (expit(outputs[natures]) - truth[natures])
    return np.where(np.isnan(gradient), np.float32(0), gradient)
