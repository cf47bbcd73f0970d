"""How rows are grouped, and which outputs are asked for, changes no answer."""

import numpy as np
import pytest

from stellar_dask.batches import Stars
from stellar_dask.inference.model import load_model
from stellar_dask.inference.stack import predictor
from stellar_dask.schema import Flag, Status
from tests.support import ROOT

ROWS = 3001


@pytest.fixture(
    scope="module", params=[None, str(ROOT / "tests/stored/default-1.model")]
)
def model(request):
    return load_model(request.param).predictor


@pytest.fixture(scope="module")
def stars():
    """Dwarfs, giants and white dwarfs, some with temperatures or the reader's marks."""
    rng = np.random.default_rng(5)
    parallax = 10 ** rng.uniform(-1, 1.5, ROWS)
    colour = rng.uniform(0, 2.5, ROWS)
    absolute_g = 1.5 + 3.7 * colour + rng.choice([0, -4, 10], ROWS, p=[0.7, 0.2, 0.1])
    inputs = {
        "ra": rng.uniform(0, 360, ROWS),
        "dec": rng.uniform(-90, 90, ROWS),
        "parallax": parallax,
        "parallax_error": np.full(ROWS, 0.08),
        "phot_g_mean_mag": absolute_g - 5 * np.log10(parallax / 100),
        "bp_rp": colour,
        "teff": np.where(rng.random(ROWS) < 0.2, 9500 / (1 + 0.75 * colour), np.nan),
    }
    return Stars(
        ROWS,
        {name: values.astype(np.float32) for name, values in inputs.items()},
        status=np.int8(Status.NOT_A_NUMBER) * (rng.random(ROWS) < 0.05),
        flags=np.int32(Flag.ROUNDED_ID) * (rng.random(ROWS) < 0.05),
    )


def assert_same(found, expected):
    assert (expected.status == Status.OK).mean() > 0.3
    for name in ("status", "flags", "route", "star_type"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name))
    is_borderline = np.abs(expected.value("p_white_dwarf") - 0.6) < 0.35
    for column, values in zip(found.columns, found.values, strict=True):
        tolerance = np.where(is_borderline | ("density" in column.name), 1e-4, 1e-5)
        others = expected.value(column.name)
        is_close = np.isclose(values, others, tolerance, tolerance, equal_nan=True)
        assert is_close.all(), column.name


def test_small_blocks_give_the_answers_of_one(model, stars, monkeypatch):
    expected = model.predict(stars, extra=model.extras)
    monkeypatch.setattr(predictor, "_MOST_ROUTED_ROWS", 700)
    monkeypatch.setattr(predictor, "_MOST_FEATURE_VALUES", 4000)
    assert_same(model.predict(stars, extra=model.extras), expected)


def test_an_output_is_the_same_whichever_others_are_asked_for(model, stars):
    expected = model.predict(stars, extra=model.extras)
    for extra in ((), *((name,) for name in model.extras)):
        assert_same(model.predict(stars, extra=extra), expected)


def test_numpys_settings_are_left_as_they_were(model, stars):
    with np.errstate():
        np.setbufsize(4096)
        model.predict(stars)
        assert np.getbufsize() == 4096
