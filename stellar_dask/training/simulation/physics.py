"""The models behind the simulation, and the table in which it lists and types stars."""

from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from stellar_dask.inference.arrays import Values
from stellar_dask.inference.physics import log_luminosity_of, logg_of
from stellar_dask.schema import StarType
from stellar_dask.training.simulation import grids
from stellar_dask.training.simulation.atmospheres import Atmospheres
from stellar_dask.training.simulation.isochrones import Isochrones

HYDROGEN_BURNING_MASS = 0.075
LARGEST_RED_DWARF_MASS = 0.6
WHITE_DWARF_LOGG = 6.5
GIANT_LOGG = 3.4
SUPERGIANT_LOG_LUMINOSITY = 3.8

Rng = np.random.Generator
Columns = dict[str, Values]


def physical_type(log_mass: Values, log_radius: Values, log_teff: Values) -> Values:
    logg = logg_of(log_mass, log_radius)
    log_luminosity = log_luminosity_of(log_radius, log_teff)
    # The main sequence ends at a lower gravity in hotter stars.
    last_dwarf_logg = np.interp(log_teff, np.log10([6500, 8500]), [4.0, 3.7])
    # The brightest stars observed are fainter when cool (Humphreys-Davidson limit).
    hypergiant = np.interp(log_teff, np.log10([4500, 10000]), [5.33, 5.6])
    is_giant = logg < GIANT_LOGG
    cases = {
        StarType.WHITE_DWARF: logg > WHITE_DWARF_LOGG,
        StarType.BROWN_DWARF: log_mass < np.log10(HYDROGEN_BURNING_MASS),
        StarType.HYPERGIANT: is_giant & (log_luminosity > hypergiant),
        StarType.SUPERGIANT: is_giant & (log_luminosity > SUPERGIANT_LOG_LUMINOSITY),
        StarType.GIANT: is_giant,
        StarType.RED_DWARF: log_mass < np.log10(LARGEST_RED_DWARF_MASS),
        StarType.SUBGIANT: logg < last_dwarf_logg,
    }
    return np.select(list(cases.values()), list(cases), StarType.MAIN_SEQUENCE)


class SpecialCase(IntEnum):
    NONE = 0
    YOUNG = 1  # Well above the main sequence, and still contracting.
    STRIPPED = 2  # A hot subdwarf.
    QUASAR = 3  # Or a compact galaxy.
    UNREAL = 4  # Random numbers, from which the networks learn where no star lies.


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
    return pd.DataFrame(
        {
            "log_mass": log_mass,
            "log_radius": log_radius,
            "log_teff": log_teff,
            "feh": feh,
            **physics.atmospheres.photometry(log_teff, log_radius, logg, feh),
            "special_case": SpecialCase.NONE.value,
            "star_type": physical_type(log_mass, log_radius, log_teff),
        }
    )
