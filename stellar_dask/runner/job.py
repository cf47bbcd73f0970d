"""A job's settings, from its TOML file and from options."""

import difflib
import os
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, ValidationError, field_validator, model_validator
from pydantic_core import ErrorDetails

from stellar_dask.archive.settings import ArchiveSettings, Join
from stellar_dask.catalogs.layout import ReadOptions
from stellar_dask.errors import SettingsError
from stellar_dask.runner.cluster.settings import PLACES, ClusterSettings, SlurmSettings
from stellar_dask.schema import LARGEST_OFFSET_MAS
from stellar_dask.storage import is_local
from stellar_dask.strict import StrictSettings

NonEmpty = Annotated[str, Field(min_length=1)]
OffsetMas = Annotated[float, Field(ge=-LARGEST_OFFSET_MAS, le=LARGEST_OFFSET_MAS)]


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
