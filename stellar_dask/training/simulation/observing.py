"""Placed stars as a catalogue lists them, with inputs missing; and the truth behind."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stellar_dask.inference.arrays import Values
from stellar_dask.inference.formulas.photometry import INFRARED
from stellar_dask.inference.physics import SUN_LOG_DENSITY, log_luminosity_of, logg_of
from stellar_dask.schema import StarType
from stellar_dask.training.simulation.galaxy import Galaxy
from stellar_dask.training.simulation.measurements import users_measurements
from stellar_dask.training.simulation.physics import Columns, Rng, SpecialCase
from stellar_dask.training.simulation.surveys import (
    astrometry,
    completeness,
    flux_excess,
    gaia_photometry,
    gspphot,
    infrared,
    mix_up_colours,
    spurious_solutions,
    with_companions,
)

# How often each input is hidden from each input set's network.
_GAIA_HIDDEN = {
    "ra": 0.15,
    "pmra": 0.3,
    "ruwe": 0.35,
    "phot_bp_rp_excess_factor": 0.45,
    "ag_gspphot": 0.55,
}
HIDDEN: dict[str, Mapping[str, float]] = {
    "photometry": _GAIA_HIDDEN,
    "prior": _GAIA_HIDDEN
    | {"ra": 0, "pmra": 0.15, "ruwe": 0.25, "phot_bp_rp_excess_factor": 0.3},
    "spectrum": _GAIA_HIDDEN
    | {
        "pmra": 0.4,
        "ag_gspphot": 0.75,
        "bp_rp": 0.08,
        "teff": 0.45,
        "feh": 0.45,
        "logg": 0.65,
        "av": 0.6,
        "distance": 0.68,
        "ks_m": 0.55,
    },
    "luminosity": {"feh": 0.35, "logg": 0.5, "av": 0.7},
    "gravity": {"feh": 0.25, "av": 0.7},
}


@dataclass(frozen=True)
class Observed:
    """A catalogue, the truth behind it by head, and each row's weight."""

    inputs: Columns
    truth: Columns
    weight: Values


def observe(
    galaxy: Galaxy,
    stars: pd.DataFrame,
    hidden: Mapping[str, float],
    rng: Rng,
    *,
    is_dr3: bool = False,
) -> Observed:
    """The inputs named in `hidden`, each lacking that often; and Gaia's, if `ra` is.

    Parallaxes have no zero point. Unless `is_dr3`, some come from poorer surveys.
    """
    size, star = len(stars), {name: stars[name].to_numpy() for name in stars}
    truth, weight = _truth(star, rng), star["weight"].astype(float)
    truth["ag"], excess = galaxy.physics.atmospheres.reddening(
        star["log_teff"], np.fmin(star["av"], 14)
    )
    columns = users_measurements(star, truth, hidden, rng)
    if "ra" in hidden:
        light = with_companions(galaxy.physics, star, rng)
        columns |= gaia_photometry(star, light, truth["ag"], excess, rng)
        is_spurious, share = spurious_solutions(star, columns["phot_g_mean_mag"], rng)
        columns |= astrometry(
            galaxy, star, columns, light["wobbles"], is_spurious, is_dr3, rng
        )
        columns |= flux_excess(galaxy, star, columns, is_spurious, rng)
        columns |= gspphot(star, truth, rng)
        if "ks_m" in hidden:
            columns |= infrared(galaxy, star, light, rng)
            mix_up_colours(columns, rng)
        truth["is_spurious"] = is_spurious & (
            columns["parallax"] * star["distance_kpc"] > 2
        )
        weight *= share * completeness(star, columns["phot_g_mean_mag"])
    else:
        truth["log_distance"] = np.full(size, np.nan)
    for name, share_hidden in hidden.items():
        is_hidden = rng.random(size) < share_hidden
        if name == "distance":
            is_hidden = (is_hidden & ~star["needs_distance"]) | (
                star["special_case"] == SpecialCase.QUASAR
            )
            _hide(columns, "parallax", ~is_hidden & (rng.random(size) < 0.5))
        for each in {"ks_m": INFRARED, "ag_gspphot": (name, "teff_gspphot")}.get(
            name, [name]
        ):
            _hide(columns, each, is_hidden)
    if "distance" not in hidden:
        weight *= ~star["needs_distance"]
    for head in truth.keys() - {"is_unreal"}:
        is_no_star = star["special_case"] == SpecialCase.UNREAL
        if head != "is_extragalactic":
            is_no_star |= star["special_case"] == SpecialCase.QUASAR
        _hide(truth, head, is_no_star)
    return Observed(
        {n: values.astype("f") for n, values in columns.items()}, truth, weight
    )


def _truth(star: Columns, rng: Rng) -> Columns:
    """With the errors of the temperature scale and the bolometric corrections.

    The photometry follows the models, and the real star departs from them.
    """
    size, kind, case = len(star["feh"]), star["star_type"], star["special_case"]
    unsure = np.interp(
        star["log_teff"], [3.56, 3.64, 3.9, 4.2], [0.009, 0.003, 0.003, 0.008]
    )
    is_remnant = kind == StarType.WHITE_DWARF
    warmer = rng.normal(0, np.where(is_remnant, 0.002, unsure))
    log_teff, log_radius = star["log_teff"] + warmer, star["log_radius"] - 2 * warmer
    log_radius += rng.normal(0, 0.003, size)
    log_mass = star["log_mass"] + is_remnant * (2 * warmer + rng.normal(0, 0.006, size))
    has_age = (
        ~is_remnant & (kind != StarType.BROWN_DWARF) & (case != SpecialCase.STRIPPED)
    )
    return {
        "log_mass": log_mass,
        "log_radius": log_radius,
        "log_teff": log_teff,
        "log_luminosity": log_luminosity_of(log_radius, log_teff),
        "log_distance": np.log10(star["distance_kpc"]) + 3,
        "logg": logg_of(log_mass, log_radius),
        "log_density": SUN_LOG_DENSITY + log_mass - 3 * log_radius,
        "log_age": np.where(
            has_age, np.log10(star["age_gyr"]) + rng.normal(0, 0.025, size), np.nan
        ),
        "feh": star["feh"],
        "star_type": kind,
        "is_young": case == SpecialCase.YOUNG,
        "is_stripped": case == SpecialCase.STRIPPED,
        "is_spurious": np.zeros(size, bool),
        "is_extragalactic": star["is_extragalactic"],
        "is_unreal": case == SpecialCase.UNREAL,
    }


def _hide(columns: Columns, name: str, rows: Values) -> None:
    columns[name] = np.where(rows, np.nan, columns[name])
