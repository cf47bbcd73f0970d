"""`run`: the main job, from Python."""

import logging
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from stellar_dask.api.arguments import (
    column_names,
    extra_names,
    keyword_hints,
    unit_names,
)
from stellar_dask.api.results import Result
from stellar_dask.errors import SettingsError
from stellar_dask.runner.job import job_file_among, make_job
from stellar_dask.runner.request import Observer
from stellar_dask.runner.run import run_job

if TYPE_CHECKING:
    from distributed import Client

Location = str | os.PathLike[str]


def run(
    inputs: Location | Iterable[Location],
    output: Location | None = None,
    client: "Client | None" = None,
    *,
    columns: Mapping[str, str] | None = None,
    units: Mapping[str, object] | None = None,
    keep: str | Iterable[str] = (),
    constants: Mapping[str, float] | None = None,
    extra: str | Iterable[str] = (),
    parallax_offset: float | None = None,
    model: Location | None = None,
    format: str | None = None,
    hdu: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    chunk_rows: int | None = None,
    overwrite: bool = False,
) -> Result:
    """Estimate every row of some files, as ``stellar-dask run`` does.

    Running the same job again resumes it. Anything short of a complete result raises
    a `StellarDaskError`. Notes on the way go to the ``stellar_dask`` logger.

    Parameters
    ----------
    inputs
        A file, folder, glob or URL, or several; or one job file ending in ``.toml``,
        whose settings the other arguments override.
    output
        The folder for the result. A job file may name it instead.
    client
        Your own Dask client, which is left open.
    columns, units, keep, constants, extra, parallax_offset, model
        As for `estimate`.
    format
        The inputs' format, if their names do not say.
    hdu
        Which table of a FITS file to read, in place of the first that has rows.
    workers, scheduler
        Without a client: the size of a local cluster, or a scheduler's address.
    chunk_rows
        The rows in one task and one part.
    overwrite
        Replace the result that is in `output`.
    """
    if sum(place is not None for place in (client, workers, scheduler)) > 1:
        raise SettingsError("Give only one of client, workers and scheduler.")
    paths = _paths(inputs)
    job_file = job_file_among(paths)
    settings = {
        "inputs": None if job_file else paths,
        "output": None if output is None else os.fspath(output),
        "columns": columns,
        "units": unit_names(units),
        "keep": column_names(keep) or None,
        "constants": constants,
        "extra": extra_names(extra) or None,
        "format": format,
        "hdu": hdu,
        "parallax_offset": parallax_offset,
        "model": None if model is None else os.fspath(model),
        "chunk_rows": chunk_rows,
        "cluster": {"workers": workers, "scheduler": scheduler},
    }
    observer = Observer(logging.getLogger("stellar_dask").info)
    with keyword_hints():
        job = make_job(settings, job_file)
        return Result(run_job(job, observer, overwrite=overwrite, client=client))


def _paths(inputs: Location | Iterable[Location]) -> list[str]:
    if hasattr(inputs, "columns") or isinstance(inputs, Mapping):
        raise SettingsError("`run` takes files. For a table in memory, use `estimate`.")
    if isinstance(inputs, str | os.PathLike):
        return [os.fspath(inputs)]
    return [os.fspath(location) for location in inputs]
