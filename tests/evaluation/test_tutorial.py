import math
import re

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime

from stellar_dask.evaluation.reproduction import tutorial
from stellar_dask.evaluation.reproduction.tutorial import (
    COLOURS,
    INPUTS,
    TYPES,
    TutorialNetwork,
    error_gradient,
    merged_colour,
    printed_network,
    scaled_inputs,
)


@pytest.fixture(scope="module")
def stars(data_dir):
    return pd.read_csv(data_dir / "Stars.csv")


def flat(network):
    return np.concatenate([network.hidden.ravel(), network.output.ravel()])


def test_the_printed_weights_give_the_worked_example():
    inputs = scaled_inputs(pd.DataFrame([tutorial.WORKED_EXAMPLE]))
    per_cent = 100 * printed_network().probabilities(inputs)[0]
    assert per_cent == pytest.approx([1.3, 81.1, 0.2, 7.3, 8.2, 1.9], abs=0.2)


def test_seventeen_spellings_become_the_eleven_colours(stars):
    assert stars["Color"].nunique() == 17
    assert set(stars["Color"].map(merged_colour)) == set(COLOURS)
    assert len(COLOURS) == 11


def test_each_of_the_22_inputs_spans_minus_one_to_one(stars):
    inputs = scaled_inputs(stars)
    assert inputs.min(axis=0) == pytest.approx([-1] * 22)
    assert inputs.max(axis=0) == pytest.approx([1] * 22)


def test_the_split_is_144_48_48_with_no_star_twice(stars):
    parts = tutorial.split_stars(stars, np.random.default_rng(0))
    assert list(map(len, parts)) == [144, 48, 48]
    assert pd.concat(parts).index.is_unique


def test_the_gradient_matches_finite_differences():
    random = np.random.default_rng(0)
    inputs, targets = random.uniform(-1, 1, (12, 22)), np.eye(6)[np.arange(12) % 6]
    network = TutorialNetwork(
        random.normal(0, 0.3, (23, 3)), random.normal(0, 1, (4, 6))
    )

    def error(weights):
        moved = TutorialNetwork(weights[:69].reshape(23, 3), weights[69:].reshape(4, 6))
        return moved.error(inputs, targets)

    slope = error_gradient(network, inputs, targets)
    assert slope == pytest.approx(approx_fprime(flat(network), error), abs=1e-6)


def test_our_l1_weight_is_the_one_that_balances_the_printed_network(stars):
    network = printed_network()
    slope = error_gradient(network, scaled_inputs(stars), np.eye(6)[stars["Type"]])
    weights = flat(network)
    pull = -(slope * np.sign(weights))[np.abs(weights) > 0.5]
    assert np.median(pull) == pytest.approx(tutorial.L1_WEIGHT, rel=0.1)


def test_the_expression_computes_what_the_network_does(stars):
    network = printed_network()
    for _, star in stars[::20].iterrows():
        is_true = {merged_colour(star["Color"]), star["Spectral_Class"]}
        names = {
            re.sub(r"\W", "_", name): star.get(name, float(name in is_true))
            for name in INPUTS
        }
        exec(network.expression(), {"exp": math.exp, "tanh": math.tanh}, names)
        found = [names["p_" + name.replace(" ", "_")] for name in TYPES]
        expected = network.probabilities(scaled_inputs(pd.DataFrame([star])))[0]
        assert found == pytest.approx(expected, abs=1e-5)


def test_the_median_of_twenty_splits_is_at_least_47_of_48(stars):
    result = tutorial.run_tutorial(stars, 1, 20, map)
    splits, orders = result.split_table(), result.order_table()
    assert splits["tested"].tolist() == [48] * 20
    assert splits["right"].median() >= 47
    (chosen,) = orders[orders["chosen"]].itertuples()
    assert chosen.selection_error == orders["selection_error"].min()
    assert chosen.neurons > 2
    assert np.trace(result.printed_confusion) == 240
