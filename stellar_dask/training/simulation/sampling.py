"""Importance sampling: fewer of the common rows, with the odds between rows kept."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter

from stellar_dask.inference.arrays import Values
from stellar_dask.training.simulation.physics import Rng

# Coordinates in units of a cell, and the power of their density to divide by.
Plane = tuple[Sequence[Values], float]
_MOST_CELLS = 120


def evened(weight: Values, *planes: Plane, contrast: float = 1e7) -> Values:
    """Weights that are flatter across each plane in turn, and unchanged within a cell.

    No cell counts as more than `contrast` times emptier than the fullest.
    """
    for coordinates, power in planes:
        cells = [np.nan_to_num(x - np.nanmedian(x[:20_000])) for x in coordinates]
        index = tuple(
            (np.clip(x / _MOST_CELLS + 0.5, 0, 0.999) * _MOST_CELLS).astype(int)
            for x in cells
        )
        shape = (_MOST_CELLS,) * len(index)
        flat = np.ravel_multi_index(index, shape)
        counts = np.bincount(flat, weight, _MOST_CELLS ** len(index)).reshape(shape)
        density = gaussian_filter(counts, 1.0, mode="nearest")
        weight = weight * ((density / density.max() + 1 / contrast) ** -power).take(
            flat
        )
    return np.asarray(weight / weight.sum())


def roulette(
    weight: Values, wanted: Values, size: float, rng: Rng
) -> tuple[Values, Values]:
    """About `size` rows, kept in proportion to `wanted`, and their unbiased weights."""
    chance = wanted * (size / wanted.sum())
    for _ in range(3):
        chance = np.fmin(chance * size / np.fmin(chance, 1).sum(), 1)
    rows = np.flatnonzero(rng.random(len(chance)) < chance)
    return rows, weight[rows] / chance[rows]


def resampled(weight: Values, size: int, rng: Rng, most_copies: float = 40) -> Values:
    """Row numbers in random order, each as often as its weight says."""
    total = np.cumsum(np.fmin(weight, most_copies * weight.sum() / size))
    return rng.permutation(
        np.searchsorted(total, (np.arange(size) + 0.5) * (total[-1] / size))
    )
