"""Queries whose answers are proven whole against the server's own counts."""

import math
import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import pyarrow as pa

from stellar_dask.catalogs.archive.answers import Answer, read_answer
from stellar_dask.catalogs.archive.connection import Connection
from stellar_dask.catalogs.archive.faults import SpoiltAnswerError, TruncatedError
from stellar_dask.catalogs.archive.jobs import SUBMISSIONS, Jobs
from stellar_dask.errors import ArchiveError

# A server that gives fewer rows than this is failing, not limiting.
_SMALLEST_ROW_LIMIT = 8
_MOST_COLUMNS = 10_000
QUICK_SECONDS = 10.0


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
                raise SpoiltAnswerError(f"it listed {len(names)} of {count} columns")
            return [str(name) for name in names]

        return self._connection.retrying(ask, SpoiltAnswerError, SUBMISSIONS)

    def _listing(self, adql: str) -> pa.Table:
        ask = partial(self._at_once, adql, _MOST_COLUMNS)
        return self._connection.retrying(ask).table

    def _at_once(self, adql: str, most_rows: int, seconds: float = math.inf) -> Answer:
        form = {"REQUEST": "doQuery", "LANG": "ADQL", "FORMAT": "votable"}
        form |= {"MAXREC": str(most_rows), "QUERY": adql}
        url = f"{self._connection.url}/sync"
        reply = self._connection.send("POST", url, form, seconds=seconds)
        return read_answer(reply.content)

    def _if_quick(self, adql: str, most_rows: int) -> pa.Table | None:
        """Most counts take less time than starting a job, so try them without one."""
        if self._is_quick and not self._jobs.is_noted(adql, most_rows + 1):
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

        return self._connection.retrying(ask, SpoiltAnswerError, SUBMISSIONS)

    def counts(self, adql: str, most_rows: int, total: int) -> pa.Table:
        """A GROUP BY whose second column adds up to `total`."""

        def tally(table: pa.Table) -> tuple[int, int]:
            return sum(table.column(1).to_pylist()), total

        table = self._if_quick(adql, most_rows)
        if table is not None and tally(table) == (total, total):
            return table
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
                    f"{' and reported an overflow' * answer.overflowed}, so the answer "
                    "is truncated or wrong and was not kept. Try again later. If the "
                    "table has changed since the count, fetch into a new folder."
                )
        raise TruncatedError(
            f"The archive truncates answers at {self.row_limit:,} rows, and this "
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
                self._connection.say(f"The archive gives {limit:,} rows at a time.")
            return True


def _only_row(table: pa.Table) -> list[Any]:
    row = [column[0].as_py() for column in table.columns] if len(table) == 1 else []
    if not (row and isinstance(row[0], int)):
        raise SpoiltAnswerError("it answered a count with no number")
    return row
