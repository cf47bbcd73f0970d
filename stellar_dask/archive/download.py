"""Plan a selection, then fetch and commit its missing pieces a few at a time."""

import queue
import threading
import time
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Protocol

import pyarrow as pa
import pyarrow.parquet as pq

from stellar_dask.archive.columns import choose_columns, report_absent
from stellar_dask.archive.http import Connection
from stellar_dask.archive.id_batches import IdSelection
from stellar_dask.archive.id_list import IdList
from stellar_dask.archive.ranges import QuerySelection, select_ranges
from stellar_dask.archive.record import FetchPiece, FetchRecord
from stellar_dask.archive.responses import TimedOutError, TruncatedError
from stellar_dask.archive.settings import ArchiveSettings, find_credentials
from stellar_dask.archive.tap import Client, Jobs
from stellar_dask.arrow import pandas_metadata
from stellar_dask.callbacks import OnProgress
from stellar_dask.catalogs.columns.matching import named_column
from stellar_dask.catalogs.streams import open_raw
from stellar_dask.errors import ArchiveError, ResultError
from stellar_dask.schema import ARCHIVE_MATCH_COLUMN, ARCHIVE_MATCHES, IDENTITY_COLUMNS
from stellar_dask.storage import Folder, atomic_output

_GRACE_SECONDS = 2.0
# For each parallel job. By then a range is a 70-billionth of the one that began it.
_MOST_TIME_OUTS_IN_A_ROW = 12


class Selection(Protocol):
    @property
    def adql(self) -> str: ...

    @property
    def most_rows(self) -> int: ...

    def plan(self) -> list[FetchPiece]: ...

    def narrowed(self, span: FetchPiece) -> list[FetchPiece]:
        """What takes the place of a span that timed out."""

    def split(self, span: FetchPiece, most_rows: int) -> list[FetchPiece]: ...

    def fetch(self, span: FetchPiece) -> pa.Table: ...


@dataclass(frozen=True)
class Order:
    """Everything that the user asked for."""

    settings: ArchiveSettings
    wanted: frozenset[str]
    keep: Sequence[str]
    id_list: IdList | None


class Download:
    """One run's work on a locked folder. Opening it logs in and checks the columns."""

    def __init__(self, order: Order, folder: Folder, connection: Connection) -> None:
        self._settings = order.settings
        self._folder = folder
        self._connection = connection
        self._jobs = Jobs(connection, folder)
        self._client = Client(connection, self._jobs)
        if credentials := find_credentials(order.settings, connection.log):
            connection.log_in(credentials)
        self._pace = order.settings.pace(is_logged_in=bool(credentials))
        self._time_outs_in_a_row = 0
        self._selection, self._keep = self._select(order)

    def _select(self, order: Order) -> tuple[Selection, tuple[str, ...]]:
        if order.settings.query:
            return QuerySelection(self._client, order.settings), ()
        own = order.id_list.own_columns.column_names if order.id_list else []
        keep = [name for name in order.keep if not named_column(own, name)]
        pull = choose_columns(self._client, order.settings, order.wanted, keep)
        report_absent(pull, order.wanted, self._connection.log)
        if order.id_list:
            selection = IdSelection(self._client, pull, order.id_list)
            return selection, (*selection.own_names, *keep, *pull.extras)
        return select_ranges(self._client, pull), (*keep, *pull.extras)

    def plan(self, request: dict[str, Any]) -> FetchRecord:
        if not self._settings.ids:
            self._connection.log("Counting the rows; millions can take some minutes.")
        started = datetime.now(UTC)
        with self._asking_again_next_time():
            spans = self._selection.plan()
        if not spans[0].is_counted:
            self._connection.log(
                "That exceeds the archive's time limit, so ranges of ids are "
                "counted one by one. With a login, the limit is longer."
            )
        return FetchRecord(
            service=self._settings.service_url,
            adql=self._selection.adql,
            request=request,
            started=started,
            rows=sum(span.rows for span in spans),
            keep=tuple(dict.fromkeys(self._keep)),
            pieces=spans,
        )

    @contextmanager
    def _asking_again_next_time(self) -> Iterator[None]:
        """A time-out that no split avoids may pass with a login, or on another day."""
        try:
            yield
        except TimedOutError:
            self._jobs.forget_time_outs()
            raise

    def complete(self, record: FetchRecord, on_progress: OnProgress) -> None:
        """Fetch what the folder lacks, and finish the record."""
        if record.adql != self._selection.adql:
            raise ResultError(
                f"The table's columns have changed since {self._folder.url} was begun. "
                "Fetch into a new folder."
            )
        self._folder.remove(*record.altered_pieces(self._folder))
        record.sizes, record.finished = {}, None
        record.save(self._folder)
        try:
            with self._asking_again_next_time():
                self._fetch_missing(record, on_progress)
        except ArchiveError as error:
            kept = "Finished pieces are kept; the same command fetches the rest."
            raise ArchiveError(f"{error}\n{kept}") from error
        self._finish(record)

    def _fetch_missing(self, record: FetchRecord, on_progress: OnProgress) -> None:
        missing = [span for span in record.pieces if not self._is_whole(span)]
        done = record.rows - sum(span.rows for span in missing)
        on_progress(done, record.rows)
        with closing(self._outcomes(missing)) as outcomes:
            for span, outcome in outcomes:
                if isinstance(outcome, list):
                    # An empty range stays only as the last, to give the columns.
                    if len(record.pieces) > 1:
                        outcome[:] = [s for s in outcome if s.rows or not s.is_counted]
                    record.replace_piece(span, outcome)
                    record.save(self._folder)
                else:
                    self._commit(span, outcome)
                    # Or Arrow keeps what every past thread used.
                    pa.default_memory_pool().release_unused()
                    done += span.rows
                on_progress(done, record.rows)

    def _outcomes(
        self, spans: list[FetchPiece]
    ) -> Generator[tuple[FetchPiece, pa.Table | list[FetchPiece]]]:
        """Each span's rows, or the spans that will follow in its place.

        The caller may take spans out of such a list.

        The threads are daemons, which a pool's are not: a stalled server must not
        keep the process alive after an error or Ctrl-C.
        """
        waiting = spans[::-1]
        running: dict[FetchPiece, threading.Thread] = {}
        ended: queue.SimpleQueue[tuple[FetchPiece, Any]] = queue.SimpleQueue()

        def work(span: FetchPiece) -> None:
            try:
                ended.put((span, self._settle(span)))
            except Exception as error:
                ended.put((span, error))

        try:
            while waiting or running:
                # Counts go first, so that the total is soon known.
                waiting.sort(key=lambda span: not span.is_counted)
                while waiting and len(running) < self._pace.parallel_jobs:
                    span = waiting.pop()
                    running[span] = threading.Thread(
                        None, work, args=[span], daemon=True
                    )
                    running[span].start()
                span, outcome = ended.get()
                del running[span]
                if isinstance(outcome, Exception):
                    raise outcome
                yield span, outcome
                waiting += outcome[::-1] if isinstance(outcome, list) else []
        finally:
            if running:
                self._connection.close()
                # Long enough for a job that was just submitted to be noted.
                deadline = time.monotonic() + _GRACE_SECONDS
                for thread in running.values():
                    thread.join(max(deadline - time.monotonic(), 0))

    def _settle(self, span: FetchPiece) -> pa.Table | list[FetchPiece]:
        try:
            outcome = self._fetch_or_split(span)
        except TimedOutError as error:
            if span.first == span.last:
                raise
            self._time_outs_in_a_row += 1
            most = _MOST_TIME_OUTS_IN_A_ROW * self._pace.parallel_jobs
            if self._time_outs_in_a_row > most:
                raise ArchiveError(
                    f"The archive ended {most} ever smaller queries in a row at its "
                    f"time limit ({error.words}). Try again later, log in for a "
                    "longer limit, or simplify the query."
                ) from error
            return self._selection.narrowed(span)
        self._time_outs_in_a_row = 0
        return outcome

    def _fetch_or_split(self, span: FetchPiece) -> pa.Table | list[FetchPiece]:
        can_split = span.first != span.last
        try:
            if span.is_counted and (span.rows <= self._most_rows() or not can_split):
                return self._selection.fetch(span)
        except TruncatedError:
            if not can_split or span.rows <= self._most_rows():
                raise
        return self._selection.split(span, self._most_rows())

    def _most_rows(self) -> int:
        limits = self._client.row_limit - 1, self._selection.most_rows
        return min(self._pace.piece_rows, *limits)

    def _commit(self, span: FetchPiece, table: pa.Table) -> None:
        table = table.replace_schema_metadata({"pandas": pandas_metadata(table.schema)})
        with atomic_output(self._folder.child(span.name)) as file:
            pq.write_table(
                table,
                file,
                compression="zstd",
                use_dictionary=False,
                write_page_checksum=True,
            )

    def _is_whole(self, span: FetchPiece) -> bool:
        if not span.is_counted:
            return False
        try:
            with open_raw(self._folder.child(span.name)) as file:
                return bool(pq.read_metadata(file).num_rows == span.rows)
        except (OSError, pa.ArrowInvalid):
            return False

    def _finish(self, record: FetchRecord) -> None:
        self._jobs.delete_leftovers()
        if self._settings.ids:
            counts: Counter[str] = Counter()
            for span in record.pieces:
                with open_raw(self._folder.child(span.name)) as file:
                    words = pq.ParquetFile(file).read([ARCHIVE_MATCH_COLUMN])
                counts.update(words.column(0).to_pylist())
            record.matches = {word: counts[word] for word in ARCHIVE_MATCHES}
        if self._settings.query:
            with open_raw(self._folder.child(record.pieces[0].name)) as file:
                names = pq.read_schema(file).names
            record.keep = tuple(n for n in names if n not in IDENTITY_COLUMNS)
        sizes = self._folder.sizes()
        record.sizes = {span.name: sizes[span.name] for span in record.pieces}
        record.finished = datetime.now(UTC)
        record.save(self._folder)
