"""The main job, from a request to a committed result."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from stellar_dask.catalogs.layout import InputFile
from stellar_dask.display import listed
from stellar_dask.errors import (
    ClusterError,
    IncompleteError,
    InputError,
    StellarDaskError,
)
from stellar_dask.locks import Lock, locked
from stellar_dask.results.ledger import (
    close_ledger,
    discard_staged,
    open_ledger,
    promote,
    settle_ledger,
    staging_store,
    with_parts,
)
from stellar_dask.results.part import result_schema
from stellar_dask.results.provenance import (
    Attempt,
    Provenance,
    column_records,
    now,
    package_versions,
)
from stellar_dask.results.result import StoredResult
from stellar_dask.results.store import PartStore
from stellar_dask.runner import resume
from stellar_dask.runner.cluster.executor import Workers, open_workers
from stellar_dask.runner.cluster.worker import NATIVE_THREADS
from stellar_dask.runner.fingerprints import InputWatch
from stellar_dask.runner.job import Job
from stellar_dask.runner.plan import Plan, make_plan
from stellar_dask.runner.request import Observer, Request, resolve
from stellar_dask.runner.task import Chunk, Destination, Scored, Scoring, score_chunk
from stellar_dask.storage import locate, parent, storage_errors

if TYPE_CHECKING:
    from distributed import Client

logger = logging.getLogger(__name__)


def run_job(
    job: Job,
    observer: Observer,
    *,
    overwrite: bool = False,
    client: "Client | None" = None,
) -> StoredResult:
    """Run or resume the job. Anything short of a complete result raises."""
    with storage_errors(job.output):
        request = resolve(job, observer, overwrite=overwrite)
        folder = request.folder
        resume.refuse_foreign_files(folder)
        with locked(folder) as lock:
            started = now()
            run = _Run(request, observer, lock, overwrite)
            if run.earlier and run.is_already_done():
                observer.log("This job is already complete.")
                return StoredResult(folder, run.earlier)
            with open_workers(
                job.cluster, observer.log, client=client, is_small=request.is_small
            ) as workers:
                cluster = workers.describe() | {"native_threads": NATIVE_THREADS}
                attempt = Attempt(
                    started=started, cluster=cluster, packages=package_versions()
                )
                return StoredResult(folder, run.finish(workers, attempt))


class _Run:
    """One attempt of a job, in a folder whose lock is held."""

    def __init__(
        self, request: Request, observer: Observer, lock: Lock, overwrite: bool
    ) -> None:
        self.request = request
        self.observer = observer
        self.folder = request.folder
        self.provenance = request.new_provenance()
        self.store = PartStore(self.folder)
        self.earlier = resume.earlier_run(self.store)
        self.is_replacing = overwrite and self.earlier is not None
        if self.is_replacing:
            self.store = staging_store(self.folder)
            self.earlier = resume.earlier_run(self.store)
        self.destination = Destination(self.store, lock)
        if self.earlier:
            self._drop_or_refuse(resume.edited_parts(self.store, self.earlier))
        if self.earlier:
            self._drop_or_refuse(
                resume.setting_differences(self.earlier, self.provenance, request.files)
            )

    def _drop_or_refuse(self, differences: Iterator[str]) -> None:
        """A half-made replacement from another job is dropped; a result never is."""
        if found := list(differences):
            if not self.is_replacing:
                raise resume.refusal(self.folder, found)
            self.earlier = None

    def is_already_done(self) -> bool:
        return bool(
            self.earlier
            and self.earlier.complete
            and not self.is_replacing
            and resume.is_untouched(self.earlier, self.request.files)
        )

    def finish(self, workers: Workers, attempt: Attempt) -> Provenance:
        request = self.request
        check_workers(workers, self.destination, request.files)
        watch = InputWatch(request.files)
        plan = make_plan(request.files, request.options, workers.map_tasks)
        paths = [file.url for file in request.files]
        if numbers := self.earlier and resume.file_numbers(self.earlier, paths):
            plan = replace(plan, numbers=numbers)
        self._adopt(plan, attempt)
        open_ledger(self.store, self.provenance)
        try:
            self._score(plan, workers, attempt)
        except BaseException:
            # The receipts alone are enough to resume from.
            with suppress(StellarDaskError), storage_errors(self.folder.url):
                self.destination.lock.check()
                close_ledger(self.store, self.provenance, is_checked=False)
            raise
        for file in watch.rewritten(self.provenance.inputs):
            record = self.provenance.inputs[file]
            record.error = f"{record.path} was written to while the run read it."
            record.fingerprint = None  # Its parts are of no one version of it.
        attempt.finished = now()
        self.destination.lock.check()
        provenance = close_ledger(self.store, self.provenance)
        if not provenance.complete:
            raise self._shortfall(provenance)
        if self.is_replacing:
            return promote(self.folder, provenance)
        discard_staged(self.folder)
        return provenance

    def _adopt(self, plan: Plan, attempt: Attempt) -> None:
        """Describe the planned run, taking over whatever an earlier attempt did."""
        if plan.errors and self.is_replacing:
            raise InputError(listed(plan.errors.values()))
        provenance, model = self.provenance, self.request.model
        provenance.inputs = plan.records()
        provenance.cite = (*provenance.cite, *plan.citations())
        provenance.columns = column_records(
            result_schema(
                plan.passthrough,
                model.predictor.columns(self.request.job.extra),
                provenance.run_id,
                model.name,
                model.sha256,
            )
        )
        if self.earlier:
            self._drop_or_refuse(resume.content_differences(self.earlier, provenance))
        if self.earlier:
            provenance.run_id = self.earlier.run_id
            provenance.attempts = self.earlier.attempts
            settle_ledger(self.store, self.earlier)
            parts = resume.lasting_parts(self.earlier, provenance)
            provenance = with_parts(provenance, parts)
            self.observer.log(f"Resuming: {provenance.rows:,} rows are already done.")
        provenance.attempts.append(attempt)
        self.provenance = provenance
        for line in plan.describe_columns():
            self.observer.log(line)

    def _score(self, plan: Plan, workers: Workers, attempt: Attempt) -> None:
        request, provenance = self.request, self.provenance
        spans = (span for part in provenance.parts for span in part.spans)
        chunks = plan.chunks({(span.file, span.piece) for span in spans})
        scoring = Scoring(
            provenance.run_id,
            request.model_key,
            request.job.parallax_offset,
            request.job.extra,
            plan.passthrough,
        )
        task = partial(score_chunk, scoring, self.destination)
        done, total = provenance.rows, provenance.expected_rows
        logger.debug(
            "Run %s: %d chunks to do, on %s",
            provenance.run_id,
            len(chunks),
            attempt.cluster,
        )
        with (
            workers.holding(request.model, request.model_key),
            self.observer.progress("rows") as on_progress,
        ):
            on_progress(done, total)
            for index, scored in workers.finishing(task, chunks, _lost):
                rows = sum(receipt.rows for receipt in scored.receipts)
                for receipt in scored.receipts:
                    logger.debug("Wrote %s: %d rows", receipt.name, receipt.rows)
                done += rows
                total += rows - sum(item.piece.rows for item in chunks[index])
                on_progress(done, total)
                for file, error in scored.errors.items():
                    provenance.inputs[file].error = error
            attempt.cluster |= workers.describe()

    def _shortfall(self, provenance: Provenance) -> InputError | IncompleteError:
        errors = listed(record.error for record in provenance.inputs if record.error)
        if errors and not provenance.parts:
            discard_staged(self.folder)
            return InputError(errors)
        cause = errors or (
            "Some parts that workers wrote are not visible from this machine. Check "
            "that all share the folder."
        )
        state = "is unchanged" if self.is_replacing else "is incomplete"
        return IncompleteError(
            f"{cause}\n{self.folder.url} {state}. {provenance.rows:,} rows are done "
            "and kept: fix or remove what is at fault, and run again to do only "
            "the rest."
        )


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
        folder.check_writable()


def _lost(chunk: Chunk) -> Scored:
    return Scored(
        errors={
            item.file: f"{item.layout.url}: workers kept dying while reading it. Check "
            "the file, or give them more memory."
            for item in chunk
        }
    )
