"""What `evaluate` writes: CSV tables, figures and one page."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

import pandas as pd
from matplotlib.lines import Line2D

from stellar_dask.inference.model import Model
from stellar_dask.pages import TYPE_COLOURS, figure_png, new_figure, render_page
from stellar_dask.storage import absolute
from stellar_dask.training import plots
from stellar_dask.training.evaluation import Evaluation
from stellar_dask.training.metrics import recall

PAGE = "evaluation.html"
MOST_STARS_PLOTTED = 20_000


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
