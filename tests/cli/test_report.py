"""The report: its sums against brute force, and its page in a browser."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest

from stellar_dask import estimate
from stellar_dask.errors import IncompleteError, ResultError, SettingsError
from stellar_dask.pages import new_figure
from stellar_dask.results.report import figures, tally
from stellar_dask.results.report.page import sum_histograms
from stellar_dask.results.result import open_result
from stellar_dask.schema import StarType
from tests.results.export.support import make_incomplete
from tests.runner.support import catalogue, run
from tests.support import cli, command

SCRIPT = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """Simulated stars, whose "FLAME" radius is ours less 20%."""
    folder = tmp_path_factory.mktemp("report")
    frame = pd.read_parquet(catalogue(folder / "simulated.parquet", 6000))
    frame.loc[5:99, "parallax"] = np.nan
    frame.loc[7, "ra"] = np.nan
    frame["name"] = SCRIPT
    frame["radius_flame"] = estimate(frame)["radius"].where(frame.index < 4000) * 0.8
    frame.to_parquet(folder / "<b>in.parquet", row_group_size=2000)
    run(
        folder / "<b>in.parquet", folder / "out", keep=["radius_flame"], chunk_rows=2000
    )
    assert f"Report: {folder}/out/_report.html" in cli("report", folder / "out").stdout
    return folder / "out"


def test_histograms_summed_by_part_equal_those_of_the_whole_table(out):
    found, frame = sum_histograms(open_result(out), map), pd.read_parquet(out)
    found |= {name: found[name].sum(axis=0) for name in ("hr", "mass_radius")}
    assert {counts.sum() for counts in found.values()} == {0, 6000}
    for kind in StarType:
        stars = frame[frame["star_type"] == kind.word]
        logarithms = np.log10(
            stars[["teff_adopted", "luminosity_adopted"]].to_numpy().T
        )
        expected = np.histogram2d(
            *logarithms, (tally.TEFF.edges, tally.LUMINOSITY.edges)
        )
        assert found["hr"][kind].sum() == len(stars)
        # Single precision can move a star that lies on an edge.
        assert np.abs(found["hr"][kind, :-1, :-1] - expected[0]).sum() <= 4
    sine = np.sin(np.radians(frame["dec"]))
    sky, *_ = np.histogram2d(frame["ra"], sine, (tally.RA.edges, tally.SINE_DEC.edges))
    assert np.abs(found["sky"][:-1, :-1] - sky).sum() <= 4
    assert found["mass_radius"][:, :-1].sum() == frame["mass"].count()


def test_the_page_stands_alone_and_shows_the_result(out, page):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto((out / "_report.html").as_uri())
    assert [url for url in requested if not url.startswith("data:")] == [page.url]
    images = page.locator("img").evaluate_all(
        "all => all.map(i => i.alt && i.naturalWidth)"
    )
    assert len(images) == 8 + 2 * (
        "prior" in open_result(out).provenance.counts.distance
    )
    assert all(images)

    def cells(word):
        return page.locator(f"tr:has(th:text-is('{word}')) td").all_inner_texts()

    frame = pd.read_parquet(out)
    for column in ("status", "star_type"):
        for word, rows in frame[column].value_counts().items():
            assert cells(word)[0] == f"{rows:,}"
    assert cells("radius")[:2] == [f"{frame['radius_flame'].count():,}", "25.0"]
    text = page.inner_text("main")
    provenance = open_result(out).provenance
    for expected in (SCRIPT, "<b>in.parquet", provenance.run_id, *provenance.cite):
        assert expected in text


def test_the_report_does_not_disturb_the_result_and_is_the_same_from_workers(
    out, tmp_path
):
    command("verify", out)
    command("report", out, "-o", tmp_path / "page.html", "--workers=1")
    assert (tmp_path / "page.html").read_text() == (out / "_report.html").read_text()
    with pytest.raises(ResultError, match="--overwrite"):
        command("report", out, "-o", tmp_path / "page.html")
    with pytest.raises(ResultError, match="inside the result"):
        command("report", out, "-o", out / "page.html")


def test_an_incomplete_result_is_reported_only_when_asked_and_says_so(out, tmp_path):
    copy = shutil.copytree(out, tmp_path / "out")
    rows = make_incomplete(copy)
    with pytest.raises(IncompleteError, match="--partial"):
        command("report", copy)
    command("report", copy, "--partial")
    text = (copy / "_report.html").read_text()
    assert "This result is incomplete" in text
    assert f"{rows:,} of 6,000 rows" in text


@pytest.mark.parametrize(("rows", "pictures"), [(",1\n", 0), ("5772,1\n", 6)])
def test_one_answer_or_none_is_reported_too(tmp_path, rows, pictures):
    (tmp_path / "in.csv").write_text(f"teff,luminosity\n{rows}")
    run(tmp_path / "in.csv", tmp_path / "out")
    command("report", tmp_path / "out")
    assert (tmp_path / "out/_report.html").read_text().count("<img") == pictures


def test_one_row_has_its_intervals_and_a_new_folder_takes_the_page(tmp_path, page):
    # A stripped star, which has no type.
    (tmp_path / "in.csv").write_text("teff,luminosity,age\n28000,25,old\n")
    run(tmp_path / "in.csv", tmp_path / "out", keep=["age"])
    command("report", tmp_path / "out", "-o", f"{tmp_path}/new/")
    page.goto((tmp_path / "new/_report.html").as_uri())
    text = page.inner_text("main")
    assert "(1 row)" in text
    assert not re.search(r"\b1 (rows|sources)|None|Age", text)
    assert page.get_by_label("Colours of the types").first.inner_text() == "no type"
    shown = re.search(r"([\d.]+) \(([\d.]+)\sto\s([\d.]+)\)", page.inner_text(".rows"))
    row = pd.read_parquet(tmp_path / "out").iloc[0]
    expected = row[["radius", "radius_lower", "radius_upper"]].tolist()
    assert list(map(float, shown.groups())) == pytest.approx(expected, rel=0.01)
    with pytest.raises(SettingsError, match="names a folder"):
        command("export", tmp_path / "out", f"{tmp_path}/other/", "--format=csv")


@pytest.mark.parametrize("axis", [tally.TEFF, tally.LUMINOSITY, tally.MASS])
@pytest.mark.parametrize("cells", [1, 3, 10, 25, 60, 140])
def test_an_axis_has_ticks_among_its_stars_however_narrow(axis, cells):
    counts = np.zeros(axis.bins, int)
    counts[157 : 157 + cells] = 1
    axes = new_figure(4.8, 4.6).subplots()
    low, high = axes.set_xlim(figures._mark(axes.xaxis, axis, counts))
    ticks = axes.get_xticks()
    assert 2 <= sum((low <= ticks) & (ticks <= high)) <= 9
    first, last = 10 ** axis.edges[[157, 157 + cells]]
    assert cells < 3 or any((first <= ticks) & (ticks <= last))
