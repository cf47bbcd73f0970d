"""How near estimates lie to reference values, as Moya & López-Sastre 2022 define it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

UNANSWERED = "unanswered"


@dataclass(frozen=True)
class Accuracy:
    """Errors over the answered stars, NaN if there are none.

    `mae` is in the quantity's own unit; the others are per cent. `mrd` has the
    paper's sign, reference less estimate: it is positive when estimates are low.
    """

    stars: int  # With a reference value.
    answered: int
    mae: float
    mard: float
    mrd: float
    coverage: float  # Reference values inside the interval; NaN without intervals.


def accuracy(
    reference: ArrayLike,
    estimate: ArrayLike,
    lower: ArrayLike = math.nan,
    upper: ArrayLike = math.nan,
) -> Accuracy:
    """Compare star by star. NaN means no reference value, or no answer."""
    columns = np.array(np.broadcast_arrays(reference, estimate, lower, upper), float)
    columns = columns[:, ~np.isnan(columns[0])]
    truth, value, low, high = columns[:, ~np.isnan(columns[1])]
    difference = truth - value
    inside = (low <= truth) & (truth <= high)
    return Accuracy(
        stars=columns.shape[1],
        answered=len(truth),
        mae=_mean(np.abs(difference)),
        mard=100 * _mean(np.abs(difference / truth)),
        mrd=100 * _mean(difference / truth),
        coverage=100 * _mean(inside[~np.isnan(low + high)]),
    )


def confusion_matrix(
    reference: ArrayLike, estimate: ArrayLike, labels: Sequence[str]
) -> pd.DataFrame:
    """Counts of stars: a row for each reference label, a column for each estimate.

    Stars with a null reference are left out. Those with a null estimate are counted
    in a last column, `UNANSWERED`, which is there only if it holds any.
    """
    pairs = pd.DataFrame(
        {
            "reference": np.asarray(reference, object),
            "estimate": np.asarray(estimate, object),
        }
    ).dropna(subset="reference")
    is_null = pairs["estimate"].isna()
    counts = pd.crosstab(
        pairs["reference"], pairs["estimate"].mask(is_null, UNANSWERED)
    )
    columns = [*labels, UNANSWERED] if is_null.any() else list(labels)
    return counts.reindex(index=list(labels), columns=columns, fill_value=0)


def recall(confusion: pd.DataFrame) -> pd.Series:
    """Per cent of each reference label that was found; NaN where it has no stars."""
    return 100 * np.diag(confusion) / confusion.sum(axis="columns")


def _mean(values: NDArray[np.float64] | NDArray[np.bool_]) -> float:
    return float(values.mean()) if len(values) else math.nan
