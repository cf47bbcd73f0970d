"""`stellar-dask evaluate` and `reproduce`: models against known answers."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from stellar_dask.cli import options
from stellar_dask.cli.console import log, progress
from stellar_dask.display import counted

if TYPE_CHECKING:
    from stellar_dask.callbacks import Item, Outcome
    from stellar_dask.evaluation.evaluate import Evaluation

_HEADINGS = {"mae": "MAE", "mard": "MARD %", "mrd": "MRD %", "coverage": "coverage %"}


def evaluate(
    tables: Annotated[
        list[str],
        typer.Argument(metavar="TABLE...", help="Each is scored on its own."),
    ],
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="DIR", help="Also write CSV, plots and a page."
        ),
    ] = None,
    model: options.ModelFile = None,
    column: options.Columns = None,
    unit: options.Units = None,
    constant: options.Constants = None,
    extra: options.Extra = None,
    parallax_offset: options.ParallaxOffset = None,
    overwrite: options.OverwriteFiles = False,
) -> None:
    """Score a model against reference masses, radii or types.

    A table holds the inputs that `run` takes, and any of true_mass, true_radius (solar
    units) and true_type; with --extra, also true_age, true_density, true_logg and
    true_distance. MRD is reference minus estimate. Coverage is the share of reference
    values inside the interval.

    \b
    Examples:
      stellar-dask evaluate measured.csv -o scores
      stellar-dask evaluate binaries.fits --column true_mass=M --model paper.model
    """
    from stellar_dask.api.estimator import Estimator
    from stellar_dask.catalogs.files import files_read
    from stellar_dask.evaluation.evaluate import evaluate_table
    from stellar_dask.evaluation.report_files import (
        open_report_folder,
        write_report_files,
    )

    estimator = Estimator.load(model, parallax_offset, options.names(extra) or ())
    loaded, offset_mas = estimator.model, estimator.parallax_offset_mas
    reading = estimator.read_options(
        options.pairs("--column", column),
        options.pairs("--unit", unit),
        constants=options.pairs("--constant", constant),
    )
    evaluations = [
        evaluate_table(
            path, loaded.predictor, reading, offset_mas, log, estimator.extra
        )
        for path in dict.fromkeys(tables)
    ]
    print(*map(_describe, evaluations), sep="\n\n")
    if output is not None:
        from stellar_dask.evaluation.evaluate import PAGE, evaluation_files

        inputs = files_read(tables, model)
        folder = open_report_folder(output, inputs, overwrite)
        own_offset = loaded.predictor.parallax_offset_mas
        offset = own_offset if offset_mas is None else offset_mas
        settings = {
            "parallax_offset": "for each star" if offset is None else f"{offset} mas",
            "columns": reading.columns,
            "units": reading.units,
            "constants": reading.constants,
            "extra": estimator.extra,
        }
        write_report_files(folder, evaluation_files(evaluations, loaded, settings))
        log(f"Wrote {folder.child(PAGE)}, with its tables and figures beside it.")


def _describe(evaluation: "Evaluation") -> str:
    from stellar_dask.training.metrics import recall

    blocks = [f"{evaluation.path}: {counted(len(evaluation.stars), 'row')}"]
    if evaluation.quantities:
        table = evaluation.accuracy_table().rename(columns=_HEADINGS)
        blocks.append(
            table.to_string(
                index=False,
                na_rep="-",
                float_format="{:.2f}".format,
                formatters={"MAE": "{:.4f}".format},
            )
        )
    if (confusion := evaluation.confusion()) is not None:
        found = confusion.loc[:, confusion.any()].rename_axis(index=None, columns=None)
        found["recall %"] = recall(confusion).round(1)
        blocks += ["Reference types down, estimates across", found.dropna().to_string()]
    if refusals := evaluation.refusals():
        counts = ", ".join(f"{rows:,} {status}" for status, rows in refusals.items())
        blocks.append(f"Not fully answered: {counts}")
    return "\n".join(blocks)


def reproduce(
    output: Annotated[
        str,
        typer.Option(
            "--output", "-o", metavar="DIR", help="Folder for tables, figures and page."
        ),
    ],
    data_dir: options.DataDir = None,
    seed: Annotated[
        int,
        typer.Option(
            min=0, max=2**31, metavar="N", help="For the draws and fits, not the split."
        ),
    ] = 1,
    quick: Annotated[
        bool, typer.Option("--quick", help="A cut-down run, to check an installation.")
    ] = False,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    overwrite: options.OverwriteFiles = False,
) -> None:
    """Rebuild the mass-radius paper and the star-type tutorial.

    Fits the models of Moya & López-Sastre 2022 and of Neural Designer's tutorial, and
    sets each published value beside ours. Takes some minutes.

    \b
    Example:
      stellar-dask reproduce -o reproduction
    """
    from stellar_dask.evaluation.report_files import (
        open_report_folder,
        write_report_files,
    )
    from stellar_dask.evaluation.reproduction import report
    from stellar_dask.runner.cluster.executor import open_workers
    from stellar_dask.runner.cluster.settings import cluster_settings
    from stellar_dask.training.sources import source_files

    settings = cluster_settings(workers, scheduler)
    samples = report.read_samples(data_dir)
    inputs = source_files(data_dir)
    folder = open_report_folder(output, inputs, overwrite, report.FILE_NAMES)
    effort = report.QUICK if quick else report.FULL
    with open_workers(settings, log) as cluster:

        def map_tasks(
            function: "Callable[[Item], Outcome]", fits: "Sequence[Item]", /
        ) -> "Iterator[Outcome]":
            with progress("fits") as update:
                update(0, len(fits))
                for done, outcome in enumerate(cluster.map_tasks(function, fits), 1):
                    update(done, len(fits))
                    yield outcome

        reproduction = report.reproduce_sources(samples, effort, seed, map_tasks)
    write_report_files(folder, reproduction.files())
    print("Table 1: mean absolute error in solar units" + " (cut-down run)" * quick)
    table = reproduction.tables()["table1"]
    print(table.to_string(index=False, na_rep="-", float_format="{:.3f}".format))
    log(f"Wrote {folder.child(report.PAGE)}, with its tables and figures beside it.")
