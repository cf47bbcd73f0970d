"""Cutting unwanted cells out of a wide table changes none of the others."""

import io

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stellar_dask.catalogs.formats import csv
from stellar_dask.catalogs.formats.csv_header import Dialect
from stellar_dask.catalogs.formats.csv_rows import Records, find_records
from stellar_dask.catalogs.layout import Piece

NAMES = tuple(f"c{at}" for at in range(13))
CELLS = st.sampled_from(["", "1.5", "-2", "null", '"a b"', '"a""b"', '5"', '"a\nb"'])
ROWS = st.lists(CELLS, min_size=13, max_size=13).map(",".join)
ODD = st.sampled_from(
    ["", "# a, b", "1," * 11 + "1", "1," * 13 + "1", '"a,b",' + "1," * 10 + "1"]
)


def read(text, wanted):
    piece = Piece(0, 0, True, 0, len(text))
    columns = dict.fromkeys(wanted, pa.binary())
    tables = csv.read_stream(io.BytesIO(text), Dialect(",", NAMES, 0), piece, columns)
    return [row for table in tables for row in table.to_pylist()]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.lists(ROWS, min_size=1, max_size=4),
    st.lists(st.tuples(st.integers(0, 4), ODD), max_size=2),
    st.lists(st.sampled_from(NAMES), min_size=1, max_size=3, unique=True),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_the_cells_are_those_of_the_whole_rows(rows, odd, wanted, end):
    for at, line in odd:
        rows.insert(at, line)
    text = (end.join(rows) + end).encode()
    narrowed = read(text, wanted)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Records, "narrowed", lambda *_: None)
        assert narrowed == read(text, wanted)


def test_only_the_wanted_cells_and_the_last_reach_the_parser():
    text = b'a,b,"c",d,e,f,g,h,i,j,k,l,m\r\n' * 2
    records, _ = find_records(text, 0, ",", len(NAMES))
    cut, dialect = csv._text_with(records, Dialect(",", NAMES, 0), ["c5", "c2"])
    assert bytes(cut) == b'"c",f,m\r' * 2
    assert dialect.names == ("c2", "c5", "c12")
