"""`stellar-dask run`, the main job, and `demo`, the same on simulated stars."""

from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stellar_dask.cli import options
from stellar_dask.cli.console import log, print_summary, progress
from stellar_dask.display import counted, listed
from stellar_dask.errors import InputError, SettingsError

if TYPE_CHECKING:
    from stellar_dask.runner.dry_run import Forecast

DEMO_CATALOGUE = "simulated_stars.parquet"


def run(
    inputs: Annotated[
        list[str],
        typer.Argument(
            metavar="INPUT...", help="Files, folders, globs or URLs; or one JOB.toml."
        ),
    ],
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="OUT", help="Folder for the result."),
    ] = None,
    column: options.Columns = None,
    unit: options.Units = None,
    keep: options.Keep = None,
    constant: options.Constants = None,
    extra: options.Extra = None,
    format: Annotated[
        str | None, typer.Option(help="The inputs' format, if their names do not say.")
    ] = None,
    hdu: Annotated[
        int | None, typer.Option(metavar="N", help="Which table of a FITS file.")
    ] = None,
    parallax_offset: options.ParallaxOffset = None,
    model: options.ModelFile = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    scheduler_file: Annotated[
        str | None, typer.Option(metavar="PATH", help="Use the scheduler in this file.")
    ] = None,
    wait: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="How long to wait for a worker (600)."),
    ] = None,
    chunk_rows: Annotated[
        int | None, typer.Option(metavar="N", help="Rows in one task and one part.")
    ] = None,
    tap_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Another service for a job's [archive]."),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the result that is in OUT.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the plan, and write nothing.")
    ] = False,
) -> None:
    """Estimate a mass, a radius and a type for every row.

    Running the same job again resumes it. Options override a job file.

    \b
    Examples:
      stellar-dask run stars.csv -o out
      stellar-dask run jobs/cone.toml --workers 4
    """
    from stellar_dask.runner.job import job_file_among, make_job
    from stellar_dask.runner.request import Observer
    from stellar_dask.runner.run import run_job

    job_file = job_file_among(inputs)
    if tap_url and not job_file:
        raise SettingsError(
            "--tap-url goes with a job file that has an [archive] table."
        )
    settings = {
        "inputs": None if job_file else inputs,
        "output": output,
        "columns": options.pairs("--column", column),
        "units": options.pairs("--unit", unit),
        "keep": options.names(keep),
        "constants": options.pairs("--constant", constant),
        "extra": options.names(extra),
        "format": format,
        "hdu": hdu,
        "parallax_offset": parallax_offset,
        "model": model,
        "chunk_rows": chunk_rows,
        "archive": {"tap_url": tap_url},
        "cluster": {
            "workers": workers,
            "scheduler": scheduler,
            "scheduler_file": scheduler_file,
            "wait_seconds": wait,
        },
    }
    observer = Observer(log, progress)
    if dry_run:
        from stellar_dask.runner.dry_run import forecast

        job = make_job(settings | {"output": output or "out"}, job_file)
        _print_forecast(forecast(job, observer))
    else:
        job = make_job(settings, job_file)
        print_summary(run_job(job, observer, overwrite=overwrite))


def _print_forecast(forecast: "Forecast") -> None:
    plan = forecast.plan
    print(*plan.describe_columns(), sep="\n")
    print(f"Files   {len(plan.files):,}")
    print(f"Chunks  {forecast.chunks:,}")
    print(f"Rows    about {forecast.rows:,}")
    time = timedelta(seconds=max(1, round(forecast.core_seconds)))
    print(f"Time    about {time} on one core like this one")
    print(f"Disk    about {forecast.size_bytes / 1e6:,.1f} MB")
    print("Nothing was written.")
    if plan.errors:
        raise InputError(listed(plan.errors.values()))


def demo(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="Where to work.")
    ] = Path("demo"),
    stars: Annotated[
        int, typer.Option(min=1, metavar="N", help="How many.")
    ] = 1_000_000,
    workers: options.Workers = None,
    overwrite: options.OverwriteFiles = False,
) -> None:
    """Run the main job on simulated stars, offline.

    Makes a catalogue and runs it on a local Dask cluster, into DIR/result.

    \b
    Example:
      stellar-dask demo
    """
    from stellar_dask.results.report.page import write_report
    from stellar_dask.runner.cluster.client import machine_workers
    from stellar_dask.runner.demo_catalogue import write_demo_catalogue
    from stellar_dask.runner.job import make_job
    from stellar_dask.runner.request import Observer
    from stellar_dask.runner.resume import check_repeatable
    from stellar_dask.runner.run import run_job
    from stellar_dask.storage import absolute
    from stellar_dask.targets import Target

    target = Target(absolute(output), overwrite=overwrite)
    settings = {
        "inputs": [target.child(DEMO_CATALOGUE)],
        "output": target.child("result"),
        "chunk_rows": 125_000,
        "cluster": {"workers": workers or machine_workers()},
    }
    job = make_job(settings)
    check_repeatable(job, overwrite)
    with target.renewing([DEMO_CATALOGUE]) as staged:
        log(f"Simulating {counted(stars, 'star')} into {output / DEMO_CATALOGUE}")
        write_demo_catalogue(Path(staged[DEMO_CATALOGUE]), stars)
    result = run_job(job, Observer(log, progress), overwrite=True)
    print_summary(result)
    print(f"Report: {write_report(result, overwrite=overwrite)}")
