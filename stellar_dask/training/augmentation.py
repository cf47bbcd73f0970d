"""More training rows from each star, drawn within its error bars."""

from collections.abc import Iterable

import numpy as np
import pandas as pd


def augment(
    stars: pd.DataFrame, quantities: Iterable[str], draws: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Each star, then `draws` copies of it, all under the star's index label.

    In a copy each quantity is uniform between its `_lower` and `_upper` columns; the
    bounds move with it, so its error bar keeps its size. A value without bounds
    stays as it is. Split by index label, so that no star straddles two folds.
    """
    copies = stars.iloc[np.repeat(np.arange(len(stars)), draws + 1)].copy()
    is_drawn = np.arange(len(copies)) % (draws + 1) > 0
    for name in quantities:
        columns = [name, f"{name}_lower", f"{name}_upper"]
        values = copies[columns].to_numpy(float)
        value, lower, upper = values.T
        drawn = lower + rng.random(len(copies)) * (upper - lower)
        shift = np.nan_to_num(drawn - value) * is_drawn
        copies[columns] = values + shift[:, np.newaxis]
    return copies
