"""Extra outputs and prior distances, through every command that shows them."""

import json
import re

import astropy.units as u
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from astropy.table import Table

from stellar_dask import Flag, estimate
from stellar_dask.errors import InputError, SettingsError
from stellar_dask.results.report.page import sum_histograms
from stellar_dask.results.result import open_result
from stellar_dask.schema import INTERVAL_ENDS
from tests.runner.support import catalogue
from tests.support import ROOT, command

UNITS = {
    "age": u.Gyr,
    "density": u.g / u.cm**3,
    "logg_adopted": u.dex(u.cm / u.s**2),
    "distance_adopted": u.pc,
    "teff_adopted": u.K,
    "luminosity_adopted": u.Lsun,
    "ag_adopted": u.mag,
}
COLUMNS = {name + end: unit for name, unit in UNITS.items() for end in INTERVAL_ENDS}
FAINT = {
    **{"phot_g_mean_mag": 17, "bp_rp": 1, "parallax": 0.2, "parallax_error": 0.1},
    **{"ra": 100, "dec": 20, "pmra": 1, "pmdec": -2, "ks_m": 15.2},
}


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    """A result of simulated stars, with its report, and the run's summary."""
    folder = tmp_path_factory.mktemp("extras")
    stars = catalogue(folder / "simulated.parquet", 400)
    summary = command("run", stars, "-o", folder / "out", "--extra=all")
    command("report", folder / "out")
    return folder / "out", summary


def test_star_always_gives_them_if_the_model_has_any():
    options = [f"--{name.replace('_', '-')}={value}" for name, value in FAINT.items()]
    row, text = (
        json.loads(command("star", *options, "--json")),
        command("star", *options),
    )
    assert all(row[name] is not None for name in COLUMNS)
    shown = re.search(r"Age +(\S+) Gyr .*: (\S+) to (\S+)\)", text).groups()
    expected = [row["age" + end] for end in INTERVAL_ENDS]
    assert list(map(float, shown)) == pytest.approx(expected, abs=0.06)
    old = next((ROOT / "tests/stored").glob("*.model"))
    text = command("star", "--teff=5772", "--luminosity=1", "--model", old)
    assert re.search(r"Temperature +5772 K\n", text)
    assert "Age" not in text


def test_the_page_shows_them_and_takes_motions_and_2mass(client):
    text = client.get("/", query_string=FAINT).text
    shown = dict(re.findall(r'id="estimated-(\w+)">([^<]+)', text))
    star = estimate(FAINT, extra="all")
    expected = {name: star[name] for name in UNITS}
    assert {n: float(v) for n, v in shown.items()} == pytest.approx(expected, abs=0.6)
    assert re.search(r"Inputs used:.*Proper motion, RA.*Ks\.", text)
    text = client.get("/", query_string=FAINT | {"ra": "", "dec": ""}).text
    assert re.findall(r'id="(\w+)-mistake"', text) == ["ra", "dec"]


@pytest.mark.filterwarnings("ignore:(It is strongly recommended|.*NULL|.*W03|'log.cm)")
@pytest.mark.parametrize("format", ["csv", "ecsv", "fits", "votable", "hats"])
def test_they_survive_every_export_with_their_units(scored, tmp_path, format):
    expected, target = pd.read_parquet(scored[0]), tmp_path / "stars"
    command("export", scored[0], target, "--format", format)
    if format == "hats":
        tiles = pq.read_table(sorted(target.rglob("Npix=*.parquet")), partitioning=None)
        table = tiles.sort_by("input_row").to_pandas()
        units = {n: u.Unit(tiles.field(n).metadata[b"unit"].decode()) for n in COLUMNS}
    else:
        table = Table.read(target, format="ascii." * ("csv" in format) + format)
        units, table = {name: table[name].unit for name in COLUMNS}, table.to_pandas()
    np.testing.assert_allclose(table[[*COLUMNS]], expected[[*COLUMNS]], rtol=1e-6)
    # Astropy keeps the standards' spelling of a logarithm, but cannot parse it.
    if spelling := {"fits": "log(cm s-2)", "votable": "log(cm.s**-2)"}.get(format):
        logarithms = [name for name in units if str(units[name]) == spelling]
        units |= dict.fromkeys(logarithms, UNITS["logg_adopted"])
    assert format == "csv" or units == COLUMNS


def test_the_summary_and_the_report_keep_prior_distances_apart(scored, page):
    out, summary = scored
    stars = pd.read_parquet(out)
    from_prior = stars["flags"] & Flag.DISTANCE_FROM_PRIOR.value > 0
    is_ok = stars["status"] == "ok"
    page.goto((out / "_report.html").as_uri())
    groups = {"measured distance": ~from_prior, "distance from prior": from_prior}
    drawn = sum_histograms(open_result(out), map)["hr"][..., :-1, :-1]
    for counts, (label, rows) in zip(drawn, groups.items(), strict=True):
        for text in (summary, page.inner_text(".totals")):
            assert re.search(rf"{label}\s+{sum(rows & is_ok)}\b", text)
        assert counts.sum() == stars["radius"][rows].count() > 0
    assert page.get_by_alt_text("HR diagram").count() == 2
    for name in ("age", "density", "log g", "distance"):
        assert page.get_by_alt_text(f"Number of stars by {name}").count() == 1
    assert "Age (Gyr)" in page.inner_text(".rows")


def test_evaluate_scores_them_only_when_asked_and_never_as_inputs(tmp_path):
    stars = pd.DataFrame({"phot_g_mean_mag": [10, 11], "bp_rp": 0.8, "parallax": 7})
    found = estimate(stars, extra="all")
    stars["true_age"] = 1250 * found["age"]
    stars["true_density"] = 1.25 * found["density"]
    stars["true_distance"] = 1.25 * found["distance_adopted"]
    stars["logg"] = np.log10(1.25) + found["logg_adopted"]
    stars.to_csv(table := tmp_path / "stars.csv", index=False)
    options = "--unit=true_age=Myr", "--column=true_logg=logg"
    command("evaluate", table, "--extra=all", *options, "-o", tmp_path / "scores")
    scores = pd.read_csv(tmp_path / "scores/accuracy.csv").query("group == 'all'")
    scores = scores.set_index("quantity")
    expected = dict.fromkeys(["age", "density", "logg", "distance"], 20)
    assert scores["mrd"].to_dict() == pytest.approx(expected, abs=0.05)
    assert scores.loc["logg", "mae"] == pytest.approx(np.log10(1.25), abs=1e-3)
    with pytest.raises(InputError, match="no reference values"):
        command("evaluate", table)
    with pytest.raises(SettingsError, match="--extra logg"):
        command("evaluate", table, "--extra=age", *options)
