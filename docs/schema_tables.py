"""Rewrite the tables of outputs.md from the schema: `python docs/schema_tables.py`."""

import re
from collections.abc import Iterable
from pathlib import Path

from stellar_dask import schema

PAGE = Path(__file__).with_name("outputs.md")


def _table(headings: str, rows: Iterable[Iterable[object]]) -> str:
    lines = [headings.split(), ["---"] * len(headings.split()), *rows]
    return "".join(f"| {' | '.join(map(str, cells))} |\n" for cells in lines)


def _words(heading: str, words: type[schema.Word]) -> str:
    return _table(f"{heading} Meaning", ((f"`{w.word}`", w.description) for w in words))


def with_current_tables(page: str) -> str:
    columns = schema.IDENTITY_COLUMNS | schema.ORIGIN_COLUMNS | schema.ESTIMATE_COLUMNS
    flags = schema.FLAG_DESCRIPTIONS.items()
    tables = {
        "columns": _table(
            "Column Type Unit Meaning",
            ((f"`{c.name}`", c.dtype, c.unit, c.description) for c in columns.values()),
        ),
        "types": _words("Type", schema.StarType),
        "routes": _words("Route", schema.Route),
        "statuses": _words("Status", schema.Status),
        "flags": _table(
            "Flag Value Meaning",
            ((f"`{flag.word}`", flag.value, text) for flag, text in flags),
        ),
    }
    return re.sub(
        r"(<!-- schema: (\w+) -->\n)(\|.*\n)*", lambda m: m[1] + tables[m[2]], page
    )


if __name__ == "__main__":
    PAGE.write_text(with_current_tables(PAGE.read_text()))
