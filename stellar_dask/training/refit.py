"""The shipped model as it would be had it never seen some stars.

The networks are kept: no star of Moya's table or of DEBCat enters the simulation.
The relations and level 1, which do see those stars, are fitted again.
"""

import functools
import os
from collections.abc import Collection

import pandas as pd
from threadpoolctl import threadpool_limits

from stellar_dask.inference.default import DefaultPredictor
from stellar_dask.inference.model_file import load_model
from stellar_dask.inference.stack import Stack
from stellar_dask.inference.triage import Evidence
from stellar_dask.training.blending import fit_blend
from stellar_dask.training.default_recipe import (
    Training,
    fitting_stars,
    measured_examples,
)
from stellar_dask.training.examples import Examples
from stellar_dask.training.sources import data_folder
from stellar_dask.training.star_names import name_key


def refit_without(
    test_stars: pd.DataFrame, data_dir: str | os.PathLike[str] | None = None
) -> DefaultPredictor:
    """Leave out the rows of `moya.paper_stars` that are given."""
    refits = Refits.of(Training(data_folder(data_dir)))
    # By key, since a few are in APOKASC too, under another spelling.
    keys = test_stars["star"].map(name_key)
    return refits.predictor(~refits.stars["star"].map(name_key).isin(keys))


class Refits:
    """The measured stars, shown once to the shipped networks, to be fitted in parts."""

    def __init__(self, training: Training) -> None:
        shipped = load_model().predictor
        assert isinstance(shipped, DefaultPredictor)
        self._stack: Stack = shipped.stack
        self._seed = training.seed
        self.stars, _ = fitting_stars(training)
        self._examples: dict[Evidence, Examples] = measured_examples(
            training, self._stack, self.stars
        )

    @staticmethod
    @functools.lru_cache(maxsize=1)
    def of(training: Training) -> "Refits":
        return Refits(training)

    def predictor(
        self,
        is_kept: pd.Series,
        without: Collection[str] = (),
        evidence: Collection[Evidence] = tuple(Evidence),
    ) -> DefaultPredictor:
        """Fitted on the stars kept, with no weight for the terms named in `without`.

        Kinds of evidence that are not asked for get no level 1, which saves time.
        """
        examples = {kind: self._examples[kind] for kind in evidence}
        with threadpool_limits(1):
            stars = self.stars[is_kept]
            return DefaultPredictor(
                fit_blend(self._stack, stars, examples, self._seed, without)
            )
