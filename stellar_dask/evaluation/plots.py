"""Plots of estimates against reference values. Each draws on the axes it is given."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, NullFormatter
from numpy.typing import ArrayLike

from stellar_dask.pages import TYPE_COLOURS

BLUE, ORANGE, RED, GREY = "#0072b2", "#e69f00", "#c1272d", "#667085"
UNITS = {"mass": "M$_\\odot$", "radius": "R$_\\odot$"}


def axis_label(quantity: str, adjective: str = "") -> str:
    """For example "Reference mass (M☉)"."""
    return f"{f'{adjective} {quantity}'.strip().capitalize()} ({UNITS[quantity]})"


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
    _logarithmic(axes, axes.xaxis, both)
    _logarithmic(axes, axes.yaxis, both)


def draw_relative_errors(
    axes: Axes,
    quantity: str,
    reference: ArrayLike,
    estimate: ArrayLike,
    colour: ArrayLike = BLUE,
) -> None:
    """Estimate over reference, less one, against the reference."""
    axes.axhline(0, color=GREY, linewidth=0.8, zorder=0)
    per_cent = 100 * (np.divide(estimate, reference) - 1)
    _scatter(axes, reference, per_cent, colour, None)
    axes.set_xlabel(axis_label(quantity, "reference"))
    axes.set_ylabel("Estimate above reference (%)")
    _logarithmic(axes, axes.xaxis, reference)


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


def type_colours(types: Iterable[object]) -> list[str]:
    """A colour for each star; grey where it has no type."""
    return [TYPE_COLOURS.get(str(word), GREY) for word in types]


def _scatter(
    axes: Axes, x: ArrayLike, y: ArrayLike, colour: ArrayLike, label: str | None
) -> None:
    size = float(np.clip(300 / np.sqrt(np.size(x) + 1), 3, 18))
    axes.scatter(x, y, size, colour, alpha=0.75, linewidths=0, label=label)


def _logarithmic(axes: Axes, axis: Axis, values: ArrayLike) -> None:
    """Use a logarithmic scale, with plain numbers, if the values span a factor of 5."""
    span = np.nanmax(values) / np.nanmin(values)
    if span < 5:
        return
    (axes.set_xscale if axis is axes.xaxis else axes.set_yscale)("log")
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if span < 300 else (1,)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())
