"""Ids, names and kept columns reach the result unaltered, or say that they did not."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stellar_dask.catalogs.columns.passthrough import merge_passthrough
from stellar_dask.catalogs.reader import read_table
from stellar_dask.errors import InputError
from stellar_dask.schema import Flag, Status
from tests.catalogs.samples import options, read, read_text

IDS = (np.random.default_rng(0).integers(2**54, 2**55, 40) * 128).tolist()


def read_column(folder, name, cells, **changes):
    rows = "".join(f"{cell},5000,4\n" for cell in cells)
    return read_text(folder, f"{name},teff,logg\n{rows}", **changes)


def read_array(folder, name, array, file="stars.parquet", **changes):
    table = pa.table(
        {name: array, "teff": [5000] * len(array), "logg": [4] * len(array)}
    )
    pq.write_table(table, folder / file)
    return read(folder / file, **changes)


@pytest.mark.parametrize(
    "form", ["{}", " {} ", "Gaia DR3 {}", "GaiaDR3_{}", "{}.0", "'{}"]
)
def test_ids_stay_exact(tmp_path, form):
    ids = [2**62 + 1, *IDS]
    result = read_column(tmp_path, "source_id", ["", "-9999", *map(form.format, ids)])
    assert result.passthrough["source_id"] == [None, None, *ids]
    assert not any(result.flags)


@pytest.mark.parametrize(
    "rounded",
    [
        lambda id: f"{id:.5E}",
        lambda id: repr(float(id)),
        lambda id: f"{float(id):.1f}",
        lambda id: int(float(id)),
        lambda id: id // 10**4 * 10**4,
    ],
)
def test_rounded_ids_are_never_passed_off(tmp_path, rounded):
    result = read_column(tmp_path, "source_id", map(rounded, IDS))
    assert result.passthrough["source_id"] == [None] * len(IDS)
    assert set(result.flags) == {Flag.ROUNDED_ID}
    assert set(result.status) == {Status.OK}
    assert "rounded" in result.layout.notes[0]


def test_float_ids_are_kept_only_where_exact(tmp_path):
    result = read_array(tmp_path, "source_id", [12.0, None, float(IDS[0])])
    assert result.passthrough["source_id"] == [12, None, None]
    assert result.flags == [0, 0, Flag.ROUNDED_ID]


def test_round_numbers_are_not_taken_for_rounded_ids(tmp_path):
    for ids in (
        [pixel << 35 for pixel in range(10**8, 10**8 + 50)],
        [10**18, 2 * 10**18],
    ):
        assert read_column(tmp_path, "source_id", ids).passthrough["source_id"] == ids


def test_ids_that_are_names_are_kept_as_text(tmp_path):
    result = read_column(tmp_path, "source_id", ["KIC 1", "KIC 1"])
    assert result.passthrough == {"source_id_input": ["KIC 1", "KIC 1"]}


def test_how_a_fetch_by_ids_fared(tmp_path):
    result = read_array(
        tmp_path, "archive_match", ["found", "not_found", "far_from_position"]
    )
    assert result.status == [Status.OK, Status.NOT_FOUND, Status.OK]
    assert result.flags == [0, 0, Flag.FAR_FROM_POSITION]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "", "+2", str(2**62 + 1)], [1, None, 2, 2**62 + 1]),
        (["1", "NaN", "2.5"], [1.0, None, 2.5]),
        (["True", "false", "null"], [True, False, None]),
        (["007", "12"], ["007", "12"]),
        ([str(2**62 + 1), "0.5"], [str(2**62 + 1), "0.5"]),
        (["", ""], [None, None]),
        (["1"] * 12_000 + ["x"], ["1"] * 12_000 + ["x"]),
    ],
)
def test_kept_text_gets_a_type_that_alters_no_cell(tmp_path, cells, expected):
    kept = read_column(tmp_path, "extra", cells, keep=("extra",)).passthrough["extra"]
    assert [(type(each), each) for each in kept] == [(type(e), e) for e in expected]


def test_kept_columns_never_collide(tmp_path):
    text = "RA,teff,logg,Mass,mass_input,status\n1,5000,4,2,3,new\n"
    result = read_text(
        tmp_path, text, keep=("RA", "teff", "Mass", "mass_input", "status")
    )
    assert result.passthrough == {
        "ra": [1],
        "teff": [5000],
        "Mass_input": [2],
        "mass_input_input": [3],
        "status_input": ["new"],
    }


def test_kept_columns_keep_their_unit_and_description(tmp_path):
    text = "#Column\tRV\t(F4.1)\tVelocity\t[ucd]\n"
    text += "teff;logg;RV\nK;;km/s\n---;---;---\n5000;4;1\n"
    field = read_text(tmp_path, text, keep=("RV",)).layout.passthrough.field("RV")
    assert field.metadata == {b"unit": b"km/s", b"description": b"Velocity"}


@pytest.mark.parametrize(
    ("first", "second", "merged"),
    [
        (pa.array([1], pa.int16()), pa.array([2**40]), pa.int64()),
        (pa.array([1], pa.int32()), pa.array([0.5], pa.float32()), pa.float64()),
        (pa.array([1]), pa.array([0.5]), pa.float64()),
        (pa.array([2**62 + 1]), pa.array([0.5]), pa.string()),
        (pa.array([2**63], pa.uint64()), pa.array([-1]), pa.string()),
        (pa.array([True]), pa.array(["x"]).dictionary_encode(), pa.string()),
        (pa.nulls(1), pa.array([[1, 2]]), pa.list_(pa.int64())),
        (pa.nulls(1), pa.nulls(1), pa.string()),
    ],
)
def test_files_that_differ_merge_without_loss(tmp_path, first, second, merged):
    layouts = [
        read_array(tmp_path, "extra", first, keep=("extra",)).layout,
        read_array(tmp_path, "extra", second, keep=("extra",)).layout,
        read_array(tmp_path, "source_id", [1], keep=("extra",)).layout,
    ]
    schema = merge_passthrough(layouts, options(keep=("extra",)))
    assert schema.names == ["source_id", "extra"]
    assert schema.field("extra").type == merged
    assert [len(each.cast(merged)) for each in (first, second)] == [1, 1]


def test_whole_numbers_in_one_csv_merge_with_fractions_in_another(tmp_path):
    layouts = [
        read_column(tmp_path, "x", [cell], keep=("x",)).layout for cell in (1, 0.5)
    ]
    assert (
        merge_passthrough(layouts, options(keep=("x",))).field("x").type == pa.float64()
    )


@pytest.mark.parametrize("asked", [{"keep": ("typo",)}, {"columns": {"feh": "typo"}}])
def test_a_named_column_must_be_in_some_file(tmp_path, asked):
    layout = read_column(tmp_path, "x", [1], **asked).layout
    with pytest.raises(InputError, match="no input has a column named 'typo'"):
        merge_passthrough([layout], options(**asked))


@pytest.mark.parametrize("top", ["", "source_id\n", "# my stars\nGaiaDR3\n"])
def test_a_list_of_ids(tmp_path, top):
    path = tmp_path / "ids.txt"
    path.write_text(f"{top}{IDS[0]}\nGaia DR3 {IDS[1]}\n")
    batch = read_table(
        path, options(wanted=frozenset(), require_inputs=False, keep_all=True)
    )
    assert batch.passthrough["source_id"].to_pylist() == IDS[:2]
