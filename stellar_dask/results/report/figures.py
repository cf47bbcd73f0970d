"""The report's pictures, drawn from histograms."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis as PlotAxis
from matplotlib.colors import LogNorm, to_rgba_array
from numpy.typing import NDArray

from stellar_dask.display import QUANTITIES
from stellar_dask.pages import (
    NO_TYPE_COLOUR,
    TYPE_COLOURS,
    figure_png,
    new_figure,
    scale_axis,
)
from stellar_dask.results.report import tally
from stellar_dask.results.report.tally import Axis, Coordinates, Counts
from stellar_dask.schema import StarType

# With fewer occupied cells than this, each is drawn as a dot that can be seen.
FEW_CELLS = 1500
_COLOURS = to_rgba_array([*(TYPE_COLOURS[t.word] for t in StarType), NO_TYPE_COLOUR])
_COLUMNS = {
    tally.TEFF: "teff_adopted",
    tally.LUMINOSITY: "luminosity_adopted",
    tally.MASS: "mass",
    tally.RADIUS: "radius",
} | {axis: name for name, axis in tally.EXTRAS.items()}
_SKY_COLOURS = "YlGnBu"
_PLANE_INCHES = (4.8, 4.6)


def type_plane(
    name: str, counts: Counts, from_prior: bool, stars: Coordinates | None
) -> bytes | None:
    """A histogram's stars of one kind of distance: one by one, if they are given.

    Both kinds get the same frame, so that they can be compared.
    """
    *_, x, y = tally.HISTOGRAMS[name]
    by_type = counts[int(from_prior), :, :-1, :-1]
    if not by_type.any():
        return None
    figure = new_figure(*_PLANE_INCHES)
    axes = figure.subplots()
    if stars is None:
        _draw_cells(axes, by_type, x, y)
    else:
        prior, kind, across, up = stars
        rows = (np.isnan(prior) == from_prior) & np.isfinite(across + up)
        colours = _COLOURS[tally.TYPE.places(kind[rows])]
        axes.scatter(10 ** across[rows], 10 ** up[rows], _dot(rows), colours, lw=0)
    _frame(axes, x, y, counts[..., :-1, :-1].sum(axis=(0, 1)))
    if x is tally.TEFF:
        axes.invert_xaxis()
    return figure_png(figure)


def _draw_cells(axes: Axes, by_type: Counts, x: Axis, y: Axis) -> None:
    """Each in the colour of its commonest type, stronger with more stars."""
    total = by_type.sum(axis=0)
    colours = _COLOURS[by_type.argmax(axis=0)]
    density = np.log(total.clip(1)) / np.log(max(total.max(), 2))
    colours[..., :3] *= 1 - 0.35 * density[..., None] ** 2
    colours[..., 3] = np.where(total > 0, 0.7 + 0.3 * density, 0)
    axes.pcolormesh(10**x.edges, 10**y.edges, colours.transpose(1, 0, 2), zorder=1)


def distributions(histograms: Mapping[str, Counts]) -> dict[str, bytes]:
    """Stars by each quantity that the result has, with a line for each type."""
    hr, mass_radius = (histograms[name].sum(axis=0) for name in ("hr", "mass_radius"))
    marginals = {
        tally.MASS: mass_radius.sum(axis=2),
        tally.RADIUS: mass_radius.sum(axis=1),
        tally.TEFF: hr.sum(axis=2),
        tally.LUMINOSITY: hr.sum(axis=1),
    } | {axis: histograms[name] for name, axis in tally.EXTRAS.items()}
    return {
        QUANTITIES[_COLUMNS[axis]].label: _distribution(axis, counts[:, :-1])
        for axis, counts in marginals.items()
        if counts[:, :-1].any()
    }


def sky_map(counts: Counts) -> bytes | None:
    placed = counts[:-1, :-1]
    if not placed.any():
        return None
    figure = new_figure(6, 3.8)
    axes = figure.add_subplot(projection="mollweide")
    norm = LogNorm(0.3, max(placed.max(), 10))
    columns, rows = np.nonzero(placed)
    # East is to the left, as on the sky.
    if len(rows) < FEW_CELLS:
        x = np.pi - np.radians(tally.RA.centres[columns])
        y = np.arcsin(tally.SINE_DEC.centres[rows])
        axes.scatter(
            x,
            y,
            _dot(placed),
            placed[columns, rows],
            lw=0.4,
            ec="0.3",
            norm=norm,
            cmap=_SKY_COLOURS,
        )
    else:
        x, y = np.pi - np.radians(tally.RA.edges), np.arcsin(tally.SINE_DEC.edges)
        axes.pcolormesh(
            x, y, np.ma.masked_equal(placed.T, 0), norm=norm, cmap=_SKY_COLOURS
        )
    ras = np.arange(60, 360, 60)
    box = {"facecolor": "white", "alpha": 0.75, "pad": 1, "lw": 0}
    axes.set_xticks(np.pi - np.radians(ras), [f"{ra}°" for ra in ras], bbox=box)
    axes.set_yticks(np.radians(np.arange(-60, 61, 30)))
    axes.set_axisbelow(False)
    axes.grid(alpha=0.4)
    label = "Rows in a cell of 1.4 square degrees"
    figure.colorbar(
        axes.collections[0], location="bottom", shrink=0.6, aspect=30, label=label
    )
    return figure_png(figure)


def flame_plane(counts: Counts, axis: Axis) -> bytes:
    both = counts[:-1, :-1]
    figure = new_figure(*_PLANE_INCHES)
    axes = figure.subplots()
    columns, rows = np.nonzero(both)
    centres = 10**axis.centres
    axes.plot(centres, centres, color="0.5", lw=0.8)
    axes.scatter(
        *(centres[columns], centres[rows], _dot(both), both[columns, rows]),
        norm=LogNorm(1, max(both.max(), 10)),
        lw=0,
    )
    _frame(axes, axis, axis, both + both.T)
    quantity = QUANTITIES[_COLUMNS[axis]]
    axes.set(xlabel=quantity.heading("FLAME's"), ylabel=quantity.heading("Our"))
    return figure_png(figure)


def _distribution(axis: Axis, by_type: Counts) -> bytes:
    figure = new_figure(_PLANE_INCHES[0], 2.8)
    axes = figure.subplots()
    total = by_type.sum(axis=0)
    span = np.ptp(np.flatnonzero(total))
    joined = 1 if span < 50 else 2 if total.sum() > 100_000 or span < 100 else 5
    coarse = by_type.reshape(len(by_type), -1, joined).sum(axis=2)
    edges = _values(axis, axis.edges[::joined])
    for counts, colour in zip(coarse, _COLOURS, strict=True):
        if counts.any():
            axes.stairs(counts, edges, color=colour, alpha=0.2, fill=True)
            axes.stairs(counts, edges, color=colour, lw=1.3)
    most = max(2 * int(coarse.max()), 12)
    scale_axis(axes.yaxis, 0.7, most)
    axes.set(ylim=(0.7, most), ylabel="Stars")
    axes.set_xlim(_mark(axes.xaxis, axis, total))
    axes.spines[["top", "right"]].set_visible(False)
    return figure_png(figure)


def _dot(drawn: NDArray[Any]) -> float:
    """The area of a dot in square points, larger the fewer there are."""
    return float(np.clip(6000 / np.count_nonzero(drawn), 6, 36))


def _frame(axes: Axes, x: Axis, y: Axis, counts: Counts) -> None:
    axes.set_xlim(_mark(axes.xaxis, x, counts.sum(axis=1)))
    axes.set_ylim(_mark(axes.yaxis, y, counts.sum(axis=0)))
    axes.set_axisbelow(True)
    axes.grid(color="0.92")


def _mark(drawn: PlotAxis, axis: Axis, counts: Counts) -> tuple[float, float]:
    """Scale and label an axis; return its occupied range, with a margin."""
    centres = axis.centres[counts > 0]
    margin = max(0.05 * np.ptp(centres), 2 * (axis.high - axis.low) / axis.bins)
    low, high = _values(axis, centres[[0, -1]] + [-margin, margin])
    if _COLUMNS[axis] != "logg_adopted":
        scale_axis(drawn, low, high)
    drawn.set_label_text(QUANTITIES[_COLUMNS[axis]].heading())
    return low, high


def _values(axis: Axis, tallied: NDArray[np.float64]) -> NDArray[np.float64]:
    return tallied if _COLUMNS[axis] == "logg_adopted" else 10**tallied
