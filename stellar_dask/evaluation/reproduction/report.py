"""What `reproduce` computes and writes: CSV tables, figures and one page."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn

from stellar_dask.callbacks import MapFunction
from stellar_dask.evaluation.reproduction import tables
from stellar_dask.evaluation.reproduction.experiments import (
    DEFAULT,
    Experiments,
    run_experiments,
)
from stellar_dask.evaluation.reproduction.figures import paper_figures, tutorial_figures
from stellar_dask.evaluation.reproduction.tutorial import Tutorial, run_tutorial
from stellar_dask.pages import figure_png, render_page
from stellar_dask.training.cross_validation import refit_without
from stellar_dask.training.measured import paper_stars
from stellar_dask.training.paper import DRAWS
from stellar_dask.training.sources import data_folder, source_path

PAGE = "reproduction.html"
FILE_NAMES = (
    r"(table\d|grid_searches|refitted_relations)\.csv|figure\d\.png"
    r"|tutorial_\w+\.(csv|png|txt)|reproduction\.html"
)


@dataclass(frozen=True)
class Effort:
    """How much is fitted: draws of each star, and splits of the tutorial's table."""

    draws: int
    tutorial_splits: int


FULL = Effort(draws=DRAWS, tutorial_splits=20)
QUICK = Effort(draws=1, tutorial_splits=3)


@dataclass(frozen=True)
class Samples:
    """The two sources' stars."""

    paper: pd.DataFrame
    tutorial: pd.DataFrame
    data_dir: Path


@dataclass(frozen=True)
class Reproduction:
    effort: Effort
    seed: int
    experiments: Experiments
    tutorial: Tutorial

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "table1": tables.table_1(self.experiments),
            "table2": tables.table_2(self.experiments),
            "table3": tables.table_3(self.experiments),
            "table4": tables.table_4(self.experiments),
            "grid_searches": tables.search_table(self.experiments),
            "refitted_relations": tables.relation_table(self.experiments),
            "tutorial_splits": self.tutorial.split_table(),
            "tutorial_orders": self.tutorial.order_table(),
            "tutorial_confusion": self.tutorial.splits[0].confusion.reset_index(),
            "tutorial_example": self.tutorial.example_table(),
        }

    def files(self) -> dict[str, pd.DataFrame | str | bytes]:
        """Each file's content, by name."""
        frames = self.tables()
        figures = paper_figures(self.experiments) | tutorial_figures(self.tutorial)
        pictures = {name: figure_png(figure) for name, figure in figures.items()}
        expression = self.tutorial.splits[0].network.expression()
        page = render_page(
            PAGE,
            run=self,
            is_cut_down=self.effort != FULL,
            scikit_learn=sklearn.__version__,
            tables=frames,
            side_by_side=_side_by_side,
            pictures=pictures,
            expression=expression,
            default_gaps=self._default_gaps(),
            printed_right=np.trace(self.tutorial.printed_confusion),
        )
        return {
            **{f"{name}.csv": frame for name, frame in frames.items()},
            **{f"{name}.png": png for name, png in pictures.items()},
            "tutorial_expression.txt": expression,
            PAGE: page,
        }

    def _default_gaps(self) -> int:
        """The most test stars that the default recipe left unanswered in any case."""
        return max(
            int(np.isnan(outcome.estimates).sum())
            for case, outcome in self.experiments.outcomes.items()
            if case.model == DEFAULT
        )


def read_samples(data_dir: str | None) -> Samples:
    tutorial = pd.read_csv(source_path("tutorial_stars", data_dir))
    return Samples(paper_stars(data_dir), tutorial, data_folder(data_dir).absolute())


def reproduce_sources(
    samples: Samples, effort: Effort, seed: int, map_tasks: MapFunction
) -> Reproduction:
    refit = partial(refit_without, data_dir=samples.data_dir)
    experiments = run_experiments(samples.paper, refit, effort.draws, seed, map_tasks)
    tutorial = run_tutorial(samples.tutorial, seed, effort.tutorial_splits, map_tasks)
    return Reproduction(effort, seed, experiments, tutorial)


def _side_by_side(table: pd.DataFrame, keys: list[str]) -> list[tuple[object, ...]]:
    """A row for each key, with every published value followed by ours."""
    return [
        (*key, *rows[["published", "ours"]].to_numpy().ravel())
        for key, rows in table.groupby(keys, sort=False)
    ]
