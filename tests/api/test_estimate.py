"""`estimate` on tables in memory: each kind agrees with `run` on the same rows."""

import subprocess
import sys

import astropy.units as u
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.table import MaskedColumn, QTable, Table
from hypothesis import given, settings
from hypothesis import strategies as st

import stellar_dask
from stellar_dask import Flag, StellarDaskError, decode_flags, estimate
from stellar_dask.inference.model import load_model
from stellar_dask.schema import ESTIMATE_COLUMNS
from tests.runner.support import catalogue

ODD_ID = 2**62 + 12_345
SUN = {"teff": 5772, "luminosity": 1}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = catalogue(tmp_path_factory.mktemp("stars") / "in.parquet", 500)
    frame = pd.read_parquet(path)
    frame["source_id"] = pd.array([None, *range(ODD_ID, ODD_ID + 499)], "Int64")
    frame.loc[3, "parallax"] = np.nan
    frame["name"] = [f"star {n}" for n in range(500)]
    frame.assign(mass=1.5, unused="x").to_parquet(path)
    return path


@pytest.fixture(scope="module")
def expected(path):
    stellar_dask.run(path, path.parent / "out", keep="mass")
    return pq.read_table(path.parent / "out").drop_columns(["input_file", "input_row"])


def test_pandas_gives_the_rows_of_a_run_under_its_own_index(path, expected):
    frame = pd.read_parquet(path).set_axis([f"row {n % 7}" for n in range(500)])
    before = frame.copy()
    found = estimate(frame, keep="mass")
    pd.testing.assert_frame_equal(found, expected.to_pandas().set_axis(frame.index))
    assert found["source_id"].iloc[1:3].tolist() == [ODD_ID, ODD_ID + 1]
    found.iloc[:, 1:3] = 0.0
    pd.testing.assert_frame_equal(frame, before)


def test_arrow_gives_the_rows_of_a_run_with_units(path, expected):
    table = pq.read_table(path)
    found = estimate(table, keep=["mass"])
    assert found.equals(expected)
    assert found.field("star_type").type == pa.string()
    assert found.field("radius").metadata[b"unit"] == b"solRad"
    assert found.to_pandas()["source_id"][2] == ODD_ID + 1
    assert estimate(table.to_batches()[0], keep="mass").equals(expected.to_batches()[0])


@pytest.mark.parametrize("kind", [Table, QTable])
def test_astropy_honours_units_and_masks_and_returns_them(kind):
    table = kind(
        {
            "source_id": MaskedColumn([ODD_ID, 5], mask=[False, True]),
            "name": ["Sun", "masked"],
            "teff": MaskedColumn([5.772, 5.772], mask=[False, True], unit=u.kK),
            "luminosity": [3.828e26, 3.828e26] * u.W,
            "speed": [1, 2] * u.km / u.s,
        }
    )
    found = estimate(table, keep="speed")
    assert type(found) is kind
    plain = Table(found)
    assert plain["mass"][0] == pytest.approx(estimate(SUN)["mass"], rel=1e-4)
    assert (plain["mass"].unit, plain["speed"].unit) == (u.Msun, u.km / u.s)
    assert plain["mass"].mask.tolist() == [False, True]
    assert plain["source_id"].tolist() == [ODD_ID, None]
    assert plain["star_type"].tolist() == ["main_sequence", None]
    assert plain["name"].tolist() == ["Sun", "masked"]
    assert table["teff"].unit == u.kK
    assert estimate(table[0])["status"] == "ok"


def test_dicts_series_and_record_arrays_come_back_in_kind():
    sun = estimate(SUN)
    assert list(sun) == list(ESTIMATE_COLUMNS)
    assert (sun["mass"], sun["radius"]) == pytest.approx((1, 1), rel=0.06)
    assert sun["mass_lower"] < sun["mass"] < sun["mass_upper"]
    assert (sun["status"], type(sun["mass"])) == ("ok", float)
    nothing = estimate({"teff": None, "luminosity": 1})
    assert np.isnan(nothing["mass"])
    assert nothing["star_type"] is None

    two = estimate({"source_id": [ODD_ID, None], "teff": [5772, None], "luminosity": 1})
    assert two["mass"] == pytest.approx([sun["mass"], np.nan], nan_ok=True, rel=1e-5)
    assert two["star_type"].tolist() == ["main_sequence", None]
    assert two["source_id"].tolist() == [ODD_ID, None]

    series = estimate(pd.Series(SUN, name="Sun"))
    assert (series.name, series["mass"]) == ("Sun", sun["mass"])
    records = estimate(np.rec.fromrecords([(5772, 1)], names=list(SUN)))
    assert records["mass"].tolist() == [sun["mass"]]


@pytest.mark.parametrize("kind", [pd.DataFrame, pa.table, Table, dict])
def test_no_rows_give_no_rows(kind):
    found = estimate(kind({"teff": np.zeros(0), "luminosity": np.zeros(0)}))
    assert len(found["mass"]) == len(found["status"]) == 0


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.integers(0, 499), min_size=1, max_size=30))
def test_a_row_has_the_same_answer_among_any_others(path, expected, rows):
    found = estimate(pd.read_parquet(path).iloc[rows], keep="mass")
    pd.testing.assert_frame_equal(
        found, expected.to_pandas().iloc[rows], rtol=1e-4, atol=1e-5
    )


def test_options_reach_the_reader_and_the_model(tmp_path):
    theirs = {"hot": 5.772, "luminosity": 1}
    found = estimate(theirs, columns={"teff": "hot"}, units={"teff": u.kK})
    assert found["mass"] == pytest.approx(estimate(SUN)["mass"], rel=1e-4)
    far = {"phot_g_mean_mag": 14.7, "bp_rp": 0.9, "parallax": 1, "parallax_error": 0.02}
    nearer = estimate(far, parallax_offset=-0.1)
    assert nearer["radius"] < 0.96 * estimate(far, parallax_offset=0)["radius"]
    with pytest.raises(StellarDaskError, match="milliarcseconds"):
        estimate(far, parallax_offset=-17)
    file = tmp_path / "own.model"
    file.write_bytes(load_model().content)
    assert estimate(SUN, model=file) == estimate(SUN)
    file.write_text("no longer a model")
    with pytest.raises(StellarDaskError, match="damaged"):
        estimate(SUN, model=file)


def test_a_mistake_says_how_to_mend_it_in_python():
    with pytest.raises(StellarDaskError, match="too few columns") as raised:
        estimate({"hot": [5772], "luminosity": [1]})
    assert 'columns={"NAME": "THEIRS"}' in raised.value.__notes__[0]
    with pytest.raises(StellarDaskError, match="use `run`"):
        estimate("stars.csv")
    with pytest.raises(StellarDaskError, match="not a table"):
        estimate([5772, 1])


def test_flags_are_decoded():
    bits = np.int32(Flag.LIKELY_BINARY | Flag.ROUNDED_ID)
    assert decode_flags(bits) == ["likely_binary", "rounded_id"]
    assert decode_flags(0) == []
    for column in (pd.Series([bits, 1]), pa.chunked_array([[bits, 1]])):
        assert decode_flags(column)["likely_binary"].tolist() == [True, False]


def test_importing_the_package_loads_nothing_until_a_name_is_used():
    script = (
        "import sys, stellar_dask as s; assert 'numpy' not in sys.modules;"
        "[getattr(s, name) for name in s.__all__]; assert 'dask' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert not hasattr(stellar_dask, "missing")


def test_polars_gives_polars():
    columns = {
        "source_id": [2**62 + 1, None],
        "name": ["Sun", "no temperature"],
        "teff": [5772, None],
        "luminosity": [1.0, 2.0],
    }
    found = stellar_dask.estimate(pl.DataFrame(columns))
    assert isinstance(found, pl.DataFrame)
    assert found.to_dicts() == stellar_dask.estimate(pa.table(columns)).to_pylist()
    assert found["source_id"].to_list() == columns["source_id"]
    assert found["radius"].is_null().to_list() == [False, True]


def test_a_list_of_quantities_may_have_gaps():
    table = {"teff": [None, 5.772 * u.kK, 5772 * u.K, np.nan], "luminosity": 1}
    radii = stellar_dask.estimate(table)["radius"]
    np.testing.assert_allclose(radii, [np.nan, 1, 1, np.nan], rtol=0.02)
    with pytest.raises(stellar_dask.StellarDaskError, match="'teff' mixes"):
        stellar_dask.estimate({"teff": [5772 * u.K, 5000], "luminosity": 1})


def test_notes_go_to_the_logger(caplog):
    with caplog.at_level("INFO", "stellar_dask"):
        stellar_dask.estimate({"teff": 5772, "luminosity": 1, "feh_spec": -1})
    assert "--column 'feh=feh_spec'" in caplog.text
