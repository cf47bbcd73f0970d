import numpy as np
import pandas as pd
import pytest

from stellar_dask.cli.train import Recipe, train
from stellar_dask.errors import InputError, SettingsError
from stellar_dask.inference.model import load_model
from stellar_dask.training.calibration_set import estimates_of
from tests.inference.stars import gaia_file
from tests.support import cli, shared


@pytest.fixture
def own_stars():
    """Sun-like stars on a mass scale 10% above the shipped model's."""
    rng = np.random.default_rng(0)
    teff = rng.uniform(5400, 6300, 150)
    luminosity = (teff / 5772) ** 7.5 * rng.uniform(0.9, 1.5, len(teff))
    stars = pd.DataFrame({"teff": teff, "teff_error": 60.0, "luminosity": luminosity})
    found = estimates_of(load_model().predictor, stars)
    return stars.assign(true_mass=1.1 * found["mass"] * rng.normal(1, 0.02, len(teff)))


def test_a_model_fitted_to_own_stars_follows_them_and_only_them(own_stars, tmp_path):
    own_stars.rename(columns={"true_mass": "M"}).to_csv(
        tmp_path / "own.csv", index=False
    )
    done = cli(
        "train", "own.csv", "--column", "true_mass=M", "-o", "m.model", cwd=tmp_path
    )
    assert "Fitted to 150 stars" in done.stdout
    others = pd.DataFrame(
        {"teff": [5772, 4286, 3042, 25000], "luminosity": [1, 170, 0.0016, 0.025]}
    )
    others.to_csv(tmp_path / "others.csv", index=False)
    cli("run", "others.csv", "-o", "out", "--model", "m.model", cwd=tmp_path)
    mine, ours = (
        pd.read_parquet(tmp_path / "out"),
        estimates_of(load_model().predictor, others),
    )
    assert mine["mass"][0] / ours["mass"][0] == pytest.approx(1.1, abs=0.015)
    np.testing.assert_allclose(mine["mass"][1:], ours["mass"][1:], rtol=1e-5)
    np.testing.assert_allclose(mine["radius"], ours["radius"], rtol=1e-5)
    card = load_model(str(tmp_path / "m.model")).card
    assert card["own_tables"][0]["base_sha256"] == load_model().sha256


@pytest.mark.parametrize(
    ("name", "star_type"),
    [("random20k_gspphot_radius.csv", "giant"), ("near_100pc_50k.csv", "white_dwarf")],
)
def test_real_tables_with_gaia_columns_can_be_learnt_from(
    name, star_type, tmp_path, capsys
):
    stars = gaia_file(name)
    shipped = estimates_of(load_model().predictor, stars)
    stars["true_radius"] = 1.05 * shipped["radius"]
    if star_type == "giant":  # So that a second route is tried.
        stars["teff"] = shipped["teff_adopted"]
    stars = stars[shipped["star_type"] == star_type][:300]
    stars.to_parquet(tmp_path / "own.parquet")
    train(str(tmp_path / "m.model"), str(tmp_path / "own.parquet"))
    found = estimates_of(load_model(str(tmp_path / "m.model")).predictor, stars)
    assert (found["radius"] / stars["true_radius"]).median() == pytest.approx(
        1, abs=0.01
    )
    assert "radius: " in capsys.readouterr().out


@pytest.mark.parametrize(
    "spoil", [lambda t: t[:10], lambda t: t[:0], lambda t: t.drop(columns="true_mass")]
)
def test_too_few_measured_stars_are_refused(own_stars, tmp_path, spoil):
    spoil(own_stars).to_csv(tmp_path / "own.csv", index=False)
    with pytest.raises(InputError, match="true_mass"):
        train(str(tmp_path / "m.model"), str(tmp_path / "own.csv"))
    assert not (tmp_path / "m.model").exists()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"output": "kept.model"}, "--overwrite"),
        ({"output": "absent/m.model"}, "not a folder"),
        ({"output": "."}, "name of a local file"),
        ({"table": "own.csv", "recipe": Recipe.PAPER}, "no use with a table"),
        ({"model": "kept.model"}, "no use without a table"),
    ],
)
def test_bad_settings_are_refused_before_any_work(
    tmp_path, monkeypatch, settings, message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kept.model").write_text("kept")
    with pytest.raises(SettingsError, match=message):
        train(**{"output": "m.model", **settings})
    assert (tmp_path / "kept.model").read_text() == "kept"


def test_a_rebuild_runs_from_end_to_end(tmp_path):
    folder, target = shared("data/training"), tmp_path / "m.model"
    cli("train", "-o", target, "--data-dir", folder, "--effort", 0.015, "--workers", 2)
    rebuilt, shipped = load_model(str(target)), load_model()
    for key in ("spec", "excluded", "sources"):
        assert rebuilt.card[key] == shipped.card[key], key
    dust = [
        model.predictor.stack.arrays["dust"].astype(int) for model in (rebuilt, shipped)
    ]
    assert np.abs(dust[0] - dust[1]).max() <= 1
    sun = pd.DataFrame({"teff": [5772], "luminosity": [1]})
    found = estimates_of(rebuilt.predictor, sun).iloc[0]
    assert (found.mass, found.radius) == pytest.approx((1, 1), abs=0.1)
