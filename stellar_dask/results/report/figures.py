"""The report's pictures, drawn from histograms."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis as PlotAxis
from matplotlib.colors import LogNorm, to_rgba_array
from matplotlib.ticker import FuncFormatter, MaxNLocator

from stellar_dask.pages import TYPE_COLOURS, figure_png, new_figure
from stellar_dask.results.report import tally
from stellar_dask.results.report.tally import Axis, Counts
from stellar_dask.schema import StarType

# With fewer occupied cells than this, each is drawn as a dot that can be seen.
FEW_CELLS = 1500
# The last is for stars with no type, which a paper-recipe model does not give.
_COLOURS = to_rgba_array([*(TYPE_COLOURS[kind.word] for kind in StarType), "0.4"])
_LABELS = {
    tally.TEFF: "Effective temperature (K)",
    tally.LUMINOSITY: "Luminosity (solar)",
    tally.MASS: "Mass (solar)",
    tally.RADIUS: "Radius (solar)",
}
_SKY_COLOURS = "YlGnBu"
# The round values marked in each decade, by the least span of the axis in decades.
_TICK_STEPS = ((1.5, (1, 3)), (0.8, (1, 2, 5)), (0, (1, 1.5, 2, 3, 4, 6, 8)))
_PLANE_INCHES = (4.8, 4.6)


def type_plane(counts: Counts, x: Axis, y: Axis) -> bytes | None:
    """Each cell in the colour of its commonest type, stronger with more stars."""
    by_type = counts[:, :-1, :-1]
    total = by_type.sum(axis=0)
    if not total.any():
        return None
    colours = _COLOURS[by_type.argmax(axis=0)]
    density = np.log(total.clip(1)) / np.log(max(total.max(), 2))
    colours[..., :3] *= 1 - 0.35 * density[..., None] ** 2
    figure = new_figure(*_PLANE_INCHES)
    axes = figure.subplots()
    columns, rows = np.nonzero(total)
    if len(rows) < FEW_CELLS:
        dots = colours[columns, rows]
        axes.scatter(x.centres[columns], y.centres[rows], _dot(total), dots, lw=0)
    else:
        colours[..., 3] = np.where(total > 0, 0.7 + 0.3 * density, 0)
        axes.imshow(
            colours.transpose(1, 0, 2),
            origin="lower",
            extent=(x.low, x.high, y.low, y.high),
            aspect="auto",
            interpolation="nearest",
            zorder=1,
        )
    _frame(axes, x, y, total)
    if x is tally.TEFF:
        axes.invert_xaxis()
    return figure_png(figure)


def distributions(histograms: Mapping[str, Counts]) -> dict[str, bytes]:
    """Stars by mass, radius, temperature and luminosity, with a line for each type."""
    hr, mass_radius = histograms["hr"], histograms["mass_radius"]
    marginals = {
        "mass": (tally.MASS, mass_radius.sum(axis=2)),
        "radius": (tally.RADIUS, mass_radius.sum(axis=1)),
        "temperature": (tally.TEFF, hr.sum(axis=2)),
        "luminosity": (tally.LUMINOSITY, hr.sum(axis=1)),
    }
    return {
        name: _distribution(axis, counts[:, :-1])
        for name, (axis, counts) in marginals.items()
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
    axes.axline((0, 0), slope=1, color="0.5", lw=0.8)
    axes.scatter(
        *(axis.centres[columns], axis.centres[rows], _dot(both), both[columns, rows]),
        norm=LogNorm(1, max(both.max(), 10)),
        lw=0,
    )
    _frame(axes, axis, axis, both + both.T)
    axes.set(xlabel=f"FLAME: {_LABELS[axis]}", ylabel=f"Here: {_LABELS[axis]}")
    return figure_png(figure)


def _distribution(axis: Axis, by_type: Counts) -> bytes:
    figure = new_figure(_PLANE_INCHES[0], 2.8)
    axes = figure.subplots()
    joined = 2 if by_type.sum() > 100_000 else 5
    coarse = by_type.reshape(len(by_type), -1, joined).sum(axis=2)
    for counts, colour in zip(coarse, _COLOURS, strict=True):
        if counts.any():
            edges = axis.edges[::joined]
            axes.stairs(counts, edges, color=colour, alpha=0.2, fill=True)
            axes.stairs(counts, edges, color=colour, lw=1.3)
    axes.set(yscale="log", ylim=(0.7, max(2 * coarse.max(), 12)), ylabel="Stars")
    axes.set_xlim(_mark(axes.xaxis, axis, by_type.sum(axis=0)))
    axes.spines[["top", "right"]].set_visible(False)
    return figure_png(figure)


def _dot(counts: Counts) -> float:
    """The area of a dot in square points, larger the fewer there are."""
    return float(np.clip(6000 / np.count_nonzero(counts), 6, 36))


def _frame(axes: Axes, x: Axis, y: Axis, counts: Counts) -> None:
    axes.set_xlim(_mark(axes.xaxis, x, counts.sum(axis=1)))
    axes.set_ylim(_mark(axes.yaxis, y, counts.sum(axis=0)))
    axes.set_axisbelow(True)
    axes.grid(color="0.92")


def _mark(drawn: PlotAxis, axis: Axis, counts: Counts) -> tuple[float, float]:
    """Label an axis of logarithms with round values; return its occupied range."""
    centres = axis.centres[counts > 0]
    margin = max(0.05 * np.ptp(centres), 0.08)
    low, high = centres[0] - margin, centres[-1] + margin
    if high - low > 3:
        ticks = MaxNLocator(7, integer=True).tick_values(low, high)
    else:
        steps = next(steps for least, steps in _TICK_STEPS if high - low > least)
        ticks = [power + np.log10(step) for power in range(-8, 8) for step in steps]
    drawn.set_ticks([tick for tick in ticks if low <= tick <= high])
    drawn.set_major_formatter(FuncFormatter(_round_value))
    drawn.set_label_text(_LABELS[axis])
    return low, high


def _round_value(logarithm: float, _: object) -> str:
    value = float(f"{10**logarithm:.2g}")
    if not 1e-3 <= value < 1e5 and logarithm == round(logarithm):
        return f"$10^{{{logarithm:.0f}}}$"
    return np.format_float_positional(value, trim="-")
