"""Fit the relations, and level 1, to measured stars."""

from collections.abc import Callable, Collection, Mapping

import numpy as np
import pandas as pd
from sklearn.linear_model import BayesianRidge, Ridge
from sklearn.model_selection import GroupKFold
from sklearn.svm import SVR

from stellar_dask.batches import Floats
from stellar_dask.inference.arrays import Values
from stellar_dask.inference.formulas import level1
from stellar_dask.inference.stack.block import Block, Stack
from stellar_dask.training.calibration_set import (
    DRAWS,
    CalibrationSet,
    augment,
    level_0,
)
from stellar_dask.training.measured import QUANTITIES

Ridges = Callable[[], BayesianRidge]
CalibrationSets = Mapping[str, CalibrationSet]

FOLDS = 5
_USUAL_WEIGHT = 0.2
_OUTLIER_SIGMAS = 1.3
_FEWEST_STARS = 5


def folds_of(stars: pd.DataFrame, seed: int) -> pd.Series:
    """A fold for each star, the same for all stars of a system."""
    fold = pd.Series(0, stars.index)
    splitter = GroupKFold(FOLDS, shuffle=True, random_state=seed)
    for number, (_, held_out) in enumerate(
        splitter.split(stars, groups=stars["system"])
    ):
        fold.iloc[held_out] = number
    return fold


def networks_alone(stack: Stack) -> Stack:
    """The stack with no weight in level 1."""
    weights = {n: 0 * a for n, a in stack.arrays.items() if n.endswith("/weights")}
    return stack.with_arrays(weights)


def fit_level_1(
    stack: Stack,
    stars: pd.DataFrame,
    sets: CalibrationSets,
    seed: int,
    without: Collection[str] = (),
) -> Stack:
    """The stack with relations and weights from `stars` alone.

    Level 1 meets each star through relations that were fitted without it. The terms
    named in `without` get no weight, which shows what they add.
    """
    fold = folds_of(stars, seed)
    draws = augment(stars, QUANTITIES, DRAWS, np.random.default_rng(seed))
    precise = level_0(stack, stars.assign(is_computed=False, is_drawn=False))[
        "luminosity"
    ]
    precise = precise.rows(precise.block["kernel_weight"] > 0.5)

    def fitted_to(kept: pd.Index) -> Stack:
        relations = fit_relations(stack, draws[draws.index.isin(kept)])
        regression = fit_kernel(precise.rows(np.isin(precise.star, kept)))
        return stack.with_arrays({"relations": relations, **kernel_arrays(regression)})

    held_out = [fitted_to(fold.index[fold != number]) for number in range(FOLDS)]
    weights = {}
    for name, all_rows in sets.items():
        rows = all_rows.rows(np.isin(all_rows.star, stars.index))
        row_fold = fold[rows.star].to_numpy()
        start, is_open = _prior(stack, name, without)
        design = np.empty((len(row_fold), is_open.size), np.float32)
        for number, others in enumerate(held_out):
            block = rows.rows(row_fold == number).block
            design[row_fold == number] = _design(block.with_stack(others))
        errors = _network_errors(rows) - start.reshape(2, -1) @ design.T
        change = _fit_weights(design * is_open.ravel(), rows, errors, _firm_ridge)
        weights[f"{name}/weights"] = start + change.reshape(start.shape)
    return networks_alone(fitted_to(fold.index)).with_arrays(weights)


def refine_level_1(stack: Stack, sets: CalibrationSets) -> Stack:
    """Move level 1 towards further stars; where there are none it stays as it is."""
    weights = {}
    for name, rows in sets.items():
        if len(np.unique(rows.star)) >= _FEWEST_STARS:
            block, before = (
                rows.block.with_stack(stack),
                stack.arrays[f"{name}/weights"],
            )
            errors = _network_errors(rows) - block["correction"]
            change = _fit_weights(_design(block), rows, errors, _free_ridge)
            weights[f"{name}/weights"] = before + change.reshape(before.shape)
    return stack.with_arrays(weights)


def fit_kernel(stars: CalibrationSet) -> SVR:
    """On the published values: draws would multiply the support vectors."""
    regression = SVR(C=0.1, epsilon=0.005, gamma=1)
    correction = stars.truth[0] - stars.block["track_log_mass"]
    return regression.fit(stars.block["kernel_points"].T, correction)


def kernel_arrays(regression: SVR) -> dict[str, Floats]:
    coefficients = np.append(regression.dual_coef_, regression.intercept_)
    return {
        "kernel/vectors": regression.support_vectors_.astype(np.float32),
        "kernel/coefficients": coefficients.astype(np.float32),
    }


def fit_relations(stack: Stack, stars: pd.DataFrame) -> Floats:
    """Log mass as polynomials in temperature, luminosity and [Fe/H]."""
    # An error bar may reach below zero.
    stars = stars[(stars[["mass", "radius", "luminosity"]] > 0).all(axis="columns")]
    position = np.log10(stars[["mass", "radius", "teff", "luminosity"]].to_numpy("f").T)
    known = {"hr_position": position, "feh": stars["feh"].to_numpy("f")}
    block = Block(stack, len(stars), known)
    polynomial, relations = block["relation_terms"].T.astype(float), []
    for share in block["relation_shares"]:
        x, y, weight = polynomial[share > 0], position[0, share > 0], share[share > 0]
        ridge = Ridge(alpha=0.03, fit_intercept=False).fit(x, y, weight)
        for _ in range(2):
            ridge.fit(x, y, weight * _huber((y - ridge.predict(x)) / 0.03))
        relations.append(ridge.coef_)
    return np.array(relations, np.float32)


def _prior(stack: Stack, name: str, without: Collection[str]) -> tuple[Floats, Values]:
    """The ridge's prior mean, and which weights the published samples may set.

    The mean is the network's answer, or the kernel's where that applies.
    """
    terms = list(stack.spec.input_sets[name].terms)
    start = np.zeros_like(stack.arrays[f"{name}/weights"])
    if name == "luminosity":
        mass, radius = map(terms.index, ("kernel_term", "kernel_radius_term"))
        start[0, mass], start[1, mass], start[1, radius] = 1, 0.5, 1
    is_open = np.ones(start.shape[1:], bool)
    is_open[np.isin(terms, list(without))] = False
    # Giants were picked for their light masses or their eclipses. That would bias the
    # heavier giants, and any giant whose gravity or luminosity is not known.
    is_open[:, level1.OTHER_GIANTS :] = False
    is_open[:, level1.RED_GIANTS] &= name not in ("photometry", "gravity")
    return start * is_open, is_open


def _firm_ridge() -> BayesianRidge:
    """A ridge that expects small weights, since every sample has a bias of its own."""
    firmness = 1e4
    return BayesianRidge(
        fit_intercept=False, lambda_1=firmness, lambda_2=firmness * _USUAL_WEIGHT**2
    )


def _free_ridge() -> BayesianRidge:
    """A ridge that learns from the stars how large the weights should be."""
    return BayesianRidge(fit_intercept=False)


def _network_errors(rows: CalibrationSet) -> Values:
    errors: Values = rows.truth - rows.block["hr_position"][:2]
    return errors


def _design(block: Block) -> Floats:
    """A column for each term in each region."""
    terms = block.stack.spec.input_sets[block.input_set].terms
    return np.vstack([block["shares"] * block[term] for term in terms], dtype="f").T


def _fit_weights(
    design: Floats, rows: CalibrationSet, errors: Values, ridge: Ridges
) -> Floats:
    """Bayesian ridges for mass and radius, in which each star counts once."""
    _, star, copies = np.unique(rows.star, return_inverse=True, return_counts=True)
    weights = np.zeros((2, design.shape[1]), np.float32)
    for quantity, (error, variance) in enumerate(
        zip(errors, rows.variance, strict=True)
    ):
        usable = np.isfinite(error * variance)
        if len(np.unique(star[usable])) >= _FEWEST_STARS and design[usable].any():
            sigma = np.sqrt(variance[usable])
            x, y = design[usable] / sigma[:, np.newaxis], error[usable] / sigma
            weights[quantity] = _robust_ridge(x, y, 1 / copies[star[usable]], ridge())
    return weights


def _robust_ridge(x: Values, y: Values, weight: Values, ridge: BayesianRidge) -> Values:
    is_used = np.abs(x).max(axis=0) > 0
    x, coefficients = x[:, is_used], np.zeros(x.shape[1])
    residual = y - np.median(y)
    for _ in range(2):
        ridge.fit(x, y, weight * _huber(residual))
        residual = y - ridge.predict(x)
    coefficients[is_used] = ridge.coef_
    return coefficients


def _huber(sigmas: Values) -> Values:
    """Weights that keep a few odd stars from steering a fit."""
    weight: Values = _OUTLIER_SIGMAS / np.fmax(np.abs(sigmas), _OUTLIER_SIGMAS)
    return weight
