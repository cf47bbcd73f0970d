"""A result folder, opened for reading."""

import os
from dataclasses import dataclass

from stellar_dask.errors import IncompleteError, ResultError
from stellar_dask.folders import Folder
from stellar_dask.results.ledger import as_found
from stellar_dask.results.provenance import PROVENANCE_NAME, Provenance, read_provenance
from stellar_dask.results.store import PartStore
from stellar_dask.storage import absolute, storage_errors


@dataclass(frozen=True)
class Result:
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


def open_result(location: str | os.PathLike[str], *, partial: bool = False) -> Result:
    """Open a result, refusing an unfinished or damaged one unless `partial`."""
    folder = Folder(absolute(location))
    with storage_errors(folder.url):
        provenance = as_found(PartStore(folder), stored_provenance(folder))
    if not provenance.complete and not partial:
        raise IncompleteError(
            f"{folder.url} is incomplete: it holds {provenance.rows:,} of "
            f"{provenance.expected_rows:,} rows. Run its job again to finish it, or "
            "ask for the partial result (--partial, or partial=True)."
        )
    return Result(folder, provenance)
