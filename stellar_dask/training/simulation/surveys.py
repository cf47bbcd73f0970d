"""What Gaia and 2MASS make of a placed star: its light and motion, and their errors."""

import numpy as np

from stellar_dask.inference.arrays import Values, ramp
from stellar_dask.inference.formulas.astrometry import KM_S_PER_MAS_YR_KPC
from stellar_dask.inference.formulas.photometry import INFRARED
from stellar_dask.inference.physics import logg_of
from stellar_dask.inference.stack.block import Block
from stellar_dask.training.simulation.galaxy import Galaxy
from stellar_dask.training.simulation.grids import COLOURS, INFRARED_COLOURS
from stellar_dask.training.simulation.physics import Columns, Physics, Rng, SpecialCase
from stellar_dask.training.simulation.places import FAINTEST_G
from stellar_dask.training.simulation.satellites import local_axes

# Gaia lists no BP much fainter than this: weak transits are dropped from the mean.
_BP_FLOOR_MAG = 21.9
_RESOLVED_ARCSEC = 0.6
_FAINTEST_2MASS = (16.6, 15.9, 15.3)
# False astrometric solutions are drawn this often, and weighted down.
_SPURIOUS_DRAWN = 0.03


def with_companions(physics: Physics, star: Columns, rng: Rng) -> Columns:
    """Absolute G and colours, with the light of any companion that Gaia cannot part."""
    log_mass, log_teff, size = star["log_mass"], star["log_teff"], len(star["feh"])
    logg, distance_pc = (
        logg_of(log_mass, star["log_radius"]),
        1000 * star["distance_kpc"],
    )
    masses = np.log10([0.1, 0.4, 1, 2.5, 10])
    is_double = rng.random(size) < np.interp(
        log_mass, masses, [0.18, 0.28, 0.44, 0.55, 0.8]
    )
    log_au = rng.normal(np.interp(log_mass, masses, [0.6, 1, 1.6, 1.6, 1]), 1.3)
    is_double &= (10**log_au < _RESOLVED_ARCSEC * distance_pc) & (logg < 5.6)
    # Close pairs favour twins, and heavy stars light companions.
    ratio = 0.1 + 0.9 * rng.random(size) ** np.interp(
        log_mass, masses, [0.5, 0.9, 1.2, 1.7, 1.7]
    )
    is_twin = rng.random(size) < np.interp(log_au, [0, 2.5], [0.18, 0]) * ramp(
        log_mass, 1, 0
    )
    ratio = np.where(is_twin, rng.uniform(0.94, 1, size), ratio)
    companion = log_mass + np.log10(ratio)
    mean = physics.dwarfs.dropna(subset=["log_mass", "absolute_g", *COLOURS])
    fainter, *redder = (
        np.interp(companion, mean["log_mass"], mean[name])
        - np.interp(log_mass, mean["log_mass"], mean[name])
        for name in ("absolute_g", *COLOURS)
    )
    # The mean sequence gives no contrast beyond its ends.
    fainter = np.fmax(fainter, 6 * (log_mass - companion)) + 2.5 * np.fmax(
        4.2 - logg, 0
    )
    light = 10 ** (-0.4 * fainter) * is_double * (logg > 3.3)

    def added(relative_mag: Values | float) -> Values:
        return np.asarray(-2.5 * np.log10(1 + light * 10 ** (0.4 * relative_mag)))

    # Model atmospheres err most for cool stars, and cool giants also pulsate.
    misfit = np.interp(
        log_teff, [3.45, 3.55, 3.62, 3.9, 4.3], [0.1, 0.035, 0.007, 0.007, 0.03]
    )
    error = rng.normal(0, misfit * np.interp(logg, [0, 1, 2], [6, 2.5, 1]))
    error *= np.where(logg > 6, 0.007 / misfit, 1)
    found = {
        "absolute_g": star["absolute_g"]
        + added(0)
        + 0.7 * error
        + rng.normal(0, 0.012, size),
        "colour": star["colour"]
        + added(-0.6 * redder[0])
        - added(0.4 * redder[0])
        + error,
    }
    for name, own in zip(INFRARED_COLOURS, redder[1:], strict=True):
        found[name] = star[name] + added(0) - added(own) + 0.7 * error
    # Gaia sees the wobble of an orbit of a few years, if it is near enough.
    wobble_mas = 200 * 10 ** (-np.abs(log_au - 0.4)) / distance_pc * (1.05 - light)
    return found | {"wobbles": wobble_mas * is_double}


def gaia_photometry(
    star: Columns, light: Columns, ag: Values, excess: Values, rng: Rng
) -> Columns:
    size = len(ag)
    g_mag = (
        light["absolute_g"]
        + 5 * np.log10(star["distance_kpc"])
        + 10
        + ag
        + 0.6 * np.fmax(star["av"] - 14, 0)
    )
    colour = light["colour"] + excess * rng.normal(1, 0.05, size)  # The law varies.
    rp = g_mag - np.interp(
        colour, [-0.5, 0, 1, 2, 3, 5], [-0.3, 0, 0.57, 0.97, 1.25, 1.6]
    )
    too_faint = np.clip(rp + colour - rng.normal(_BP_FLOOR_MAG, 0.55, size), -20, 20)
    bias = 1.25 * np.log10(1 + 10 ** (0.8 * too_faint))
    saturation = 0.06 * ramp(g_mag, 5, 2)
    noise = (
        0.004
        + saturation
        + 0.08 * 10 ** (0.35 * (np.fmin(g_mag + 0.3 * (colour - 1.3), 22) - 20))
    )
    return {
        "ra": star["ra"],
        "dec": star["dec"],
        "phot_g_mean_mag": g_mag + rng.normal(0, 0.003 + saturation),
        "bp_rp": colour - bias + noise * rng.standard_t(4, size),
    }


def _crowding(star: Columns) -> Values:
    """From 0 in empty fields to 1 towards the bulge and in the satellites."""
    in_plane = np.exp(-np.abs(star["z"]) / 0.15) * (
        0.25 + 0.75 * ramp(star["x"], 0.3, 1)
    )
    return np.asarray(np.fmax(in_plane, 0.6 * (star["population"] > 3)))


def completeness(star: Columns, g_mag: Values) -> Values:
    """The share of sources with a parallax and a colour."""
    return np.asarray(
        ramp(g_mag + 1.3 * _crowding(star) ** 2, FAINTEST_G + 0.1, FAINTEST_G - 0.6)
        + 0.02 * (g_mag < FAINTEST_G + 0.5)
    )


def spurious_solutions(star: Columns, g_mag: Values, rng: Rng) -> tuple[Values, Values]:
    """Which astrometric solutions are false, and what that does to the row's weight."""
    chance = (2e-4 + 0.008 * _crowding(star) ** 2) * (0.03 + ramp(g_mag, 16, 20))
    is_spurious = rng.random(len(g_mag)) < _SPURIOUS_DRAWN
    return is_spurious, np.where(
        is_spurious, chance / _SPURIOUS_DRAWN, 1 / (1 - _SPURIOUS_DRAWN)
    )


def astrometry(
    galaxy: Galaxy,
    star: Columns,
    columns: Columns,
    wobble_mas: Values,
    is_spurious: Values,
    is_dr3: bool,
    rng: Rng,
) -> Columns:
    size, g_mag = len(wobble_mas), columns["phot_g_mean_mag"]
    usual = Block(galaxy.stack, size, {"phot_g_mean_mag": g_mag})[
        "typical_parallax_error"
    ]
    usual = usual * 10 ** (0.2 * np.fmax(g_mag - 20, 0) + 0.2 * np.fmax(6 - g_mag, 0))
    ruwe = np.hypot(
        rng.normal(1.01, 0.055, size),
        wobble_mas * rng.random(size) / (0.15 + 5 * usual),
    )
    is_disturbed = is_spurious | (rng.random(size) < 0.03 + 0.1 * _crowding(star))
    ruwe += is_disturbed * rng.exponential(0.6, size)
    error = (
        usual
        * np.exp(rng.normal(-0.08 + 0.35 * _crowding(star), 0.3))
        * np.fmin(ruwe, 12)
    )
    error *= np.where(is_spurious, 1.5, 1)
    motion_error = error * np.exp(rng.normal(0, 0.17, (2, size)))
    if not is_dr3:
        fate = rng.random(size)
        error = error * np.where(fate < 0.15, np.exp(rng.exponential(0.7, size)), 1)
        error = np.where(fate > 0.95, 10 ** rng.uniform(-2.3, 1, size), error)
        motion_error *= np.where(fate < 0.06, 2, 1)
    known = {"phot_g_mean_mag": g_mag, "ruwe": ruwe, "parallax_error": error}
    block = Block(galaxy.stack, size, known)
    misses = 0.93 * rng.standard_t(14, (3, size))
    misses += (
        is_spurious
        * rng.choice([-1, 1], (3, size))
        * rng.lognormal(1.5, 0.55, (3, size))
    )
    _, east, north = local_axes(star["ra"], star["dec"])
    motion = np.array([star[axis] for axis in "uvw"]) / (
        KM_S_PER_MAS_YR_KPC * star["distance_kpc"]
    )
    scatter = np.hypot(motion_error * block["error_inflation"], 0.025)
    return known | {
        "parallax": 1 / star["distance_kpc"] + misses[0] * block["true_parallax_error"],
        "pmra": (motion * east).sum(axis=0) + misses[1] * scatter[0],
        "pmdec": (motion * north).sum(axis=0) + misses[2] * scatter[1],
        "pmra_error": motion_error[0],
        "pmdec_error": motion_error[1],
    }


def flux_excess(
    galaxy: Galaxy, star: Columns, columns: Columns, is_spurious: Values, rng: Rng
) -> Columns:
    """A neighbour's or a galaxy's light adds to BP and RP, and moves the colour."""
    size, g_mag = len(is_spurious), np.clip(columns["phot_g_mean_mag"], 4, 21.5)
    faintness = 0.08 + ramp(g_mag, 14, 20.5) ** 2
    is_quasar = star["special_case"] == SpecialCase.QUASAR
    is_extended = is_quasar & (rng.random(size) < ramp(star["colour"], 0.4, 1.3))
    is_blended = (
        rng.random(size)
        < (0.08 + 0.5 * _crowding(star)) * faintness + 0.8 * is_spurious
    )
    blend = (
        0.3 * is_blended * faintness
        + 0.4 * is_spurious
        + 0.6 * is_extended
        + 0.08 * is_quasar
    ) * rng.exponential(1, size)
    colour = columns["bp_rp"]
    colour = colour + ~is_quasar * blend / (1.3 + blend) * (
        rng.normal(1.3 + 0.25 * np.fmin(star["av"], 5), 0.45) - colour
    )
    scatter = (
        0.008
        + 8.8e-12 * g_mag**7.618
        + 0.02 * np.fmax(colour - 2, 0)
        + 0.03 * (g_mag < 5)
    )
    usual = Block(galaxy.stack, size, {"bp_rp": colour})["usual_flux_excess"]
    return {
        "bp_rp": colour,
        "phot_bp_rp_excess_factor": usual + blend + scatter * rng.standard_t(4, size),
    }


def gspphot(star: Columns, truth: Columns, rng: Rng) -> Columns:
    """Its temperature matters only where there is no colour."""
    av, size = star["av"], len(star["av"])
    own_av = np.fmax(av + (0.25 + 0.17 * av) * rng.standard_t(3, size), 0)
    return {
        "ag_gspphot": own_av * truth["ag"] / (av + 1e-6),
        "teff_gspphot": 10 ** truth["log_teff"]
        * np.exp(0.04 * rng.standard_t(6, size)),
    }


def infrared(galaxy: Galaxy, star: Columns, light: Columns, rng: Rng) -> Columns:
    size = len(star["av"])
    columns: Columns = {}
    undimmed = light["absolute_g"] + 5 * np.log10(star["distance_kpc"]) + 10
    # Another star's light, or a disc's.
    is_odd = rng.random(size) < 0.03 + 0.4 * (star["age_gyr"] < 0.005)
    shared = rng.normal(0, 0.015, size) - is_odd * rng.exponential(0.4, size)
    ratios = galaxy.stack.spec.formulas["infrared"]["extinction_per_av"]
    for (band, error_name), colour, ratio, faintest in zip(
        INFRARED.items(), INFRARED_COLOURS, ratios, _FAINTEST_2MASS, strict=True
    ):
        mag = undimmed - light[colour] + ratio * star["av"] + shared
        error = (
            0.02 + 0.17 * 10 ** (0.35 * np.fmin(mag - faintest, 1)) + 0.22 * (mag < 4)
        )
        error *= np.exp(rng.normal(0, 0.35, size))
        mag = mag + np.hypot(error, 0.018) * 0.9 * rng.standard_t(6, size)
        is_listed = (mag < faintest + rng.exponential(0.5, size)) & (
            rng.random(size) > 0.1
        )
        columns |= {band: np.where(is_listed, mag, np.nan), error_name: error}
    return columns


def mix_up_colours(columns: Columns, rng: Rng) -> None:
    """So that a temperature is believed over a colour that contradicts it."""
    size = len(columns["bp_rp"])
    columns["bp_rp"] = columns["bp_rp"] + (rng.random(size) < 0.015) * rng.normal(
        0, 0.7, size
    )
