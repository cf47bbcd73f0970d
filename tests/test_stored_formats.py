"""What a release stored must open whole in every later one. Never rewrite stored/."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import stellar_dask
from stellar_dask.inference.arrays import otherwise
from stellar_dask.inference.model import load_model, model_from_bytes, stack_model_bytes
from stellar_dask.inference.stack import block
from stellar_dask.inference.stack.spec import Limits, Output
from stellar_dask.training.calibration_set import estimates_of
from tests.inference.stars import SOLAR_TWIN
from tests.support import ROOT, cli

STORED = ROOT / "tests/stored"


def test_a_version_1_result_opens_verifies_and_exports(tmp_path):
    folder = STORED / "result-1"
    result = stellar_dask.read_result(folder)
    assert (result.provenance["format_version"], result.units["mass"]) == (1, "solMass")
    stars = result.to_pandas()
    assert stars.source_id[[0, 2]].tolist() == [2**62 + 1, 2**62 + 3]
    assert stars.status.tolist() == ["ok", "ok", "too_few_inputs"]
    assert stars.star_type[:2].tolist() == ["main_sequence", "giant"]
    assert stars.mass[0] == pytest.approx(1, rel=0.05)
    assert "3 rows in 2 parts" in cli("verify", folder).stdout
    cli("export", folder, tmp_path / "stars.fits")
    cli("report", folder, "-o", tmp_path / "report.html")


def test_a_version_1_model_gives_the_answers_that_it_gave():
    assert_as_pinned(STORED / "default-1.model")


def test_a_version_2_model_gives_the_answers_that_it_gave():
    assert_as_pinned(STORED / "default-2.model", release="default-2")


def test_a_version_1_model_fitted_to_a_table_keeps_its_other_answers(tmp_path):
    stars = pd.DataFrame({"teff": np.linspace(5500, 6000, 40), "luminosity": 1.0})
    stars.assign(true_mass=np.linspace(1.05, 1.1, 40)).to_csv(tmp_path / "own.csv")
    base, fitted = STORED / "default-1.model", tmp_path / "own.model"
    cli("train", tmp_path / "own.csv", "--model", base, "-o", fitted)
    assert stellar_dask.estimate(stars, model=fitted)["mass"].mean() > 1.05
    assert_as_pinned(fitted, "route != 'luminosity'")


def test_a_new_input_feature_and_output_leave_stored_models_alone(monkeypatch):
    def spin_excess(s, *, usual=1.5):
        return otherwise(s["phot_g_mean_mag"] - s["spin"] - usual, 0)

    monkeypatch.setitem(block.FORMULAS, "spin_excess", spin_excess)
    stored = load_model(str(STORED / "default-1.model"))
    spec, arrays = stored.predictor.stack.spec, dict(stored.predictor.stack.arrays)
    own = spec.input_sets["photometry"]
    spec = replace(
        spec,
        inputs={**spec.inputs, "spin": Limits((-30, 35))},
        input_sets={
            **spec.input_sets,
            "photometry": replace(own, features=["spin_excess", *own.features]),
        },
        heads={**spec.heads, "log_period": 3},
        outputs=[
            *spec.outputs,
            Output("period", "d", "", "log_period", extra="period"),
        ],
        formulas={**spec.formulas, "spin_excess": {"usual": 1.0}},
    )
    for name in ("general", "white_dwarf"):
        first = arrays[f"photometry/{name}/0"]
        arrays[f"photometry/{name}/0"] = np.insert(first, 0, 0.1, axis=1)
        arrays[f"photometry/{name}/0"][-1, 0] = 0  # The constant stays 1.
    for name in spec.input_sets:
        last = np.pad(arrays[f"{name}/general/3"], ((0, 3), (0, 0)))
        last[-3:, -1] = 1, np.log(0.1), np.log(0.2)
        arrays[f"{name}/general/3"] = last
    content = stack_model_bytes(stored.card, block.Stack(spec, arrays))
    predictor = model_from_bytes(content, "extended").predictor

    stars = pd.DataFrame([SOLAR_TWIN] * 3).assign(spin=[np.nan, 7.165, 5])
    found = estimates_of(predictor, stars, extra=["period"])
    before = estimates_of(stored.predictor, stars)
    assert (found["mass"] / before["mass"]).round(4).eq(1).tolist() == [
        True,
        True,
        False,
    ]
    period = found.loc[0, ["period_lower", "period", "period_upper"]].astype(float)
    np.testing.assert_allclose(np.log10(period), [0.9, 1, 1.2], atol=1e-5)
    assert "period" not in estimates_of(predictor, stars)
    assert_as_pinned(STORED / "default-1.model")


def test_retuning_a_formula_changes_no_stored_model(monkeypatch):
    for name, function in block.FORMULAS.items():
        if "@" not in name and function.__kwdefaults__:
            spoilt = dict.fromkeys(function.__kwdefaults__, np.nan)
            monkeypatch.setattr(function, "__kwdefaults__", spoilt)
    for release in ("default-1", "default-2"):
        assert_as_pinned(STORED / f"{release}.model", release=release)


def assert_as_pinned(model, rows="status == status", release="default-1"):
    """The pinned rows are simulated, and cover each route and optional input.

    Release 0.1.0 answered its rows with its white-dwarf networks in double precision:
    in single precision their rounding alone reaches the tolerance.
    """
    pinned = pd.read_parquet(STORED / f"{release}-answers.parquet").query(rows)
    predictor = load_model(str(model)).predictor
    found = estimates_of(predictor, pinned, extra=predictor.extras)
    assert list(found) == list(pinned)[-found.shape[1] :]
    pd.testing.assert_frame_equal(
        found, pinned[list(found)], rtol=1e-4, atol=1e-5, check_categorical=False
    )
