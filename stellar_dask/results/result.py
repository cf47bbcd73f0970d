"""A result folder, opened for reading, finished or not."""

import os
from dataclasses import dataclass

from stellar_dask.errors import IncompleteError, ResultError
from stellar_dask.locks import holders
from stellar_dask.results.ledger import as_found, staging_store
from stellar_dask.results.provenance import Provenance, read_provenance
from stellar_dask.results.store import PartStore
from stellar_dask.storage import Folder, absolute, storage_errors
from stellar_dask.targets import PROVENANCE_NAME


@dataclass(frozen=True)
class StoredResult:
    """A result and its provenance, which lists only the parts that are there."""

    folder: Folder
    provenance: Provenance

    @property
    def part_urls(self) -> list[str]:
        """Every part, in the order of the input."""
        return [self.folder.child(part.name) for part in self.provenance.parts]


def stored_provenance(folder: Folder) -> Provenance:
    """The provenance as written; a folder without one is refused."""
    provenance = read_provenance(folder)
    if provenance is None:
        raise ResultError(
            f"{folder.url} holds no result: it has no {PROVENANCE_NAME}. "
            "Give the folder that `stellar-dask run` wrote to."
        )
    return provenance


def open_result(
    location: str | os.PathLike[str], *, partial: bool = False
) -> StoredResult:
    """Open a result, refusing an unfinished or damaged one unless `partial`."""
    folder = Folder(absolute(location))
    with storage_errors(folder.url):
        stored = stored_provenance(folder)
        provenance = as_found(PartStore(folder), stored)
    if not provenance.complete and not partial:
        lost = {p.name for p in stored.parts} - {p.name for p in provenance.parts}
        cause = f"{min(lost)} is missing, truncated or altered, so " if lost else ""
        raise IncompleteError(
            f"{folder.url} is incomplete: {cause}it holds {provenance.rows:,} of "
            f"{provenance.expected_rows:,} rows. Run its job again to finish it, or "
            "ask for the partial result (--partial, or partial=True)."
        )
    return StoredResult(folder, provenance)


def current_state(location: str) -> tuple[str, StoredResult | None]:
    """The state in words, and the rows so far; None while the run is planning."""
    folder = Folder(absolute(location))
    with storage_errors(folder.url):
        writer = next((h for h in holders(folder).values() if h.seems_alive()), None)
        if writer and not folder.has(PROVENANCE_NAME):
            return f"Running ({writer}), planning its chunks", None
        staged = staging_store(folder)
        if writer and (next_run := read_provenance(staged.folder)):
            so_far = StoredResult(folder, as_found(staged, next_run))
            return f"Running ({writer}), to replace the result", so_far
    result = open_result(location, partial=True)
    if result.provenance.complete:
        return "Complete", result
    return f"Running ({writer})" if writer else "Stopped, incomplete", result
