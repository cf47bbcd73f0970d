"""Simulated stars as a catalogue would list them: placed, dimmed, blended and noisy."""

import numpy as np
import pandas as pd
from astropy.coordinates import SkyCoord

from stellar_dask.inference.arrays import LN_10, Values, ramp
from stellar_dask.inference.physics import SUN_LOGG, log_luminosity_of, logg_of
from stellar_dask.inputs import INPUTS
from stellar_dask.training.simulation.physics import Physics, Rng

Columns = dict[str, Values]

_BUBBLE_AV_PER_PC = 2e-4
_UNRESOLVED_BINARIES = 0.22
# Gaia lists no BP much fainter than this: weak transits are dropped from the mean.
_BP_FLOOR_MAG = 21.3


def placed(physics: Physics, stars: pd.DataFrame, rng: Rng) -> pd.DataFrame:
    """Stars in the Galaxy, with dust and companions, and their light at Gaia."""
    # Gaia's parallaxes reach a few kpc, and the faintest stars only a few pc.
    farthest = np.clip(
        10 ** (0.2 * (20.9 - stars["absolute_g"].to_numpy()) + 1), 5, 9000
    )
    nearest = np.clip(
        10 ** (0.2 * (1.5 - stars["absolute_g"].to_numpy()) + 1), 1.3, 150
    )
    distance = nearest * (farthest / nearest) ** rng.beta(1.7, 1, len(stars))
    # At a given distance, a population is as common as its mean density there.
    height = stars["scale_height_pc"].to_numpy()
    within = -np.expm1(-distance / height)
    odds = within / -np.expm1(-distance / 150)
    kept = np.flatnonzero(rng.random(len(stars)) < odds)
    stars, distance, size = (
        stars.iloc[kept].reset_index(drop=True),
        distance[kept],
        len(kept),
    )
    sine = -height[kept] * np.log1p(-rng.random(size) * within[kept]) / distance

    scatter = np.interp(sine, [0, 0.2], [0.6, 0.45])
    av = _layer_av(distance, sine) * np.exp(scatter * _heavy_tailed(size, rng))
    av += _BUBBLE_AV_PER_PC * np.fmin(distance, 60) * rng.lognormal(0, 0.6, size)
    # The largest cool stars make dust of their own.
    av += ramp(stars["log_radius"].to_numpy(), 2.1, 2.8) * rng.exponential(1, size)
    # Clouds that no smooth layer foresees.
    av += (rng.random(size) < 0.01 * ramp(distance, 100, 200)) * rng.exponential(
        2, size
    )
    av = np.fmin(av, 12)
    ag, excess = physics.atmospheres.reddening(stars["log_teff"].to_numpy(), av)
    absolute_g, colour, has_companion = _with_companions(physics, stars, rng)
    sky = SkyCoord(
        rng.uniform(0, 2 * np.pi, size), np.arcsin(sine), unit="rad", frame="galactic"
    ).icrs
    return stars.assign(
        ra=sky.ra.deg,
        dec=sky.dec.deg,
        distance_pc=distance,
        av=av,
        ag=ag,
        g_mag=absolute_g + 5 * np.log10(distance) - 5 + ag,
        # The law itself varies from cloud to cloud.
        bp_rp=colour + excess * rng.normal(1, 0.05, size),
        has_companion=has_companion,
    )


def catalogue(input_set: str, stars: pd.DataFrame, rng: Rng) -> Columns:
    """Input columns for placed stars, with optional inputs hidden at random."""
    size = len(stars)
    if input_set == "photometry":
        columns = _gaia(stars, 0.2, rng)
    elif input_set == "spectrum":
        columns = _gaia(stars, 0.5, rng) | _spectrum(stars, rng)
        _hide(columns, "bp_rp", rng.random(size) < 0.15)
        _hide(columns, "teff", rng.random(size) < 0.15)
        # A temperature is believed over a colour that contradicts it.
        is_wrong = (rng.random(size) < 0.04) & ~np.isnan(columns["teff"])
        columns["bp_rp"] += is_wrong * rng.normal(0, 0.8, size)
    else:
        columns = _spectrum(stars, rng)
    if input_set == "luminosity":
        log_teff = stars["log_teff"].to_numpy()
        log_luminosity = log_luminosity_of(stars["log_radius"].to_numpy(), log_teff)
        columns |= _measured("luminosity", 10**log_luminosity, 0.01, rng)
    if input_set != "photometry":
        _hide(columns, "feh", rng.random(size) < 0.35)
    if input_set in ("spectrum", "luminosity"):
        _hide(columns, "logg", rng.random(size) < 0.5)
    return {name: values.astype(np.float32) for name, values in columns.items()}


def _with_companions(
    physics: Physics, stars: pd.DataFrame, rng: Rng
) -> tuple[Values, Values, Values]:
    """Absolute G and colour with a fainter dwarf's light added to some dwarfs."""
    size = len(stars)
    log_mass, log_teff = stars["log_mass"].to_numpy(), stars["log_teff"].to_numpy()
    logg = logg_of(log_mass, stars["log_radius"].to_numpy())
    has_companion = rng.random(size) < _UNRESOLVED_BINARIES
    mean = physics.dwarfs.dropna(subset=["log_mass", "absolute_g", "colour"])
    companion = log_mass + np.log10(np.fmin(rng.uniform(0.1, 1.05, size), 1))
    fainter, redder = (
        np.interp(companion, mean["log_mass"], mean[name])
        - np.interp(log_mass, mean["log_mass"], mean[name])
        for name in ("absolute_g", "colour")
    )
    # The mean sequence gives no contrast beyond its ends.
    fainter = np.fmax(fainter, 6 * (log_mass - companion))
    light = 10 ** (-0.4 * fainter) * (has_companion & (logg > 3.6) & (logg < 5.6))
    blue, red = (light * 10 ** (-0.4 * share * redder) for share in (0.6, -0.4))
    # Model atmospheres err most for cool stars, and cool giants also pulsate.
    misfit = np.interp(log_teff, [3.45, 3.55, 3.62], [0.12, 0.04, 0.008])
    misfit *= np.interp(logg, [0, 1, 2], [6, 2.5, 1])
    absolute_g = stars["absolute_g"].to_numpy() - 2.5 * np.log10(1 + light)
    colour = stars["colour"].to_numpy() + 2.5 * np.log10((1 + red) / (1 + blue))
    error = rng.normal(0, misfit)
    return (
        absolute_g + 0.7 * error + rng.normal(0, 0.015, size),
        colour + error,
        has_companion,
    )


def _gaia(stars: pd.DataFrame, share_with_av: float, rng: Rng) -> Columns:
    size, g_mag, av = len(stars), stars["g_mag"].to_numpy(), stars["av"].to_numpy()
    saturation = ramp(g_mag, 5, 2)
    gspphot_av = av + (0.15 + 0.12 * av) * _heavy_tailed(size, rng, 3)
    teff = 10 ** stars["log_teff"].to_numpy()
    columns = {
        "ra": stars["ra"].to_numpy().copy(),
        "dec": stars["dec"].to_numpy(),
        "phot_g_mean_mag": g_mag + rng.normal(0, 0.003 + 0.06 * saturation),
        "bp_rp": _colour(g_mag, stars["bp_rp"].to_numpy(), rng)
        + rng.normal(0, 0.06 * saturation),
        "ag_gspphot": np.fmax(gspphot_av, 0) * stars["ag"].to_numpy() / av,
        "teff_gspphot": teff * np.exp(0.04 * _heavy_tailed(size, rng)),
        **_astrometry(stars, rng),
        **_measured("av", av, 0.02, rng),
    }
    columns["av"] = np.fmax(columns["av"] + 0.08 * av * rng.normal(size=size), 0)
    _hide(columns, "av", rng.random(size) > share_with_av)
    _hide(columns, "ra", rng.random(size) < 0.2)
    # GSP-Phot's temperature matters to the networks only as the extinction it implies,
    # which `ag_gspphot` stands for here, or where there is no colour.
    lacks_gspphot = rng.random(size) < 0.55
    _hide(columns, "ag_gspphot", lacks_gspphot)
    _hide(columns, "teff_gspphot", lacks_gspphot)
    return columns


def _colour(g_mag: Values, colour: Values, rng: Rng) -> Values:
    size = len(g_mag)
    rp = g_mag - np.interp(
        colour, [-0.5, 0, 1, 2, 3, 5], [-0.3, 0, 0.57, 0.97, 1.25, 1.6]
    )
    too_faint = np.clip(rp + colour - rng.normal(_BP_FLOOR_MAG, 0.5, size), -20, 20)
    bias = 1.25 * np.log10(1 + 10 ** (0.8 * too_faint))
    noise = 0.004 + 0.07 * 10 ** (0.35 * (np.fmin(g_mag, 22) - 20))
    return np.asarray(colour - bias + noise * _heavy_tailed(size, rng))


def _astrometry(stars: pd.DataFrame, rng: Rng) -> Columns:
    size, distance = len(stars), stars["distance_pc"].to_numpy()
    wobbles = rng.random(size) < np.where(
        stars["has_companion"], 0.5 * ramp(np.log10(distance), 3.5, 2), 0.03
    )
    ruwe = np.where(
        wobbles, 1.2 + rng.exponential(1.5, size), rng.normal(1.02, 0.06, size)
    )
    error = 0.02 + 0.5 * 10 ** (0.33 * (stars["g_mag"].to_numpy() - 20))
    error *= np.exp(rng.normal(-0.1, 0.4, size))
    # Some parallaxes come from other surveys, or from poor fits.
    is_poor = rng.random(size) < 0.15
    error = np.where(is_poor, 1000 / distance * rng.uniform(0, 0.2, size), error)
    scatter = np.hypot(error * np.clip(ruwe / 1.4, 1, 3), 0.01)
    columns = {
        "parallax": rng.normal(1000 / distance, scatter),
        "parallax_error": error,
        "ruwe": ruwe,
        **_measured("distance", distance, 0.005, rng),
    }
    _hide(columns, "ruwe", rng.random(size) < 0.4)
    _hide(columns, "distance", rng.random(size) < 0.88)
    return columns


def _spectrum(stars: pd.DataFrame, rng: Rng) -> Columns:
    logg = SUN_LOGG + (stars["log_mass"] - 2 * stars["log_radius"]).to_numpy()
    columns = {
        **_measured("teff", 10 ** stars["log_teff"].to_numpy(), 0.004, rng),
        **_measured("logg", logg, 0.004, rng),
        **_measured("feh", stars["feh"].to_numpy(), 0.03, rng),
    }
    columns["logg"] = np.clip(columns["logg"], *INPUTS["logg"].possible)
    return columns


def _measured(name: str, truth: Values, floor: float, rng: Rng) -> Columns:
    """A value and its quoted error. `floor` is the error that nobody quotes."""
    size, kind = len(truth), INPUTS[name].uncertainty
    assert kind
    usual = kind.typical * np.exp(rng.normal(-0.3, 0.6, size))
    any_size = np.exp(rng.uniform(np.log(floor / 8), np.log(kind.largest), size))
    is_any = rng.random(size) < (0.6 if name == "logg" else 0.3)
    error = np.fmin(np.where(is_any, any_size, usual), 0.999 * kind.largest)
    noise = np.hypot(error, floor) * 0.9 * _heavy_tailed(size, rng)
    if not kind.is_relative:
        return {name: truth + noise, f"{name}_error": error}
    value = truth * np.exp(np.clip(noise, -2 * LN_10, 2 * LN_10))
    return {name: value, f"{name}_error": error * value}


def _heavy_tailed(size: int, rng: Rng, freedom: int = 6) -> Values:
    return rng.standard_t(freedom, size)


def _hide(columns: Columns, name: str, rows: Values) -> None:
    columns[name] = np.where(rows, np.nan, columns[name])


def _layer_av(distance_pc: Values, sine_latitude: Values) -> Values:
    climb = np.fmax(sine_latitude, 0.005) / 125
    column_pc = np.exp(-60 * climb) - np.exp(-climb * np.clip(distance_pc, 60, 5000))
    return np.asarray(
        7e-4 * column_pc / climb * (1 + 0.6 * np.exp(-sine_latitude / 0.06))
    )
