"""The columns copied to the result: their names, and types that alter no cell."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stellar_dask.arrow import arrow_field, casts_to_text, plain_type
from stellar_dask.catalogs import cells
from stellar_dask.catalogs.columns.matching import MAPPABLE, named_column
from stellar_dask.catalogs.layout import ColumnPlan, Layout, ReadOptions
from stellar_dask.errors import InputError
from stellar_dask.schema import ESTIMATE_COLUMNS, IDENTITY_COLUMNS, ORIGIN_COLUMNS

# For each column that is not blank, the kinds that fit all of its cells.
Kinds = dict[str, list[str]]

# Leading zeros mark a label, such as 007, which a number would lose.
_PATTERNS = {
    "small": r"[+-]?(0|[1-9]\d{0,14})",
    "whole": r"[+-]?(0|[1-9]\d{0,17}|[1-8]\d{18}|9[01]\d{17})",
    "real": r"[+-]?(0|[1-9]\d{0,14}|(\d+\.\d*|\.\d+)([eE][+-]?\d+)?|\d+[eE][+-]\d+"
    r"|(?i:inf|infinity))",
    "boolean": r"(?i:true|false)",
}
_TYPES = {
    "small": pa.int64(),
    "whole": pa.int64(),
    "real": pa.float64(),
    "boolean": pa.bool_(),
}
_OURS = frozenset({*IDENTITY_COLUMNS, *ORIGIN_COLUMNS, *ESTIMATE_COLUMNS})


def free_name(name: str, taken: Sequence[str] = ()) -> str:
    """`name`, or `name_input` if the result has it; DuckDB and FITS ignore case."""
    used = _OURS | {each.lower() for each in taken}
    while name.lower() in used:
        name += "_input"
    return name


def identity_columns(column_plan: ColumnPlan) -> dict[str, str]:
    """Each of source_id, ra and dec that the table has, and its column."""
    sources = {step.name: step.terms[0].column for step in column_plan.steps}
    if column_plan.id_column:
        sources["source_id"] = column_plan.id_column
    return {name: sources[name] for name in IDENTITY_COLUMNS if name in sources}


def copied_columns(
    columns: Sequence[str],
    column_plan: ColumnPlan,
    name_columns: Sequence[str],
    options: ReadOptions,
) -> dict[str, str]:
    """The names, ids and those kept, by their names in the result."""
    asked = list(options.keep)
    if options.keep_all:
        asked += [name for name in columns if name not in column_plan.masks.values()]
    kept: dict[str, str] = {}
    for name in asked:
        if column := named_column(columns, name):
            kept.setdefault(column, name.strip())
    kept = {column: column.strip() for column in name_columns} | kept
    identities = identity_columns(column_plan)
    copied: dict[str, str] = {}
    for column, name in kept.items():
        if identities.get(name.lower()) != column:
            copied[free_name(name, [*copied, *options.outputs])] = column
    return copied


def passthrough_schema(schema: pa.Schema, column_plan: ColumnPlan) -> pa.Schema:
    fields = [
        arrow_field(IDENTITY_COLUMNS[name]) for name in identity_columns(column_plan)
    ]
    for name, column in column_plan.copied.items():
        theirs = schema.field(column)
        metadata = {
            label: text
            for label, text in (theirs.metadata or {}).items()
            if label in (b"unit", b"description") and text
        }
        fields.append(pa.field(name, plain_type(theirs.type), metadata=metadata))
    return pa.schema(fields)


def fitting_kinds(tables: Iterable[pa.Table], decimal_comma: bool) -> Kinds:
    fitting: Kinds = {}
    for table in tables:
        for name in table.column_names:
            text = cells.filled_text(cells.whole(table[name])).drop_null()
            if len(text):
                text = cells.with_decimal_points(text) if decimal_comma else text
                fitting[name] = [
                    kind
                    for kind in fitting.get(name, _PATTERNS)
                    if cells.all_match(text, _PATTERNS[kind])
                ]
        if len(fitting) == table.num_columns and not any(fitting.values()):
            break
    return fitting


def common_type(column: str, pieces: Iterable[Kinds]) -> tuple[pa.DataType, bool]:
    """The type that holds the column in every piece, and if it is of small integers."""
    filled = [piece[column] for piece in pieces if column in piece]
    if not filled:
        return pa.null(), False
    common = [kind for kind in _PATTERNS if all(kind in kinds for kinds in filled)]
    return _TYPES[common[0]] if common else pa.string(), "small" in common


def text_as(array: pa.Array, kind: pa.DataType, decimal_comma: bool) -> pa.Array:
    """A text file's cells in the type that was inferred or declared for them."""
    if kind == pa.null():
        return pa.nulls(len(array))
    if kind == pa.string():
        text = cells.trimmed(array)
        return cells.where(np.logical_not(cells.is_among(text, ["", "null"])), text)
    text = pc.utf8_ltrim(cells.filled_text(array), "+")
    return (cells.with_decimal_points(text) if decimal_comma else text).cast(kind)


def merge_passthrough(layouts: Sequence[Layout], options: ReadOptions) -> pa.Schema:
    """One schema to which every file's passthrough columns can be cast without loss."""
    require_found([layout.column_plan for layout in layouts], options)
    versions: dict[str, list[tuple[pa.Field, Layout]]] = {}
    for layout in layouts:
        for column in layout.passthrough:
            versions.setdefault(column.name, []).append((column, layout))
    identities = [name for name in IDENTITY_COLUMNS if name in versions]
    order = dict.fromkeys([*identities, *versions])
    return pa.schema([_merged_field(name, versions[name]) for name in order])


def require_found(plans: Sequence[ColumnPlan], options: ReadOptions) -> None:
    """A column that the user named may be absent from some files, but not from all."""
    found = frozenset().union(*(plan.found for plan in plans))
    asked = {name: f"--keep {name}" for name in options.keep} | {
        theirs: f"--column {name}={theirs}" for name, theirs in options.columns.items()
    }
    asked |= {name: f"--unit {name}" for name in options.units if name not in MAPPABLE}
    for column, option in asked.items():
        if column and column not in found:
            raise InputError(
                f"{option}: no input has a column named '{column}'. Check its spelling."
            )


def _merged_field(name: str, versions: list[tuple[pa.Field, Layout]]) -> pa.Field:
    kinds = {column.type for column, _ in versions} - {pa.null()}
    if len(kinds) > 1 and not all(map(casts_to_text, kinds)):
        files = {str(column.type): layout.url for column, layout in versions}
        where = "; ".join(f"{kind} in {url}" for kind, url in files.items())
        raise InputError(
            f"The kept column '{name}' has types that cannot be merged: {where}. "
            "Run those files separately, or do not keep the column."
        )
    is_wide = any(
        column.type in (pa.int64(), pa.uint64()) and name not in layout.small_integers
        for column, layout in versions
    )
    metadata: dict[bytes, bytes] = {}
    for column, _ in reversed(versions):
        metadata |= column.metadata or {}
    units = {(column.metadata or {}).get(b"unit") for column, _ in versions} - {None}
    if len(units) > 1:
        del metadata[b"unit"]
        metadata[b"description"] = b"In each input's own unit: " + b", ".join(
            sorted(filter(None, units))
        )
    return pa.field(name, _merged_type(kinds, is_wide), metadata=metadata)


def _merged_type(kinds: set[pa.DataType], is_wide: bool) -> pa.DataType:
    if len(kinds) == 1:
        return kinds.pop()
    if kinds and all(map(pa.types.is_integer, kinds)):
        return pa.string() if pa.uint64() in kinds and is_wide else pa.int64()
    numeric = [
        pa.types.is_integer(each) or pa.types.is_floating(each) for each in kinds
    ]
    return pa.float64() if kinds and all(numeric) and not is_wide else pa.string()
