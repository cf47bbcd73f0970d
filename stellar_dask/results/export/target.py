"""Where an export or a report may be written, and in which format."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from stellar_dask.errors import SettingsError
from stellar_dask.results.result import StoredResult
from stellar_dask.results.store import REPORT_NAME
from stellar_dask.storage import atomic_output, storage_errors
from stellar_dask.targets import Target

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


def target_for(result: StoredResult, url: str, overwrite: bool) -> Target:
    """The result and the inputs of its run stay, whatever may be overwritten."""
    inputs = [result.folder.url, *result.part_urls]
    inputs += [record.path for record in result.provenance.inputs]
    return Target(url, inputs, overwrite)


@contextmanager
def report_output(
    result: StoredResult, url: str, overwrite: bool
) -> Iterator[BinaryIO]:
    """The result's own report is renewed unasked, unless somebody has edited it."""
    folder = result.folder
    if url != folder.child(REPORT_NAME):
        with target_for(result, url, overwrite).open() as file:
            yield file
        return
    if REPORT_NAME not in Target(folder.url).written():
        # A copied result may have its page without our hidden record.
        with storage_errors(url):
            page = folder.read(REPORT_NAME) or b""
        overwrite |= result.provenance.run_id.encode() in page
    with (
        target_for(result, folder.url, overwrite).renewing([REPORT_NAME]) as staged,
        atomic_output(staged[REPORT_NAME]) as file,
    ):
        yield file
