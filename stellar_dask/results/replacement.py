"""Overwriting a result: the old one stays whole until the new one is."""

from stellar_dask.folders import Folder
from stellar_dask.results.ledger import clear_receipts, close_ledger
from stellar_dask.results.provenance import (
    PROVENANCE_NAME,
    Provenance,
    write_provenance,
)
from stellar_dask.results.store import REPORT_NAME, PartStore
from stellar_dask.storage import locate


def staging_store(folder: Folder) -> PartStore:
    # The suffix keeps these parts from readers that search subfolders.
    return PartStore(Folder(folder.child("_next")), suffix=".next")


def promote(folder: Folder, provenance: Provenance) -> Provenance:
    """Replace the folder's result by the complete one staged within it."""
    store, staged = PartStore(folder), staging_store(folder)
    folder.mark_incomplete()
    store.remove(*store.sizes())
    clear_receipts(store)
    folder.remove(REPORT_NAME)
    write_provenance(folder, provenance.model_copy(update={"complete": False}))
    filesystem, _ = locate(folder.url)
    for part in provenance.parts:
        filesystem.mv(locate(staged.url(part.name))[1], locate(store.url(part.name))[1])
    discard_staged(folder)
    return close_ledger(store, provenance)


def discard_staged(folder: Folder) -> None:
    staged = staging_store(folder)
    staged.remove(*staged.sizes())
    clear_receipts(staged)
    staged.folder.remove(PROVENANCE_NAME)
    staged.folder.mark_complete()
    staged.folder.remove_leftovers()
    staged.folder.remove_if_empty()
