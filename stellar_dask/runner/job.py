"""A job: its TOML file and options, then its model loaded and its files listed."""

import difflib
import os
import secrets
import tomllib
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, ValidationError, field_validator, model_validator
from pydantic_core import ErrorDetails

from stellar_dask import __version__
from stellar_dask.archive.record import FetchRecord, load_record
from stellar_dask.archive.settings import ArchiveSettings, Join
from stellar_dask.callbacks import Log, OnProgress, quiet
from stellar_dask.catalogs.columns.releases import RELEASES, USUAL_RELEASE
from stellar_dask.catalogs.files import find_files
from stellar_dask.catalogs.layout import InputFile, ReadOptions
from stellar_dask.errors import InputError, SettingsError
from stellar_dask.inference.model import Model, load_model
from stellar_dask.inputs import checked_constants
from stellar_dask.results.provenance import ModelRecord, Provenance, Settings
from stellar_dask.results.store import MOST_FILES
from stellar_dask.runner.cluster.settings import PLACES, ClusterSettings, SlurmSettings
from stellar_dask.schema import LARGEST_OFFSET_MAS
from stellar_dask.storage import Folder, absolute, is_local, parent
from stellar_dask.strict import StrictSettings
from stellar_dask.targets import Target

NonEmpty = Annotated[str, Field(min_length=1)]
OffsetMas = Annotated[float, Field(ge=-LARGEST_OFFSET_MAS, le=LARGEST_OFFSET_MAS)]

# Below this, the work takes less time than starting a local cluster.
SMALL_INPUT_BYTES = 64 * 2**20
# One gzipped file is one task. A larger one gets a worker, which is easier to stop.
SMALL_GZIP_BYTES = 512 * 2**20
OPENING_BYTES = 100_000  # To open and check a file counts as reading this much more.

Progress = Callable[[str], AbstractContextManager[OnProgress]]


class Job(StrictSettings):
    inputs: tuple[NonEmpty, ...] = ()
    archive: ArchiveSettings | None = None
    output: NonEmpty
    model: NonEmpty | None = None
    columns: dict[str, str] = Field(default_factory=dict)
    units: dict[str, str] = Field(default_factory=dict)
    keep: tuple[str, ...] = ()
    constants: dict[str, float] = Field(default_factory=dict)
    extra: tuple[str, ...] = ()
    format: str | None = None
    hdu: Annotated[int, Field(ge=0)] | None = None
    parallax_offset: OffsetMas | None = None
    chunk_rows: Annotated[int, Field(ge=1, le=5_000_000)] = ReadOptions.chunk_rows
    cluster: ClusterSettings = ClusterSettings()

    @field_validator("extra", mode="before")
    @classmethod
    def _as_list(cls, names: object) -> object:
        return names.replace(",", " ").split() if isinstance(names, str) else names

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.inputs) == bool(self.archive):
            raise ValueError("give either inputs or an [archive] table")
        return self


def job_file_among(inputs: Sequence[str]) -> str | None:
    job_file = next((name for name in inputs if name.lower().endswith(".toml")), None)
    if job_file and len(inputs) > 1:
        raise SettingsError(
            f"{job_file}: give a job file alone, with its inputs in it."
        )
    return job_file


def make_job(options: Mapping[str, Any], job_file: str | None = None) -> Job:
    """The job file's settings, if any, under the options that are not None."""
    given = _without_unset(options)
    stored = _read_job_file(job_file) if job_file else {}
    if given.get("inputs"):
        stored.pop("archive", None)
    if (
        isinstance(stored.get("cluster"), dict)
        and given.get("cluster", {}).keys() & PLACES
    ):
        stored["cluster"] = {
            k: v for k, v in stored["cluster"].items() if k not in PLACES
        }
    try:
        job = Job.model_validate(_merged(stored, given))
    except ValidationError as error:
        faults = "; ".join(map(_describe, error.errors()))
        raise SettingsError(
            f"{job_file}: {faults}." if job_file else f"{faults}."
        ) from None
    return _anchored(job, Path(job_file).parent, given) if job_file else job


def _read_job_file(path: str) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}. Check the path.") from error
    except ValueError as error:
        raise SettingsError(f"{path} is not valid UTF-8 TOML: {error}.") from error


def _without_unset(options: Mapping[str, Any]) -> dict[str, Any]:
    pruned = {
        key: _without_unset(value) if isinstance(value, Mapping) else value
        for key, value in options.items()
    }
    return {key: value for key, value in pruned.items() if value not in (None, {})}


def _merged(stored: Any, given: Any) -> Any:
    if isinstance(stored, dict) and isinstance(given, dict):
        return stored | {k: _merged(stored.get(k), v) for k, v in given.items()}
    return given


def _anchored(job: Job, folder: Path, given: Mapping[str, Any]) -> Job:
    """What a job file reads is found from the file, wherever the command is run."""

    def anchor(path: str) -> str:
        return str(folder / os.path.expanduser(path)) if is_local(path) else path

    changes: dict[str, Any] = {}
    if "inputs" not in given:
        changes["inputs"] = tuple(map(anchor, job.inputs))
    if job.model and "model" not in given:
        changes["model"] = anchor(job.model)
    if job.archive:
        changes["archive"] = job.archive.relative_to(folder)
    return job.model_copy(update=changes)


_TABLES: dict[tuple[str, ...], type[BaseModel]] = {
    (): Job,
    ("archive",): ArchiveSettings,
    ("archive", "join"): Join,
    ("cluster",): ClusterSettings,
    ("cluster", "slurm"): SlurmSettings,
}


def _describe(error: ErrorDetails) -> str:
    place = tuple(map(str, error["loc"]))
    key = ".".join(place)
    if error["type"] == "extra_forbidden" and place[:-1] in _TABLES:
        known = list(_TABLES[place[:-1]].model_fields)
        near = difflib.get_close_matches(place[-1], known, n=1)
        hint = f"did you mean '{near[0]}'?" if near else f"known: {', '.join(known)}"
        return f"unknown key '{key}' ({hint})"
    if error["type"] == "missing":
        return f"'{key}' is missing" + (" (give -o OUT)" if key == "output" else "")
    message = error["msg"].removeprefix("Value error, ").replace("tuple", "list")
    return f"{key}: {message}" if key else message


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
