"""Score any model on a table of reference values, as tables, figures and a page."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import PurePosixPath
from typing import Any

import pandas as pd
from matplotlib.lines import Line2D

from stellar_dask.callbacks import Log
from stellar_dask.catalogs.layout import ReadOptions
from stellar_dask.errors import InputError
from stellar_dask.evaluation import plots
from stellar_dask.inference.model import Model, Predictor
from stellar_dask.pages import TYPE_COLOURS, figure_png, new_figure, render_page
from stellar_dask.schema import INTERVAL_ENDS
from stellar_dask.storage import absolute
from stellar_dask.training.metrics import Accuracy, accuracy, confusion_matrix, recall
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

PAGE = "evaluation.html"
MOST_STARS_PLOTTED = 20_000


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
    parallax_offset_mas: float | None,
    log: Log,
) -> Evaluation:
    """Read and score the table as `run` would; the model never sees the references."""
    parts = []
    for stars, references in read_references(path, options, log):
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


def evaluation_files(
    evaluations: Sequence[Evaluation], model: Model
) -> dict[str, pd.DataFrame | str | bytes]:
    """Each file's content, by name."""
    files: dict[str, pd.DataFrame | str | bytes] = {
        "accuracy.csv": _stacked(
            evaluations, [e.accuracy_table() for e in evaluations]
        ),
        "confusion.csv": _stacked(evaluations, list(map(_type_pairs, evaluations))),
    }
    sections = list(map(_section, evaluations))
    for number, section in enumerate(sections, 1):
        stem = re.sub(r"\W+", "_", section["name"].partition(".")[0], flags=re.ASCII)
        for subject, png in section["figures"].items():
            files[f"{number}_{stem[:80]}_{subject}.png"] = png
    files[PAGE] = render_page(PAGE, model=model, sections=sections)
    return files


def _stacked(
    evaluations: Sequence[Evaluation], tables: Sequence[pd.DataFrame]
) -> pd.DataFrame:
    # An absolute path cannot be taken for a formula by a spreadsheet.
    paths = [absolute(evaluation.path) for evaluation in evaluations]
    return pd.concat(tables, keys=paths, names=["table", None]).reset_index("table")


def _type_pairs(evaluation: Evaluation) -> pd.DataFrame:
    confusion = evaluation.confusion()
    counts = {} if confusion is None else confusion.stack()
    rows = [(*pair, stars) for pair, stars in counts.items() if stars]
    return pd.DataFrame(rows, columns=["reference", "estimate", "stars"])


def _section(evaluation: Evaluation) -> dict[str, Any]:
    figures = {}
    for quantity in evaluation.quantities:
        stars = evaluation.stars.dropna(subset=[quantity, f"true_{quantity}"])
        if len(stars):
            shown = stars.sample(min(len(stars), MOST_STARS_PLOTTED), random_state=0)
            figures[quantity] = _errors_figure(shown, quantity)
    recalls = []
    if (confusion := evaluation.confusion()) is not None:
        figure = new_figure(6.4, 5.4)
        plots.draw_confusion(figure.subplots(), confusion)
        figures["type"] = figure_png(figure)
        recalls = [
            (word, confusion.loc[word].sum(), share)
            for word, share in recall(confusion).dropna().items()
        ]
    return {
        "name": PurePosixPath(evaluation.path).name,
        "rows": len(evaluation.stars),
        "accuracy": list(evaluation.accuracy_table().itertuples(index=False)),
        "recalls": recalls,
        "refusals": evaluation.refusals(),
        "figures": figures,
        "most_stars": MOST_STARS_PLOTTED,
    }


def _errors_figure(stars: pd.DataFrame, quantity: str) -> bytes:
    figure = new_figure(9.5, 4.3)
    left, right = figure.subplots(1, 2)
    pairs = (quantity, stars[f"true_{quantity}"], stars[quantity])
    colours = plots.type_colours(stars["star_type"])
    plots.draw_comparison(left, *pairs, colours)
    plots.draw_relative_errors(right, *pairs, colours)
    keys = [
        Line2D([], [], color=colour, marker="o", ls="", label=word.replace("_", " "))
        for word, colour in TYPE_COLOURS.items()
        if (stars["star_type"] == word).any()
    ]
    if keys:
        figure.legend(handles=keys, loc="outside upper center", ncols=4, frameon=False)
    return figure_png(figure)
