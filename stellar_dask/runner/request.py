"""A job made concrete: its model loaded, its archive fetched, its files listed."""

import secrets
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import chain

from stellar_dask import __version__
from stellar_dask.callbacks import OnProgress, Say, quiet
from stellar_dask.catalogs.archive.record import FetchRecord, load_record
from stellar_dask.catalogs.files import find_files
from stellar_dask.catalogs.source import InputFile, ReadOptions
from stellar_dask.errors import InputError
from stellar_dask.folders import Folder
from stellar_dask.inference.model import Model
from stellar_dask.inference.model_file import load_model
from stellar_dask.results.provenance import ModelRecord, Provenance, Settings
from stellar_dask.results.store import MOST_FILES
from stellar_dask.runner.job import Job
from stellar_dask.storage import absolute, parent

# Below this, the work takes less time than starting a local cluster.
SMALL_INPUT_BYTES = 64 * 2**20
# One gzipped file is one task. A larger one gets a worker, which is easier to stop.
SMALL_GZIP_BYTES = 512 * 2**20
CITATIONS = (
    f"stellar-dask {__version__}",
    "For Gaia data: Gaia Collaboration 2016, A&A 595, A1, and 2023, A&A 674, A1",
)

Progress = Callable[[str], AbstractContextManager[OnProgress]]


@dataclass(frozen=True)
class Observer:
    """How a job talks to its user. `progress(noun)` opens one meter."""

    say: Say = quiet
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
        return sum(file.size_bytes for file in self.files) <= most_bytes

    def rewritten_files(self) -> list[int]:
        """Which files have been written to since they were listed."""
        try:
            listed = find_files(
                self.job.inputs, self.job.format, exclude=self.folder.url
            )
        except InputError:  # Removing an input that has been read spoils nothing.
            return []
        stamps = {file.url: file.stamp for file in listed}
        return [
            index
            for index, file in enumerate(self.files)
            if stamps.get(file.url, file.stamp) != file.stamp
        ]

    def new_provenance(self) -> Provenance:
        return Provenance(
            run_id=str(uuid.uuid4()),
            model=ModelRecord(name=self.model.name, sha256=self.model.sha256),
            settings=Settings.model_validate(self.job, from_attributes=True),
            cite=(*CITATIONS, *self.model.citations),
            archives=[record.model_dump(mode="json") for record in self.fetches],
        )


def resolve(job: Job, observer: Observer, *, overwrite: bool = False) -> Request:
    folder = Folder(absolute(job.output))
    model = load_model(job.model)
    if job.archive:
        from stellar_dask.catalogs.archive.fetch import fetch

        # Beside the result, since Dask and DuckDB would read a folder within it.
        fetched = f"{folder.url}-fetched"
        with observer.progress("rows fetched") as on_progress:
            fetch(
                job.archive,
                fetched,
                model.predictor.inputs,
                job.keep,
                on_progress,
                observer.say,
                overwrite=overwrite,
            )
        job = job.model_copy(update={"inputs": (fetched,)})
    files = find_files(job.inputs, job.format, exclude=folder.url)
    if len(files) > MOST_FILES:
        raise InputError(f"A run takes at most {MOST_FILES:,} files. Split the job.")
    # Whatever else the user had fetched belongs in the result.
    fetches = list(_fetch_records(files))
    keep = dict.fromkeys(chain(job.keep, *(record.keep for record in fetches)))
    job = job.model_copy(update={"keep": tuple(keep)})
    options = ReadOptions(
        wanted=model.predictor.inputs,
        columns=job.columns,
        units=job.units,
        keep=job.keep,
        format=job.format,
        chunk_rows=job.chunk_rows,
    )
    return Request(job, folder, model, secrets.token_hex(8), files, fetches, options)


def _fetch_records(files: list[InputFile]) -> Iterator[FetchRecord]:
    """How each fetched input folder was made. One that has lost rows is refused."""
    for url in dict.fromkeys(parent(file.url) for file in files):
        if record := load_record(Folder(url)):
            if altered := record.altered_pieces(Folder(url)):
                raise InputError(
                    f"{url}: {altered[0]} was lost or changed after the fetch. Run the "
                    "same fetch again to restore it."
                )
            yield record
