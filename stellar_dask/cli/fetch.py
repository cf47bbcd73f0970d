"""`stellar-dask fetch`: an archive's rows as local Parquet."""

from typing import Annotated

import typer

from stellar_dask.cli import options
from stellar_dask.cli.console import log, progress
from stellar_dask.display import counted
from stellar_dask.errors import SettingsError

_OPTION_OF_SETTING = {
    "timeout_seconds": "timeout",
    "columns": "column",
    "units": "unit",
}


def _option(metavar: str, help: str) -> object:
    return typer.Option(metavar=metavar, help=help)


def fetch(
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="DIR", help="Folder for the rows.")
    ],
    cone: Annotated[
        tuple[float, float, float] | None,
        _option("RA DEC RADIUS", "Sources within a circle, all in degrees."),
    ] = None,
    where: Annotated[
        str | None, _option("ADQL", "Sources that meet a condition.")
    ] = None,
    ids: Annotated[
        str | None, _option("FILE", "One row for each Gaia id in a table.")
    ] = None,
    id_column: Annotated[
        str | None, _option("NAME", "The file's column of ids, if it is ambiguous.")
    ] = None,
    query: Annotated[str | None, _option("ADQL", "Your own whole query.")] = None,
    keep: Annotated[
        list[str] | None, _option("A,B", "Further columns to fetch.")
    ] = None,
    flame: Annotated[
        bool, typer.Option("--flame", help="Add FLAME's mass and radius.")
    ] = False,
    infrared: Annotated[
        bool, typer.Option("--infrared", help="Add 2MASS's J, H and Ks.")
    ] = False,
    service: Annotated[
        str | None, _option("NAME", "esa (the default), ari or vizier.")
    ] = None,
    tap_url: Annotated[str | None, _option("URL", "Any other TAP service.")] = None,
    table: Annotated[
        str | None, _option("NAME", "A table in place of Gaia DR3's sources.")
    ] = None,
    release: Annotated[
        str | None, _option("DRn", "Gaia's release (DR3), or that of --table.")
    ] = None,
    column: Annotated[
        list[str] | None,
        _option("NAME=THEIRS", "Take the table's column THEIRS as NAME."),
    ] = None,
    unit: Annotated[
        list[str] | None,
        _option("NAME=UNIT", "The unit in which the table gives NAME."),
    ] = None,
    model: options.ModelFile = None,
    credentials_file: Annotated[
        str | None, _option("PATH", "Two lines: your user name and your password.")
    ] = None,
    timeout: Annotated[
        float | None, _option("SECONDS", "Deadline for each job and request (7200).")
    ] = None,
    parallel_jobs: Annotated[
        int | None, _option("N", "Jobs on the server at a time (3 or 4).")
    ] = None,
    piece_rows: Annotated[
        int | None, _option("N", "Most rows in one job and one file (45000 or 200000).")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace another fetch that is in DIR.")
    ] = False,
) -> None:
    """Fetch stars from the Gaia archive, as Parquet that `run` reads.

    Every piece is checked against the server's own count. Running the same command
    again fetches only what is missing.

    \b
    Examples:
      stellar-dask fetch --cone 56.75 24.12 1 -o pleiades
      stellar-dask fetch --where "parallax > 20" -o within-50pc
      stellar-dask fetch --ids hosts.csv --flame -o hosts
    """
    from pydantic import ValidationError

    from stellar_dask.archive.fetch import fetch as fetch_rows
    from stellar_dask.archive.settings import ArchiveSettings
    from stellar_dask.inference.model import load_model

    if query and keep:
        raise SettingsError("--keep: a query names its own columns, and all are kept.")
    given = {
        "cone": cone,
        "where": where,
        "ids": ids,
        "id_column": id_column,
        "query": query,
        "flame": flame,
        "infrared": infrared,
        "service": service,
        "tap_url": tap_url,
        "table": table,
        "release": release,
        "credentials_file": credentials_file,
        "columns": options.pairs("--column", column),
        "units": options.pairs("--unit", unit),
        "timeout_seconds": timeout,
        "parallel_jobs": parallel_jobs,
        "piece_rows": piece_rows,
    }
    try:
        settings = ArchiveSettings.model_validate(
            {key: value for key, value in given.items() if value is not None}
        )
    except ValidationError as error:
        fault = error.errors()[0]
        keys = (_OPTION_OF_SETTING.get(str(key), str(key)) for key in fault["loc"][:1])
        place = "".join(f"--{key.replace('_', '-')}: " for key in keys)
        message = fault["msg"].removeprefix("Value error, ")
        raise SettingsError(f"{place}{message}.") from None
    wanted, extras = load_model(model).predictor.inputs, options.names(keep) or ()
    with progress("rows") as on_progress:
        record = fetch_rows(
            settings, output, wanted, extras, on_progress, log, overwrite=overwrite
        )
    print(f"Fetched {counted(record.rows, 'row')} into {output}.")
    for word, count in record.matches.items():
        print(f"  {word:<18}{count:>10,}")
    if record.rows:
        import shlex

        command = ["stellar-dask", "run", output, "-o", f"{output.rstrip('/')}-scored"]
        print(f"Score them with: {shlex.join(command)}")
