"""Simulated stars in every format, and a file read back as plain columns."""

import gzip
import json
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq
from astropy.table import MaskedColumn, Table

from stellar_dask.catalogs.columns.mapping import plan_from_labels
from stellar_dask.catalogs.files import describe_file
from stellar_dask.catalogs.layout import Layout, ReadOptions
from stellar_dask.catalogs.reader import column_uses, read_piece, survey
from stellar_dask.inputs import INPUT_COLUMNS
from stellar_dask.schema import Flag, Status


def options(**changes):
    return ReadOptions(**{"wanted": frozenset(INPUT_COLUMNS)} | changes)


def uses(header, **changes):
    """Which column of a header is taken for what."""
    labels = tuple((name, "", "") for name in header.split(","))
    column_plan, _ = plan_from_labels(labels, "", options(**changes))
    return {use.name: use.theirs for use in column_uses(column_plan)}


@dataclass
class Read:
    layout: Layout
    pieces: int
    inputs: dict
    passthrough: dict
    status: list
    flags: list

    @property
    def uses(self):
        return {use.name: use.theirs for use in self.layout.uses}

    def __getitem__(self, name):
        return [None if np.isnan(each) else each for each in self.inputs[name].tolist()]


def read(path, **changes):
    """Read as the runner does, checking the promises that it relies on."""
    source = survey(describe_file(str(path)), options(**changes))
    layout, batches = source.layout, []
    for piece in source.pieces:
        assert piece.first_row == sum(batch.stars.rows for batch in batches)
        batches += read_piece(layout, piece)
    inputs = {name: [np.zeros(0, np.float32)] for name in layout.column_plan.inputs}
    passthrough = {name: [] for name in layout.passthrough.names}
    status, flags = [], []
    for batch in batches:
        stars = batch.stars
        for name, values in stars.inputs.items():
            assert (values.dtype, len(values)) == (np.float32, stars.rows)
            inputs[name].append(values)
        for field in layout.passthrough:
            assert batch.passthrough[field.name].type == field.type
            passthrough[field.name] += batch.passthrough[field.name].to_pylist()
        none = np.zeros(stars.rows, int)
        status += map(Status, (none if stars.status is None else stars.status).tolist())
        flags += map(Flag, (none if stars.flags is None else stars.flags).tolist())
    inputs = {name: np.concatenate(parts) for name, parts in inputs.items()}
    return Read(layout, len(source.pieces), inputs, passthrough, status, flags)


def read_text(folder, text, name="stars.csv", **changes):
    path = folder / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read(path, **changes)


def assert_same_inputs(actual, expected, rtol=0.0):
    assert actual.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(actual[name], expected[name], rtol, err_msg=name)


def simulated_stars(rows, seed=0):
    random = np.random.default_rng(seed)

    def column(low, high, unit, dtype=np.float32):
        values = random.uniform(low, high, rows).astype(dtype)
        return MaskedColumn(values, mask=random.random(rows) < 0.2, unit=unit)

    ids = random.integers(2**60, 2**62, rows) | 1
    return Table(
        {
            "source_id": MaskedColumn(
                ids, mask=random.random(rows) < 0.1, fill_value=-1
            ),
            "ra": column(0, 360, "deg", np.float64),
            "dec": column(-90, 90, "deg", np.float64),
            "name": [f"star {row}, simulated" for row in range(rows)],
            "parallax": column(1, 50, "mas", np.float64),
            "parallax_error": column(0.01, 0.3, "mas"),
            "phot_g_mean_mag": column(6, 19, "mag"),
            "bp_rp": column(0, 3, "mag"),
            "teff": column(3000, 9000, "K"),
            "visits": MaskedColumn(
                random.integers(0, 99, rows, np.int16),
                mask=random.random(rows) < 0.2,
                fill_value=-1,
            ),
        }
    )


def as_arrow(table):
    return pa.table(
        {
            name: pa.array(np.ma.getdata(each), mask=np.ma.getmaskarray(each))
            for name, each in table.columns.items()
        }
    )


def _write_json(table, path):
    metadata = [
        {"name": name, "unit": each.unit and str(each.unit)}
        for name, each in table.columns.items()
    ]
    data = [list(row.values()) for row in as_arrow(table).to_pylist()]
    path.write_text(json.dumps({"metadata": metadata, "data": data}))


def _votable(encoding):
    return lambda table, path: table.write(
        path, format="votable", tabledata_format=encoding
    )


WRITERS = {
    "arrow.parquet": lambda t, path: pq.write_table(
        as_arrow(t), path, row_group_size=64
    ),
    "astropy.parquet": lambda table, path: table.write(path),
    "arrow.csv": lambda table, path: arrow_csv.write_csv(as_arrow(table), path),
    "tabs.tsv": lambda table, path: table.write(path, format="ascii.tab"),
    "aligned.txt": lambda t, path: t.write(path, format="ascii.commented_header"),
    "spaces.ecsv": lambda table, path: table.write(path),
    "masks.ecsv": lambda t, path: t.write(path, serialize_method="data_mask"),
    "commas.ecsv": lambda table, path: table.write(path, delimiter=","),
    "table.fits": lambda table, path: table.write(path),
    "tabledata.vot": _votable("tabledata"),
    "binary2.vot": _votable("binary2"),
    "archive.json": _write_json,
}


def write(table, folder, name):
    """Save in the format of one of WRITERS, gzipped if `name` ends in .gz."""
    plain = folder / name.removesuffix(".gz")
    WRITERS[plain.name](table, plain)
    if name.endswith(".gz"):
        (folder / name).write_bytes(gzip.compress(plain.read_bytes(), 1))
    return folder / name
