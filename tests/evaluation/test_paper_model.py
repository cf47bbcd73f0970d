import copy
import fractions
import io
import math
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
import sklearn
import skops.io

from stellar_dask.batches import NO_CODE, Stars
from stellar_dask.errors import ModelError, SettingsError
from stellar_dask.inference.model import model_bytes, model_from_bytes
from stellar_dask.inference.paper import (
    ALL_INPUTS,
    INPUT_SETS,
    load_stack,
    member_name,
    stack_bytes,
)
from stellar_dask.schema import Status
from stellar_dask.training.metrics import accuracy
from tests.support import cli

SUN = {"teff": 5772, "luminosity": 1, "feh": 0, "logg": 4.438}
MASS_STACK = member_name(ALL_INPUTS, "mass")


def predict(model, rows, status=None):
    table = pd.DataFrame(rows)
    inputs = {name: table[name].to_numpy(np.float32) for name in table}
    return model.predictor.predict(Stars(len(table), inputs, status), 0.0)


def members_of(model):
    with zipfile.ZipFile(io.BytesIO(model.content)) as archive:
        return {n: archive.read(n) for n in archive.namelist() if n != "card.json"}


def reopened(model, card=(), members=()):
    content = model_bytes(model.card | dict(card), members_of(model) | dict(members))
    return model_from_bytes(content, "changed.model")


def with_other_answers(model):
    input_sets = copy.deepcopy(model.card["input_sets"])
    input_sets["+".join(ALL_INPUTS)]["check_answers"][0][0][0] *= 1.001
    return {"input_sets": input_sets}


def test_stars_it_never_saw_get_good_answers(paper_model, moya):
    unseen = moya[1::2]
    estimates = predict(paper_model, unseen[list(ALL_INPUTS)])
    for target in ("mass", "radius"):
        interval = (estimates.value(target + end) for end in ("", "_lower", "_upper"))
        found = accuracy(unseen[target], *interval)
        assert found.answered > 0.85 * len(unseen)
        assert found.mard < 6
        assert 55 < found.coverage < 95


def test_every_fitted_star_is_inside_the_range(paper_model, moya):
    estimates = predict(paper_model, moya[::2][list(ALL_INPUTS)])
    assert (estimates.status == Status.OK).all()


def test_each_row_takes_the_stacks_of_the_inputs_it_has(paper_model):
    rows = [{name: SUN[name] for name in inputs} for inputs in INPUT_SETS]
    estimates = predict(paper_model, rows)
    for at, pair in enumerate(paper_model.predictor.pairs):
        values = np.array([list(rows[at].values())], np.float32).astype(float)
        (mass,), (deviation,) = pair.stacks["mass"].predict(values, return_std=True)
        assert estimates.value("mass")[at] == pytest.approx(mass)
        assert estimates.value("mass_upper")[at] == pytest.approx(mass + deviation)
    assert len(set(estimates.value("mass"))) == 4
    assert (estimates.star_type == NO_CODE).all()
    assert np.isnan(estimates.value("p_main_sequence")).all()


def test_the_users_temperature_outranks_gaias(paper_model):
    rows = [{"teff": 5900, "teff_gspphot": 5500}, {"teff_gspphot": 5500}]
    estimates = predict(paper_model, [row | {"luminosity": 1} for row in rows])
    assert estimates.value("teff_adopted").tolist() == [5900, 5500]


@pytest.mark.parametrize(
    ("row", "status"),
    [
        ({"teff": 4286, "luminosity": 170}, Status.OUTSIDE_MODEL_RANGE),  # Arcturus
        ({"teff": 3042, "luminosity": 0.0017}, Status.OUTSIDE_MODEL_RANGE),  # Proxima
        # Each value is in range, but no star has them together.
        ({"teff": 8000, "luminosity": 0.5}, Status.OUTSIDE_MODEL_RANGE),
        (SUN | {"logg": 3.4}, Status.OUTSIDE_MODEL_RANGE),
        (SUN | {"feh": -2}, Status.OUTSIDE_MODEL_RANGE),
        (SUN | {"teff": math.inf}, Status.OUTSIDE_MODEL_RANGE),
        (SUN | {"luminosity": 0}, Status.IMPOSSIBLE_VALUE),
        (SUN | {"teff": -5772}, Status.IMPOSSIBLE_VALUE),
        ({"teff": 5772, "logg": 4.44}, Status.TOO_FEW_INPUTS),
        ({"luminosity": 1}, Status.TOO_FEW_INPUTS),
    ],
)
def test_a_row_it_cannot_answer_gets_nulls_and_a_reason(paper_model, row, status):
    estimates = predict(paper_model, [row, SUN])
    assert estimates.status.tolist() == [status, Status.OK]
    assert np.isnan(estimates.values[:, 0]).all()


def test_the_readers_verdict_stands(paper_model):
    estimates = predict(paper_model, [SUN], np.array([Status.NOT_A_NUMBER], np.int8))
    assert estimates.status.tolist() == [Status.NOT_A_NUMBER]
    assert np.isnan(estimates.values).all()


def test_another_scikit_learn_that_agrees_is_accepted(paper_model, monkeypatch):
    stack = paper_model.predictor.pairs[0].stacks["mass"]
    with monkeypatch.context() as patch:
        patch.setattr(sklearn.base, "__version__", "0.1")
        members = {MASS_STACK: stack_bytes(stack)}
    model = reopened(paper_model, {"scikit_learn": "0.1"}, members)
    np.testing.assert_array_equal(
        predict(model, [SUN]).values, predict(paper_model, [SUN]).values
    )


def test_another_scikit_learn_that_disagrees_is_refused(paper_model):
    card = with_other_answers(paper_model) | {"scikit_learn": "0.1"}
    with pytest.raises(ModelError, match=r"changed\.model .* scikit-learn 0\.1.*train"):
        reopened(paper_model, card)


def test_a_damaged_file_is_refused(paper_model):
    with pytest.raises(ModelError, match=r"damaged.*check stars"):
        reopened(paper_model, with_other_answers(paper_model))
    with pytest.raises(ModelError, match="damaged"):
        reopened(paper_model, members={MASS_STACK: b"cut short"})


def test_a_type_off_the_list_is_refused(paper_model):
    members = {MASS_STACK: skops.io.dumps(fractions.Fraction(1, 3))}
    with pytest.raises(ModelError, match=r"untrusted types: .*fractions\.Fraction"):
        reopened(paper_model, members=members)


@pytest.mark.parametrize(
    ("array", "value"),
    [("children_left", 10**6), ("children_right", 0), ("feature", 4)],
)
def test_a_tree_that_points_outside_itself_is_refused(paper_model, array, value):
    stack = copy.deepcopy(paper_model.predictor.pairs[0].stacks["mass"])
    getattr(stack[-1].estimators_[-1].estimators_[0].tree_, array)[0] = value
    with pytest.raises(ValueError, match="points outside"):
        load_stack(stack_bytes(stack), 4)


def test_without_skops_the_extra_is_named(paper_model, monkeypatch):
    monkeypatch.setitem(sys.modules, "skops", None)
    with pytest.raises(SettingsError, match="'paper' extra"):
        model_from_bytes(paper_model.content, "paper.model")


def test_run_broadcasts_it_to_workers(paper_model, tmp_path):
    rows = [SUN, {"teff": 4286, "luminosity": 170}, {"teff": 6200, "luminosity": 2}]
    pd.DataFrame(rows).to_csv(tmp_path / "stars.csv", index=False)
    (tmp_path / "paper.model").write_bytes(paper_model.content)
    arguments = ("stars.csv", "-o", "out", "--model", "paper.model", "--workers", 1)
    cli("run", *arguments, cwd=tmp_path)
    result = pd.read_parquet(tmp_path / "out")
    assert result["status"].tolist() == ["ok", "outside_model_range", "ok"]
    expected = predict(paper_model, rows).value("mass")
    np.testing.assert_allclose(result["mass"].astype(float), expected, rtol=1e-5)
