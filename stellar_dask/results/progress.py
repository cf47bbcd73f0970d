"""The state of a result folder, as another shell sees it."""

from stellar_dask.folders import Folder
from stellar_dask.locks import holders
from stellar_dask.results.ledger import as_found
from stellar_dask.results.provenance import PROVENANCE_NAME, read_provenance
from stellar_dask.results.replacement import staging_store
from stellar_dask.results.result import Result, open_result
from stellar_dask.storage import absolute, storage_errors


def current_state(location: str) -> tuple[str, Result | None]:
    """The state in words, and the rows so far; None while the run is planning."""
    folder = Folder(absolute(location))
    with storage_errors(folder.url):
        writer = next((h for h in holders(folder).values() if h.seems_alive()), None)
        if writer and not folder.has(PROVENANCE_NAME):
            return f"Running ({writer}), planning its chunks", None
        staged = staging_store(folder)
        if writer and (next_run := read_provenance(staged.folder)):
            so_far = Result(folder, as_found(staged, next_run))
            return f"Running ({writer}), to replace the result", so_far
    result = open_result(location, partial=True)
    if result.provenance.complete:
        return "Complete", result
    return f"Running ({writer})" if writer else "Stopped, incomplete", result
