"""`stellar-dask export`: a result as one file, or as a HATS catalogue."""

from typing import TYPE_CHECKING, Annotated

import typer

from stellar_dask.cli import options
from stellar_dask.cli.progress import progress, say
from stellar_dask.cli.result_work import workers_for
from stellar_dask.errors import SettingsError

if TYPE_CHECKING:
    from stellar_dask.results.result import Result
    from stellar_dask.runner.settings import ClusterSettings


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
    from stellar_dask.runner.settings import cluster_settings
    from stellar_dask.storage import absolute

    url = absolute(target)
    format = choose_format(url, format)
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
        print(f"Wrote {result.provenance.rows:,} rows: {url}")
    if not result.provenance.complete:
        say(f"Note: the whole run has {result.provenance.expected_rows:,} rows.")


def _export_hats(
    result: "Result", url: str, cluster: "ClusterSettings", overwrite: bool
) -> None:
    from stellar_dask.results.export.hats import export_hats
    from stellar_dask.results.export.hats_folder import UNPLACED_NAME

    with progress("rows") as on_progress:
        catalogue = export_hats(
            result, url, workers_for(result, cluster), on_progress, overwrite=overwrite
        )
    tiles = catalogue.tile_rows
    print(f"Wrote {sum(tiles.values()):,} rows in {len(tiles):,} tiles: {url}")
    if catalogue.unplaced_rows:
        print(
            f"Rows in no tile, for want of a position: {catalogue.unplaced_rows:,}. "
            f"They are in {url}/{UNPLACED_NAME}"
        )
