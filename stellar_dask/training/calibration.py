"""Fit the relations, and level 1, to measured stars."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.linear_model import BayesianRidge, Ridge
from sklearn.model_selection import GroupKFold
from sklearn.svm import SVR

from stellar_dask.batches import Floats
from stellar_dask.inference import blend
from stellar_dask.inference.arrays import Values
from stellar_dask.inference.blend import Members, Relations
from stellar_dask.inference.kernel import Kernel
from stellar_dask.inference.stack import Stack
from stellar_dask.inference.triage import Evidence
from stellar_dask.training.calibration_set import DRAWS, Examples, ask_networks, augment
from stellar_dask.training.measured import QUANTITIES

Ridges = Callable[[], BayesianRidge]

FOLDS = 5
_USUAL_WEIGHT = 0.2
_OUTLIER_SIGMAS = 1.3
_FEWEST_STARS = 5


def zero_weights(evidence: Evidence) -> Floats:
    """Level 1 that leaves the network's answer alone."""
    is_photometry = evidence is Evidence.PHOTOMETRY
    count = blend.PHOTOMETRY_TERMS if is_photometry else len(blend.TERMS)
    return np.zeros((2, count, blend.REGIONS), np.float32)


def folds_of(stars: pd.DataFrame, seed: int) -> pd.Series:
    """A fold for each star, the same for all stars of a system."""
    fold = pd.Series(0, stars.index)
    splitter = GroupKFold(FOLDS, shuffle=True, random_state=seed)
    for number, (_, held_out) in enumerate(
        splitter.split(stars, groups=stars["system"])
    ):
        fold.iloc[held_out] = number
    return fold


def fit_blend(
    stack: Stack,
    stars: pd.DataFrame,
    examples: Mapping[Evidence, Examples],
    seed: int,
    without: Collection[str] = (),
) -> Stack:
    """The stack with relations and weights from `stars` alone.

    Level 1 meets each star through relations that were fitted without it. The terms
    named in `without` get no weight, which shows what they add.
    """
    fold = folds_of(stars, seed)
    draws = augment(stars, QUANTITIES, DRAWS, np.random.default_rng(seed))
    published = ask_networks(stack, stars.assign(is_computed=False, is_drawn=False))
    precise = published[Evidence.LUMINOSITY]
    precise = precise.rows(precise.members.kernel_weight > 0.5)

    def relations_from(kept: pd.Index) -> Relations:
        return Relations(
            fit_polynomials(draws[draws.index.isin(kept)]),
            to_kernel(fit_kernel(precise.rows(np.isin(precise.star, kept)))),
        )

    held_out = [relations_from(fold.index[fold != number]) for number in range(FOLDS)]
    weights = {evidence: zero_weights(evidence) for evidence in Evidence}
    for evidence, all_rows in examples.items():
        rows = all_rows.rows(np.isin(all_rows.star, stars.index))
        row_fold = fold[rows.star].to_numpy()
        design = np.empty((len(row_fold), weights[evidence][0].size), np.float32)
        for number, relations in enumerate(held_out):
            members = rows.rows(row_fold == number).members
            design[row_fold == number] = _design(members, relations, evidence)
        is_open = _open_weights(evidence, without)
        start = _starting_weights(evidence) * is_open
        errors = _network_errors(rows) - start.reshape(2, -1) @ design.T
        change = _fit_weights(design * is_open.ravel(), rows, errors, _firm_ridge)
        weights[evidence] = start + change
    return replace(stack, relations=relations_from(fold.index), weights=weights)


def refine_blend(stack: Stack, examples: Mapping[Evidence, Examples]) -> Stack:
    """Move level 1 towards further stars; where there are none it stays as it is."""
    weights = dict(stack.weights)
    for evidence, rows in examples.items():
        if len(np.unique(rows.star)) >= _FEWEST_STARS:
            errors = _network_errors(rows) - stack.blend(evidence)(rows.members)
            design = _design(rows.members, stack.relations, evidence)
            change = _fit_weights(design, rows, errors, _free_ridge)
            weights[evidence] = weights[evidence] + change
    return replace(stack, weights=weights)


def fit_kernel(stars: Examples) -> SVR:
    """On the published values: draws would multiply the support vectors."""
    regression = SVR(C=0.1, epsilon=0.005, gamma=1)
    correction = stars.truth[0] - stars.members.track_log_mass
    return regression.fit(stars.members.kernel_points.T, correction)


def to_kernel(regression: SVR) -> Kernel:
    coefficients = np.append(regression.dual_coef_, regression.intercept_)
    vectors = regression.support_vectors_
    return Kernel(vectors.astype(np.float32), coefficients.astype(np.float32))


def fit_polynomials(stars: pd.DataFrame) -> Floats:
    """Log mass as polynomials in temperature, luminosity and [Fe/H]."""
    # An error bar may reach below zero.
    stars = stars[(stars[["mass", "radius", "luminosity"]] > 0).all(axis="columns")]
    log_mass, log_radius, log_teff, log_luminosity = np.log10(
        stars[["mass", "radius", "teff", "luminosity"]].to_numpy(float).T
    )
    feh = stars["feh"].fillna(0).clip(-1, 0.5).to_numpy()
    polynomial = blend.relation_terms(log_teff, log_luminosity, feh).T.astype(float)
    relations = []
    for share in blend.SERVES @ blend.region_shares(log_mass, log_radius):
        x, y, weight = polynomial[share > 0], log_mass[share > 0], share[share > 0]
        ridge = Ridge(alpha=0.03, fit_intercept=False).fit(x, y, weight)
        for _ in range(2):
            ridge.fit(x, y, weight * _huber((y - ridge.predict(x)) / 0.03))
        relations.append(ridge.coef_)
    return np.array(relations, np.float32)


def _starting_weights(evidence: Evidence) -> Floats:
    """The ridge's prior mean: the network's answer, or the kernel's where it speaks."""
    weights = zero_weights(evidence)
    if evidence is Evidence.LUMINOSITY:
        mass, radius = map(blend.TERMS.index, ("kernel", "kernel radius"))
        weights[0, mass], weights[1, mass], weights[1, radius] = 1, 0.5, 1
    return weights


def _open_weights(evidence: Evidence, without: Collection[str]) -> Values:
    """Which weights the published samples are fit to set, by term and region."""
    is_open = np.ones(zero_weights(evidence).shape[1:], bool)
    is_open[np.isin(blend.TERMS[: len(is_open)], list(without))] = False
    # Giants were picked for their light masses or their eclipses. That would bias the
    # heavier giants, and any giant of which only the photometry is known.
    is_open[:, blend.OTHER_GIANTS] = False
    is_open[:, blend.RED_GIANTS] &= evidence is not Evidence.PHOTOMETRY
    return is_open


def _firm_ridge() -> BayesianRidge:
    """A ridge that expects small weights, since every sample has a bias of its own."""
    firmness = 1e4
    return BayesianRidge(
        fit_intercept=False, lambda_1=firmness, lambda_2=firmness * _USUAL_WEIGHT**2
    )


def _free_ridge() -> BayesianRidge:
    """A ridge that learns from the stars how large the weights should be."""
    return BayesianRidge(fit_intercept=False)


def _network_errors(rows: Examples) -> Values:
    errors: Values = rows.truth - [rows.members.log_mass, rows.members.log_radius]
    return errors


def _design(members: Members, relations: Relations, evidence: Evidence) -> Floats:
    """A column for each term in each region."""
    shares = blend.region_shares(members.log_mass, members.log_radius)
    terms = blend.terms(members, shares, relations, zero_weights(evidence).shape[1])
    return np.vstack([shares * term for term in terms], dtype=np.float32).T


def _fit_weights(
    design: Floats, rows: Examples, errors: Values, ridge: Ridges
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
    return weights.reshape(2, -1, blend.REGIONS)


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
