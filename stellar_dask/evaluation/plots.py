"""Plots of estimates against reference values. Each draws on the axes it is given."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from numpy.typing import ArrayLike

from stellar_dask.display import QUANTITIES
from stellar_dask.pages import scale_axis

BLUE, ORANGE, RED, GREY = "#0072b2", "#e69f00", "#c1272d", "#667085"
_LOGG = "logg_adopted"


def axis_label(quantity: str, adjective: str = "") -> str:
    """For example "Reference mass (M☉)"."""
    return QUANTITIES[quantity].heading(adjective.capitalize())


def draw_comparison(
    axes: Axes,
    quantity: str,
    reference: ArrayLike,
    estimate: ArrayLike,
    colour: ArrayLike = BLUE,
    label: str | None = None,
) -> None:
    """Estimates against reference values, with the line of equality."""
    both = np.append(reference, estimate)
    ends = [0.98 * np.nanmin(both), 1.02 * np.nanmax(both)]
    axes.plot(ends, ends, color=GREY, linewidth=0.8, zorder=0)
    _scatter(axes, reference, estimate, colour, label)
    axes.set_ylabel(axis_label(quantity, "estimated"))
    axes.set_xlabel(axis_label(quantity, "reference"))
    _scale(quantity, axes.xaxis, both)
    _scale(quantity, axes.yaxis, both)


def draw_errors(
    axes: Axes,
    quantity: str,
    reference: ArrayLike,
    estimate: ArrayLike,
    colour: ArrayLike = BLUE,
) -> None:
    """Reference less estimate, the sign of MRD: in per cent, or in dex for log g."""
    axes.axhline(0, color=GREY, linewidth=0.8, zorder=0)
    errors, unit = np.subtract(reference, estimate), "dex"
    if quantity != _LOGG:
        errors, unit = 100 * errors / reference, "%"
    _scatter(axes, reference, errors, colour, None)
    axes.set_xlabel(axis_label(quantity, "reference"))
    axes.set_ylabel(f"Reference \N{MINUS SIGN} estimate ({unit})")
    _scale(quantity, axes.xaxis, reference)


def draw_ranked(
    axes: Axes, quantity: str, reference: ArrayLike, estimate: ArrayLike
) -> None:
    """Reference, estimate and absolute error, star by star in rising order."""
    order = np.argsort(reference, kind="stable")
    truth, value = np.asarray(reference)[order], np.asarray(estimate)[order]
    axes.plot(value, color=ORANGE, linewidth=1.1, label="Estimate")
    axes.plot(truth, color=BLUE, linewidth=1.3, label="Reference")
    axes.plot(np.abs(truth - value), color=RED, linewidth=0.9, label="Absolute error")
    axes.set_xlabel(f"Stars in order of {quantity}")
    axes.set_ylabel(axis_label(quantity))


def draw_confusion(axes: Axes, confusion: pd.DataFrame) -> None:
    """The counts of `metrics.confusion_matrix`, shaded by their share of each row."""
    counts = confusion.to_numpy()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for row, column in np.argwhere(counts):
        ink = "white" if shares[row, column] > 0.55 else "black"
        text = f"{counts[row, column]:,}"
        axes.text(column, row, text, ha="center", va="center", color=ink)
    columns, rows = (
        [label.replace("_", " ") for label in labels]
        for labels in (confusion.columns, confusion.index)
    )
    axes.set_xticks(range(len(columns)), columns, rotation=40, ha="right")
    axes.set_yticks(range(len(rows)), rows)
    axes.set_xlabel("Estimated type")
    axes.set_ylabel("Reference type")


def _scatter(
    axes: Axes, x: ArrayLike, y: ArrayLike, colour: ArrayLike, label: str | None
) -> None:
    size = float(np.clip(300 / np.sqrt(np.size(x) + 1), 3, 18))
    axes.scatter(x, y, size, colour, alpha=0.75, linewidths=0, label=label)


def _scale(quantity: str, axis: Axis, values: ArrayLike) -> None:
    if quantity != _LOGG:
        scale_axis(axis, np.nanmin(values), np.nanmax(values))
