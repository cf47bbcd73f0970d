"""The models behind the simulation, and the table in which it lists stars."""

from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from stellar_dask.inference.arrays import Values
from stellar_dask.inference.laws import logg_of
from stellar_dask.training.simulation import grids
from stellar_dask.training.simulation.atmospheres import Atmospheres
from stellar_dask.training.simulation.isochrones import Isochrones
from stellar_dask.training.simulation.star_types import physical_type

Rng = np.random.Generator


class Nature(IntEnum):
    ORDINARY = 0
    YOUNG = 1  # Well above the main sequence, and still contracting.
    STRIPPED = 2  # A hot subdwarf.
    UNREAL = 3  # Random numbers, from which the networks learn where no star lies.


@dataclass(frozen=True)
class Physics:
    """All that the simulation knows of stars."""

    isochrones: Isochrones
    atmospheres: Atmospheres
    dwarfs: pd.DataFrame
    ultracool: pd.DataFrame
    hydrogen_cooling: pd.DataFrame
    helium_cooling: pd.DataFrame

    @classmethod
    def load(cls, folder: Path, ultracool: pd.DataFrame) -> Self:
        parsec, dwarfs = grids.parsec(folder), grids.mean_dwarfs(folder)
        return cls(
            Isochrones.from_parsec(parsec, dwarfs),
            Atmospheres.fit(parsec, dwarfs, folder),
            dwarfs,
            ultracool,
            grids.cooling_grid("hydrogen_white_dwarfs", folder),
            grids.cooling_grid("helium_white_dwarfs", folder),
        )


def star_table(
    physics: Physics,
    log_mass: Values,
    log_radius: Values,
    log_teff: Values,
    feh: Values,
) -> pd.DataFrame:
    logg = logg_of(log_mass, log_radius)
    absolute_g, colour = physics.atmospheres.photometry(log_teff, log_radius, logg, feh)
    return pd.DataFrame(
        {
            "log_mass": log_mass,
            "log_radius": log_radius,
            "log_teff": log_teff,
            "feh": feh,
            "absolute_g": absolute_g,
            "colour": colour,
            "scale_height_pc": 300.0,
            "nature": Nature.ORDINARY.value,
            "star_type": physical_type(log_mass, log_radius, log_teff),
        }
    )
