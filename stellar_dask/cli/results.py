"""The commands that read a result: `status`, `verify`, `export` and `report`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from stellar_dask.cli import options
from stellar_dask.cli.console import log, print_summary, progress
from stellar_dask.display import counted
from stellar_dask.errors import ResultError, SettingsError

if TYPE_CHECKING:
    from stellar_dask.callbacks import MapFunction
    from stellar_dask.results.result import StoredResult
    from stellar_dask.runner.cluster.settings import ClusterSettings

# Below this, a few threads finish before a local cluster would repay its start.
SMALL_RESULT_ROWS = 50_000_000


@contextmanager
def workers_for(
    result: "StoredResult", cluster: "ClusterSettings"
) -> Iterator["MapFunction"]:
    from stellar_dask.runner.cluster.executor import open_workers

    is_small = result.provenance.rows <= SMALL_RESULT_ROWS
    with open_workers(cluster, log, is_small=is_small) as workers:
        yield workers.map_tasks


_SEPARATORS = ("/", os.sep)


def status(out: options.ResultFolder) -> None:
    """Show a run's progress, also while it runs.

    \b
    Example:
      stellar-dask status out
    """
    from stellar_dask.results.result import current_state

    state, result = current_state(out)
    if result is None:
        print(state)
        return
    provenance = result.provenance
    print(
        f"{state}: {provenance.rows:,} of {counted(provenance.expected_rows, 'row')}, "
        f"in {counted(len(provenance.parts), 'part')}"
    )
    for record in provenance.inputs:
        if record.error:
            print(f"Failed: {record.error}")
    print_summary(result)


def verify(
    out: options.ResultFolder,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Check that a result is complete and unaltered.

    Finds a missing, extra or altered part, and any input row lost or duplicated.

    \b
    Example:
      stellar-dask verify out
    """
    from stellar_dask.results.result import stored_provenance
    from stellar_dask.results.verify import faults
    from stellar_dask.runner.cluster.executor import open_workers
    from stellar_dask.runner.cluster.settings import cluster_settings
    from stellar_dask.runner.fingerprints import changed_input
    from stellar_dask.storage import Folder, absolute, storage_errors

    folder = Folder(absolute(out))
    cluster = cluster_settings(workers, scheduler)
    with storage_errors(folder.url), open_workers(cluster, log, is_small=True) as pool:
        provenance = stored_provenance(folder)
        found = list(faults(folder, provenance, pool.map_tasks))
        known = [(record.path, record.fingerprint) for record in provenance.inputs]
        for note in filter(None, pool.map_tasks(changed_input, known)):
            log(f"Note: {note}")
    if found:
        lines = "".join(f"\n  {fault}" for fault in found)
        raise ResultError(
            f"{folder.url} failed verification:{lines}\n"
            "Delete any damaged part, then run the job again to redo what is missing."
        )
    print(
        f"Verified: {counted(provenance.rows, 'row')} in "
        f"{counted(len(provenance.parts), 'part')}, complete and unaltered."
    )


def export(
    out: options.ResultFolder,
    target: Annotated[
        str, typer.Argument(metavar="TARGET", help="The file, or the HATS folder.")
    ],
    format: Annotated[
        str | None,
        typer.Option(help="csv, ecsv, fits, votable or hats, if TARGET does not say."),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace TARGET if it exists.")
    ] = False,
    partial: options.Partial = False,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Write a result as CSV, ECSV, FITS, VOTable or HATS.

    A HATS catalogue is a folder, tiled by position on workers, for LSDB.

    \b
    Examples:
      stellar-dask export out stars.fits
      stellar-dask export out stars_hats --format hats
    """
    from stellar_dask.results.export.target import choose_format
    from stellar_dask.results.result import open_result
    from stellar_dask.runner.cluster.settings import cluster_settings
    from stellar_dask.storage import absolute

    url = absolute(target)
    format = choose_format(url, format)
    if format != "hats" and target.endswith(_SEPARATORS):
        raise SettingsError(f"{target} names a folder. Give the name of a file.")
    cluster = cluster_settings(workers, scheduler)
    if format != "hats" and not cluster.is_automatic:
        raise SettingsError(
            "One file is written by this process alone. Leave out --workers and "
            "--scheduler, or give --format hats."
        )
    result = open_result(out, partial=partial)
    if format == "hats":
        _export_hats(result, url, cluster, overwrite)
    else:
        from stellar_dask.results.export.single_file import export_file

        with progress("rows") as on_progress:
            export_file(result, url, format, on_progress, overwrite=overwrite)
        print(f"Wrote {counted(result.provenance.rows, 'row')}: {url}")
    if not result.provenance.complete:
        log(f"Note: the whole run has {result.provenance.expected_rows:,} rows.")


def _export_hats(
    result: "StoredResult", url: str, cluster: "ClusterSettings", overwrite: bool
) -> None:
    from stellar_dask.results.export.hats import UNPLACED_NAME, export_hats

    with progress("rows") as on_progress:
        catalogue = export_hats(
            result, url, workers_for(result, cluster), on_progress, overwrite=overwrite
        )
    tiles = catalogue.tile_rows
    rows = counted(sum(tiles.values()), "row")
    print(f"Wrote {rows} in {counted(len(tiles), 'tile')}: {url}")
    if catalogue.unplaced_rows:
        print(
            f"Rows in no tile, as they have no position: {catalogue.unplaced_rows:,}. "
            f"They are in {url}/{UNPLACED_NAME}"
        )


def report(
    out: options.ResultFolder,
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="PATH", help="A file, or a folder ending in /."
        ),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the file if it exists.")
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
    from stellar_dask.results.export.target import target_for
    from stellar_dask.results.report.page import write_report
    from stellar_dask.results.result import open_result
    from stellar_dask.results.store import REPORT_NAME
    from stellar_dask.runner.cluster.settings import cluster_settings
    from stellar_dask.storage import absolute

    cluster = cluster_settings(workers, scheduler)
    result = open_result(out, partial=partial)
    url = absolute(output) if output else None
    if url and output and output.endswith(_SEPARATORS):
        url = f"{url.rstrip('/')}/{REPORT_NAME}"
    if url and url != result.folder.child(REPORT_NAME):
        target_for(result, url, overwrite).check_file()
    with workers_for(result, cluster) as map_tasks, progress("rows") as on_progress:
        on_progress(0, result.provenance.rows)
        url = write_report(result, map_tasks, url, on_progress, overwrite=overwrite)
    print(f"Report: {url}")
