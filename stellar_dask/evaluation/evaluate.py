"""Score any model on a table of reference values, as tables, figures and a page."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D

from stellar_dask.callbacks import Log
from stellar_dask.catalogs.layout import ReadOptions
from stellar_dask.display import QUANTITIES
from stellar_dask.errors import InputError
from stellar_dask.evaluation import plots
from stellar_dask.inference.model import Model, Predictor
from stellar_dask.pages import (
    NO_TYPE,
    NO_TYPE_COLOUR,
    TYPE_COLOURS,
    figure_png,
    new_figure,
    render_page,
)
from stellar_dask.schema import INTERVAL_ENDS
from stellar_dask.storage import absolute, base_name
from stellar_dask.training.metrics import Accuracy, accuracy, confusion_matrix, recall
from stellar_dask.training.references import (
    COMPARED,
    TYPE_WORDS,
    read_references,
    reference_units,
)

ALL_STARS = "all"
PAGE = "evaluation.html"
MOST_STARS_PLOTTED = 20_000


@dataclass(frozen=True)
class Evaluation:
    """A table's reference values beside a model's estimates, row by row."""

    path: str
    stars: pd.DataFrame
    inputs: Sequence[str]  # Those that the model was given.

    @property
    def quantities(self) -> list[str]:
        """Those that have reference values, as in "mass" for `true_mass`."""
        given = self.stars.columns[self.stars.notna().any()]
        return [name.removeprefix("true_") for name in COMPARED if name in given]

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
    extra: Sequence[str] = (),
) -> Evaluation:
    """Read and score the table as `run` would; the model never sees the references."""
    units = reference_units(predictor.columns(extra))
    compared = [COMPARED[name] for name in units if name in COMPARED]
    columns = [name + end for name in compared for end in INTERVAL_ENDS]
    parts, inputs = [], set[str]()
    for stars, references in read_references(path, options, log, units):
        estimates = predictor.predict(stars, parallax_offset_mas, extra).to_arrow()
        estimates = estimates.select([*columns, "route", "star_type", "status"])
        parts.append(references.join(estimates.to_pandas()))
        inputs.update(stars.inputs)
    table = pd.concat(parts, ignore_index=True) if parts else None
    if table is None or table[list(units)].isna().all(axis=None):
        *names, last = units
        raise InputError(
            f"{path} has no reference values. Give them in a column named "
            f"{', '.join(names)} or {last}, or name your own, as in --column "
            "true_mass=M. Ages, densities, log g and distances need --extra."
        )
    return Evaluation(path, table, sorted(inputs))


def _accuracy(stars: pd.DataFrame, quantity: str) -> Accuracy:
    reference = f"true_{quantity}"
    columns = [reference, *(COMPARED[reference] + end for end in INTERVAL_ENDS)]
    values = stars[columns].to_numpy(float).T
    found = accuracy(*values) if quantity != "logg" else accuracy(*10**values)
    # Relative errors are those of g, since a logarithm can be zero.
    differences = pd.Series(np.abs(values[0] - values[1]))
    return replace(found, mae=float(differences.mean()))


def _groups(stars: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    yield ALL_STARS, stars
    has_types = stars["true_type"].notna().any()
    for column in ("true_type" if has_types else "star_type", "route"):
        if stars[column].nunique() > 1:
            for word, group in stars.groupby(column, observed=True):
                yield f"{column} {word}", group


def evaluation_files(
    evaluations: Sequence[Evaluation], model: Model, settings: Mapping[str, object]
) -> dict[str, pd.DataFrame | str | bytes]:
    """Each file's content, by name."""
    files: dict[str, pd.DataFrame | str | bytes] = {
        "accuracy.csv": _stacked(
            evaluations, [e.accuracy_table() for e in evaluations]
        ),
        "confusion.csv": _stacked(evaluations, list(map(_type_pairs, evaluations))),
    }
    headings = _headings([absolute(evaluation.path) for evaluation in evaluations])
    sections = list(map(_section, evaluations, headings))
    for number, section in enumerate(sections, 1):
        stem = base_name(section["path"]).partition(".")[0]
        stem = re.sub(r"\W+", "_", stem, flags=re.ASCII)
        for subject, png in section["figures"].items():
            files[f"{number}_{stem[:80]}_{subject}.png"] = png
    files[PAGE] = render_page(PAGE, model=model, sections=sections, settings=settings)
    return files


def _headings(paths: Sequence[str]) -> list[str]:
    """As much of the end of each path as tells it from the others."""
    headings = []
    for path in paths:
        parts = path.split("/")
        ends = ("/".join(parts[at:]) for at in reversed(range(len(parts))))
        others = set(paths) - {path}
        unique = (e for e in ends if not any(o.endswith(f"/{e}") for o in others))
        headings.append(next(unique, path))
    return headings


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


def _section(evaluation: Evaluation, heading: str) -> dict[str, Any]:
    figures = {}
    for quantity in evaluation.quantities:
        reference = f"true_{quantity}"
        stars = evaluation.stars.dropna(subset=[COMPARED[reference], reference])
        if len(stars):
            shown = stars.sample(min(len(stars), MOST_STARS_PLOTTED), random_state=0)
            figures[quantity] = _errors_figure(shown, reference)
    recalls = []
    if (confusion := evaluation.confusion()) is not None:
        figure = new_figure(5.4, 5)
        plots.draw_confusion(figure.subplots(), confusion)
        figures["type"] = figure_png(figure)
        recalls = [
            (word, confusion.loc[word].sum(), share)
            for word, share in recall(confusion).dropna().items()
        ]
    return {
        "name": heading,
        "path": absolute(evaluation.path),
        "inputs": evaluation.inputs,
        "rows": len(evaluation.stars),
        "accuracy": {
            quantity: (
                QUANTITIES[COMPARED[f"true_{quantity}"]],
                rows.to_dict("records"),
            )
            for quantity, rows in evaluation.accuracy_table().groupby(
                "quantity", sort=False
            )
        },
        "recalls": recalls,
        "refusals": evaluation.refusals(),
        "figures": figures,
        "most_stars": MOST_STARS_PLOTTED,
    }


def _errors_figure(stars: pd.DataFrame, reference: str) -> bytes:
    figure = new_figure(4.8, 7.2)
    above, below = figure.subplots(2, height_ratios=(5, 3))
    pairs = (COMPARED[reference], stars[reference], stars[COMPARED[reference]])
    words = stars["star_type"].astype(object).fillna(NO_TYPE)
    palette = TYPE_COLOURS | {NO_TYPE: NO_TYPE_COLOUR}
    colours = [palette[word] for word in words]
    plots.draw_comparison(above, *pairs, colours)
    plots.draw_errors(below, *pairs, colours)
    keys = [
        Line2D([], [], color=colour, marker="o", ls="", label=word.replace("_", " "))
        for word, colour in palette.items()
        if (words == word).any()
    ]
    figure.legend(handles=keys, loc="outside upper center", ncols=3, frameon=False)
    return figure_png(figure)
