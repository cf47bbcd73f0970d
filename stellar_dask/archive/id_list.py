"""A user's file of Gaia ids: checked, and with its other columns left as they are."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stellar_dask.catalogs import cells
from stellar_dask.catalogs.columns.mapping import listing, plan_columns
from stellar_dask.catalogs.columns.matching import named_column
from stellar_dask.catalogs.identifiers import are_rounded, source_ids
from stellar_dask.catalogs.layout import InputFile, ReadOptions
from stellar_dask.catalogs.reader import read_piece, survey
from stellar_dask.catalogs.streams import reading_errors
from stellar_dask.errors import InputError
from stellar_dask.schema import POSITION_COLUMNS

MOST_IDS = 10_000_000
_RELEASE = r"(?i)(?P<release>dr[ _-]?\d)"
# The id column is read like any other, so that its text can be looked at.
_AS_IT_IS = ReadOptions(
    frozenset(), columns={"source_id": ""}, keep_all=True, require_inputs=False
)


@dataclass(frozen=True)
class IdList:
    ids: pa.Array  # int64, null where the cell is blank.
    id_column: str
    shows_release: bool
    own_columns: pa.Table
    position: pa.Table | None  # ra and dec in degrees.


def read_id_list(file: InputFile, id_column: str | None, release: str) -> IdList:
    """Refuse the file unless every id in it is exact and could be of `release`."""
    table, position = _read(file)
    with reading_errors(file.url):
        if not len(table):
            raise InputError("it holds no ids.")
        column = _id_column(table, id_column)
        cells_of_ids = cells.whole(table[column])
        shown = _releases_shown(table, column)
        # EDR3 and DR3 are one list of sources.
        if others := sorted(shown - {release.removeprefix("E")}):
            raise InputError(
                f"the ids in '{column}' are Gaia {others[0]}'s, but the table is "
                f"{release}'s, where the same number can be another star. Translate "
                "them first (the archive's neighbourhood tables do that), or name "
                "another column with --id-column."
            )
        ids = _exact_ids(cells_of_ids, column)
    is_redundant = column.strip().lower() == "source_id"
    own_columns = table.drop_columns([column] * is_redundant)
    return IdList(ids, column, bool(shown), own_columns, position)


def _read(file: InputFile) -> tuple[pa.Table, pa.Table | None]:
    """Every column under the user's own name, and their positions if they give any."""
    source = survey(file, _AS_IT_IS)
    layout, schema = source.layout, source.layout.passthrough
    if sum(piece.rows for piece in source.pieces) > MOST_IDS:
        raise InputError(
            f"{file.url}: a list holds at most {MOST_IDS:,} ids. Split it."
        )
    tables = [
        pa.table(dict(batch.passthrough)).cast(schema)
        for piece in source.pieces
        for batch in read_piece(layout, piece)
    ]
    table = pa.concat_tables(tables or [schema.empty_table()])
    has_position = POSITION_COLUMNS.keys() <= set(schema.names)
    position = table.select(list(POSITION_COLUMNS)) if has_position else None
    copied = layout.column_plan.copied
    repeats = [s.name for s in layout.column_plan.steps if s.formula in copied.values()]
    table = table.drop_columns(repeats)
    own_names = [copied.get(name, name) for name in table.column_names]
    return table.rename_columns(own_names), position


def _id_column(table: pa.Table, chosen: str | None) -> str:
    names: list[str] = table.column_names
    if chosen:
        found = named_column(names, chosen)
    else:
        by_name = ReadOptions(frozenset(), require_inputs=False)
        found = plan_columns(table.schema, by_name)[0].id_column
        likely = [
            name
            for name in names
            if len(names) == 1
            or re.search(r"(?i)gaia.*(id|dr\d)$|source.?id", name)
            or _prefixes(table[name])
        ]
        found = found or (likely[0] if len(likely) == 1 else None)
    if not found:
        what = f"no column '{chosen}'" if chosen else "no single column of Gaia ids"
        raise InputError(f"it has {what}. Name one with --id-column: {listing(names)}.")
    return found


def _releases_shown(table: pa.Table, column: str) -> set[str]:
    """The releases in the ids' prefixes and name, or else in their designations."""
    shown = {_release(text) for text in re.findall(_RELEASE, column)}
    shown |= _prefixes(table[column])
    designation = named_column(table.column_names, "designation")
    return shown or (_prefixes(table[designation]) if designation else set())


def _prefixes(column: pa.ChunkedArray) -> set[str]:
    if not pa.types.is_string(column.type):
        return set()
    found = pc.extract_regex(column, rf"(?i)^\s*(?:gaia[ _]*)?e?{_RELEASE}[ _]+\d")
    releases = pc.unique(pc.struct_field(found, "release")).drop_null()
    return set(map(_release, releases.to_pylist()))


def _release(text: str) -> str:
    return f"DR{text[-1]}"


def _exact_ids(column: pa.Array, name: str) -> pa.Array:
    if not cells.can_hold_numbers(column.type):
        raise InputError(f"column '{name}' holds {column.type}, not Gaia ids.")
    if cells.is_text(column.type):
        prefix = r"(?i)^\s*(gaia[ _]*)?e?dr[ _-]?\d[ _]+"
        column = pc.replace_substring_regex(column.cast(pa.string()), prefix, "")
    ids, lost = source_ids(column)
    row = int(np.argmax(lost)) if lost is not None and lost.any() else None
    cell = "" if row is None else str(column[row].as_py())
    if re.fullmatch(r"[\d.,]+[eE]\+?\d+", cell) or are_rounded(column):
        raise InputError(
            f"the ids in '{name}' were rounded, as a spreadsheet or a floating-point "
            "column does, and would name other stars or none. Export them again as "
            "text or as 64-bit integers."
        )
    if row is not None:
        raise InputError(
            f"{cell[:40]!r} in column '{name}' (data row {row + 1}) is not a Gaia id. "
            "Fix the cell, or leave it blank."
        )
    if ids.null_count == len(ids):
        raise InputError(f"column '{name}' holds no ids.")
    return ids
