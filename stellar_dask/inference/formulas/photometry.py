"""Features from magnitudes and colours, and the first guesses that networks correct."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from stellar_dask.inference.arrays import (
    Span,
    Values,
    choose,
    clip,
    interpolate,
    known,
    otherwise,
    ramp,
    soft_log,
)
from stellar_dask.inference.physics import SUN_LOGG, log_radius_of
from stellar_dask.inference.stack.block import Block, formula

INFRARED = {"j_m": "j_msigcom", "h_m": "h_msigcom", "ks_m": "ks_msigcom"}
# Training fills these ranges, with stars or with rows known to be none.
COLOUR_RANGE, LOG_TEFF_RANGE, LOG_RADIUS_RANGE = (-1, 8), (2.4, 5.3), (-2.8, 3.6)


@dataclass(frozen=True)
class DwarfSequence:
    """The main sequence, from which stars depart, and the ranges that the model spans.

    `surface` is log R + M_G / 5, which by Stefan-Boltzmann depends on temperature.
    """

    arrays: Mapping[str, Values]
    colours: Span
    log_teffs: Span
    log_radii: Span

    def by_colour(self, colour: Values, name: str = "by_colour") -> list[Values]:
        """Log Teff, surface and log R; or for `infrared`, G less J, H and Ks."""
        return interpolate(self.arrays[f"sequence/{name}"], self.colours, colour)

    def by_log_teff(self, log_teff: Values) -> list[Values]:
        """Colour, surface and log R."""
        return interpolate(
            self.arrays["sequence/by_log_teff"], self.log_teffs, log_teff
        )


@formula
def dwarfs(
    s: Block,
    *,
    colour: Span = COLOUR_RANGE,
    log_teff: Span = LOG_TEFF_RANGE,
    log_radius: Span = LOG_RADIUS_RANGE,
) -> DwarfSequence:
    return DwarfSequence(s.stack.arrays, colour, log_teff, log_radius)


@formula
def dereddened_colour(s: Block) -> Values:
    return np.asarray(s["bp_rp"] - s["reddening_per_av"] * s["av_guess"])


@formula
def on_sequence(s: Block) -> list[Values]:
    """Log Teff, then the colour, surface and log radius of a dwarf that hot."""
    if s.input_set in ("photometry", "prior"):
        log_teff, *rest = s["dwarfs"].by_colour(s["dereddened_colour"])
        return [log_teff, s["dereddened_colour"], *rest]
    log_teff = np.log10(s["given_teff"])
    if s["uses_photometry"]:
        by_colour = s["dwarfs"].by_colour(s["dereddened_colour"])[0]
        weight = choose(s["has_colour"], s["teff_weight"], 1)
        log_teff = by_colour + weight * otherwise(log_teff - by_colour, 0)
    return [log_teff, *s["dwarfs"].by_log_teff(log_teff)]


@formula
def log_teff_guess(s: Block) -> Values:
    return np.asarray(s["on_sequence"][0])


@formula
def colour(s: Block) -> Values:
    if not s["uses_photometry"]:
        return np.asarray(s["on_sequence"][1])
    return otherwise(s["dereddened_colour"], s["on_sequence"][1])


@formula
def log_radius_guess(s: Block) -> Values:
    """From Stefan-Boltzmann, or from the gravity at one solar mass."""
    if s.input_set == "gravity":
        return np.asarray(0.5 * (SUN_LOGG - s["logg"]))
    if s.input_set == "luminosity":
        return log_radius_of(np.log10(s["luminosity"]), s["log_teff_guess"])
    dimmed = 0.2 * (s["phot_g_mean_mag"] - s["ag_guess"])
    return np.asarray(s["on_sequence"][2] - dimmed + s["log_distance_guess"] - 1)


@formula
def temperature(s: Block, *, centre: float = 3.75) -> Values:
    return np.asarray(s["log_teff_guess"] - centre)


@formula
def warmth(s: Block, *, gain: float = 10, centre: float = 3.72) -> Values:
    return np.asarray(np.tanh(gain * (s["log_teff_guess"] - centre)))


@formula
def above_dwarfs(s: Block, *, gain: float = 3) -> Values:
    """The HR diagram, magnified around the main sequence."""
    return np.asarray(np.tanh(gain * (s["log_radius_guess"] - s["on_sequence"][3])))


@formula
def has_colour(s: Block) -> Values:
    return known(s["bp_rp"])


@formula
def colour_excess(s: Block, *, scale: float = 0.1, largest: float = 4) -> Values:
    """Beyond what the temperature and the guess of the dust explain."""
    return soft_log(clip(s["colour"] - s["on_sequence"][1], -largest, largest), scale)


@formula
def faintness(s: Block, *, limits: Span = (2, 21.5), centre: float = 15) -> Values:
    return clip(s["phot_g_mean_mag"], *limits) - centre


@formula
def wobble(s: Block, *, ruwe: Span = (1.1, 2.2)) -> Values:
    return ramp(s["ruwe"], *ruwe)


@formula
def usual_flux_excess(
    s: Block,
    *,
    blue: Sequence[float] = (1.154360, 0.033772, 0.032277),
    middle: Sequence[float] = (1.162004, 0.011464, 0.049255, -0.005879),
    red: Sequence[float] = (1.057572, 0.140537),
    edges: Span = (0.5, 4),
) -> Values:
    """Riello et al. 2021."""
    x = s["bp_rp"]
    usual = middle[0] + x * (middle[1] + x * (middle[2] + x * middle[3]))
    usual = choose(x < edges[0], blue[0] + x * (blue[1] + x * blue[2]), usual)
    return choose(x > edges[1], red[0] + x * red[1], usual)


@formula
def flux_excess(s: Block, *, scale: float = 0.05, limits: Span = (-0.3, 4)) -> Values:
    """A large one marks blends, galaxies and spurious sources."""
    factor = s["phot_bp_rp_excess_factor"]
    if not known(factor).any():
        return np.zeros((), np.float32)
    return soft_log(clip(otherwise(factor - s["usual_flux_excess"], 0), *limits), scale)


@formula
def has_flux_excess(s: Block) -> Values:
    return known(s["phot_bp_rp_excess_factor"])


@formula
def infrared(
    s: Block,
    *,
    extinction_per_av: Sequence[float] = (0.27, 0.17, 0.11),
    tolerance: Sequence[float] = (0.4, 0.35, 0.15),  # Always, by colour, and by A_V.
    typical_error: float = 0.05,
    precise_error: float = 0.06,
) -> list[tuple[Values, Values, Values]]:
    """For J, H and Ks: the weight, the excess over a dwarf, and whether it conflicts.

    A magnitude far from what Gaia's colour allows belongs to another star.
    """
    usual, av = s["dwarfs"].by_colour(s["colour"], "infrared"), s["av_guess"]
    redness = np.fmax(otherwise(s["bp_rp"], s["colour"] + av) - 1, 0)
    allowed = tolerance[0] + tolerance[1] * redness + tolerance[2] * np.fmin(av, 2)
    g_mag, bands = s["phot_g_mean_mag"] - s["ag_guess"], []
    for (band, error_name), ratio, dwarf in zip(
        INFRARED.items(), extinction_per_av, usual, strict=True
    ):
        excess = g_mag - s[band] + ratio * av - dwarf
        error = otherwise(np.abs(s[error_name]), typical_error)
        trust = ramp(np.abs(excess) / (allowed + error), 2, 1)
        weight = trust * precise_error / np.sqrt(precise_error**2 + error * error)
        bands.append(
            (weight, otherwise(weight * excess, 0), (trust < 0.5) & known(excess))
        )
    return bands


@formula
def j_weight(s: Block) -> Values:
    return np.asarray(s["infrared"][0][0])


@formula
def j_excess(s: Block) -> Values:
    return np.asarray(s["infrared"][0][1])


@formula
def h_weight(s: Block) -> Values:
    return np.asarray(s["infrared"][1][0])


@formula
def h_excess(s: Block) -> Values:
    return np.asarray(s["infrared"][1][1])


@formula
def ks_weight(s: Block) -> Values:
    return np.asarray(s["infrared"][2][0])


@formula
def ks_excess(s: Block) -> Values:
    return np.asarray(s["infrared"][2][1])
