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

# Targets that the model falls short of, and the error in per cent that it reaches.
SHORTFALLS = {
    "cluster_hot_stars mass": 16.2,
    "cluster_hot_stars_known mass": 8.2,
    "giants_everything mass": 5.9,
}


@pytest.fixture(scope="module")
def training():
    return Training(shared("data/training"), measured.held_out_names())


@pytest.mark.parametrize(("tool", "checks"), [("score", 21), ("score_galaxy", 26)])
def test_benchmark_scores(tool, checks):
    done = subprocess.run(
        [sys.executable, shared(f"tools/{tool}.py")], capture_output=True, text=True
    )
    assert re.search(rf"^\d+ of {checks} targets met$", done.stdout, re.M), done.stderr
    for line in re.findall(r"^SHORT (.*)", done.stdout, re.M):
        name = line.partition(":")[0]
        assert name in SHORTFALLS, line
        figures = dict(re.findall(r"(error|inside|answered) ([\d.]+)%", line))
        assert float(figures["error"]) <= SHORTFALLS[name], line
        assert 50 <= float(figures["inside"]) <= 93, line
        assert float(figures["answered"]) >= 97, line


def test_the_shipped_model_was_fitted_to_no_benchmark_star(training):
    stars, removed = fitting_stars(training)
    expected = {
        "moya": 82,
        "debcat": 0,
        "cifuentes": 111,
        "apokasc": 1977,
        "apo_k2": 1200,
    }
    assert removed == {**expected, "sanghi": 19}
    assert not measured.is_listed(stars, training.excluded).any()
    for folder in ("", "galaxy/"):
        names = shared(f"data/benchmarks/{folder}never_train_on.txt")
        assert measured.read_names(names) <= training.excluded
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


def test_every_interval_holds_at_each_magnitude_and_precision(training):
    predictor = load_model().predictor
    trials = [
        cross_validation.simulated_trial(training, predictor, input_set, 100_000)
        for input_set in ("photometry", "prior")
    ]
    trial = pd.concat(trials, ignore_index=True)
    for bins in cross_validation.gaia_bins(trial).values():
        table = cross_validation.coverage(trial, predictor.stack.spec.output, bins)
        assert table.pop("stars").min() > 2000
        # The target is 63 to 73, and a sample this small has a point of noise.
        assert ((table >= 62) & (table <= 74)).all(axis=None), table.round(1)


@pytest.mark.parametrize(
    "input_set", ["photometry", "spectrum", "luminosity", "gravity"]
)
def test_intervals_and_probabilities_hold_on_fresh_simulated_stars(training, input_set):
    trial = cross_validation.simulated_trial(
        training, load_model().predictor, input_set, 30_000
    )
    for name in ("mass", "radius", "density", "age"):
        # Level 1 follows measured stars, and so departs a little from simulated ones.
        assert 58 < accuracy_of(trial[f"true_{name}"], trial, name).coverage < 75, name
    bins = cross_validation.reliability(trial)
    common = bins[bins["stars"] > 0.1 * len(trial)]
    np.testing.assert_allclose(common["right"], common["stated"], atol=0.05)
    assert np.average(
        bins["right"] - bins["stated"], weights=bins["stars"]
    ) == pytest.approx(0, abs=0.02)
