"""`stellar-dask train`: build a model file."""

import os
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stellar_dask.cli import options
from stellar_dask.cli.console import log
from stellar_dask.errors import ResultError, SettingsError

if TYPE_CHECKING:
    from stellar_dask.targets import Target


class Recipe(StrEnum):
    DEFAULT = "default"
    PAPER = "paper"


def train(
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="The model to write.")
    ],
    table: Annotated[
        str | None,
        typer.Argument(help="Your own stars, with true_mass or true_radius."),
    ] = None,
    recipe: Annotated[
        Recipe, typer.Option(help="The default, or the stacks of the paper.")
    ] = Recipe.DEFAULT,
    data_dir: options.DataDir = None,
    exclude: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Stars to hold out, in place of the default list."
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N")] = 1,
    effort: Annotated[
        float | None,
        typer.Option(
            min=0.001, max=4, metavar="X", help="Train X times as long as the default."
        ),
    ] = None,
    workers: options.Workers = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="With a table: start from this model."),
    ] = None,
    column: options.Columns = None,
    unit: options.Units = None,
    parallax_offset: options.ParallaxOffset = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the model file if it exists.")
    ] = False,
) -> None:
    """Rebuild a model from the published data, or fine-tune one on your own stars.

    Without a table this takes 20 minutes, and downloads the training files that
    are not in the data folder. With a table it takes seconds and downloads nothing.

    \b
    Examples:
      stellar-dask train my_stars.csv -o mine.model
      stellar-dask train -o rebuilt.model
      stellar-dask train --recipe paper -o paper.model
    """
    from stellar_dask.storage import absolute
    from stellar_dask.targets import Target

    for_table = {
        "--model": model,
        "--column": column,
        "--unit": unit,
        "--parallax-offset": parallax_offset,
    }
    for_rebuilding = {
        "--recipe paper": recipe if recipe is Recipe.PAPER else None,
        "--exclude": exclude,
        "--effort": effort,
        "--workers": workers,
    }
    if table is not None:
        _refuse("with a table", for_rebuilding)
    else:
        _refuse("without a table", for_table)
        if recipe is Recipe.PAPER:
            _refuse("with --recipe paper", {"--effort": effort})
    inputs = _inputs(table, model, exclude, data_dir)
    target = Target(absolute(output), inputs, overwrite)
    _check_target(target)
    if table is None:
        content = _rebuild(recipe, data_dir, exclude, seed, effort or 1, workers)
    else:
        content = _refine(table, model, column, unit, parallax_offset, seed)
    with target.open() as file:
        file.write(content)
    print(f"Wrote {output}. Use it with: stellar-dask run --model {output} ...")


def _refuse(when: str, settings: Mapping[str, object]) -> None:
    for name, value in settings.items():
        if value is not None:
            raise SettingsError(f"{name} has no use {when}. Leave it out.")


def _inputs(
    table: str | None, model: str | None, exclude: Path | None, data_dir: str | None
) -> list[str]:
    from stellar_dask.catalogs.files import files_read
    from stellar_dask.inference.model import shipped_model_path
    from stellar_dask.training.sources import source_files

    if table is not None:
        return files_read([table], model or shipped_model_path())
    return files_read([], str(exclude or ""), *source_files(data_dir))


def _check_target(target: "Target") -> None:
    """Fail now rather than after the training."""
    from stellar_dask.storage import is_local

    path = Path(target.url)
    if not is_local(target.url) or path.is_dir():
        raise SettingsError(
            f"{target.url}: give the name of a local file for the model."
        )
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise SettingsError(f"{path.parent} is not a folder that can be written to.")
    try:
        target.check_file()
    except ResultError as error:
        raise SettingsError(str(error)) from error


def _rebuild(
    recipe: Recipe,
    data_dir: str | None,
    exclude: Path | None,
    seed: int,
    effort: float,
    workers: int | None,
) -> bytes:
    from stellar_dask.runner.cluster.executor import open_workers
    from stellar_dask.runner.cluster.settings import cluster_settings
    from stellar_dask.training import measured
    from stellar_dask.training.sources import data_folder

    excluded = measured.read_names(exclude) if exclude else frozenset()
    settings = cluster_settings(workers, None)
    if recipe is Recipe.PAPER:
        from stellar_dask.training.measured import paper_stars
        from stellar_dask.training.paper import train_paper_model

        stars = paper_stars(data_dir)
        kept = stars[~stars["star"].map(measured.name_key).isin(excluded)]
        log(f"Fitting the paper's stacks to {len(kept)} of its {len(stars)} stars.")
        with open_workers(settings, log) as pool:
            return train_paper_model(kept, pool.map_tasks, seed)

    from stellar_dask.training.recipe import Training, train_default

    excluded = excluded if exclude else measured.held_out_names()
    training = Training(data_folder(data_dir).absolute(), excluded, seed, effort)
    with open_workers(settings, log) as pool:
        return train_default(training, pool.map_tasks, log)


def _refine(
    table: str,
    model: str | None,
    column: list[str] | None,
    unit: list[str] | None,
    parallax_offset: float | None,
    seed: int,
) -> bytes:
    from stellar_dask.api.estimator import Estimator
    from stellar_dask.training.fine_tune import train_on_table

    base = Estimator.load(model, parallax_offset)
    reading = base.read_options(
        options.pairs("--column", column), options.pairs("--unit", unit)
    )
    refinement = train_on_table(
        base.model, table, reading, base.parallax_offset_mas, seed, log
    )
    print(f"Fitted to {refinement.stars:,} stars. Mean error on stars held out:")
    for quantity, before, after in refinement.errors.itertuples():
        print(f"  {quantity}: {after:.2f}% ({before:.2f}% before)")
    return refinement.content
