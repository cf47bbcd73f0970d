"""`stellar-dask reproduce`: the two published sources, rebuilt."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from stellar_dask.cli import options
from stellar_dask.cli.progress import progress, say

if TYPE_CHECKING:
    from stellar_dask.callbacks import Item, Outcome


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
) -> None:
    """Rebuild the mass-radius paper and the star-type tutorial.

    Fits the models of Moya & López-Sastre 2022 and of Neural Designer's tutorial, and
    sets each published value beside ours. Takes some minutes.

    \b
    Example:
      stellar-dask reproduce -o reproduction
    """
    from stellar_dask.runner.cluster import open_workers
    from stellar_dask.runner.settings import cluster_settings
    from stellar_dask.training.exhibits import open_exhibit_folder, write_exhibits
    from stellar_dask.training.reproduction import report

    settings = cluster_settings(workers, scheduler)
    samples = report.read_samples(data_dir)
    folder = open_exhibit_folder(output)
    effort = report.QUICK if quick else report.FULL
    with open_workers(settings, say) as cluster:

        def spread(
            function: "Callable[[Item], Outcome]", fits: "Sequence[Item]", /
        ) -> "Iterator[Outcome]":
            with progress("fits") as update:
                update(0, len(fits))
                for done, outcome in enumerate(cluster.spread(function, fits), 1):
                    update(done, len(fits))
                    yield outcome

        reproduction = report.reproduce_sources(samples, effort, seed, spread)
    write_exhibits(folder, reproduction.files())
    print("Table 1: mean absolute error in solar units" + " (cut-down run)" * quick)
    table = reproduction.tables()["table1"]
    print(table.to_string(index=False, na_rep="-", float_format="{:.3f}".format))
    say(f"Wrote {folder.child(report.PAGE)}, with its tables and figures beside it.")
