"""The shipped model against measured stars, at the levels that it reaches."""

import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from stellar_dask.inference.model import load_model
from stellar_dask.training import cross_validation, measured
from stellar_dask.training.calibration_set import estimates_of
from stellar_dask.training.cross_validation import (
    Refits,
    accuracy_of,
    cross_validate,
    refit_without,
)
from stellar_dask.training.recipe import Training, fitting_stars
from tests.support import shared

# Targets that the model falls short of, and the mean error in per cent that it reaches.
SHORTFALLS = {"m_dwarfs mass": 5.6}


@pytest.fixture(scope="module")
def training():
    excluded = measured.read_names(shared("data/benchmarks/never_train_on.txt"))
    return Training(shared("data/training"), excluded)


def test_benchmark_scores():
    done = subprocess.run(
        [sys.executable, shared("tools/score.py")], capture_output=True, text=True
    )
    assert re.search(r"^\d+ of 21 targets met$", done.stdout, re.M), done.stderr
    for line in re.findall(r"^SHORT (.*)", done.stdout, re.M):
        name = line.partition(":")[0]
        assert name in SHORTFALLS, line
        error, _, inside, answered = map(float, re.findall(r"([\d.]+)%", line))
        assert error <= SHORTFALLS[name], line
        assert 55 <= inside <= 90, line
        assert answered >= 97, line


def test_the_shipped_model_was_fitted_to_no_benchmark_star(training):
    stars, removed = fitting_stars(training)
    expected = {"moya": 82, "debcat": 0, "cifuentes": 111, "apokasc": 1708, "apo_k2": 0}
    assert removed == {**expected, "sanghi": 19}
    assert not measured.is_listed(stars, training.excluded).any()
    card = load_model().card
    assert card["excluded"]["removed"] == removed
    assert card["excluded"]["names_sha256"] == measured.fingerprint(training.excluded)
    assert (card["seed"], card["effort"]) == (training.seed, training.effort)


def test_the_recipe_still_gives_the_shipped_level_1(training):
    refits = Refits.of(training)
    again = refits.predictor(pd.Series(True, refits.stars.index)).stack
    for name, weights in load_model().predictor.stack.arrays.items():
        if name.endswith("/weights"):
            np.testing.assert_allclose(again.arrays[name], weights, atol=0.02)


def test_cross_validation_on_the_papers_stars(training):
    stars = cross_validation.paper_sample(training)
    found = cross_validate(Refits.of(training), stars)
    mass, radius = (accuracy_of(stars[q], found, q) for q in ("mass", "radius"))
    assert mass.stars == 645
    assert mass.answered >= 640
    assert mass.mard <= 3.8
    assert radius.mard <= 1.9
    assert 60 < mass.coverage < 90


def test_a_refit_learns_nothing_from_the_stars_left_out(training):
    test_stars = cross_validation.paper_sample(training)[::2]
    refit = refit_without(test_stars, training.folder)
    seen, unseen = (
        accuracy_of(
            test_stars["mass"], estimates_of(predictor, test_stars), "mass"
        ).mard
        for predictor in (load_model().predictor, refit)
    )
    assert seen + 0.3 < unseen < 4.5


def test_eclipsing_binaries_left_out_of_training(training):
    stars = cross_validation.debcat_sample(training)
    mass = accuracy_of(
        stars["mass"], cross_validate(Refits.of(training), stars), "mass"
    )
    assert stars["mass"].min() < 0.11
    assert stars["mass"].max() > 27
    assert mass.answered > 0.97 * mass.stars
    assert mass.mard <= 8.5


@pytest.mark.parametrize("input_set", load_model().predictor.stack.spec.input_sets)
def test_intervals_and_probabilities_hold_on_fresh_simulated_stars(training, input_set):
    trial = cross_validation.simulated_trial(
        training, load_model().predictor, input_set, 40_000
    )
    for quantity in ("mass", "radius"):
        assert (
            62 < accuracy_of(trial[f"true_{quantity}"], trial, quantity).coverage < 86
        )
    bins = cross_validation.reliability(trial)
    np.testing.assert_allclose(bins["right"], bins["stated"], atol=0.07)
