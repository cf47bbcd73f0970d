"""Where a job runs: the `[cluster]` table of a job file."""

from typing import Annotated, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from stellar_dask.errors import SettingsError
from stellar_dask.strict import StrictSettings

LOOPBACK = "127.0.0.1"

# These are written into a batch script, where a space or a line break would be code.
ScriptWord = Annotated[str, Field(pattern=r"^[\w.,:/@+-]+$")]


class SlurmSettings(StrictSettings):
    """Workers as SLURM jobs: `jobs` of them, or as needed up to `max_jobs`."""

    cores: PositiveInt
    memory: Annotated[str, Field(pattern=r"^[\d.]+ ?[KMGT]i?B$")]
    walltime: ScriptWord = "01:00:00"
    queue: ScriptWord | None = None
    account: ScriptWord | None = None
    jobs: PositiveInt = 1
    max_jobs: PositiveInt | None = None
    interface: ScriptWord | None = None
    host: ScriptWord | None = None
    directives: tuple[Annotated[str, Field(pattern=r"^-[^\r\n]+$")], ...] = ()
    prologue: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.max_jobs and self.max_jobs < self.jobs:
            raise ValueError("max_jobs is less than jobs")
        if self.interface and self.host:
            raise ValueError("give interface or host, not both")
        return self


class ClusterSettings(StrictSettings):
    """With nothing set, a local cluster sized to the machine."""

    workers: PositiveInt | None = None
    scheduler: str | None = None
    scheduler_file: str | None = None
    slurm: SlurmSettings | None = None
    wait_seconds: PositiveFloat = 600

    @property
    def is_remote(self) -> bool:
        return bool(self.scheduler or self.scheduler_file or self.slurm)

    @property
    def is_automatic(self) -> bool:
        return not (self.workers or self.is_remote)

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if sum(bool(getattr(self, name)) for name in PLACES) > 1:
            raise ValueError(f"give only one of {', '.join(PLACES)}")
        return self


PLACES = ("workers", "scheduler", "scheduler_file", "slurm")


def cluster_settings(workers: int | None, scheduler: str | None) -> ClusterSettings:
    """From the two options of the commands that take no job file."""
    if workers and scheduler:
        raise SettingsError("Give --workers or --scheduler, not both.")
    return ClusterSettings(workers=workers, scheduler=scheduler)
