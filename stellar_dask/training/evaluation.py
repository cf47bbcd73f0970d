"""Score any model on a table that holds reference values."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass

import pandas as pd

from stellar_dask.callbacks import Say
from stellar_dask.catalogs.source import ReadOptions
from stellar_dask.errors import InputError
from stellar_dask.inference.model import Predictor
from stellar_dask.schema import INTERVAL_ENDS
from stellar_dask.training.metrics import Accuracy, accuracy, confusion_matrix
from stellar_dask.training.references import (
    QUANTITIES,
    REFERENCE_COLUMNS,
    TYPE_WORDS,
    read_references,
)

ALL_STARS = "all"
_ESTIMATES = [
    *(quantity + end for quantity in QUANTITIES for end in INTERVAL_ENDS),
    *("route", "star_type", "status"),
]


@dataclass(frozen=True)
class Evaluation:
    """A table's reference values beside a model's estimates, row by row."""

    path: str
    stars: pd.DataFrame

    @property
    def quantities(self) -> list[str]:
        """Those of mass and radius for which the table has reference values."""
        return [q for q in QUANTITIES if self.stars[f"true_{q}"].notna().any()]

    def accuracy_table(self) -> pd.DataFrame:
        """Each quantity over all stars, then by type and by route where they differ."""
        rows = [
            {"quantity": quantity, "group": group, **asdict(_accuracy(stars, quantity))}
            for quantity in self.quantities
            for group, stars in _groups(self.stars.dropna(subset=f"true_{quantity}"))
        ]
        columns = ["quantity", "group", *Accuracy.__dataclass_fields__]
        return pd.DataFrame(rows, columns=columns)

    def confusion(self) -> pd.DataFrame | None:
        """None if the table has no reference types."""
        if self.stars["true_type"].isna().all():
            return None
        return confusion_matrix(
            self.stars["true_type"], self.stars["star_type"], TYPE_WORDS
        )

    def refusals(self) -> dict[str, int]:
        """How many rows have each status other than `ok`."""
        counts = self.stars["status"].value_counts().drop("ok", errors="ignore")
        return dict(counts[counts > 0].items())


def evaluate_table(
    path: str,
    predictor: Predictor,
    options: ReadOptions,
    parallax_offset_mas: float,
    say: Say,
) -> Evaluation:
    """Read and score the table as `run` would; the model never sees the references."""
    parts = []
    for stars, references in read_references(path, options, say):
        estimates = predictor.predict(stars, parallax_offset_mas).to_arrow()
        parts.append(references.join(estimates.select(_ESTIMATES).to_pandas()))
    table = pd.concat(parts, ignore_index=True) if parts else None
    if table is None or table[list(REFERENCE_COLUMNS)].isna().all(axis=None):
        raise InputError(
            f"{path} has no reference values. Give them in a column named "
            f"{', '.join(REFERENCE_COLUMNS[:-1])} or {REFERENCE_COLUMNS[-1]}, or name "
            "your own, as in --column true_mass=M."
        )
    return Evaluation(path, table)


def _accuracy(stars: pd.DataFrame, quantity: str) -> Accuracy:
    interval = (stars[quantity + end] for end in INTERVAL_ENDS)
    return accuracy(stars[f"true_{quantity}"], *interval)


def _groups(stars: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    yield ALL_STARS, stars
    has_types = stars["true_type"].notna().any()
    for column in ("true_type" if has_types else "star_type", "route"):
        if stars[column].nunique() > 1:
            for word, group in stars.groupby(column, observed=True):
                yield f"{column} {word}", group
