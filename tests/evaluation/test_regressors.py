import pandas as pd
import pytest

from stellar_dask.evaluation.reproduction.experiments import (
    RANDOM,
    LogLinear,
    paper_splits,
    top_tenth,
    torres,
)
from stellar_dask.inference.paper import ALL_INPUTS
from stellar_dask.training.metrics import accuracy
from stellar_dask.training.paper import (
    DRAWS,
    GENERALISATION_MEMBERS,
    STACK,
    Regressor,
    paper_stack,
    star_folds,
    with_draws,
)


def error_on(split, regressor):
    fitted = regressor.fit(with_draws(split.training, DRAWS, 1), 1)
    estimates = fitted.predict(split.test[list(ALL_INPUTS)].to_numpy())
    return accuracy(split.test[regressor.target], estimates).mae


@pytest.mark.parametrize(("target", "published"), [("mass", 0.049), ("radius", 0.048)])
def test_the_stacks_of_table_1(moya, target, published):
    found = error_on(paper_splits(moya)[RANDOM], paper_stack(target))
    assert found == pytest.approx(published, abs=0.005)


@pytest.mark.parametrize(("target", "published"), [("mass", 0.16), ("radius", 0.19)])
def test_the_stacks_of_table_2(moya, target, published):
    stack = Regressor(STACK, target, ALL_INPUTS, GENERALISATION_MEMBERS[target])
    found = error_on(paper_splits(moya)[top_tenth(target)], stack)
    assert found == pytest.approx(published, abs=0.05)


@pytest.mark.parametrize(
    ("target", "ends"),
    [("mass", [0.66, 1.49, 1.50, 2.31]), ("radius", [0.64, 2.98, 3.00, 8.35])],
)
def test_the_top_tenth_has_the_ranges_that_the_paper_states(moya, target, ends):
    split = paper_splits(moya)[top_tenth(target)]
    parts = (split.training[target], split.test[target])
    found = [end for part in parts for end in (part.min(), part.max())]
    assert found == pytest.approx(ends, abs=0.0051)


def test_no_star_straddles_two_folds(moya):
    draws = with_draws(paper_splits(moya)[RANDOM].training, DRAWS, 1)
    folds = list(star_folds(draws).split())
    assert len(folds) == 5
    for fitted, held_out in folds:
        assert draws.index[fitted].intersection(draws.index[held_out]).empty


def test_torres_on_the_sun():
    sun = pd.DataFrame({"teff": [5777.0], "logg": [4.438], "feh": [0.0]})
    assert torres(sun, "mass") == pytest.approx([1.051], abs=0.001)
    assert torres(sun, "radius") == pytest.approx([1.018], abs=0.001)


def test_the_refit_recovers_stefan_boltzmann(moya):
    stars = moya.assign(radius=moya["luminosity"] ** 0.5 * (5772 / moya["teff"]) ** 2)
    relation = LogLinear.fit(stars, "radius")
    assert relation.coefficients[1:] == pytest.approx([-2, 0.5, 0, 0], abs=1e-8)
    assert relation.predict(stars) == pytest.approx(stars["radius"])
