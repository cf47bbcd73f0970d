"""TAP queries: jobs that a later run can reattach to, and answers proven whole."""

import hashlib
import math
import re
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa
import requests

from stellar_dask.archive.http import Connection
from stellar_dask.archive.record import JOB_PREFIX
from stellar_dask.archive.responses import (
    CorruptResponseError,
    NotFoundError,
    QueryError,
    TapResponse,
    TimedOutError,
    TransientError,
    TruncatedError,
    read_answer,
    refusal,
    server_words,
)
from stellar_dask.errors import ArchiveError
from stellar_dask.storage import Folder

SUBMISSIONS = 3
_POLL_SECONDS = (0.1, 15.0)
_ENDED = ("COMPLETED", "ERROR", "ABORTED", "ARCHIVED")
_PHASES = (*_ENDED, "PENDING", "QUEUED", "EXECUTING", "HELD", "SUSPENDED", "UNKNOWN")
# A server that gives fewer rows than this is failing, not limiting.
_SMALLEST_ROW_LIMIT = 8
_MOST_COLUMNS = 10_000
# What is this small is first asked for at once: a job can take 10 s just to start.
QUICK_ROWS, QUICK_SECONDS = 2000, 10.0
_TIMED_OUT = ".timed-out"


class Jobs:
    def __init__(self, connection: Connection, folder: Folder) -> None:
        self._connection = connection
        self._folder = folder
        self._prefix = f"{JOB_PREFIX}{_digest(connection.url)}."

    def run(self, adql: str, most_rows: int) -> TapResponse:
        """The query's answer, from an earlier run's job if the server still has it."""
        note = self._note(adql, most_rows)
        if words := self._folder.read(note + _TIMED_OUT):
            raise TimedOutError(words.decode())
        if self._folder.has(note) and self._is_known(note):
            try:
                return self._finish(note)
            except TimedOutError:
                raise
            except ArchiveError:  # Or one bad job would stop every later run.
                self._delete(note)

        def run_new() -> TapResponse:
            job_id = self._connection.retrying(partial(self._submit, adql, most_rows))
            self._folder.write(note, job_id)
            return self._finish(note)

        return self._connection.retrying(run_new, CorruptResponseError, SUBMISSIONS)

    def is_noted(self, adql: str, most_rows: int) -> bool:
        note = self._note(adql, most_rows)
        return self._folder.has(note) or self._folder.has(note + _TIMED_OUT)

    def _note(self, adql: str, most_rows: int) -> str:
        return self._prefix + _digest(f"{most_rows} {adql}")

    def delete_leftovers(self) -> None:
        """Delete the jobs that earlier runs left and this one did not need."""
        self.forget_time_outs()
        for name in self._folder.sizes():
            if name.startswith(self._prefix):
                self._delete(name)
            elif name.startswith(JOB_PREFIX):
                self._folder.remove(name)

    def forget_time_outs(self) -> None:
        names = self._folder.sizes()
        self._folder.remove(*(name for name in names if name.endswith(_TIMED_OUT)))

    def _submit(self, adql: str, most_rows: int) -> str:
        # Started by a request of its own: some servers ignore one sent with the job.
        try:
            job = self._connection.tap().launch_job_async(
                adql, autorun=False, background=True, maxrec=most_rows
            )
        except requests.HTTPError as error:
            raise TransientError("it did not accept the job") from error
        if not re.fullmatch(r"[\w~-][\w.~-]*", job.jobid or ""):
            raise TransientError("it redirected to a page that is not a job")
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
        except TransientError:
            raise
        except ArchiveError:
            return False
        return True

    def _finish(self, note: str) -> TapResponse:
        """Wait for the job, take what it has to give, and delete it."""
        address = self._address(note)
        try:
            answer = self._outcome(address, self._wait(address))
        except TimedOutError as error:
            # At once, so that no interruption has the next run ask it again.
            self._folder.write(note + _TIMED_OUT, error.words)
            self._delete(note)
            raise
        except NotFoundError as error:
            self._delete(note)
            raise CorruptResponseError("it lost the job or its result") from error
        except (CorruptResponseError, QueryError):
            self._delete(note)
            raise
        self._delete(note)
        return answer

    def _outcome(self, address: str, phase: str) -> TapResponse:
        if phase == "COMPLETED":
            return read_answer(self._get(f"{address}/results/result"))
        if phase == "ERROR":
            raise refusal(server_words(self._get(f"{address}/error")))
        if phase == "ABORTED":
            raise TimedOutError(phase)
        raise NotFoundError(phase)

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
            raise TransientError(f"it gave no phase: {server_words(content)}")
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
            self._connection.log(f"The finished job {address} could not be deleted.")
        self._folder.remove(note)


class Client:
    """Runs queries, and learns the server's row limit from those that it cuts."""

    def __init__(self, connection: Connection, jobs: Jobs) -> None:
        self.row_limit = sys.maxsize
        self._connection = connection
        self._jobs = jobs
        self._is_quick = True
        self._learning = threading.Lock()

    def column_names(self, table: str) -> list[str]:
        """The table's columns as TAP_SCHEMA spells them; none if it is unknown."""
        spellings = dict.fromkeys([table, table.replace('"', ""), table.lower()])
        listed = ", ".join(f"'{name}'" for name in spellings)
        source = f"FROM TAP_SCHEMA.columns WHERE table_name IN ({listed})"

        def ask() -> list[str]:
            [count] = _only_row(self._listing(f"SELECT COUNT(*) AS n {source}"))
            names = self._listing(f"SELECT column_name {source}").column(0).to_pylist()
            if len(names) != count:
                raise CorruptResponseError(f"it listed {len(names)} of {count} columns")
            return [str(name) for name in names]

        return self._connection.retrying(ask, CorruptResponseError, SUBMISSIONS)

    def _listing(self, adql: str) -> pa.Table:
        ask = partial(self._at_once, adql, _MOST_COLUMNS)
        return self._connection.retrying(ask).table

    def _at_once(
        self, adql: str, most_rows: int, seconds: float = math.inf
    ) -> TapResponse:
        form = {"REQUEST": "doQuery", "LANG": "ADQL", "FORMAT": "votable"}
        form |= {"MAXREC": str(most_rows), "QUERY": adql}
        url = f"{self._connection.url}/sync"
        reply = self._connection.send("POST", url, form, seconds=seconds)
        return read_answer(reply.content)

    def _if_quick(self, adql: str, most_rows: int) -> pa.Table | None:
        """The answer without a job, if it is small and the server gives it so."""
        is_worth_trying = self._is_quick and most_rows <= QUICK_ROWS
        if is_worth_trying and not self._jobs.is_noted(adql, most_rows + 1):
            try:
                answer = self._at_once(adql, most_rows + 1, QUICK_SECONDS)
                return None if answer.overflowed else answer.table
            except ArchiveError:  # A job will succeed, or meet the fault again.
                self._is_quick = False
        return None

    def totals(self, adql: str) -> list[Any]:
        """The one row of a query such as SELECT COUNT(*)."""

        def ask() -> list[Any]:
            return _only_row(self._if_quick(adql, 1) or self._jobs.run(adql, 2).table)

        return self._connection.retrying(ask, CorruptResponseError, SUBMISSIONS)

    def counts(self, adql: str, most_rows: int, total: int) -> pa.Table:
        """A GROUP BY whose second column adds up to `total`."""

        def tally(table: pa.Table) -> tuple[int, int]:
            return sum(table.column(1).to_pylist()), total

        return self.proven(adql, most_rows, tally)

    def try_out(self, adql: str) -> None:
        """Raise what the server says of this query, if it cannot run it."""
        self._jobs.run(adql, 1)

    def rows(self, adql: str, count: int) -> pa.Table:
        """The answer to a query for which the server has counted `count` rows."""
        return self.proven(adql, count, lambda table: (len(table), count))

    def proven(
        self, adql: str, most_rows: int, tally: Callable[[pa.Table], tuple[int, int]]
    ) -> pa.Table:
        """An answer of at most `most_rows` rows, which accounts for all that it should.

        `tally` says how many sources an answer accounts for, and how many there are.
        """
        if (table := self._if_quick(adql, most_rows)) is not None:
            found, count = tally(table)
            if found == count:
                return table
        sizes: list[int] = []
        while most_rows < self.row_limit:
            # Servers report an overflow when the rows merely equal the maximum.
            answer = self._jobs.run(adql, most_rows + 1)
            size = len(answer.table)
            if answer.overflowed and size <= most_rows and self._learn(size, True):
                break
            found, count = tally(answer.table)
            if found == count and not answer.overflowed:
                return answer.table
            # A silent limit cuts every answer at the same row; a mishap does not.
            if found < count and size in sizes and self._learn(size, False):
                break
            sizes.append(size)
            if len(sizes) == SUBMISSIONS:
                raise ArchiveError(
                    f"The archive counted {count:,} rows but gave {found:,}"
                    f"{' and reported an overflow' * answer.overflowed}, so the result "
                    "is truncated or wrong and was not kept. Try again later. If the "
                    "table has changed since the count, fetch into a new folder."
                )
        raise TruncatedError(
            f"The archive truncates responses at {self.row_limit:,} rows, and this "
            "selection cannot be split by source_id. Log in for a higher limit, or "
            "select with --where or --cone, or with a query that gives source_id and "
            "has no TOP, OFFSET, ORDER BY or WITH."
        )

    def _learn(self, limit: int, is_stated: bool) -> bool:
        """Take `limit` as the server's, unless it is not to be believed."""
        with self._learning:
            is_second = limit < self.row_limit < sys.maxsize
            if limit < _SMALLEST_ROW_LIMIT or (is_second and not is_stated):
                return False
            if limit < self.row_limit:
                self.row_limit = limit
                self._connection.log(f"The archive gives {limit:,} rows at a time.")
            return True


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _only_row(table: pa.Table) -> list[Any]:
    row = [column[0].as_py() for column in table.columns] if len(table) == 1 else []
    if not (row and isinstance(row[0], int)):
        raise CorruptResponseError("it returned no number for a count")
    return row
