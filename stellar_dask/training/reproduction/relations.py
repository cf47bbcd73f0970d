"""Empirical relations for mass and radius, which the stacks are set against."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

# Torres, Andersen & Giménez 2010, A&ARv 18, 67.
TORRES_COEFFICIENTS = {
    "mass": (1.5689, 1.3787, 0.4243, 1.139, -0.1425, 0.01969, 0.1010),
    "radius": (2.4427, 0.6679, 0.1771, 0.705, -0.21415, 0.02306, 0.04173),
}
LOG_LINEAR_TERMS = ("1", "log Teff", "log L", "[Fe/H]", "log g")


def torres(stars: pd.DataFrame, target: str) -> NDArray[np.float64]:
    """The target in solar units, from `teff`, `logg` and `feh`."""
    x, logg = np.log10(stars["teff"]) - 4.1, stars["logg"]
    terms = np.array([x**0, x, x**2, x**3, logg**2, logg**3, stars["feh"]])
    return np.asarray(10 ** (TORRES_COEFFICIENTS[target] @ terms))


@dataclass(frozen=True)
class LogLinear:
    """The logarithm of a target as a weighted sum of `LOG_LINEAR_TERMS`."""

    coefficients: NDArray[np.float64]

    @classmethod
    def fit(cls, stars: pd.DataFrame, target: str) -> Self:
        return cls(np.linalg.lstsq(_terms(stars), np.log10(stars[target]))[0])

    def predict(self, stars: pd.DataFrame) -> NDArray[np.float64]:
        return 10 ** (_terms(stars) @ self.coefficients)


def _terms(stars: pd.DataFrame) -> NDArray[np.float64]:
    logarithms = np.log10(stars[["teff", "luminosity"]])
    return np.column_stack([np.ones(len(stars)), logarithms, stars[["feh", "logg"]]])
