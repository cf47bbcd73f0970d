"""The formats that a library reads whole, and those that are refused by name."""

import bz2
import gzip
import io
import pickle
import zipfile

import h5py
import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from astropy.io import fits
from astropy.table import Table

import stellar_dask
from stellar_dask.catalogs.formats import excel, whole
from stellar_dask.errors import InputError
from stellar_dask.schema import Flag, Status
from tests.catalogs.samples import (
    as_arrow,
    assert_same_inputs,
    read,
    read_text,
    simulated_stars,
    write,
)
from tests.support import command

STARS = simulated_stars(30)
DESCRIPTION = """\
Byte-by-byte Description of file: table1.dat
--------------------------------------------------------------------------------
   Bytes Format Units   Label   Explanations
--------------------------------------------------------------------------------
   1-  3 I3     ---     KIC     Identifier
   5-  6 I2     h       RAh     Hours of right ascension
   8-  9 I2     min     RAm     Minutes
  11- 14 F4.1   s       RAs     Seconds
      16 A1     ---     DE-     Sign of the declination
  17- 18 I2     deg     DEd     Degrees of declination
  20- 21 I2     arcmin  DEm     Minutes
  23- 24 I2     arcsec  DEs     Seconds
  26- 29 I4     K       Teff    ? Effective temperature
  31- 34 F4.1   [Lsun]  Lum     Luminosity
  36- 39 F4.1   [-]     [Fe/H]  Metallicity
--------------------------------------------------------------------------------
"""
ROWS = (
    "101 06 30 00.0 -00 30 00 5772  0.0 -0.5\n102 12 00 36.0 +10 00 00       2.0  0.0\n"
)


def workbook(path, *sheets):
    book = openpyxl.Workbook()
    for number, rows in enumerate(sheets):
        sheet = book.create_sheet() if number else book.active
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def _write_workbook(table, path):
    rows = [list(row.values()) for row in as_arrow(table).to_pylist()]
    workbook(path, [table.colnames, *([r[0] and str(r[0]), *r[1:]] for r in rows)])


def _write_feather(table, path):
    with pa.ipc.new_file(path, as_arrow(table).schema) as file:
        file.write(as_arrow(table))


WRITERS = {
    "stars.tbl": lambda table, path: table.write(path, format="ascii.ipac"),
    "ipac.txt": lambda table, path: table.write(path, format="ascii.ipac"),
    "stars.hdf5": lambda t, path: t.write(path, path="data", serialize_meta=True),
    "stars.feather": _write_feather,
    "stars.xlsx": _write_workbook,
}


@pytest.mark.parametrize("name", WRITERS)
def test_the_same_stars_as_in_parquet(tmp_path, name):
    expected = read(write(STARS, tmp_path, "arrow.parquet"), keep=("visits",))
    WRITERS[name](STARS, tmp_path / name)
    result = read(tmp_path / name, keep=("visits",), chunk_rows=7)
    assert_same_inputs(result.inputs, expected.inputs)
    for column in ("source_id", "name", "visits"):
        assert result.passthrough[column] == expected.passthrough[column]
    assert not any(result.status + result.flags)
    assert pickle.loads(pickle.dumps(result.layout)) == result.layout


@pytest.mark.parametrize("name", WRITERS)
def test_a_cut_or_huge_file_is_refused(tmp_path, monkeypatch, name):
    path = tmp_path / name
    WRITERS[name](STARS, path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="truncated"):
        read(path)
    monkeypatch.setattr(excel, "LIMIT_BYTES", 1000)
    monkeypatch.setattr(whole, "TEXT_LIMIT_BYTES", 1000)
    monkeypatch.setattr(whole, "BINARY_LIMIT_BYTES", 1000)
    with pytest.raises(InputError, match="read into memory"):
        read(path)


def test_a_small_workbook_that_unpacks_to_too_much(tmp_path, monkeypatch):
    path = workbook(tmp_path / "a.xlsx", [["teff", "logg"], *[[5772, 4.4]] * 1000])
    monkeypatch.setattr(excel, "LIMIT_BYTES", 2 * path.stat().st_size)
    with pytest.raises(InputError, match="read into memory"):
        read(path)


@pytest.mark.parametrize("name", ["aas.txt", "aas.mrt", "table1.dat", "table1.dat.gz"])
def test_machine_readable_tables(tmp_path, name):
    text = f"Title: Stars\n{'=' * 80}\n{DESCRIPTION}"
    if "dat" in name:
        (tmp_path / "ReadMe").write_text(f"{text}\n{'=' * 80}\n(End)\n")
        text = ""
    content = (text + ROWS).encode()
    result = read_text(
        tmp_path, gzip.compress(content) if "gz" in name else content, name
    )
    assert result.layout.format == "mrt"
    assert (result["teff"], result["luminosity"]) == ([5772, None], [1, 100])
    assert result["feh"] == [-0.5, 0]
    assert result.passthrough == {
        "ra": pytest.approx([97.5, 180.15]),
        "dec": [-0.5, 10],
        "KIC": [101, 102],
    }


def test_a_workbook_as_people_keep_it(tmp_path):
    rows = [
        ["My stars"],
        [],
        ["Name", "Gaia DR3", "Teff", "L"],
        [None, None, "K", "Lsun"],
        ["Sun, the", 4.123456789012345e18, 5772, 1.0],
        ["B", None, "hot", "#N/A"],
    ]
    result = read(workbook(tmp_path / "a.xlsx", [], rows, [["notes"]]))
    assert result.passthrough == {"source_id": [None] * 2, "Name": ["Sun, the", "B"]}
    assert (result["teff"], result["luminosity"]) == ([5772, None], [1, None])
    assert result.status == [Status.OK, Status.NOT_A_NUMBER]
    assert result.flags == [Flag.ROUNDED_ID, 0]
    assert "3 sheets, only 'Sheet1'" in result.layout.notes[0]


def test_hdf5_of_another_kind(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["teff"], file["logg"] = [5772.0], [4.4]
    with pytest.raises(InputError, match="HDF5 with 0 tables of astropy's kind"):
        read(tmp_path / "a.h5")


def zipped(member):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(member, "teff,logg\n5772,4.4\n")
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("a.xls", b"x", "Excel workbook"),
        ("a.csv.bz2", b"x", "bzip2"),
        ("a.tar.gz", b"x", "tar archive"),
        ("a.csv", bz2.compress(b"teff,logg\n"), "bzip2"),
        ("a.csv", zipped("a.csv"), "zip archive"),
        ("a.csv", zipped("xl/workbook.xml"), "Excel workbook.*--format xlsx"),
        ("a.xlsx", zipped("xl/workbook.xml"), "Excel workbook"),
        ("a.dat", pickle.dumps([1]), "pickle"),
        ("a.txt", b"\\begin{tabular}{cc}\nteff & logg \\\\\n", "LaTeX"),
        ("a.csv", b"PAR1\0\0", "--format parquet"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_anything_else_is_refused_by_its_name(tmp_path, name, content, kind):
    with pytest.raises(InputError, match=kind):
        read_text(tmp_path, content, name)


def test_colfits_is_refused_by_its_name(tmp_path):
    Table({"teff": np.full((1, 6), 5772.0), "logg": np.ones((1, 6))}).write(
        tmp_path / "a.fits"
    )
    with pytest.raises(InputError, match="colfits"):
        read(tmp_path / "a.fits")


def test_an_empty_first_table_is_passed_over_and_another_can_be_chosen(tmp_path):
    path, out = tmp_path / "a.fits", tmp_path / "out"
    tables = [Table({"teff": [5000.0] * n, "logg": [4.5] * n}) for n in (0, 2, 3)]
    fits.HDUList(
        [fits.PrimaryHDU(), fits.BinTableHDU(), *map(fits.BinTableHDU, tables)]
    ).writeto(path)
    result = read(path)
    assert len(result.status) == 2
    assert "in HDU 3. For another, give --hdu 4" in result.layout.notes[0]
    command("run", path, "-o", out, "--hdu", 4)
    assert stellar_dask.read_result(out).rows == 3
    with pytest.raises(stellar_dask.StellarDaskError, match="hdu was 4"):
        stellar_dask.run(path, out, hdu=3)
    with pytest.raises(InputError, match=r"HDU 0 is not a table. Give --hdu 1 or 2"):
        read(path, hdu=0)
