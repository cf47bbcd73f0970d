"""The content of the paper's Figures 3 to 9, and of the tutorial's charts."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stellar_dask.evaluation import plots
from stellar_dask.evaluation.reproduction.experiments import (
    RANDOM,
    REFIT,
    TORRES,
    Case,
    Experiments,
    top_tenth,
)
from stellar_dask.evaluation.reproduction.tables import inputs_label
from stellar_dask.evaluation.reproduction.tutorial import Tutorial
from stellar_dask.inference.paper import INPUT_SETS, TARGETS
from stellar_dask.pages import new_figure
from stellar_dask.training.paper import MODELS, STACK

WIDTH_INCHES = 10


def paper_figures(experiments: Experiments) -> dict[str, Figure]:
    return {
        "figure3": _histogram(experiments, "mass"),
        "figure4": _histogram(experiments, "radius"),
        "figure5": _every_model(experiments, "mass"),
        "figure6": _every_model(experiments, "radius"),
        "figure7": _generalisation(experiments),
        "figure8": _input_sets(experiments),
        "figure9": _against_relations(experiments),
    }


def tutorial_figures(tutorial: Tutorial) -> dict[str, Figure]:
    confusion = new_figure(5.6, 4.8)
    plots.draw_confusion(confusion.subplots(), tutorial.splits[0].confusion)
    return {"tutorial_errors": _error_curves(tutorial), "tutorial_confusion": confusion}


def _histogram(experiments: Experiments, target: str) -> Figure:
    split = experiments.splits[RANDOM]
    training, test = split.training[target], split.test[target]
    edges = np.histogram_bin_edges([*training, *test], 30)
    figure = new_figure(5.5, 3.4)
    axes = figure.subplots()
    sets = {"Training": (training, plots.RED), "Test": (test, plots.BLUE)}
    for name, (values, colour) in sets.items():
        shares = 100 * np.histogram(values, edges)[0] / len(values)
        axes.stairs(shares, edges, color=colour, label=f"{name} ({len(values)})")
        axes.stairs(shares, edges, color=colour, fill=True, alpha=0.2)
    axes.set(xlabel=plots.axis_label(target), ylabel="Share of the set (%)")
    axes.legend(frameon=False)
    return figure


def _every_model(experiments: Experiments, target: str) -> Figure:
    figure = new_figure(WIDTH_INCHES, 5.6)
    grid = figure.subplots(2, 4, sharex=True, sharey=True)
    for axes, model in zip(grid.flat, MODELS, strict=True):
        _ranked(axes, experiments, Case(RANDOM, model, target))
        axes.label_outer()
    return _with_legend(figure)


def _generalisation(experiments: Experiments) -> Figure:
    figure = new_figure(WIDTH_INCHES, 3.8)
    for axes, target in zip(figure.subplots(1, 2), TARGETS, strict=True):
        _ranked(axes, experiments, Case(top_tenth(target), STACK, target))
    return _with_legend(figure)


def _input_sets(experiments: Experiments) -> Figure:
    figure = new_figure(WIDTH_INCHES, 5.8)
    grid = figure.subplots(2, 4, sharex="row", sharey="row")
    for row, target in zip(grid, TARGETS, strict=True):
        for axes, inputs in zip(row, reversed(INPUT_SETS), strict=True):
            case = Case(RANDOM, STACK, target, inputs)
            plots.draw_comparison(axes, target, *experiments.pairs(case))
            mard = experiments.accuracy(case).mard
            axes.set_title(f"{inputs_label(inputs)}\nMARD {mard:.1f}%", fontsize=10)
            axes.yaxis.label.set_visible(axes is row[0])
    return figure


def _against_relations(experiments: Experiments) -> Figure:
    colours = {TORRES: plots.GREY, REFIT: plots.ORANGE, STACK: plots.BLUE}
    figure = new_figure(WIDTH_INCHES, 4.6)
    for axes, target in zip(figure.subplots(1, 2), TARGETS, strict=True):
        for model, colour in colours.items():
            pairs = experiments.pairs(Case(RANDOM, model, target))
            plots.draw_comparison(axes, target, *pairs, colour, model)
    return _with_legend(figure)


def _error_curves(tutorial: Tutorial) -> Figure:
    figure = new_figure(WIDTH_INCHES, 3.8)
    epochs, orders = figure.subplots(1, 2, sharey=True)
    table = tutorial.order_table()
    for subset, colour in (("training", plots.BLUE), ("selection", plots.ORANGE)):
        label = f"{subset.capitalize()} error"
        epochs.plot(tutorial.splits[0].errors[subset], color=colour, label=label)
        orders.plot(table["neurons"], table[f"{subset}_error"], "o-", color=colour)
    epochs.set(xlabel="Epoch", ylabel="Normalised squared error", ylim=(0, None))
    orders.set(xlabel="Hidden neurons", xticks=table["neurons"])
    return _with_legend(figure)


def _ranked(axes: Axes, experiments: Experiments, case: Case) -> None:
    plots.draw_ranked(axes, case.target, *experiments.pairs(case))
    mae = experiments.accuracy(case).mae
    axes.set_title(f"{case.model}: MAE {mae:.3f}", fontsize=10)


def _with_legend(figure: Figure) -> Figure:
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=3, frameon=False)
    return figure
