"""Each format, read back by another library and compared with the Parquet result."""

import csv
import shutil
import tracemalloc

import astropy.units as u
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.io import fits, votable
from astropy.table import Table
from hypothesis import given, settings
from hypothesis import strategies as st

from stellar_dask.errors import IncompleteError, ResultError, SettingsError
from stellar_dask.results.export import single_file
from stellar_dask.results.export.csv import Csv
from stellar_dask.results.export.encoding import PlainColumn
from stellar_dask.results.result import open_result
from stellar_dask.schema import ESTIMATE_COLUMNS
from tests.results.export.support import NAMES, ODD_ID, awkward_result, make_incomplete
from tests.runner.support import catalogue, run
from tests.support import cli, command

ENDINGS = ["csv", "ecsv", "fits", "vot"]


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return awkward_result(tmp_path_factory.mktemp("awkward"))


@pytest.fixture
def copy(result, tmp_path):
    return shutil.copytree(result, tmp_path / "out")


def values(column):
    """Python values, with None for a null or for blank text."""
    found = column.tolist()
    found = [v.decode() if isinstance(v, bytes) else v for v in found]
    return [None if v == "" else v for v in found]


@pytest.mark.filterwarnings("ignore:(It is strongly recommended|.*NULL|.*W03)")
@pytest.mark.parametrize("ending", ["ecsv", "fits", "vot"])
def test_astropy_reads_back_every_value_and_unit(result, tmp_path, ending):
    target = tmp_path / f"stars.{ending}"
    assert "Wrote 10 rows" in command("export", result, target)
    options = {"use_names_over_ids": True} if ending == "vot" else {}
    table, expected = Table.read(target, **options), pq.read_table(result)
    assert table.colnames == expected.column_names
    exact = ["source_id", "ra", "dec", "name", "input_file", "input_row", "bright"]
    for name in [*exact, "small", "lowest", "speed", *ESTIMATE_COLUMNS]:
        assert values(table[name]) == expected[name].to_pylist(), name
    assert values(table["source_id"])[:2] == [ODD_ID, None]
    assert [str(values(table[n])[0]) for n in ("hash", "seen", "price", "fluxes")] == [
        *(str(2**64 - 1), "2020-01-02", "1.50", "[1.5, null]")
    ]
    assert values(table["=blank"]) == [None] * 10
    units = [table[name].unit for name in ("mass", "radius_upper", "ra", "speed")]
    assert units == [u.Msun, u.Rsun, u.deg, u.km / u.s]
    if ending != "fits":  # astropy reads FITS's null logical as false.
        assert values(table["checked"])[:2] == [True, None]


def test_fits_and_votable_follow_their_standards_and_name_the_run(tmp_path):
    done = run(catalogue(tmp_path / "in.parquet", 1001), tmp_path / "out")
    for name in ("a.fits", "a.vot"):
        command("export", tmp_path / "out", tmp_path / name)
    with fits.open(tmp_path / "a.fits") as file:
        file.verify("exception")
        assert file[1].header["RUN_ID"] == done.provenance.run_id
        assert file[1].header["COMPLETE"] is True
    assert (tmp_path / "a.fits").stat().st_size % 2880 == 0
    parsed = votable.parse(tmp_path / "a.vot", verify="exception")
    assert len(parsed.get_first_table().array) == 1001
    assert done.provenance.model.sha256 in [i.value for i in parsed.iter_info()]


def test_csv_has_exact_ids_and_no_formulas(result, tmp_path):
    cli("export", result, tmp_path / "new folder" / "stars.csv")
    with (tmp_path / "new folder/stars.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [row["source_id"] for row in rows[:2]] == [str(ODD_ID), ""]
    names = ["'=1+1", "'+45 1234", "-12.5", "'@home", *(n or "" for n in NAMES[4:])]
    assert [row["name"] for row in rows] == names
    assert "'=blank" in rows[0]
    masses = np.array([row["mass"] or "nan" for row in rows], np.float32)
    np.testing.assert_array_equal(masses, pd.read_parquet(result)["mass"])
    assert rows[0]["dec"] == "-80.1"


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text('=+-@\t\r\n 1.e",(A', min_size=1, max_size=6))
def test_any_text_is_kept_and_cannot_start_a_formula(text):
    table = pa.table({"name": [text]})
    encoded = Csv([PlainColumn.of(table.field(0))]).encode(table)
    ((cell,),) = csv.reader([bytes(encoded).decode()])
    assert cell in (text, f"'{text}")
    if cell.lstrip().startswith(tuple("=+-@")):
        assert np.isfinite(float(cell)) or "e" in cell


@pytest.mark.parametrize("ending", ENDINGS)
def test_many_batches_keep_their_order_in_flat_memory(tmp_path, ending, monkeypatch):
    monkeypatch.setattr(single_file, "BATCH_ROWS", 251)
    source = catalogue(tmp_path / "in.parquet", 30_000, 7000)
    result = run(source, tmp_path / "out", chunk_rows=7000)
    target = tmp_path / f"stars.{ending}"
    command("export", tmp_path / "out", target)
    held = []
    tracemalloc.start()
    single_file.export_file(
        result,
        str(target),
        {"vot": "votable"}.get(ending, ending),
        lambda *_: held.append(
            pa.total_allocated_bytes() + tracemalloc.get_traced_memory()[0]
        ),
        overwrite=True,
    )
    tracemalloc.stop()
    assert max(held[-30:]) - max(held[:30]) < target.stat().st_size / 4
    assert Table.read(target)["source_id"].tolist() == list(range(30_000))


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_part_with_no_rows_adds_none(tmp_path, ending):
    (tmp_path / "in.csv").write_text("name,teff,luminosity\n")
    (tmp_path / "more.csv").write_text("name,teff,luminosity\na,5772,1\nb,5000,1\n")
    run([tmp_path / "in.csv", tmp_path / "more.csv"], tmp_path / "out", chunk_rows=1)
    command("export", tmp_path / "out", tmp_path / f"stars.{ending}")
    assert list(Table.read(tmp_path / f"stars.{ending}")["name"]) == ["a", "b"]


def test_an_existing_file_is_replaced_only_when_asked(result, tmp_path):
    target = tmp_path / "stars.dat"
    target.write_text("mine")
    with pytest.raises(ResultError, match="--overwrite"):
        command("export", result, target, "--format=csv")
    assert target.read_text() == "mine"
    command("export", result, target, "--format=csv", "--overwrite")
    assert len(pd.read_csv(target)) == 10


def test_neither_the_result_nor_an_input_can_be_overwritten(result, tmp_path):
    (tmp_path / "link").symlink_to(result)
    targets = [
        *(result / "stars.csv", tmp_path / "link/stars.csv", result, result.parent),
        *(result / "_provenance.json", result.parent / "in.parquet"),
    ]
    for target in targets:
        for format in ("csv", "hats"):
            with pytest.raises(ResultError, match=r"the result|the input"):
                command("export", result, target, "--format", format, "--overwrite")
    assert open_result(result).provenance.complete


def test_an_incomplete_result_is_exported_only_when_asked(copy, tmp_path):
    rows = make_incomplete(copy)
    target = tmp_path / "stars.ecsv"
    with pytest.raises(IncompleteError, match="--partial"):
        command("export", copy, target)
    assert not target.exists()
    command("export", copy, target, "--partial")
    table = Table.read(target)
    assert (len(table), table.meta["COMPLETE"]) == (rows, False)


def test_a_damaged_part_is_named_and_leaves_the_old_file(copy, tmp_path):
    last = max(copy.glob("part-*"))
    last.write_bytes(bytes(last.stat().st_size))
    target = tmp_path / "exports" / "stars.csv"
    target.parent.mkdir()
    target.write_text("mine")
    with pytest.raises(ResultError, match=f"{last.name} is damaged"):
        command("export", copy, target, "--overwrite")
    assert [path.read_text() for path in target.parent.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["stars.xlsx"], "does not say which format"),
        (["stars", "--format=excel"], "choose one of csv"),
        (["stars.csv", "--workers=2"], "this process alone"),
    ],
)
def test_a_wrong_option_says_what_would_do(result, tmp_path, arguments, message):
    with pytest.raises(SettingsError, match=message):
        command("export", result, tmp_path / arguments[0], *arguments[1:])


@pytest.mark.parametrize("ending", ["fits", "vot"])
def test_one_long_name_does_not_swell_the_batches(tmp_path, monkeypatch, ending):
    monkeypatch.setattr(single_file, "BATCH_BYTES", 100_000)
    names = ["x" * 10_000, *map("s{}".format, range(1500))]
    stars = pd.DataFrame({"name": names, "teff": 5772, "luminosity": 1})
    stars.to_csv(tmp_path / "in.csv", index=False)
    run(tmp_path / "in.csv", tmp_path / "out")
    command("export", tmp_path / "out", tmp_path / f"warm.{ending}")
    tracemalloc.start()
    command("export", tmp_path / "out", tmp_path / f"stars.{ending}")
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 5_000_000  # The rows, padded, take 15 MB.
    assert list(Table.read(tmp_path / f"stars.{ending}")["name"]) == names
