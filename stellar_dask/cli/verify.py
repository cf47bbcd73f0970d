"""`stellar-dask verify`: proof that a result is whole and unaltered."""

from stellar_dask.cli import options
from stellar_dask.cli.progress import say
from stellar_dask.errors import ResultError


def verify(
    out: options.ResultFolder,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Check that a result is whole and unaltered.

    Finds a missing, extra, cut or altered part, and any input row lost or doubled.

    \b
    Example:
      stellar-dask verify out
    """
    from stellar_dask.folders import Folder
    from stellar_dask.results.result import stored_provenance
    from stellar_dask.results.verification import faults
    from stellar_dask.runner.cluster import open_workers
    from stellar_dask.runner.fingerprints import changed_input
    from stellar_dask.runner.settings import cluster_settings
    from stellar_dask.storage import absolute, storage_errors

    folder = Folder(absolute(out))
    cluster = cluster_settings(workers, scheduler)
    with storage_errors(folder.url), open_workers(cluster, say, is_small=True) as pool:
        provenance = stored_provenance(folder)
        found = list(faults(folder, provenance, pool.spread))
        known = [(record.path, record.fingerprint) for record in provenance.inputs]
        for note in filter(None, pool.spread(changed_input, known)):
            say(f"Note: {note}")
    if found:
        lines = "".join(f"\n  {fault}" for fault in found)
        raise ResultError(
            f"{folder.url} failed verification:{lines}\n"
            "Delete any damaged part, then run the job again to redo what is missing."
        )
    print(
        f"Verified: {provenance.rows:,} rows in {len(provenance.parts):,} parts, "
        "whole and unaltered."
    )
