"""A fitted perceptron as plain arrays."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stellar_dask.batches import Floats
from stellar_dask.inference.arrays import Values

# BLAS multiplies matrices this narrow without threads, and without first copying them.
_STRIP_COLUMNS = 64
_COLUMNS_IN_CACHE = 1024


@dataclass(frozen=True)
class Network:
    """ReLU layers. Biases are folded in: each layer's last input is a constant 1.

    `centre` is subtracted from the features first. Folded into the biases, it would
    have BLAS subtract large numbers, and the order of its sums would show.
    """

    layers: tuple[Values, ...]
    centre: Floats | None = None

    def arrays(self, name: str) -> dict[str, Values]:
        layers = {f"{name}/{depth}": layer for depth, layer in enumerate(self.layers)}
        return (
            layers if self.centre is None else layers | {f"{name}/centre": self.centre}
        )

    def __call__(self, features: Floats) -> Floats:
        """Outputs for features with a column for each star and a last row of ones."""
        stars = features.shape[1]
        outputs = np.empty((len(self.layers[-1]), stars + -stars % _STRIP_COLUMNS), "f")
        for start in range(0, stars, _COLUMNS_IN_CACHE):
            columns = slice(start, start + _COLUMNS_IN_CACHE)
            signal = features[:, columns]
            signal = _strips(signal if self.centre is None else signal - self.centre)
            # Against an array, not a scalar, np.maximum takes its vectorised path.
            for layer in self.layers[:-1]:
                signal = layer @ signal
                flat = signal.reshape(-1)
                np.maximum(flat, _zeros(len(layer))[: flat.size], out=flat)
            np.matmul(self.layers[-1], signal, out=_strips(outputs[:, columns]))
        return outputs[:, :stars]


def _strips(matrix: Floats) -> Floats:
    """As a stack of narrow matrices: a view, unless the last must be filled up."""
    if spare := -matrix.shape[1] % _STRIP_COLUMNS:
        padding = np.zeros((len(matrix), spare), np.float32)
        matrix = np.concatenate([matrix, padding], axis=1)
    return matrix.reshape(len(matrix), -1, _STRIP_COLUMNS).transpose(1, 0, 2)


@functools.cache
def _zeros(width: int) -> Floats:
    return np.zeros(width * _COLUMNS_IN_CACHE, np.float32)


def fold_biases(
    weights: Sequence[Floats], biases: Sequence[Floats], mean: Floats
) -> Network:
    """A network from each layer's weights, by input and output, and its biases."""
    layers = [np.column_stack([w.T, b]) for w, b in zip(weights, biases, strict=True)]
    hidden = [np.vstack([layer, np.eye(layer.shape[1])[-1]]) for layer in layers[:-1]]
    return Network(
        tuple(np.ascontiguousarray(x, np.float32) for x in (*hidden, layers[-1])),
        np.append(mean, 0).astype(np.float32)[:, np.newaxis],
    )
