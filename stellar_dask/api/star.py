"""One star, as typed at the command line or on the page. Imports nothing heavy."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from stellar_dask.api.estimator import Estimator
from stellar_dask.batches import Stars
from stellar_dask.display import QUANTITIES, rounded
from stellar_dask.inputs import INPUTS, SUFFICIENT, Input, mistake
from stellar_dask.schema import (
    FLAG_DESCRIPTIONS,
    INTERVAL_ENDS,
    Flag,
    Route,
    StarType,
    Status,
)

ENOUGH = "; or ".join(SUFFICIENT)
LEAST_PROBABILITY_SHOWN = 0.005
_ROUNDING = 1e-5  # Single precision makes equal rows of one batch differ by less.

_LACKING = (
    Status.TOO_FEW_INPUTS,
    Status.NO_PARALLAX,
    Status.NO_MAGNITUDE,
    Status.NO_COLOUR,
)


def mistakes(values: Mapping[str, float]) -> dict[str, str]:
    """What is wrong with each value that cannot be used."""
    found = {name: mistake(name, value) for name, value in values.items()}
    for each in INPUTS.values():
        if each.error_name in values and each.name not in values:
            found[each.error_name] = "An error needs its value too."
    return {name: text for name, text in found.items() if text}


def missing_inputs(given: Collection[str]) -> list[list[tuple[str, ...]]]:
    """What each of the nearest sufficient sets lacks: one input from every group."""
    ranked = []
    for groups in SUFFICIENT.values():
        lacking = [group for group in groups if set(group).isdisjoint(given)]
        if not lacking:
            return []
        ranked.append(((len(lacking) - len(groups), len(lacking)), lacking))
    nearest = min(rank for rank, _ in ranked)
    return [lacking for rank, lacking in ranked if rank == nearest]


@dataclass(frozen=True)
class Answer:
    """One row of the result, and the same in words."""

    row: Mapping[str, Any]
    given: Mapping[str, float]
    used: Collection[str]  # The inputs without which the row would differ.

    @property
    def status(self) -> Status:
        return Status[self.row["status"].upper()]

    @property
    def has_estimates(self) -> bool:
        return self.row["radius"] is not None or self.row["mass"] is not None

    @property
    def lacks_inputs(self) -> bool:
        return self.status in _LACKING

    @property
    def route(self) -> str:
        return Route[self.row["route"].upper()].description

    @property
    def estimates(self) -> dict[str, list[str]]:
        """Each known quantity's median, then its two bounds if the model has them."""
        found = {
            name: [self.row.get(name + end) for end in INTERVAL_ENDS]
            for name in QUANTITIES
            if self.row.get(name) is not None
        }
        return {
            name: rounded(*(value for value in values if value is not None))
            for name, values in found.items()
        }

    @property
    def inputs(self) -> dict[str, list[Input]]:
        """The inputs that were used, and those that made no difference."""
        given = [each for each in INPUTS.values() if each.name in self.given]
        groups = {
            "Inputs used": [each for each in given if each.name in self.used],
            "No effect": [each for each in given if each.name not in self.used],
        }
        return {title: group for title, group in groups.items() if group}

    @property
    def probabilities(self) -> dict[str, float]:
        """The types that are at all likely, the likeliest first."""
        found = [(self.row[f"p_{kind.word}"] or 0, kind.word) for kind in StarType]
        ordered = sorted(found, reverse=True)
        return {word: p for p, word in ordered if p >= LEAST_PROBABILITY_SHOWN}

    @property
    def caveats(self) -> list[str]:
        own = [] if self.status is Status.OK else [self.status.description]
        return own + [FLAG_DESCRIPTIONS[flag] for flag in Flag(self.row["flags"])]


def estimate_star(estimator: Estimator, values: Mapping[str, float]) -> Answer:
    """`values` are in the schema's units, and free of `mistakes`."""
    inputs = {name: np.array([value], np.float32) for name, value in values.items()}
    (row,) = estimator.predict(Stars(1, inputs)).to_arrow().to_pylist()
    # The shortest decimals that give the same single-precision numbers.
    floats = {n: float(str(np.float32(v))) for n, v in row.items() if type(v) is float}
    return Answer(row | floats, values, _inputs_used(estimator, values))


def _inputs_used(estimator: Estimator, values: Mapping[str, float]) -> list[str]:
    """Found by leaving out each in turn, which is true of any model."""
    names = [name for name in INPUTS if name in values]
    rows = len(names) + 1  # The last has every input.
    inputs = {name: np.full(rows, value, np.float32) for name, value in values.items()}
    for at, name in enumerate(names):
        for column in values.keys() & {name, INPUTS[name].error_name}:
            inputs[column][at] = np.nan
    found = estimator.predict(Stars(rows, inputs))
    is_same = np.isclose(
        found.values, found.values[:, -1:], _ROUNDING, _ROUNDING, equal_nan=True
    ).all(axis=0) & (found.flags == found.flags[-1])
    return [name for at, name in enumerate(names) if not is_same[at]]
