"""How well the default recipe does on stars that it was not fitted to."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from stellar_dask.inference.blend import TERMS
from stellar_dask.inference.model import Predictor
from stellar_dask.inference.triage import Evidence
from stellar_dask.schema import INTERVAL_ENDS, StarType
from stellar_dask.training import measured, star_names
from stellar_dask.training.blending import FOLDS, folds_of
from stellar_dask.training.default_recipe import Training, load_physics
from stellar_dask.training.examples import estimates_of
from stellar_dask.training.metrics import Accuracy, accuracy
from stellar_dask.training.moya import paper_stars
from stellar_dask.training.refit import Refits
from stellar_dask.training.simulation.observing import catalogue, placed
from stellar_dask.training.simulation.physics import Nature
from stellar_dask.training.simulation.population import population

NETWORK_ALONE = TERMS


def cross_validate(
    refits: Refits,
    stars: pd.DataFrame,
    without: Collection[str] = (),
) -> pd.DataFrame:
    """Estimates by the luminosity route, each fitted without the star's system."""
    fold = folds_of(stars, seed=0)
    parts = []
    for number in range(FOLDS):
        held_out = stars[fold == number]
        is_kept = ~refits.stars["system"].isin(held_out["system"])
        predictor = refits.predictor(is_kept, without, [Evidence.LUMINOSITY])
        parts.append(estimates_of(predictor, held_out))
    return pd.concat(parts).loc[stars.index]


def paper_sample(training: Training) -> pd.DataFrame:
    """The paper's 645 stars, with its four inputs and their errors."""
    stars = paper_stars(training.folder)
    return stars.assign(system=star_names.system_of(stars["star"]))


def debcat_sample(training: Training) -> pd.DataFrame:
    """DEBCat's stars with temperature, luminosity and any [Fe/H], but no gravity."""
    return measured.debcat_stars(training.folder).assign(logg=np.nan)


def accuracy_of(truth: pd.Series, estimates: pd.DataFrame, quantity: str) -> Accuracy:
    return accuracy(truth, *(estimates[quantity + end] for end in INTERVAL_ENDS))


def simulated_trial(
    training: Training, predictor: Predictor, evidence: Evidence, size: int
) -> pd.DataFrame:
    """Estimates for fresh simulated stars, beside their true values and types."""
    rng = np.random.default_rng([training.seed, evidence, size])
    physics = load_physics(training)
    stars = placed(physics, population(physics, size, rng), rng)
    inputs = pd.DataFrame(catalogue(evidence, stars, rng))
    trial = estimates_of(predictor, inputs, offset_mas=0).assign(
        true_mass=10 ** stars["log_mass"],
        true_radius=10 ** stars["log_radius"],
        true_type=stars["star_type"].map({kind.value: kind.word for kind in StarType}),
    )
    return trial[(stars["nature"] == Nature.ORDINARY) & (trial["status"] == "ok")]


def reliability(trial: pd.DataFrame) -> pd.DataFrame:
    """How often the most probable type is right, by its stated probability."""
    stated = trial[[f"p_{kind.word}" for kind in StarType]].max(axis="columns")
    is_right = trial["star_type"].astype(str) == trial["true_type"]
    table = pd.DataFrame({"stated": stated, "right": is_right})
    groups = table.groupby(pd.cut(stated, [0, 0.6, 0.8, 0.95, 1.001]), observed=True)
    return groups.mean().assign(stars=groups.size())
