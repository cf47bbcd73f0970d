import re
import shutil

import pandas as pd
import pytest

from tests.support import cli

DEFAULT = "stellar-dask default"


def test_a_cut_down_run_writes_every_table_and_figure(data_dir, tmp_path):
    options = ("--quick", "--data-dir", data_dir, "--workers", 2)
    done = cli("reproduce", "-o", tmp_path, *options)
    assert "Warning" not in done.stderr
    assert "cut-down" in done.stdout
    one, two, three, four = (pd.read_csv(tmp_path / f"table{n}.csv") for n in "1234")
    assert list(one.columns) == ["model", "target", "published", "ours"]
    assert list(map(len, (one, two, three, four))) == [18, 18, 32, 16]
    for table in (one, two, three, four):
        assert table["ours"].notna().all()
        assert table["published"][table["model"] == DEFAULT].isna().all()
        assert DEFAULT in set(table["model"])
    theirs = one.dropna()
    assert theirs["ours"].tolist() == pytest.approx(theirs["published"], abs=0.025)
    assert "simulated stars cover" in two["note"].iloc[-1]

    page = (tmp_path / "reproduction.html").read_text(encoding="utf-8")
    assert "This is a cut-down run" in page
    assert all(f">{value:.3f}<" in page for value in one["ours"])
    assert set(re.findall('(?:src|href)="(data:|.)', page)) == {"data:", "#"}
    pictures = {path.stem for path in tmp_path.glob("*.png")}
    assert pictures >= {f"figure{number}" for number in range(3, 10)}
    assert page.count("data:image/png") == len(pictures) == 9
    assert "tanh(" in (tmp_path / "tutorial_expression.txt").read_text()


def test_an_altered_data_file_is_refused_before_any_work(data_dir, tmp_path):
    shutil.copy(data_dir / "moya2018_mass_radius.txt", tmp_path)
    (tmp_path / "Stars.csv").write_text("Temperature\n1\n")
    done = cli("reproduce", "-o", tmp_path / "out", "--data-dir", tmp_path, code=1)
    assert "Stars.csv" in done.stderr
    assert not (tmp_path / "out").exists()
