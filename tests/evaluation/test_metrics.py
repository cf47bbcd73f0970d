import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as reference

from stellar_dask.training.metrics import accuracy, confusion_matrix, recall

NAN = math.nan


def test_a_case_worked_on_paper():
    found = accuracy(
        reference=[1.0, 2.0, 4.0, NAN],
        estimate=[1.1, 1.0, NAN, 3.0],
        lower=[1.0, 0.5, NAN, 2.0],
        upper=[1.2, 1.5, NAN, 4.0],
    )
    assert (found.stars, found.answered) == (3, 2)
    assert found.mae == pytest.approx(0.55)
    assert found.mard == pytest.approx(30)
    assert found.mrd == pytest.approx(20)
    assert found.coverage == 50


def test_nothing_to_compare_gives_nan_and_no_warning():
    assert math.isnan(accuracy([1.0], [1.0]).coverage)
    unanswered = accuracy([1.0], [NAN])
    assert (unanswered.stars, unanswered.answered) == (1, 0)
    assert math.isnan(unanswered.mard)
    assert accuracy([], []).stars == 0


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(st.lists(st.tuples(st.floats(0.01, 100), st.floats(0.01, 100)), min_size=1))
def test_errors_agree_with_scikit_learn(pairs):
    truth, value = np.array(pairs).T
    found = accuracy(truth, value)
    assert found.mae == pytest.approx(reference.mean_absolute_error(truth, value))
    relative = reference.mean_absolute_percentage_error(truth, value)
    assert found.mard == pytest.approx(100 * relative)


def test_an_unanswered_star_counts_against_recall():
    confusion = confusion_matrix(
        ["a", "a", "a", "a", "b", None],
        ["a", "a", "b", None, "b", "a"],
        ["a", "b", "c"],
    )
    assert list(confusion.columns) == ["a", "b", "c", "unanswered"]
    assert confusion.to_numpy().tolist() == [[2, 1, 0, 1], [0, 1, 0, 0], [0, 0, 0, 0]]
    np.testing.assert_array_equal(recall(confusion), [50, 100, NAN])
