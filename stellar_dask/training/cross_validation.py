"""The default recipe on stars that it was not fitted to.

The networks are kept, since no measured star enters the simulation. The relations
and level 1, which do see those stars, are fitted again.
"""

import functools
import os
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from stellar_dask.inference.model import Predictor, load_model
from stellar_dask.inference.stack.predictor import StackPredictor
from stellar_dask.schema import INTERVAL_ENDS, StarType
from stellar_dask.training import measured
from stellar_dask.training.calibration import FOLDS, fit_level_1, folds_of
from stellar_dask.training.calibration_set import estimates_of
from stellar_dask.training.measured import name_key, paper_stars
from stellar_dask.training.metrics import Accuracy, accuracy
from stellar_dask.training.recipe import (
    Training,
    fitting_stars,
    load_galaxy,
    measured_sets,
)
from stellar_dask.training.simulation.observing import HIDDEN, observe
from stellar_dask.training.simulation.sampling import evened, resampled
from stellar_dask.training.sources import data_folder
from stellar_dask.training.training_set import simulated_rows


def refit_without(
    test_stars: pd.DataFrame, data_dir: str | os.PathLike[str] | None = None
) -> StackPredictor:
    """Leave out the rows of `measured.paper_stars` that are given."""
    refits = Refits.of(Training(data_folder(data_dir)))
    # By key, since a few are in APOKASC too, under another spelling.
    keys = test_stars["star"].map(name_key)
    return refits.predictor(~refits.stars["star"].map(name_key).isin(keys))


class Refits:
    """The measured stars, shown once to the shipped networks, to be fitted in parts."""

    def __init__(self, training: Training) -> None:
        shipped = load_model().predictor
        assert isinstance(shipped, StackPredictor)
        self._stack = shipped.stack
        self._seed = training.seed
        self.stars, _ = fitting_stars(training)
        self._sets = measured_sets(training, self._stack, self.stars)

    @staticmethod
    @functools.lru_cache(maxsize=1)
    def of(training: Training) -> "Refits":
        return Refits(training)

    def predictor(
        self,
        is_kept: pd.Series,
        without: Collection[str] = (),
        input_sets: Collection[str] | None = None,
    ) -> StackPredictor:
        """Fitted on the stars kept, with no weight for the terms named in `without`.

        Input sets that are not asked for get no level 1, which saves time.
        """
        sets = {name: self._sets[name] for name in input_sets or self._sets}
        with threadpool_limits(1):
            stars = self.stars[is_kept]
            return StackPredictor(
                fit_level_1(self._stack, stars, sets, self._seed, without)
            )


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
        predictor = refits.predictor(is_kept, without, ["luminosity"])
        parts.append(estimates_of(predictor, held_out))
    return pd.concat(parts).loc[stars.index]


def paper_sample(training: Training) -> pd.DataFrame:
    """The paper's 645 stars, with its four inputs and their errors."""
    stars = paper_stars(training.folder)
    return stars.assign(system=measured.system_of(stars["star"]))


def debcat_sample(training: Training) -> pd.DataFrame:
    """DEBCat's stars with temperature, luminosity and any [Fe/H], but no gravity."""
    return measured.debcat_stars(training.folder).assign(logg=np.nan)


def accuracy_of(truth: pd.Series, estimates: pd.DataFrame, quantity: str) -> Accuracy:
    return accuracy(truth, *(estimates[quantity + end] for end in INTERVAL_ENDS))


def simulated_trial(
    training: Training, predictor: Predictor, input_set: str, size: int
) -> pd.DataFrame:
    """Inputs, answers and `true_` values for fresh simulated stars that are answered.

    They are evened out in what is observed, so that each G and each precision has some.
    """
    rng = np.random.default_rng([training.seed, size])
    galaxy = load_galaxy(replace(training, seed=training.seed + 1))
    stars = simulated_rows(galaxy, input_set, 2 * size, rng)
    seen = observe(galaxy, stars, HIDDEN[input_set], rng)
    inputs = pd.DataFrame(seen.inputs)
    if "parallax" in inputs:
        snr = np.arcsinh(inputs["parallax"] / inputs["parallax_error"]).to_numpy()
        plane = inputs["phot_g_mean_mag"].to_numpy(), 2 * snr
    else:
        size_dex = (
            np.log10(inputs["luminosity"]) if "luminosity" in inputs else inputs["logg"]
        )
        plane = np.log10(inputs["teff"].to_numpy()) / 0.025, size_dex.to_numpy() / 0.2
    truth = pd.DataFrame(
        {
            f"true_{output.column}": 10 ** seen.truth[output.head]
            if output.is_log
            else seen.truth[output.head]
            for output in galaxy.stack.spec.outputs
            if output.head
        }
    )
    truth["true_type"] = pd.Series(seen.truth["star_type"]).map(
        {k.value: k.word for k in StarType}
    )
    rows = resampled(evened(seen.weight, (plane, 0.85)), size, rng)
    table = inputs.join(truth).iloc[rows].reset_index(drop=True)
    trial = table.join(estimates_of(predictor, table, 0, predictor.extras))
    return trial[(trial["status"] == "ok") & trial["true_mass"].notna()]


def coverage(
    trial: pd.DataFrame, columns: Collection[str], by: pd.Series
) -> pd.DataFrame:
    """Per cent of true values inside each output's interval, in each group."""
    inside = {
        name: trial[f"true_{name}"]
        .between(trial[f"{name}_lower"], trial[f"{name}_upper"])
        .where(trial[[name, f"true_{name}"]].notna().all(axis="columns"))
        .astype(float)
        for name in columns
    }
    groups = pd.DataFrame(inside).groupby(by, observed=True)
    return (100 * groups.mean()).assign(stars=groups.size())


def gaia_bins(trial: pd.DataFrame) -> dict[str, pd.Series]:
    snr = trial["parallax"] / trial["parallax_error"]
    return {
        "G": pd.cut(trial["phot_g_mean_mag"], [2, 10, 13, 15, 17, 18, 19, 20, 22]),
        "Parallax over error": pd.cut(snr, [-np.inf, 0, 2, 5, 10, 30, 100, np.inf]),
    }


def reliability(trial: pd.DataFrame) -> pd.DataFrame:
    """How often the most probable type is right, by its stated probability."""
    stated = trial[[f"p_{kind.word}" for kind in StarType]].max(axis="columns")
    is_right = trial["star_type"].astype(str) == trial["true_type"]
    table = pd.DataFrame({"stated": stated, "right": is_right})
    groups = table.groupby(pd.cut(stated, [0, 0.6, 0.8, 0.95, 1.001]), observed=True)
    return groups.mean().assign(stars=groups.size())
