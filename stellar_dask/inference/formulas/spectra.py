"""Features from the user's temperature, luminosity, metallicity and gravity.

Each has a weight that falls to 0 as its error nears the limit of use, so that nothing
jumps where the value is dropped. How far a quoted error is believed is learnt from the
simulation, which adds the errors that surveys do not quote.
"""

import math

import numpy as np

from stellar_dask.inference.arrays import (
    Span,
    Values,
    choose,
    clip,
    known,
    otherwise,
    ramp,
)
from stellar_dask.inference.physics import log_mass_of
from stellar_dask.inference.stack.block import Block, formula


@formula
def given_teff(s: Block) -> Values:
    """The user's, else GSP-Phot's, which serves only where no colour does."""
    teff = otherwise(s["teff"], s["teff_gspphot"])
    if s.input_set == "luminosity":
        return teff
    return choose(known(s["bp_rp"]), s["teff"], teff)


@formula
def given_teff_error(s: Block, *, gspphot: float = 0.04) -> Values:
    """GSP-Phot's real scatter is several times its quoted error."""
    return choose(known(s["teff"]), s.error("teff"), gspphot)


@formula
def teff_weight(s: Block, *, error: Span = (0.3, 0.08)) -> Values:
    return np.asarray(ramp(s["given_teff_error"], *error) * known(s["given_teff"]))


@formula
def teff_precision(s: Block, *, error: float = 0.025) -> Values:
    return np.asarray(s["teff_weight"] * error / (error + s["given_teff_error"]))


@formula
def root_teff_error(s: Block) -> Values:
    return np.asarray(np.sqrt(s["given_teff_error"]))


@formula
def given_luminosity(s: Block) -> Values:
    return choose(np.array(s.input_set == "luminosity"), s["luminosity"], math.nan)


@formula
def root_luminosity_error(s: Block) -> Values:
    return np.asarray(np.sqrt(s.error("luminosity")))


@formula
def feh_weight(s: Block, *, error: Span = (0.6, 0.05)) -> Values:
    return np.asarray(ramp(s.error("feh"), *error) * known(s["feh"]))


@formula
def weighted_feh(s: Block, *, limits: Span = (-2.6, 0.7)) -> Values:
    return np.asarray(clip(s["feh"], *limits) * np.sqrt(s["feh_weight"]))


@formula
def logg_weight(s: Block, *, error: Span = (1, 0.1)) -> Values:
    return np.asarray(np.square(ramp(s.error("logg"), *error)) * known(s["logg"]))


@formula
def gravity_weight(s: Block, *, error: Span = (0.026, 0.008)) -> Values:
    """1 for a gravity from seismology or eclipses: no spectrum gives one so precise."""
    return np.asarray(ramp(s.error("logg"), *error) * known(s["logg"]))


@formula
def root_logg_error(s: Block) -> Values:
    return np.asarray(np.sqrt(s.error("logg")))


@formula
def spectroscopic_log_mass(s: Block, *, largest: float = 2) -> Values:
    """From M = g R²."""
    log_mass = clip(log_mass_of(s["logg"], s["log_radius_guess"]), -largest, largest)
    return np.asarray(log_mass * s["logg_weight"])


@formula
def seismic_log_mass(s: Block) -> Values:
    return np.asarray(s["spectroscopic_log_mass"] * s["gravity_weight"])


@formula
def weighted_logg(s: Block, *, centre: float = 3.5) -> Values:
    return np.asarray(otherwise(s["logg"] - centre, 0) * s["logg_weight"])
