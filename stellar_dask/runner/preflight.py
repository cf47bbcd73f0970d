"""Before any work: do the workers read what we read, and write where we look?"""

import secrets
from collections.abc import Sequence
from functools import partial

from stellar_dask.catalogs.source import InputFile
from stellar_dask.errors import ClusterError
from stellar_dask.runner.scoring import Destination
from stellar_dask.runner.workers import Workers
from stellar_dask.storage import locate, parent, storage_errors


def check_workers(
    workers: Workers, destination: Destination, files: Sequence[InputFile]
) -> None:
    """Each task checks the destination again, which covers workers that join late."""
    # One file stands for its folder; the survey then opens every one.
    samples = {parent(file.url): file for file in files}
    workers.check(partial(_probe, destination, list(samples.values())[:10]))


def _probe(destination: Destination, files: Sequence[InputFile]) -> None:
    for file in files:
        filesystem, path = locate(file.url)
        with storage_errors(file.url):
            is_seen = (
                filesystem.exists(path) and filesystem.size(path) == file.size_bytes
            )
        if not is_seen:
            raise ClusterError(
                f"A worker does not see the same {file.url} as this machine. Put the "
                "inputs on a file system that all share, or in an object store."
            )
    folder = destination.lock.folder
    with storage_errors(folder.url):
        destination.check()
        name = f".probe.{secrets.token_hex(4)}.tmp"
        folder.write(name, "")
        folder.remove(name)
