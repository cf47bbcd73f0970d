"""Where an export or a report may be written, and in which format."""

import os

from stellar_dask.errors import ResultError, SettingsError
from stellar_dask.results.provenance import PROVENANCE_NAME
from stellar_dask.results.result import StoredResult
from stellar_dask.results.store import is_seen_by_readers
from stellar_dask.storage import is_local, locate, storage_errors

ENDINGS = {
    "csv": (".csv",),
    "ecsv": (".ecsv",),
    "fits": (".fits", ".fit"),
    "votable": (".vot", ".votable", ".xml"),
    "hats": (),
}


def choose_format(target: str, asked: str | None) -> str:
    """The format that was asked for, or else the one that the name ends in."""
    known = ", ".join(ENDINGS)
    if asked is not None:
        if asked.lower() not in ENDINGS:
            raise SettingsError(f"--format {asked}: choose one of {known}.")
        return asked.lower()
    for name, endings in ENDINGS.items():
        if target.lower().endswith(endings):
            return name
    raise SettingsError(
        f"{target}: the name does not say which format to write. End it in .csv, "
        f".ecsv, .fits or .vot, or give --format ({known})."
    )


def check_file_target(result: StoredResult, url: str, *, overwrite: bool) -> None:
    refuse_harm_to_run(result, url)
    with storage_errors(url):
        filesystem, path = locate(url)
        if filesystem.isdir(path):
            raise ResultError(f"{url} is a folder. Give the name of a file.")
        if filesystem.exists(path) and not overwrite:
            raise already_exists(url)


def refuse_harm_to_run(result: StoredResult, url: str) -> None:
    """Keep the result and its inputs as they are, whatever may be overwritten."""
    target, folder = _resolved(url), _resolved(result.folder.url)
    inputs = {_resolved(record.path) for record in result.provenance.inputs}
    if any(f"{path}/".startswith(f"{target}/") for path in (folder, *inputs)):
        raise ResultError(
            f"Writing {url} would replace the result or an input of its run. Choose "
            "another name."
        )
    if target.startswith(f"{folder}/"):
        name = target.removeprefix(f"{folder}/").partition("/")[0]
        if is_seen_by_readers(name) or name == PROVENANCE_NAME:
            raise ResultError(
                f"{url} is inside the result, where readers would take it for a part. "
                "Choose a place outside it."
            )


def already_exists(url: str) -> ResultError:
    return ResultError(f"{url} exists. Choose another name, or give --overwrite.")


def _resolved(url: str) -> str:
    return os.path.realpath(url).rstrip("/") if is_local(url) else url
