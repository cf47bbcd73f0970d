"""A fitted perceptron as plain arrays, and the meaning of its outputs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stellar_dask.batches import Floats
from stellar_dask.schema import StarType

# Rows of every network's output. A quantity takes three: its median in dex, then the
# natural logarithms of the distances to its 16th and 84th percentiles.
MASS, RADIUS = 0, 3
TEFF, EXTINCTION = 6, 7
TYPES = slice(8, 8 + len(StarType))
# Log odds that the star is still contracting, is a hot subdwarf, or is no star.
YOUNG, STRIPPED, UNREAL = range(TYPES.stop, TYPES.stop + 3)
OUTPUTS = UNREAL + 1

# Every product has a multiple of this many columns, so that a star meets the same
# BLAS kernel, and gets the same rounding, whatever stars come with it.
COLUMN_MULTIPLE = 64
_COLUMNS_IN_CACHE = 1024


@dataclass(frozen=True)
class Network:
    """ReLU layers. Biases are folded in: each layer's last input is a constant 1."""

    layers: tuple[Floats, ...]

    def __call__(self, features: Floats) -> Floats:
        """Outputs for features with a column for each star and a last row of ones."""
        stars = features.shape[1]
        if spare := -stars % COLUMN_MULTIPLE:
            features = np.pad(features, ((0, 0), (0, spare)))
        outputs = np.empty((len(self.layers[-1]), stars + spare), np.float32)
        for start in range(0, stars, _COLUMNS_IN_CACHE):
            columns = slice(start, start + _COLUMNS_IN_CACHE)
            signal = _strips(features[:, columns])
            # Against an array, not a scalar, np.maximum takes its vectorised path.
            for layer in self.layers[:-1]:
                signal = layer @ signal
                flat = signal.reshape(-1)
                np.maximum(flat, _zeros(flat.size), out=flat)
            np.matmul(self.layers[-1], signal, out=_strips(outputs[:, columns]))
        return outputs[:, :stars]


def _strips(matrix: Floats) -> Floats:
    """A view as narrow matrices, which BLAS multiplies without first copying them."""
    return matrix.reshape(len(matrix), -1, COLUMN_MULTIPLE).transpose(1, 0, 2)


_ZEROS = np.zeros(256 * _COLUMNS_IN_CACHE, np.float32)


def _zeros(size: int) -> Floats:
    return _ZEROS[:size]


def fold_biases(weights: Sequence[Floats], biases: Sequence[Floats]) -> Network:
    """A network from scikit-learn's `coefs_` and `intercepts_`."""
    layers = [np.column_stack([w.T, b]) for w, b in zip(weights, biases, strict=True)]
    hidden = [np.vstack([layer, np.eye(layer.shape[1])[-1]]) for layer in layers[:-1]]
    return Network(
        tuple(np.ascontiguousarray(x, np.float32) for x in (*hidden, layers[-1]))
    )
