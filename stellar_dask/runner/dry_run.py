"""A dry run: the plan, with time and disk scaled up from a sample."""

import io
import time
from dataclasses import dataclass
from itertools import islice

from stellar_dask.errors import SettingsError
from stellar_dask.results.part import write_part
from stellar_dask.runner.cluster.executor import open_workers
from stellar_dask.runner.cluster.settings import ClusterSettings
from stellar_dask.runner.cluster.worker import cache_model
from stellar_dask.runner.job import Job
from stellar_dask.runner.plan import Plan, make_plan
from stellar_dask.runner.request import Observer, resolve
from stellar_dask.runner.task import PartRows, Scoring

SAMPLE_BATCHES = 3


@dataclass(frozen=True)
class Forecast:
    plan: Plan
    chunks: int
    rows: int
    core_seconds: float
    size_bytes: float


def forecast(job: Job, observer: Observer) -> Forecast:
    """Survey the inputs and score a sample in memory. Nothing is written."""
    if job.archive:
        raise SettingsError(
            "--dry-run needs files. Run `stellar-dask fetch` first, and try its folder."
        )
    request = resolve(job, observer)
    # A running scheduler is used, but no cluster is started for this.
    is_running = job.cluster.scheduler or job.cluster.scheduler_file
    cluster = job.cluster if is_running else ClusterSettings()
    with open_workers(cluster, observer.log, is_small=True) as workers:
        plan = make_plan(request.files, request.options, workers.map_tasks)
    chunks = plan.chunks()
    rows = sum(record.estimated_rows for record in plan.records())
    with cache_model(request.model, request.model_key):
        scoring = Scoring(
            "sample",
            request.model_key,
            request.job.parallax_offset,
            request.job.extra,
            plan.passthrough,
        )
        sample = PartRows(scoring, chunks[len(chunks) // 2])
        started, file = time.perf_counter(), io.BytesIO()
        tables = list(islice(sample.tables(), SAMPLE_BATCHES))
        write_part(file, sample.schema, tables)
        seconds = time.perf_counter() - started
    scale = rows / max(sum(map(len, tables)), 1)
    return Forecast(plan, len(chunks), rows, seconds * scale, file.tell() * scale)
