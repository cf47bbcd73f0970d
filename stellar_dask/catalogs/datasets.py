"""Folders with a layout of their own, in which not every table holds new rows."""

import json
import re
from collections.abc import Collection
from functools import cache

from stellar_dask.callbacks import Log
from stellar_dask.catalogs.layout import InputFile, Layout
from stellar_dask.catalogs.streams import open_stream
from stellar_dask.errors import InputError
from stellar_dask.storage import Folder, locate
from stellar_dask.targets import (
    HATS_PROPERTIES_NAME,
    PROVENANCE_NAME,
    is_result,
    resolved,
)

HATS_THUMBNAIL = "data_thumbnail.parquet"  # One row from each tile, again.
_HATS_MARKERS = (HATS_PROPERTIES_NAME, "properties")
_HATS_ROWS = {"dataset", "rows_without_position.parquet"}
_OF_RESULT = re.compile(
    r"(.*)/((part-\d{6}-\d{6}|INCOMPLETE|rows_without_position)\.parquet"
    r"|dataset/Norder=.*)"
)


def with_rows(url: str, names: Collection[str], folders: Collection[str]) -> set[str]:
    """Which of a folder's entries to read. `folders` are those that are no files."""
    if "collection.properties" in names:
        # Margins and indexes repeat the main catalogue's rows.
        return {name for name in folders if _is_hats_objects(Folder(f"{url}/{name}"))}
    if any(marker in names for marker in _HATS_MARKERS) and "dataset" in folders:
        return _HATS_ROWS & set(names)
    if "metadata" in folders and _is_iceberg(url):
        return set(names) - {"metadata"}
    return set(names)


def _is_hats_objects(folder: Folder) -> bool:
    properties = next(filter(None, map(folder.read, _HATS_MARKERS)), b"")
    return bool(re.search(rb"dataproduct_type\s*=\s*(object|source)", properties))


def _is_iceberg(url: str) -> bool:
    """An Iceberg table is refused if its files are not simply its rows."""
    metadata = Folder(f"{url}/metadata")
    names = metadata.sizes()
    versions = [name for name in names if name.endswith(".metadata.json")]
    if versions:
        # v10 follows v9, and 00010-UUID follows 00009-UUID.
        latest = max(versions, key=lambda n: list(map(int, re.findall(r"\d+", n))))
        _check_snapshot(url, _current_summary(metadata.child(latest)))
    return bool(versions) or any(name.endswith(".avro") for name in names)


def _current_summary(url: str) -> dict[str, int]:
    """The totals of the table's current snapshot, where its writer gave them."""
    with open_stream(url) as (stream, _):
        try:
            table = json.load(stream)
            return {
                key: int(value)
                for snapshot in table.get("snapshots", ())
                if snapshot["snapshot-id"] == table.get("current-snapshot-id")
                for key, value in snapshot.get("summary", {}).items()
                if key in ("total-data-files", "total-delete-files")
            }
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{url} is damaged. Copy or download it again.") from error


def _check_snapshot(url: str, summary: dict[str, int]) -> None:
    filesystem, path = locate(url)
    files = sum(name.endswith(".parquet") for name in filesystem.find(path))
    is_stale = files > summary.get("total-data-files", files)
    if is_stale or summary.get("total-delete-files"):
        raise InputError(
            f"the Iceberg table {url} holds rows that have been replaced or deleted. "
            "Write its current snapshot as plain Parquet, and give that."
        )


class EarlierResults:
    """Tells our own results from catalogues, whose stars they would repeat."""

    def __init__(self) -> None:
        self._is_result = cache(lambda url: is_result(Folder(url)))

    def around(self, file: InputFile) -> str | None:
        """The result, or its export as HATS, that holds this file."""
        match = _OF_RESULT.fullmatch(file.url)
        return match[1] if match and self._is_result(match[1]) else None

    def left_out(self, files: list[InputFile], log: Log) -> list[InputFile]:
        """A search that finds catalogues was not meant for the results among them."""
        catalogues = [file for file in files if not self.around(file)]
        if not catalogues:
            return files
        for result in dict.fromkeys(filter(None, map(self.around, files))):
            log(f"Skipping {result}, which is a result.")
        return catalogues

    def refuse_repeats(self, files: Collection[InputFile]) -> None:
        results = dict.fromkeys(filter(None, map(self.around, files)))
        read = {resolved(file.url) for file in files} if results else set()
        for result in results:
            origins = _origins(Folder(result))
            if repeated := read & origins:
                raise _repeated(result, min(repeated))
            read |= origins


def _origins(result: Folder) -> set[str]:
    try:
        inputs = json.loads(result.read(PROVENANCE_NAME) or "")["inputs"]
        return {resolved(record["path"]) for record in inputs}
    except (ValueError, KeyError, TypeError) as error:
        url = result.child(PROVENANCE_NAME)
        raise InputError(f"{url} is damaged. Restore it.") from error


def refuse_repeated_exports(layouts: Collection[Layout]) -> None:
    """An exported result shows only in its columns, which name its inputs."""
    exports = [layout for layout in layouts if layout.origins]
    read = {resolved(layout.url) for layout in layouts} if exports else set()
    for export in exports:
        origins = set(map(resolved, export.origins)) - {resolved(export.url)}
        if repeated := read & origins:
            raise _repeated(export.url, min(repeated))


def _repeated(result: str, origin: str) -> InputError:
    return InputError(
        f"{result} is a result made from {origin}, whose stars would be read "
        "twice. Leave one of them out of the inputs."
    )
