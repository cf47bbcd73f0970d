"""Asynchronous TAP jobs, noted on disk so that a later run can reattach to them."""

import hashlib
import re
import time
from contextlib import suppress
from functools import partial

import requests

from stellar_dask.catalogs.archive import answers
from stellar_dask.catalogs.archive.answers import Answer
from stellar_dask.catalogs.archive.connection import Connection
from stellar_dask.catalogs.archive.faults import (
    NotFoundError,
    PassingError,
    SpoiltAnswerError,
)
from stellar_dask.catalogs.archive.record import JOB_PREFIX
from stellar_dask.errors import ArchiveError
from stellar_dask.folders import Folder

SUBMISSIONS = 3
_POLL_SECONDS = (0.1, 15.0)
_ENDED = ("COMPLETED", "ERROR", "ABORTED", "ARCHIVED")
_PHASES = (*_ENDED, "PENDING", "QUEUED", "EXECUTING", "HELD", "SUSPENDED", "UNKNOWN")


class Jobs:
    def __init__(self, connection: Connection, folder: Folder) -> None:
        self._connection = connection
        self._folder = folder
        self._prefix = f"{JOB_PREFIX}{_digest(connection.url)}."

    def run(self, adql: str, most_rows: int) -> Answer:
        """The query's answer, from an earlier run's job if the server still has it."""
        note = self._note(adql, most_rows)
        if self._folder.has(note) and self._is_known(note):
            try:
                return self._finish(note)
            except ArchiveError:  # Or one bad job would stop every later run.
                self._delete(note)

        def run_new() -> Answer:
            job_id = self._connection.retrying(partial(self._submit, adql, most_rows))
            self._folder.write(note, job_id)
            return self._finish(note)

        return self._connection.retrying(run_new, SpoiltAnswerError, SUBMISSIONS)

    def is_noted(self, adql: str, most_rows: int) -> bool:
        return self._folder.has(self._note(adql, most_rows))

    def _note(self, adql: str, most_rows: int) -> str:
        return self._prefix + _digest(f"{most_rows} {adql}")

    def delete_leftovers(self) -> None:
        """Delete the jobs that earlier runs left and this one did not need."""
        for name in self._folder.sizes():
            if name.startswith(self._prefix):
                self._delete(name)
            elif name.startswith(JOB_PREFIX):
                self._folder.remove(name)

    def _submit(self, adql: str, most_rows: int) -> str:
        # Started by a request of its own: some servers ignore one sent with the job.
        try:
            job = self._connection.tap().launch_job_async(
                adql, autorun=False, background=True, maxrec=most_rows
            )
        except requests.HTTPError as error:
            raise PassingError("it did not accept the job") from error
        if not re.fullmatch(r"[\w~-][\w.~-]*", job.jobid or ""):
            raise PassingError("it sent us to a page that is no job")
        return str(job.jobid)

    def _address(self, note: str) -> str:
        job_id = (self._folder.read(note) or b"").decode()
        return f"{self._connection.url}/async/{job_id}"

    def _is_known(self, note: str) -> bool:
        """Whether the job is still there, and still ours under the present login."""
        return self._connection.retrying(partial(self._answers, self._address(note)))

    def _answers(self, address: str) -> bool:
        try:
            self._connection.send("GET", f"{address}/phase")
        except PassingError:
            raise
        except ArchiveError:
            return False
        return True

    def _finish(self, note: str) -> Answer:
        """Wait for the job, take what it has to give, and delete it."""
        address = self._address(note)
        try:
            phase = self._wait(address)
            if phase == "COMPLETED":
                content = self._get(f"{address}/results/result")
            elif phase == "ERROR":
                content = self._get(f"{address}/error")
        except NotFoundError as error:
            self._delete(note)
            raise SpoiltAnswerError("it lost the job or its result") from error
        self._delete(note)
        if phase == "COMPLETED":
            return answers.read_answer(content)
        if phase == "ERROR":
            raise answers.refusal(answers.server_words(content))
        raise ArchiveError(
            f"The archive ended the job ({phase}), as it does at its time limit. Run "
            "again, log in for a longer limit, or select fewer rows."
        )

    def _wait(self, address: str) -> str:
        started, limit = time.monotonic(), self._connection.timeout_seconds
        while True:
            waited = time.monotonic() - started  # First: the phase must be newer.
            phase = self._connection.retrying(partial(self._advance, address))
            if phase in _ENDED:
                return phase
            if waited >= limit:
                raise ArchiveError(
                    f"The archive's job timed out: it is still {phase} after "
                    f"{limit:g} s. Run again to go on waiting, or raise --timeout."
                )
            shortest, longest = _POLL_SECONDS
            self._connection.pause(min(max(waited / 10, shortest), longest))

    def _advance(self, address: str) -> str:
        """The job's phase, having started it if it was waiting for that."""
        content = self._connection.send("GET", f"{address}/phase").content
        phase = content.decode(errors="replace").strip().upper()
        if phase not in _PHASES:
            raise PassingError(f"it gave no phase: {answers.server_words(content)}")
        if phase == "PENDING":
            self._connection.send(
                "POST", f"{address}/phase", {"PHASE": "RUN"}, follow_redirects=False
            )
        return phase

    def _get(self, url: str) -> bytes:
        send = partial(self._connection.send, "GET", url)
        return self._connection.retrying(send).content

    def _delete(self, note: str) -> None:
        address = self._address(note)
        send = partial(self._connection.send, "DELETE", address, follow_redirects=False)
        try:
            with suppress(NotFoundError):
                self._connection.retrying(send, attempts=2)
        except ArchiveError:
            self._connection.say(f"The finished job {address} could not be deleted.")
        self._folder.remove(note)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
