"""The page that `evaluate` writes, in a browser."""

import pandas as pd
import pytest

from tests.support import command


@pytest.fixture(scope="module")
def scores(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scores")
    tables = [folder / year / "stars.csv" for year in ("old", "new")]
    for table in tables:
        table.parent.mkdir()
        table.write_text("teff,luminosity,M\n5772,1,1.2\n4286,170,1.1\n")
    options = "--column=true_mass=M", "--constant=feh=-0.1", "--parallax-offset=0"
    command("evaluate", *tables, *options, "-o", folder / "scores")
    return folder / "scores"


def test_the_scores_fit_the_screen_under_distinct_headings_with_settings(scores, page):
    page.goto((scores / "evaluation.html").as_uri())
    headings = page.locator("h2").all_inner_texts()
    assert headings[:2] == ["old/stars.csv", "new/stars.csv"]
    mard = pd.read_csv(scores / "accuracy.csv")["mard"][0]
    assert page.get_by_text(f"{mard:.2f}%").first.bounding_box()["y"] < 700
    edges = page.locator("td").evaluate_all(
        "all => all.map(cell => cell.getBoundingClientRect().right)"
    )
    assert max(edges) <= page.viewport_size["width"]
    for setting in ("true_mass=M", "feh=-0.1", "parallax_offset 0.0 mas"):
        assert setting in page.inner_text(".facts")
