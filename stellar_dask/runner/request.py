"""A job made ready to run: its model loaded, any rows fetched, its files listed."""

import secrets
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from stellar_dask import __version__
from stellar_dask.archive.record import FetchRecord, load_record
from stellar_dask.callbacks import Log, OnProgress, quiet
from stellar_dask.catalogs.columns.releases import RELEASES, USUAL_RELEASE
from stellar_dask.catalogs.files import find_files
from stellar_dask.catalogs.layout import InputFile, ReadOptions
from stellar_dask.errors import InputError
from stellar_dask.inference.model import Model, load_model
from stellar_dask.inputs import checked_constants
from stellar_dask.results.provenance import ModelRecord, Provenance, Settings
from stellar_dask.results.store import MOST_FILES
from stellar_dask.runner.job import Job
from stellar_dask.storage import Folder, absolute, parent
from stellar_dask.targets import Target

# Below this, the work takes less time than starting a local cluster.
SMALL_INPUT_BYTES = 64 * 2**20
# One gzipped file is one task. A larger one gets a worker, which is easier to stop.
SMALL_GZIP_BYTES = 512 * 2**20
OPENING_BYTES = 100_000  # To open and check a file counts as reading this much more.
Progress = Callable[[str], AbstractContextManager[OnProgress]]


@dataclass(frozen=True)
class Observer:
    """How a job talks to its user. `progress(noun)` opens one meter."""

    log: Log = quiet
    progress: Progress = lambda noun: nullcontext(quiet)


@dataclass(frozen=True)
class Request:
    job: Job
    folder: Folder
    model: Model
    model_key: str
    files: list[InputFile]
    fetches: list[FetchRecord]
    options: ReadOptions

    @property
    def is_small(self) -> bool:
        """Whether a cluster would gain nothing."""
        is_one_task = len(self.files) == 1 and self.files[0].url.lower().endswith(".gz")
        most_bytes = SMALL_GZIP_BYTES if is_one_task else SMALL_INPUT_BYTES
        work_bytes = sum(file.size_bytes + OPENING_BYTES for file in self.files)
        return work_bytes <= most_bytes

    def new_provenance(self) -> Provenance:
        return Provenance(
            run_id=str(uuid.uuid4()),
            model=ModelRecord(name=self.model.name, sha256=self.model.sha256),
            settings=Settings.model_validate(self.job, from_attributes=True),
            cite=(f"stellar-dask {__version__}", *self.model.citations),
            archives=[record.model_dump(mode="json") for record in self.fetches],
        )


def resolve(job: Job, observer: Observer, *, overwrite: bool = False) -> Request:
    folder = Folder(absolute(job.output))
    _check_output(job, folder)
    model = load_model(job.model)
    settled: dict[str, Any] = {
        "constants": checked_constants(job.constants, model.predictor.inputs),
        "extra": model.chosen_extras(job.extra),
    }
    if job.parallax_offset is None:
        settled["parallax_offset"] = model.predictor.parallax_offset_mas
    job = job.model_copy(update=settled)
    if job.archive:
        from stellar_dask.archive.fetch import fetch

        # Beside the result, since Dask and DuckDB would read a folder within it.
        fetched = f"{folder.url}-fetched"
        with observer.progress("rows fetched") as on_progress:
            fetch(
                job.archive,
                fetched,
                model.predictor.inputs,
                job.keep,
                on_progress,
                observer.log,
                overwrite=overwrite,
            )
        job = job.model_copy(update={"inputs": (fetched,)})
    files = find_files(job.inputs, job.format, folder.url, observer.log)
    Target(folder.url, [file.url for file in files]).check_place()
    if len(files) > MOST_FILES:
        raise InputError(f"A run takes at most {MOST_FILES:,} files. Split the job.")
    # Whatever else the user had fetched belongs in the result.
    records = dict(_fetch_records(files))
    fetches = list(records.values())
    files = [_with_release(file, records.get(parent(file.url))) for file in files]
    keep = dict.fromkeys(chain(job.keep, *(record.keep for record in fetches)))
    job = job.model_copy(update={"keep": tuple(keep)})
    options = ReadOptions(
        wanted=model.predictor.inputs,
        columns=job.columns,
        units=job.units,
        keep=job.keep,
        format=job.format,
        hdu=job.hdu,
        chunk_rows=job.chunk_rows,
        constants=job.constants,
        outputs=model.column_names(job.extra),
    )
    return Request(job, folder, model, secrets.token_hex(8), files, fetches, options)


def _check_output(job: Job, folder: Folder) -> None:
    """Before any search or fetch, so that the message names the real cause."""
    named = [*job.inputs, job.archive.ids if job.archive else None]
    inputs = list(map(absolute, filter(None, named)))
    Target(folder.url, inputs).check_place(holds_rows=True)


def _with_release(file: InputFile, record: FetchRecord | None) -> InputFile:
    if record and record.release in RELEASES.keys() - {USUAL_RELEASE}:
        return replace(file, release=record.release)
    return file


def _fetch_records(files: list[InputFile]) -> Iterator[tuple[str, FetchRecord]]:
    """How each fetched input folder was made. One that has lost rows is refused."""
    for url in dict.fromkeys(parent(file.url) for file in files):
        if record := load_record(Folder(url)):
            if altered := record.altered_pieces(Folder(url)):
                raise InputError(
                    f"{url}: {altered[0]} was lost or changed after the fetch. Run the "
                    "same fetch again to restore it."
                )
            yield url, record
