"""Results with awkward columns."""

import datetime
import decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tests.runner.support import run

ODD_ID = 2**62 + 12_345
NAMES = [
    *("=1+1", "+45 1234", "-12.5", "@home", "\N{GREEK SMALL LETTER ALPHA} Cen"),
    *('say "hi", twice', "<script>&", None, "#7", "two\nlines"),
]
KEPT = {
    "bright": pa.array([True, False] * 5),
    "checked": pa.array([True, None] * 5),
    "small": pa.array([-128, None] * 5, pa.int8()),
    "lowest": pa.array([-(2**31), None] * 5, pa.int32()),
    "hash": pa.array([2**64 - 1, None] * 5, pa.uint64()),
    "seen": pa.array([datetime.date(2020, 1, 2), None] * 5),
    "price": pa.array([decimal.Decimal("1.50"), None] * 5),
    "fluxes": pa.array([[1.5, None], None] * 5),
    "=blank": pa.array([None] * 10, pa.string()),
    "speed": pa.array([0.1, None] * 5),
}


def awkward_result(folder):
    """Ten rows in three parts; the second has no id, and the third no estimates."""
    table = pa.table(
        {
            "source_id": [ODD_ID, None, *range(ODD_ID + 2, ODD_ID + 18, 2)],
            "ra": np.linspace(0.1, 359.9, 10),
            "dec": np.linspace(-80.1, 80.1, 10),
            "name": NAMES,
            "teff": [5772.0, 5000, None, *range(5100, 5800, 100)],
            "luminosity": np.full(10, 0.9),
            **KEPT,
        }
    )
    speed = table.schema.field("speed").with_metadata({"unit": "km / s"})
    table = table.cast(table.schema.set(table.num_columns - 1, speed))
    pq.write_table(table, folder / "in.parquet", row_group_size=4)
    run(folder / "in.parquet", folder / "out", keep=list(KEPT), chunk_rows=4)
    return folder / "out"


def make_incomplete(result):
    """Take away the last part, and return how many rows are left."""
    *kept, last = sorted(result.glob("part-*"))
    last.unlink()
    return sum(pq.read_metadata(part).num_rows for part in kept)
