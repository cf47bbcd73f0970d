"""One star, as typed at the command line or on the page. Imports nothing heavy."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from stellar_dask.api.estimator import Estimator
from stellar_dask.batches import Stars
from stellar_dask.inputs import INPUTS, SUFFICIENT, mistake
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


@dataclass(frozen=True)
class Answer:
    """One row of the result, and the same in words."""

    row: Mapping[str, Any]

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
    def intervals(self) -> dict[str, tuple[str, str, str]]:
        """The median and the two bounds of the mass and the radius, where known."""
        return {
            name: _rounded(*(self.row[name + end] for end in INTERVAL_ENDS))
            for name in ("mass", "radius")
            if self.row[name] is not None
        }

    @property
    def adopted(self) -> dict[str, str]:
        labels = {
            "Temperature": ("teff_adopted", "K"),
            "Luminosity": ("luminosity_adopted", "Lsun"),
            "Extinction in G": ("ag_adopted", "mag"),
        }
        return {
            label: f"{_plain(self.row[name], 4 if unit == 'K' else 3)} {unit}"
            for label, (name, unit) in labels.items()
            if self.row[name] is not None
        }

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
    return Answer(row | floats)


def _rounded(median: float, lower: float, upper: float) -> tuple[str, str, str]:
    """To two figures of the interval's width."""
    decimals = max(0, 1 - int(np.floor(np.log10(max(upper - lower, median / 1000)))))
    return f"{median:.{decimals}f}", f"{lower:.{decimals}f}", f"{upper:.{decimals}f}"


def _plain(value: float, figures: int = 3) -> str:
    return np.format_float_positional(value, figures, fractional=False, trim="-")
