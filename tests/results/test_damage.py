"""Whatever reads a result back refuses a damaged part, and names it."""

import random
import shutil

import dask.dataframe as dd
import pandas as pd
import pytest

from stellar_dask import StellarDaskError, read_result
from tests.runner.support import catalogue, parts, run
from tests.support import ROOT, command

READERS = {
    "csv": lambda out: command("export", out, out.with_name("a.csv")),
    "fits": lambda out: command("export", out, out.with_name("a.fits")),
    "hats": lambda out: command("export", out, out.with_name("a"), "--format=hats"),
    "report": lambda out: command("report", out),
    "pandas": lambda out: read_result(out).to_pandas("mass"),
    "dask": lambda out: read_result(out).to_dask().mass.sum().compute(),
}


@pytest.fixture(scope="module")
def whole(request, tmp_path_factory):
    if request.param == "stored":
        return ROOT / "tests/stored/result-1"
    folder = tmp_path_factory.mktemp("whole")
    run(catalogue(folder / "in.parquet", 200, 100), folder / "out", chunk_rows=100)
    return folder / "out"


# The stored result has no positions, which HATS needs.
@pytest.mark.parametrize(
    ("whole", "reader"),
    [*(("new", r) for r in READERS), *(("stored", r) for r in READERS if r != "hats")],
    indirect=["whole"],
)
def test_one_changed_bit_or_a_cut_is_refused(whole, tmp_path, reader):
    out, chance = shutil.copytree(whole, tmp_path / "out"), random.Random(reader)
    for part in parts(out):
        content = part.read_bytes()
        flipped = bytearray(content)
        flipped[chance.randrange(len(content))] ^= 1 << chance.randrange(8)
        for damaged in (flipped, content[:-9]):
            part.write_bytes(damaged)
            with pytest.raises(StellarDaskError, match=part.name):
                READERS[reader](out)
        part.write_bytes(content)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


@pytest.mark.parametrize("whole", ["new", "stored"], indirect=True)
def test_to_dask_gives_what_dask_reads_also_under_brackets(whole, tmp_path):
    frame = read_result(shutil.copytree(whole, tmp_path / "out[1]")).to_dask()
    expected = dd.read_parquet(whole).compute()
    pd.testing.assert_frame_equal(frame.compute(), expected)
    assert len(frame) == len(expected)
    assert (
        frame[frame.mass > 1].radius.max().compute()
        == expected.query("mass > 1").radius.max()
    )
