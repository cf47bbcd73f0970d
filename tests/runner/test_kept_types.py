"""A large text file's kept columns are typed piece by piece, on the workers."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stellar_dask.errors import IncompleteError
from stellar_dask.runner import survey
from tests.runner.support import provenance, run

ROWS = 12_000  # More than the survey's sample.


@pytest.fixture(autouse=True)
def every_file_is_large(monkeypatch):
    monkeypatch.setattr(survey, "SMALL_FILE_BYTES", 0)


def write(path, usual, last):
    cells = [usual] * (ROWS - 1) + [last]
    path.write_bytes(b"teff,logg,own\n" + b"".join(b"5000,4,%b\n" % c for c in cells))
    return path


@pytest.mark.parametrize(
    ("usual", "last", "kind", "values"),
    [
        (b"7", b"8", pa.int64(), [7, 8]),
        (b"7", b"8.5", pa.float64(), [7, 8.5]),
        (b"7", b"007", pa.string(), ["7", "007"]),
        (b"7", b"+8", pa.int64(), [7, 8]),
        (b"7", b'"7\n8"', pa.string(), ["7", "7\n8"]),
        (b"0.5", b" nan ", pa.float64(), [0.5, None]),
        (b"0.5", b"?", pa.float64(), [0.5, None]),
        (b"0.5", b"1e5", pa.string(), ["0.5", "1e5"]),
        (b"", b"true", pa.bool_(), [None, True]),
        (b"true", b"1", pa.string(), ["true", "1"]),
        (b"0.5", b"%d" % (2**60 + 1), pa.string(), ["0.5", str(2**60 + 1)]),
    ],
)
def test_the_last_piece_has_its_say(tmp_path, usual, last, kind, values):
    stars = write(tmp_path / "stars.csv", usual, last)
    run(stars, tmp_path / "out", keep=["own"], chunk_rows=5000)
    kept = pq.read_table(tmp_path / "out")["own"]
    assert kept.type == kind
    assert kept.to_pylist() == [values[0]] * (ROWS - 1) + [values[1]]


def test_a_fault_in_one_piece_costs_only_its_file(tmp_path):
    bad = write(tmp_path / "a.csv", b"7", b"\xe9")
    good = write(tmp_path / "b.csv", b"7", b"8")
    with pytest.raises(IncompleteError, match=r"a\.csv: its text is not UTF-8"):
        run([bad, good], tmp_path / "out", keep=["own"], chunk_rows=5000)
    assert provenance(tmp_path / "out")["rows"] == ROWS
    write(bad, b"7", b"9")
    run([bad, good], tmp_path / "out", keep=["own"], chunk_rows=5000)
    kept = pq.read_table(tmp_path / "out")["own"].to_pylist()
    assert kept[ROWS - 1 :: ROWS] == [9, 8]
