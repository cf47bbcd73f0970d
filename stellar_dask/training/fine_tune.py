"""Fit level 1 of a model to the user's own measured stars."""

import hashlib
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from stellar_dask.callbacks import Log
from stellar_dask.catalogs.layout import ReadOptions
from stellar_dask.errors import InputError, SettingsError
from stellar_dask.inference.model import Model, stack_model_bytes
from stellar_dask.inference.stack.block import Stack
from stellar_dask.inference.stack.predictor import StackPredictor
from stellar_dask.schema import Status
from stellar_dask.training import references
from stellar_dask.training.calibration import FOLDS, folds_of, refine_level_1
from stellar_dask.training.calibration_set import calibration_sets, estimates_of
from stellar_dask.training.measured import QUANTITIES
from stellar_dask.training.metrics import accuracy

FEWEST_STARS = 20
# Level 1 has about a hundred weights: more stars would add time and nothing else.
MOST_STARS = 10_000


@dataclass(frozen=True)
class Refinement:
    """A model file's content, and mean errors in per cent on stars held out."""

    content: bytes
    stars: int
    errors: pd.DataFrame  # Mass and radius, before and after.


def train_on_table(
    base: Model,
    path: str,
    options: ReadOptions,
    offset_mas: float | None,
    seed: int,
    log: Log,
) -> Refinement:
    """Move `base` towards the table's stars, where in the HR diagram it has any."""
    if not isinstance(base.predictor, StackPredictor):
        raise SettingsError(
            f"Only a model of the default recipe can learn from a table, and "
            f"'{base.name}' is not one. Leave out --model."
        )
    stack = base.predictor.stack
    stars = _usable(_read(path, options, log), base.predictor, offset_mas, seed)
    if len(stars) < FEWEST_STARS:
        raise InputError(
            f"{path} has {len(stars)} stars with both enough inputs and a reference "
            f"value, and training needs {FEWEST_STARS}. Give reference values in "
            "true_mass or true_radius, or name your own: --column true_mass=M."
        )
    with threadpool_limits(1):
        refined, errors = _refine(stack, stars, offset_mas, seed)
    table = {
        "file": PurePath(path).name,
        "stars": len(stars),
        "values_sha256": hashlib.sha256(stars.to_numpy(float).tobytes()).hexdigest(),
        "base_sha256": base.sha256,
        "parallax_offset": offset_mas,
        "seed": seed,
    }
    card = {
        **base.card,
        "name": f"{base.name}+{PurePath(path).stem}",
        "own_tables": [*base.card.get("own_tables", []), table],
    }
    content = stack_model_bytes(card, refined)
    return Refinement(content, len(stars), errors)


def _read(path: str, options: ReadOptions, log: Log) -> pd.DataFrame:
    """The rows that have a reference value and that the reader found sound."""
    parts = [pd.DataFrame(columns=references.QUANTITIES, dtype=float)]
    for stars, truth in references.read_references(path, options, log):
        amounts = {name: truth[f"true_{name}"] for name in references.QUANTITIES}
        table = pd.DataFrame({**stars.inputs, **amounts})
        if stars.status is not None:
            table = table[stars.status == Status.OK]
        parts.append(table.dropna(subset=references.QUANTITIES, how="all"))
    table = pd.concat(parts, ignore_index=True).astype(float)
    return table[sorted(table)]


def _usable(
    table: pd.DataFrame, predictor: StackPredictor, offset_mas: float | None, seed: int
) -> pd.DataFrame:
    answered = table[estimates_of(predictor, table, offset_mas)["status"] == "ok"]
    stars = answered.sample(min(len(answered), MOST_STARS), random_state=seed)
    return stars.reset_index(drop=True)


def _refine(
    stack: Stack, table: pd.DataFrame, offset_mas: float | None, seed: int
) -> tuple[Stack, pd.DataFrame]:
    stars = _as_measured(table)
    sets = calibration_sets(stack, stars, np.random.default_rng(seed), offset_mas)
    fold = folds_of(stars, seed).to_numpy()
    held_out = []
    for number in range(FOLDS):
        others = {e: rows.rows(fold[rows.star] != number) for e, rows in sets.items()}
        predictor = StackPredictor(refine_level_1(stack, others))
        held_out.append(estimates_of(predictor, table[fold == number], offset_mas))
    answers = {
        "before": estimates_of(StackPredictor(stack), table, offset_mas),
        "after": pd.concat(held_out).sort_index(),
    }
    errors = {
        when: {q: accuracy(table[q], found[q]).mard for q in references.QUANTITIES}
        for when, found in answers.items()
    }
    return refine_level_1(stack, sets), pd.DataFrame(errors).dropna()


def _as_measured(table: pd.DataFrame) -> pd.DataFrame:
    """With the columns of `measured.measured_stars`."""
    columns = dict(table.items())
    missing = pd.Series(np.nan, table.index)
    for name in QUANTITIES:
        value = columns.setdefault(name, missing)
        error = columns.pop(f"{name}_error", missing)
        for suffix, bound in (("_lower", value - error), ("_upper", value + error)):
            columns[name + suffix] = bound.fillna(columns.get(name + suffix, missing))
    # Rows with the same reference values are one star, listed twice.
    system = table.groupby(list(references.QUANTITIES), dropna=False).ngroup()
    system = system if system.nunique() >= FOLDS else table.index
    return pd.DataFrame(columns).assign(system=system, sample="own", is_computed=False)
