"""Types for the kept columns of a text file, chosen so that no cell is altered."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stellar_dask.catalogs import cells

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
                    if cells.matches(text, _PATTERNS[kind]).all()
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
