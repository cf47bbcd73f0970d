"""Tables in memory give what the same stars give from a file."""

import astropy.units as u
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from astropy.table import QTable

from stellar_dask.catalogs.tables import batch_from_table, to_arrow
from stellar_dask.errors import InputError
from stellar_dask.schema import Status
from tests.catalogs.samples import (
    as_arrow,
    assert_same_inputs,
    options,
    read,
    simulated_stars,
    write,
)

STARS = simulated_stars(50)
ARROW = as_arrow(STARS)
KINDS = {
    "astropy": lambda: STARS,
    "quantities": lambda: QTable(STARS),
    "big-endian records": lambda: STARS.as_array().astype(
        STARS.dtype.newbyteorder(">")
    ),
    "arrow": lambda: ARROW,
    "chunked arrow": lambda: pa.concat_tables([ARROW[:7], ARROW[7:]]),
    "sliced arrow": lambda: pa.concat_tables([ARROW[:3], ARROW]).combine_chunks()[3:],
    "record batch": lambda: ARROW.to_batches()[0],
    "pandas": STARS.to_pandas,
    "pandas on arrow": lambda: ARROW.to_pandas(types_mapper=pd.ArrowDtype),
    "lists": ARROW.to_pydict,
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_table(tmp_path, kind):
    expected = read(write(STARS, tmp_path, "arrow.parquet"))
    batch = batch_from_table(KINDS[kind](), options())
    assert_same_inputs(batch.stars.inputs, expected.inputs)
    assert {
        k: v.to_pylist() for k, v in batch.passthrough.items()
    } == expected.passthrough
    assert to_arrow(KINDS[kind]())["visits"].to_pylist() == STARS["visits"].tolist()


def test_scalars_hold_for_every_row():
    table = {"teff": [5 * u.kK, 6000 * u.K], "logg": 4.5, "feh": None, "name": "x"}
    inputs = batch_from_table(table, options()).stars.inputs
    expected = {"teff": [5000, 6000], "logg": [4.5, 4.5], "feh": [np.nan, np.nan]}
    assert_same_inputs(inputs, expected)


def test_mixed_cells_spoil_only_their_rows():
    frame = pd.DataFrame({"teff": [5000, "hot", "n/a", pd.NA], "logg": 4, 0: object()})
    stars = batch_from_table(frame, options()).stars
    assert stars.status.tolist() == [
        Status.OK,
        Status.NOT_A_NUMBER,
        Status.OK,
        Status.OK,
    ]


def test_the_users_arrays_are_not_changed():
    teff = np.array([5000, -9999], np.float32)
    assert np.isnan(
        batch_from_table({"teff": teff, "logg": 4}, options()).stars.inputs["teff"][1]
    )
    assert teff[1] == -9999


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([1, 2], "not a table"),
        ({"teff": [5000, 6000], "logg": [4]}, "differ in length"),
        ({"teff": 5000}, "too few columns"),
        ({"teff": True, "logg": 4}, "not one number"),
    ],
)
def test_unusable_tables(table, message):
    with pytest.raises(InputError, match=message):
        batch_from_table(table, options())
