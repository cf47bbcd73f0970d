"""Fetch a selection into a folder: every row, or an error with finished pieces kept."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

from stellar_dask.archive.id_list import IdList, read_id_list
from stellar_dask.archive.record import (
    JOB_PREFIX,
    PIECE_NAME,
    FetchRecord,
    differences,
    load_record,
)
from stellar_dask.archive.settings import ArchiveSettings
from stellar_dask.callbacks import Log, OnProgress
from stellar_dask.catalogs.files import find_one_file
from stellar_dask.catalogs.streams import reading_errors
from stellar_dask.display import counted
from stellar_dask.errors import ResultError
from stellar_dask.locks import LOCK_PREFIX, locked
from stellar_dask.storage import (
    INCOMPLETE_MARKER,
    Folder,
    absolute,
    sha256_of,
    storage_errors,
)
from stellar_dask.targets import (
    FETCH_RECORD_NAME,
    STAGING_NAME,
    Staging,
    Target,
    is_cut,
)

# The settings that decide which rows and columns come, not how they come.
_DEFINING = {
    *("cone", "where", "query", "id_column", "release"),
    *("columns", "units", "join", "flame", "infrared"),
}


def fetch(
    settings: ArchiveSettings,
    folder: str,
    wanted: frozenset[str],
    keep: Sequence[str],
    on_progress: OnProgress,
    log: Log,
    *,
    overwrite: bool = False,
) -> FetchRecord:
    """Fill `folder` with the selected rows, fetching only what it lacks.

    `wanted` is the model's inputs and `keep` any further columns. With `overwrite`,
    the fetch of another request is replaced, once this one is whole, and not refused.
    """
    target = Folder(absolute(folder))
    request = _request(settings, wanted, keep)
    inputs = [find_one_file(settings.ids).url] if settings.ids else []
    Target(target.url, inputs).check_place(holds_rows=True)
    with storage_errors(target.url):
        record = _earlier_record(target, request, overwrite)
        if record and _is_finished(record, target):
            log(f"{target.url} already holds the {counted(record.rows, 'row')}.")
            if not settings.query and wanted - record.model_inputs:
                log(
                    "They were fetched for another model, and may lack columns that "
                    "this one can use. To fetch those too, delete the folder."
                )
            return record
        id_list = _id_list(settings, log)
        # astroquery takes a second to import, which a finished fetch is spared.
        from stellar_dask.archive.download import Download, Order
        from stellar_dask.archive.http import Connection

        connection = Connection(settings.service_url, settings.timeout_seconds, log)
        with locked(target), closing(connection):
            record = _earlier_record(target, request, overwrite)
            target.remove_leftovers()
            staging, place = Staging.within(target), target
            if not record and _pieces(target):
                staging.create()
                place, record = staging, _earlier_record(staging, request, True)
            place.mark_incomplete()
            log(f"Asking {settings.service_url}")
            # Every piece must have the columns of the first.
            wanted = record.model_inputs if record else wanted
            download = Download(
                Order(settings, wanted, keep, id_list), place, connection
            )
            record = record or _begin(download.plan(request), place)
            download.complete(record, on_progress)
            if place is staging:
                staging.swap_in(_pieces(target), record.sizes, FETCH_RECORD_NAME)
            notes = [name for name in staging.sizes() if name.startswith(JOB_PREFIX)]
            staging.discard([*_pieces(staging), *notes, FETCH_RECORD_NAME])
            target.mark_complete()
    return record


def _begin(record: FetchRecord, folder: Folder) -> FetchRecord:
    folder.remove(*_pieces(folder))
    record.save(folder)
    return record


def _request(
    settings: ArchiveSettings, wanted: frozenset[str], keep: Sequence[str]
) -> dict[str, Any]:
    request = settings.model_dump(mode="json", include=_DEFINING)
    request |= {"service": settings.service_url, "ids": None}
    if settings.ids:
        url = find_one_file(settings.ids).url
        with reading_errors(url):
            request["ids"] = f"sha256:{sha256_of(url)}"
    if not settings.query:
        request["table"] = settings.source_table
        request |= {"keep": sorted(keep), "model_inputs": sorted(wanted)}
    return request


def _pieces(folder: Folder) -> list[str]:
    return list(filter(PIECE_NAME.fullmatch, folder.sizes()))


def _is_finished(record: FetchRecord, folder: Folder) -> bool:
    if not record.finished or folder.has(INCOMPLETE_MARKER):
        return False
    return not record.altered_pieces(folder)


def _earlier_record(
    folder: Folder, request: dict[str, Any], overwrite: bool
) -> FetchRecord | None:
    """The record of this request, if the folder has one. Others' work is refused."""
    record = load_record(folder)
    ours = (".", JOB_PREFIX, LOCK_PREFIX, INCOMPLETE_MARKER, STAGING_NAME)
    if record is None:
        if foreign := sorted(n for n in folder.sizes() if not n.startswith(ours)):
            raise ResultError(
                f"{folder.url} holds {foreign[0]} and no {FETCH_RECORD_NAME}, so it "
                "is not a fetch. Choose a new or empty folder."
            )
        return None
    # With no piece yet, a request can be fixed and tried again in the same folder.
    is_begun = bool(_pieces(folder))
    changes = differences(record.request, request)
    changes += [
        f"{name} was edited since"
        for name in record.altered_pieces(folder)
        if folder.has(name) and not is_cut(folder.child(name), record.sizes[name])
    ]
    if not is_begun and record.request.get("model_inputs") != request.get(
        "model_inputs"
    ):
        return None
    if changes and is_begun and not overwrite:
        raise ResultError(
            f"{folder.url} holds another fetch: {'; '.join(changes)}. Choose another "
            "folder, or replace it with --overwrite."
        )
    return None if changes else record


def _id_list(settings: ArchiveSettings, log: Log) -> IdList | None:
    if not settings.ids:
        return None
    release = settings.source_release
    id_list = read_id_list(find_one_file(settings.ids), settings.id_column, release)
    assumption = f" They do not show their release: Gaia {release} is assumed."
    log(
        f"Read {counted(len(id_list.ids), 'id')} from the column '{id_list.id_column}'."
        + assumption * (not id_list.shows_release)
    )
    return id_list
