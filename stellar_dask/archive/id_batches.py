"""An id list looked up in batches: one row out for each row in."""

import math
from collections.abc import Iterator
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from astropy.coordinates import angular_separation

from stellar_dask.archive.columns import Pull
from stellar_dask.archive.id_list import IdList
from stellar_dask.archive.record import FetchPiece
from stellar_dask.archive.tap import Client
from stellar_dask.arrow import arrow_array, arrow_strings
from stellar_dask.catalogs import cells
from stellar_dask.errors import ArchiveError
from stellar_dask.schema import ARCHIVE_MATCH_COLUMN, ARCHIVE_MATCHES

BATCH_IDS = 2000
# Later batches shrink with one that timed out, but not for ever with a slow spell.
_FEWEST_BATCH_IDS = 100
NEAR_ARCSEC = 10.0
# Positions may be of epoch 2000 or 2016. At 500 km/s, 16 years take a star 1.7
# arcseconds for each mas of its parallax.
DRIFT_ARCSEC_PER_MAS = 2.0
_FOUND, _NOT_FOUND, _FAR = range(len(ARCHIVE_MATCHES))


class IdSelection:
    """Spans are rows of the list."""

    def __init__(self, client: Client, pull: Pull, id_list: IdList) -> None:
        self._client = client
        self._pull = pull
        self._list = id_list
        self.most_rows = BATCH_IDS
        self.adql = self._select(pull.select_list, pull.source, "...")
        self.own_names = tuple(self._own_names())

    def _own_names(self) -> Iterator[str]:
        """The user's columns keep their names, unless the archive's have them."""
        ours = ("source_id", ARCHIVE_MATCH_COLUMN, *self._pull.inputs)
        taken = {name.lower() for name in (*ours, *self._pull.extras)}
        theirs = self._list.own_columns.column_names
        for name in theirs:
            if name.lower() in taken:
                while name.lower() in taken or name in theirs:
                    name += "_input"
                taken.add(name.lower())
            yield name

    def plan(self) -> list[FetchPiece]:
        rows = len(self._list.ids)
        return [FetchPiece(first=0, last=rows - 1, rows=rows)]

    def narrowed(self, span: FetchPiece) -> list[FetchPiece]:
        quarter = math.ceil(span.rows / 4)
        self.most_rows = min(self.most_rows, max(quarter, _FEWEST_BATCH_IDS))
        return self.split(span, quarter)

    def split(self, span: FetchPiece, most_rows: int) -> list[FetchPiece]:
        start = span.first or 0
        stop = start + span.rows
        bounds = [
            (at, min(at + most_rows, stop)) for at in range(start, stop, most_rows)
        ]
        return [FetchPiece(first=a, last=b - 1, rows=b - a) for a, b in bounds]

    def fetch(self, span: FetchPiece) -> pa.Table:
        rows = slice(span.first, (span.first or 0) + span.rows)
        ids = self._list.ids[rows]
        found = self._look_up(ids)
        places = pc.index_in(ids, found["source_id"].combine_chunks(), skip_nulls=True)
        table = found.take(places).set_column(0, found.field("source_id"), ids)
        match = np.where(cells.validity(places), _FOUND, _NOT_FOUND)
        if self._list.position is not None and {"ra", "dec"} <= {*table.column_names}:
            match[_are_far(table, self._list.position[rows])] = _FAR
        words = arrow_strings(ARCHIVE_MATCHES).take(arrow_array(match))
        table = table.append_column(ARCHIVE_MATCH_COLUMN, words)
        own = self._list.own_columns
        for name, field in zip(self.own_names, own.schema, strict=True):
            table = table.append_column(field.with_name(name), own[field.name][rows])
        return table

    def _look_up(self, ids: pa.Array) -> pa.Table:
        asked: list[int] = sorted(pc.unique(ids).drop_null().to_pylist())
        # Only integers reach the query. No source has the id -1.
        listed = ", ".join(f"{each:d}" for each in asked or [-1])
        counting = self._select("COUNT(*) AS n", self._pull.counted_source, listed)
        count = cache(partial(self._client.totals, counting))

        def tally(answer: pa.Table) -> tuple[int, int]:
            given = self._pull.in_standard_form(answer)["source_id"].to_pylist()
            if len(set(given) & set(asked)) != len(given):
                raise ArchiveError(
                    "The archive gave an id twice, or one that was not asked for. A "
                    "fetch by id needs tables with one row for each source."
                )
            # Only an absence needs the server's count to confirm it.
            return len(given), len(asked) if len(given) == len(asked) else count()[0]

        adql = self._select(self._pull.select_list, self._pull.source, listed)
        return self._pull.in_standard_form(self._client.proven(adql, len(asked), tally))

    def _select(self, select_list: str, source: str, listed: str) -> str:
        return (
            f"SELECT {select_list} FROM {source} "
            f"WHERE {self._pull.reference('source_id')} IN ({listed})"
        )


def _are_far(gaia: pa.Table, own: pa.Table) -> cells.Mask:
    places = (table[name] for table in (gaia, own) for name in ("ra", "dec"))
    angles = map(np.radians, map(cells.column_numbers, places))
    separation_arcsec = np.degrees(angular_separation(*angles)) * 3600
    has_parallax = "parallax" in gaia.column_names
    parallax = cells.column_numbers(gaia["parallax"]) if has_parallax else 0.0
    allowed_arcsec = NEAR_ARCSEC + DRIFT_ARCSEC_PER_MAS * np.fmax(parallax, 0)
    return np.asarray(separation_arcsec > allowed_arcsec)
