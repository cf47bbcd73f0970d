"""The Gaia archive's JSON, with its `metadata` and `data`, or a list of records."""

import json
from typing import Any

import pyarrow as pa

from stellar_dask.arrow import described
from stellar_dask.catalogs.cells import from_objects
from stellar_dask.catalogs.columns.matching import unique_names
from stellar_dask.catalogs.streams import damaged, read_whole

LIMIT_BYTES = 100_000_000


def load_json(url: str) -> pa.Table:
    try:
        columns, rows = _columns_and_rows(
            json.loads(read_whole(url, LIMIT_BYTES, "JSON"))
        )
        names = unique_names(column["name"] for column in columns)
        if any(len(row) != len(names) for row in rows):
            raise damaged(f"a row does not have {len(names)} cells")
        arrays = [from_objects([row[at] for row in rows]) for at in range(len(names))]
    except (ValueError, RecursionError) as error:
        raise damaged(f"JSON: {error}") from error
    except (KeyError, TypeError, AttributeError) as error:
        raise damaged(
            "it is JSON, but neither the Gaia archive's nor a list of records"
        ) from error
    fields = [
        described(name, array.type, column.get("unit"), column.get("description"))
        for name, array, column in zip(names, arrays, columns, strict=True)
    ]
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))


def _columns_and_rows(document: Any) -> tuple[list[Any], list[Any]]:
    if not isinstance(document, list):
        return document["metadata"], document["data"]
    names = dict.fromkeys(name for record in document for name in record)
    rows = [[record.get(name) for name in names] for record in document]
    return [{"name": name} for name in names], rows
