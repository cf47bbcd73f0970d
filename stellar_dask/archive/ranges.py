"""Cones, conditions and users' queries, split into ranges of source_id."""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from stellar_dask.archive.columns import Pull, query_in_standard_form
from stellar_dask.archive.record import FetchPiece
from stellar_dask.archive.releases import refuse_ids_across_releases
from stellar_dask.archive.responses import (
    DECODER,
    QueryError,
    TimedOutError,
    TruncatedError,
)
from stellar_dask.archive.settings import ArchiveSettings
from stellar_dask.archive.tap import Client
from stellar_dask.errors import ArchiveError

# An answer that cannot be split is held in memory whole.
MOST_UNSPLIT_ROWS = 5_000_000
_MOST_CELLS = 1024
_EVERY_ID = FetchPiece(first=0, last=2**63 - 1, rows=0, is_counted=False)
# Each time-out wastes a minute, and each range costs a query or two.
_RANGES_PER_TIME_OUT = 8
_GAIA_SOURCES = re.compile(r"gaiae?dr\d\.gaia_source\w*", re.IGNORECASE)
_MAY_LACK_IDS = re.compile(r"\b(JOIN|UNION|AS\s+source_id)\b", re.IGNORECASE)
_TEXT_OR_COMMENT = re.compile(r"""('[^']*'|"[^"]*")|--[^\n]*""")
# With any of these, a query's parts need not add up to the query.
_UNSPLITTABLE = re.compile(r"\b(TOP|OFFSET|ORDER\s+BY|WITH|RAND)\b", re.IGNORECASE)


@dataclass(frozen=True)
class RangeSelection:
    """SELECT `select_list` FROM `source` WHERE all of `conditions`."""

    client: Client
    select_list: str
    source: str
    counted_source: str  # The same rows, without the joins that only add columns.
    conditions: tuple[str, ...]
    id_reference: str
    in_standard_form: Callable[[pa.Table], pa.Table]
    has_gaia_ids: bool  # Which are never null or negative.
    most_rows: int = sys.maxsize

    @property
    def adql(self) -> str:
        return self._select(self.select_list, self.source)

    def plan(self) -> list[FetchPiece]:
        """One counted span or, if that takes the server too long, ranges to count."""
        try:
            return [self._count(None)]
        except TimedOutError:
            if not self.has_gaia_ids and self._rows_outside_ranges():
                raise
        return self.narrowed(_EVERY_ID)

    def _rows_outside_ranges(self) -> int:
        ids = self.id_reference
        outside = f"({ids} IS NULL OR {ids} < 0)"
        adql = self._select("COUNT(*) AS n", self.counted_source, outside)
        return int(self.client.totals(adql)[0])

    def _count(self, span: FetchPiece | None) -> FetchPiece:
        ids = self.id_reference
        rows, with_id, first, last = self.client.totals(
            self._select(
                f"COUNT(*) AS n, COUNT({ids}) AS n_ids, MIN({ids}) AS first_id, "
                f"MAX({ids}) AS last_id",
                self.counted_source,
                self._within(span),
            )
        )
        if rows == with_id and isinstance(first, int) and first >= 0:
            return FetchPiece(first=first, last=last, rows=rows)
        if span is None:
            return _unsplit(rows)
        if rows:
            raise ArchiveError(
                "The archive's source_id is not an integer, so it cannot be split."
            )
        return FetchPiece(first=span.first, last=span.first, rows=0)

    def narrowed(self, span: FetchPiece) -> list[FetchPiece]:
        """Ranges that tile the span, made without asking the server."""
        assert span.first is not None
        assert span.last is not None
        width = (span.last - span.first) // _RANGES_PER_TIME_OUT + 1
        return [
            FetchPiece(
                first=at, last=min(at + width - 1, span.last), rows=0, is_counted=False
            )
            for at in range(span.first, span.last + 1, width)
        ]

    def fetch(self, span: FetchPiece) -> pa.Table:
        adql = self._select(self.select_list, self.source, self._within(span))
        answer = self.client.rows(adql, span.rows)
        if span.first is None or not span.rows:
            return self.in_standard_form(answer)
        table = DECODER.submit(self._in_order, answer).result()
        ends = [table["source_id"][at].as_py() for at in (0, -1)]
        if ends != [span.first, span.last]:
            raise ArchiveError(
                f"The archive counted ids {span.first} to {span.last} but gave "
                f"{ends[0]} to {ends[1]}, so the rows were not kept. Try again later."
            )
        return table

    def _in_order(self, answer: pa.Table) -> pa.Table:
        return self.in_standard_form(answer).sort_by("source_id")

    def split(self, span: FetchPiece, most_rows: int) -> list[FetchPiece]:
        """Smaller spans, from one count of the rows in each cell of a grid of ids.

        A cell with over `most_rows` becomes a span of its own, to be split again. A
        span that is not yet counted is only counted.
        """
        if not span.is_counted:
            return [self._count(span)]
        spans: list[FetchPiece] = []
        for cell in self._cells(span):
            if spans and spans[-1].rows + cell.rows <= most_rows:
                rows = spans[-1].rows + cell.rows
                spans[-1] = FetchPiece(first=spans[-1].first, last=cell.last, rows=rows)
            else:
                spans.append(cell)
        return spans

    def _cells(self, span: FetchPiece) -> list[FetchPiece]:
        assert span.first is not None
        assert span.last is not None
        ids, cells = self.id_reference, min(_MOST_CELLS, self.client.row_limit // 2)
        width = (span.last - span.first) // cells + 1
        counts = self._select(
            f"FLOOR(({ids} - {span.first}) / {width}) AS id_cell, COUNT(*) AS n, "
            f"MIN({ids}) AS first_id, MAX({ids}) AS last_id",
            self.counted_source,
            self._within(span),
        )
        try:
            table = self.client.counts(f"{counts} GROUP BY id_cell", cells, span.rows)
        except TruncatedError:  # The limit is now known, so the grid will be coarser.
            return self._cells(span)
        rows, firsts, lasts = (table.column(at).to_pylist() for at in (1, 2, 3))
        return [
            FetchPiece(first=first, last=last, rows=count)
            for first, last, count in sorted(zip(firsts, lasts, rows, strict=True))
        ]

    def _within(self, span: FetchPiece | None) -> str:
        if span is None or span.first is None:
            return ""
        return f"{self.id_reference} BETWEEN {span.first} AND {span.last}"

    def _select(self, select_list: str, source: str, condition: str = "") -> str:
        where = " AND ".join(filter(None, (*self.conditions, condition)))
        return f"SELECT {select_list} FROM {source}" + f" WHERE {where}" * bool(where)


class QuerySelection:
    """A user's ADQL: split by its source_id where that is safe, otherwise whole."""

    def __init__(self, client: Client, settings: ArchiveSettings) -> None:
        self.adql = _bare(settings.query or "")
        self._client = client
        self._in_standard_form = partial(query_in_standard_form, settings=settings)
        self._words = _TEXT_OR_COMMENT.sub(lambda found: " " * len(found[0]), self.adql)
        refuse_ids_across_releases(self._words)
        source = f"({self.adql}) AS q"
        is_plain = not _MAY_LACK_IDS.search(self._words)
        self._ranges = RangeSelection(
            client,
            "*",
            source,
            source,
            (),
            "source_id",
            self._in_standard_form,
            has_gaia_ids=is_plain and bool(_GAIA_SOURCES.search(self._words)),
        )
        self.split, self.narrowed = self._ranges.split, self._ranges.narrowed
        self.most_rows = self._ranges.most_rows

    def plan(self) -> list[FetchPiece]:
        if not _UNSPLITTABLE.search(self._words):
            try:
                return self._ranges.plan()
            except QueryError:
                pass  # It may just lack a source_id; a real fault shows again below.
        start = _main_select(self._words)
        head, body = self.adql[:start], self.adql[start:]
        try:
            [rows] = self._client.totals(
                f"{head}SELECT COUNT(*) AS n FROM ({body}) AS q"
            )
        except QueryError as error:
            # The server's words should be about the user's text, not our wrapping.
            self._client.try_out(self.adql)
            raise ArchiveError(
                "The query runs, but not as a subquery, so it cannot be counted and "
                f"verified. Give each of its columns a name of its own. {error}"
            ) from error
        return [_unsplit(rows)]

    def fetch(self, span: FetchPiece) -> pa.Table:
        if span.first is not None:
            return self._ranges.fetch(span)
        return self._in_standard_form(self._client.rows(self.adql, span.rows))


def select_ranges(client: Client, pull: Pull) -> RangeSelection:
    """The selection that the settings' cone and condition describe."""
    conditions, settings = [], pull.settings
    if settings.cone:
        point = f"POINT('ICRS', {pull.reference('ra')}, {pull.reference('dec')})"
        circle = "CIRCLE('ICRS', {}, {}, {})".format(*settings.cone)
        conditions.append(f"1 = CONTAINS({point}, {circle})")
    if settings.where:
        condition = re.sub(r"(?i)^where\b\s*", "", _bare(settings.where))
        conditions.append(f"({condition})")
    return RangeSelection(
        client,
        pull.select_list,
        pull.source,
        pull.counted_source,
        tuple(conditions),
        pull.reference("source_id"),
        pull.in_standard_form,
        has_gaia_ids=not settings.table
        or bool(_GAIA_SOURCES.fullmatch(settings.table)),
    )


def _bare(adql: str) -> str:
    """Without comments or a last semicolon, so that it can stand within a query."""
    text = _TEXT_OR_COMMENT.sub(lambda found: found[1] or "", adql)
    return text.strip().rstrip("; \n\t")


def _main_select(words: str) -> int:
    """Where the query proper starts: after any WITH, which cannot be nested."""
    depth = 0
    if re.match(r"(?i)WITH\b", words):
        for token in re.finditer(r"(?i)[()]|\bSELECT\b", words):
            depth += {"(": 1, ")": -1}.get(token[0], 0)
            if depth == 0 and token[0].isalpha():
                return token.start()
    return 0


def _unsplit(rows: int) -> FetchPiece:
    if rows > MOST_UNSPLIT_ROWS:
        raise ArchiveError(
            f"The selection has {rows:,} rows and cannot be split by source_id; the "
            f"limit for that is {MOST_UNSPLIT_ROWS:,}. Select with --where, or give "
            "every row a source_id and leave out TOP, OFFSET, ORDER BY and WITH."
        )
    return FetchPiece(rows=rows)
