"""`stellar-dask demo`: the main job, offline, on simulated stars."""

from pathlib import Path
from typing import Annotated

import typer

from stellar_dask.cli import options
from stellar_dask.cli.progress import progress, say
from stellar_dask.cli.summary import print_summary


def demo(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="Where to work.")
    ] = Path("demo"),
    stars: Annotated[
        int, typer.Option(min=1, metavar="N", help="How many.")
    ] = 1_000_000,
    workers: options.Workers = None,
) -> None:
    """Run the main job on simulated stars, offline.

    Makes a catalogue and scores it on a local Dask cluster, into DIR/result.

    \b
    Example:
      stellar-dask demo
    """
    from stellar_dask.results.report.page import write_report
    from stellar_dask.runner.clients import machine_workers
    from stellar_dask.runner.demo_catalogue import write_demo_catalogue
    from stellar_dask.runner.execution import run_job
    from stellar_dask.runner.job import make_job
    from stellar_dask.runner.request import Observer
    from stellar_dask.storage import storage_errors

    catalogue = output / "simulated_stars.parquet"
    say(f"Simulating {stars:,} stars into {catalogue}")
    with storage_errors(str(output)):
        output.mkdir(parents=True, exist_ok=True)
        write_demo_catalogue(catalogue, stars)
    settings = {
        "inputs": [str(catalogue)],
        "output": str(output / "result"),
        "chunk_rows": 125_000,
        "cluster": {"workers": workers or machine_workers()},
    }
    result = run_job(make_job(settings), Observer(say, progress), overwrite=True)
    print_summary(result)
    print(f"Report: {write_report(result)}")
