"""`stellar-dask report`: a result as one HTML page."""

from typing import Annotated

import typer

from stellar_dask.cli import options
from stellar_dask.cli.progress import progress
from stellar_dask.cli.result_work import workers_for


def report(
    out: options.ResultFolder,
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="In place of OUT/_report.html."
        ),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace FILE if it exists.")
    ] = False,
    partial: options.Partial = False,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Describe a result in one self-contained HTML page.

    An HR diagram, distributions, a sky map, counts, provenance and citations.

    \b
    Example:
      stellar-dask report out
    """
    from stellar_dask.results.export.target import check_file_target
    from stellar_dask.results.report.page import write_report
    from stellar_dask.results.result import open_result
    from stellar_dask.runner.settings import cluster_settings
    from stellar_dask.storage import absolute

    cluster = cluster_settings(workers, scheduler)
    result = open_result(out, partial=partial)
    url = absolute(output) if output else None
    if url:
        check_file_target(result, url, overwrite=overwrite)
    with workers_for(result, cluster) as spread, progress("rows") as on_progress:
        on_progress(0, result.provenance.rows)
        url = write_report(result, spread, url, on_progress)
    print(f"Report: {url}")
