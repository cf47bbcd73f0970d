"""The member for dwarfs with a precise gravity: a kernel regression on real stars.

Temperature, gravity and metallicity place such a star on its track, and the gravity
network gives that track's mass. The regression corrects it, hearing the luminosity
too, which in published samples is often far noisier than its error bar says.
"""

from dataclasses import dataclass

import numpy as np

from stellar_dask.batches import Floats
from stellar_dask.inference.arrays import Values

COORDINATES = 5
_STARS_IN_CACHE = 256


def coordinates(
    log_teff: Values, logg: Values, logg_error: Values, feh: Values, discord: Values
) -> Floats:
    """A column for each star, in units of how far one star informs another.

    `discord` is log(g R²) less the track's log mass.
    """
    scaled = (
        (log_teff - 3.78) / 0.045,
        (logg - 4) / 0.3,
        np.log10(logg_error + 0.002) / 1.3,
        feh / 0.8,
        np.tanh(10 * discord) / 2,
    )
    return np.array(np.broadcast_arrays(*scaled), np.float32)


@dataclass(frozen=True)
class Kernel:
    """A support-vector regression with the kernel exp(-distance²)."""

    vectors: Floats  # A row for each.
    coefficients: Floats  # One for each vector, then the intercept.

    def __call__(self, points: Floats, rows: Values) -> Floats:
        """The regression at the given columns of `points`, and 0 at the others."""
        answers = np.zeros(points.shape[1], np.float32)
        for start in range(0, len(rows), _STARS_IN_CACHE):
            block = rows[start : start + _STARS_IN_CACHE]
            # In float64 the order of summation, which BLAS chooses, does not show.
            x, vectors = points[:, block].astype(float), self.vectors.astype(float)
            nearness = 2 * vectors @ x - (x * x).sum(axis=0)
            nearness -= (vectors * vectors).sum(axis=1, keepdims=True)
            likeness = np.exp(np.fmax(nearness, -40))
            answers[block] = self.coefficients[:-1] @ likeness + self.coefficients[-1]
        return answers
