"""One contract for every format: the same stars, or an error that names the file."""

import base64
import gzip
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.io import fits
from astropy.table import Table

from stellar_dask.catalogs.files import describe_file
from stellar_dask.catalogs.formats import json as json_reader
from stellar_dask.catalogs.formats import votable
from stellar_dask.catalogs.reader import read_piece, read_table, survey
from stellar_dask.errors import InputError, SettingsError
from stellar_dask.schema import Status
from tests.catalogs.samples import (
    WRITERS,
    as_arrow,
    assert_same_inputs,
    options,
    read,
    read_text,
    simulated_stars,
    write,
)

NAMES = [name + ending for name in WRITERS for ending in ("", ".gz")]
STARS = simulated_stars(300)
EXPECTED = {
    name: STARS[name].filled(np.nan).value.astype(np.float32)
    for name in STARS.colnames
    if STARS[name].unit
}


@pytest.mark.parametrize("name", NAMES)
def test_every_format_gives_the_same_stars(tmp_path, name):
    path = write(STARS, tmp_path, name)
    result = read(path, keep=("visits",), chunk_rows=70)
    assert_same_inputs(result.inputs, EXPECTED)
    passthrough = as_arrow(STARS).select(["source_id", "ra", "dec", "name", "visits"])
    assert result.passthrough == passthrough.to_pydict()
    assert not any(result.status + result.flags)
    assert pickle.loads(pickle.dumps(result.layout)) == result.layout
    assert_same_inputs(read_table(path, options()).stars.inputs, EXPECTED)


@pytest.mark.parametrize("name", WRITERS)
def test_a_table_with_no_rows_is_read(tmp_path, name):
    path = write(STARS[:0], tmp_path, name)
    result = read(path)
    assert (result.pieces, result.status) == (1, [])
    assert read_table(path, options()).stars.rows == 0


@pytest.mark.parametrize("name", ["arrow.parquet", "arrow.csv", "table.fits"])
def test_large_files_are_split(tmp_path, name):
    assert read(write(STARS, tmp_path, name), chunk_rows=64).pieces == 5


def test_a_huge_row_group_is_sliced(tmp_path):
    pq.write_table(as_arrow(STARS), tmp_path / "one.parquet")
    result = read(tmp_path / "one.parquet", chunk_rows=10)
    assert result.pieces == 4
    assert_same_inputs(result.inputs, EXPECTED)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.8])
def test_a_truncated_file_is_refused(tmp_path, name, share):
    path = write(STARS, tmp_path, name)
    content = path.read_bytes()
    end = int(len(content) * share)
    if share > 0.1 and name.endswith(("sv", "txt")):
        end = content.index(b"\n", end) + 9  # Text can tell only within a line.
    path.write_bytes(content[:end])
    with pytest.raises(InputError, match=name):
        read(path)


@pytest.mark.parametrize("name", WRITERS)
def test_damage_anywhere_never_crashes(tmp_path, name):
    path = write(STARS[:20], tmp_path, name)
    content, random = path.read_bytes(), np.random.default_rng(1)
    refusals = []
    for _ in range(40):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[random.integers(0, len(content), 3)] = random.integers(0, 128, 3)
        path.write_bytes(damaged.tobytes())
        try:
            assert 18 <= len(read(path).status) <= 23
        except InputError as error:
            refusals.append(str(error))
    assert all(message.startswith(str(path)) for message in refusals)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize(
    "content",
    [b"<html>\n<body>Down for maintenance</body>\n</html>\n", bytes(range(256))],
)
def test_another_kind_of_file_is_refused(tmp_path, name, content):
    with pytest.raises(InputError, match="--format"):
        read_text(tmp_path, content, name)


def test_a_large_gzipped_file_is_one_estimated_piece(tmp_path):
    stars = simulated_stars(20_000)
    path = write(stars, tmp_path, "arrow.csv.gz")
    (piece,) = survey(describe_file(str(path)), options(chunk_rows=100)).pieces
    assert not piece.counted
    assert piece.rows == pytest.approx(len(stars), rel=0.2)
    assert read(path).passthrough["name"] == list(stars["name"])
    path.write_bytes(path.read_bytes()[:-4])
    with pytest.raises(InputError, match="truncated"):
        read(path)


def test_a_file_that_changes_after_its_survey_is_refused(tmp_path):
    path = tmp_path / "stars.csv"
    path.write_text("teff,logg\n5000,4\n6000,4\n")
    source = survey(describe_file(str(path)), options())
    path.write_text("teff,logg\n5000,4\n")
    with pytest.raises(InputError, match="has changed"):
        list(read_piece(source.layout, source.pieces[0]))


def test_an_odd_ending_needs_a_format(tmp_path):
    text = "teff,logg\n5000,4\n"
    with pytest.raises(InputError, match="--format"):
        read_text(tmp_path, text, "stars.out")
    assert read_text(tmp_path, text, "stars.out", format="csv")["teff"] == [5000]
    assert read_text(tmp_path, gzip.compress(text.encode()))["teff"] == [5000]
    with pytest.raises(SettingsError, match="choose from"):
        read_text(tmp_path, text, format="excel")


@pytest.mark.parametrize("name", ["archive.json", "archive.json.gz"])
def test_json_over_its_limit_is_refused(tmp_path, monkeypatch, name):
    path = write(STARS, tmp_path, name)
    monkeypatch.setattr(json_reader, "LIMIT_BYTES", 40_000)
    with pytest.raises(InputError, match="read into memory"):
        read(path)


def test_json_records(tmp_path):
    text = '[{"teff": 5000, "logg": 4.5}, {"teff": "hot", "logg": null}]'
    result = read_text(tmp_path, text, "stars.json")
    assert result["teff"] == [5000, None]
    assert result.status == [Status.OK, Status.NOT_A_NUMBER]


def test_fits_scaling_nulls_and_arrays(tmp_path):
    ids = np.array([2**62 + 1, 7], np.uint64)
    columns = [
        fits.Column("SOURCE_ID", "K", bzero=2**63, array=ids),
        fits.Column("TRACK", "PE()", array=[np.ones(2), np.ones(3)]),
        fits.Column("TEFF", "I", null=-1, array=np.array([2500, -1])),
        fits.Column("LOGG", "E", array=np.array([4.5, np.nan])),
        fits.Column("PAIR", "2E", array=np.array([[1, 2], [3, 4]])),
        fits.Column("GOOD", "L", array=np.array([True, False])),
    ]
    table = fits.BinTableHDU.from_columns(columns)
    path = tmp_path / "stars.fits"
    image = fits.ImageHDU(np.zeros((40, 40)))
    fits.HDUList([fits.PrimaryHDU(), image, table, table.copy()]).writeto(path)
    fits.setval(path, "TSCAL3", value=2.0, ext=2)
    result = read(path, keep=("PAIR", "GOOD"))
    assert (result["teff"], result["logg"]) == ([5000, None], [4.5, None])
    assert result.passthrough == {
        "source_id": ids.tolist(),
        "PAIR": [[1, 2], [3, 4]],
        "GOOD": [True, False],
    }
    assert "first of the file's 2 tables" in result.layout.notes[0]
    with pytest.raises(InputError, match=r"TRACK.*cannot be kept"):
        read(path, keep=("TRACK",))
    with pytest.raises(InputError, match="not one number"):
        read(path, columns={"teff": "PAIR"})


def test_fits_ascii_table(tmp_path):
    columns = [
        fits.Column("Name", "A8", array=["Sun", "Vega"]),
        fits.Column("Teff", "I6", null="-1", array=[5772, -1]),
        fits.Column("logg", "D12.4", array=[4.5, 4.0]),
    ]
    fits.TableHDU.from_columns(columns).writeto(tmp_path / "stars.fits")
    result = read(tmp_path / "stars.fits")
    assert (result["teff"], result["logg"]) == ([5772, None], [4.5, 4.0])
    assert result.passthrough == {"Name": ["Sun", "Vega"]}


def _votable(data, after=""):
    return (
        '<VOTABLE><RESOURCE><TABLE><FIELD name="teff" datatype="short">'
        '<VALUES null="7"/></FIELD><FIELD name="logg" datatype="float"/>'
        f"<DATA>{data}</DATA></TABLE>{after}</RESOURCE></VOTABLE>"
    )


def _binary(content):
    stream = base64.b64encode(content).decode()
    return f'<BINARY><STREAM encoding="base64">{stream}</STREAM></BINARY>'


ROWS = np.array([(5000, 4.5), (7, np.nan)], ">i2,>f4").tobytes()


def test_votable_binary_nulls(tmp_path):
    result = read_text(tmp_path, _votable(_binary(ROWS)), "stars.vot")
    assert (result["teff"], result["logg"]) == ([5000, None], [4.5, None])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (_votable(_binary(ROWS[:-1])), "last row is incomplete"),
        (_votable('<BINARY><STREAM href="rows.bin"/></BINARY>'), "another file"),
        (_votable("<TABLEDATA><TR><TD>1</TD></TR></TABLEDATA>"), "2 cells"),
        (_votable(_binary(ROWS), "<TABLE/>"), "more than one table"),
        (
            _votable(
                _binary(ROWS), '<INFO name="QUERY_STATUS" value="ERROR">full</INFO>'
            ),
            "query that failed.*full",
        ),
    ],
)
def test_votable_faults(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_text(tmp_path, text, "stars.vot")


@pytest.mark.parametrize("name", ["tabledata.vot", "binary2.vot"])
@pytest.mark.parametrize("block_bytes", [61, 1000])
def test_votable_rows_may_span_blocks(tmp_path, monkeypatch, name, block_bytes):
    path = write(STARS[:40], tmp_path, name)
    monkeypatch.setattr(votable, "_BLOCK_BYTES", block_bytes)
    assert read(path).passthrough["name"] == list(STARS["name"][:40])
    table = votable.parse_votable(path.read_bytes())
    assert table.schema.field("visits").type == pa.int16()
    assert table["visits"].to_pylist() == STARS["visits"][:40].tolist()


@pytest.mark.parametrize("name", ["arrow.parquet", "arrow.csv.gz", "commas.ecsv"])
def test_plain_files_need_neither_pandas_nor_astropy(tmp_path, name):
    script = """
import sys
from stellar_dask.catalogs import layout, reader
from stellar_dask.inputs import INPUT_COLUMNS
options = layout.ReadOptions(frozenset(INPUT_COLUMNS), keep=("visits",))
assert reader.read_table(sys.argv[1], options).stars.rows == 300
print(*{"pandas", "astropy"} & set(sys.modules))
"""
    command = [sys.executable, "-c", script, write(STARS, tmp_path, name)]
    assert subprocess.check_output(command, text=True).strip() == ""


@pytest.mark.parametrize(
    "name", ["arrow.parquet", "arrow.csv", "arrow.csv.gz", "table.fits"]
)
def test_memory_does_not_grow_with_the_file(tmp_path, name):
    def peak_bytes(rows):
        folder = tmp_path / str(rows)
        folder.mkdir()
        values = np.random.default_rng(0).integers(3000, 9000, rows)
        table = Table({"teff": values, "luminosity": values, "source_id": values})
        if name == "arrow.parquet":
            pq.write_table(as_arrow(table), folder / name, row_group_size=rows)
        else:
            write(table, folder, name)
        source = survey(describe_file(str(folder / name)), options(chunk_rows=rows))
        before, peak = pa.total_allocated_bytes(), 0
        tracemalloc.start()
        for _ in read_piece(source.layout, source.pieces[0]):
            held = pa.total_allocated_bytes() - before
            peak = max(peak, held + tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        return peak

    assert peak_bytes(3_000_000) < 1.5 * peak_bytes(600_000)
