"""From the networks' outputs to each quantity's start and scale, statuses and flags."""

import numpy as np

from stellar_dask.inference.arrays import (
    MISSING,
    Span,
    Values,
    both,
    choose,
    either,
    first_that_holds,
    known,
    otherwise,
    quadrature,
    ramp,
    within,
)
from stellar_dask.inference.physics import SUN_LOG_DENSITY, SUN_LOGG, log_luminosity_of
from stellar_dask.inference.stack.block import Block, formula
from stellar_dask.schema import StarType, Status


@formula
def white_dwarf_weight(s: Block, *, log_odds: Span = (0, 2.5)) -> Values:
    """White dwarfs obey other physics, so a network of their own gives their sizes."""
    logits, own = s.head("star_type"), StarType.WHITE_DWARF.value
    others = np.fmax(logits[:own].max(axis=0), logits[own + 1 :].max(axis=0))
    weight = ramp(logits[own] - others, *log_odds)
    # Rows with the poorest parallaxes never meet that network.
    return weight * (1 - s["prior_weight"]) if s.input_set == "photometry" else weight


@formula
def size_scale(s: Block, *, least: float = 0.15) -> Values:
    """How far the radius and what follows from it may lie from the first guess."""
    if not s["uses_photometry"]:
        return np.array(least, np.float32)
    return quadrature(s["distance_guess"].error, least)


@formula
def log_luminosity_guess(s: Block) -> Values:
    return log_luminosity_of(s["log_radius_guess"], s["log_teff_guess"])


@formula
def log_density_guess(s: Block) -> Values:
    return np.asarray(SUN_LOG_DENSITY - 3 * s["log_radius_guess"])


@formula
def logg_guess(s: Block) -> Values:
    at_one_sun = SUN_LOGG - 2 * s["log_radius_guess"]
    return np.asarray(
        at_one_sun + s["gravity_weight"] * otherwise(s["logg"] - at_one_sun, 0)
    )


@formula
def logg_scale(s: Block, *, seismic_share: float = 0.3) -> Values:
    return np.asarray(s["size_scale"] * (1 - (1 - seismic_share) * s["gravity_weight"]))


@formula
def adopted_log_distance(s: Block) -> Values:
    return np.asarray(s["log_distance_guess"] if s["uses_photometry"] else MISSING)


@formula
def adopted_distance_scale(s: Block) -> Values:
    return np.asarray(s["distance_scale"] if s["uses_photometry"] else MISSING)


@formula
def logg_shift(s: Block) -> Values:
    return np.asarray(
        (s["mass_shift"] - 2 * s["radius_shift"]) * (1 - s["gravity_weight"])
    )


@formula
def density_shift(s: Block) -> Values:
    return np.asarray(s["mass_shift"] - 3 * s["radius_shift"])


@formula
def age_shift(s: Block, *, slope: float = -3, logg: Span = (4.3, 3.9)) -> Values:
    """The age of a star that has left the main sequence is its mass's lifetime."""
    return np.asarray(
        slope * s["mass_shift"] * ramp(s.network_median("logg_adopted"), *logg)
    )


@formula
def has_no_age(s: Block) -> Values:
    """The simulation gives white and brown dwarfs no history."""
    kind = s["star_type"]
    return np.asarray(
        (kind == StarType.WHITE_DWARF.value) | (kind == StarType.BROWN_DWARF.value)
    )


@formula
def is_in_range(s: Block, *, largest_av: float = 16) -> Values:
    spans = s["dwarfs"]
    checks = [within(s["log_teff_guess"], spans.log_teffs)]
    if s.input_set != "gravity":
        checks.append(within(s["log_radius_guess"], spans.log_radii))
    if s["uses_photometry"]:
        checks.append(
            ~((s["bp_rp"] < spans.colours[0]) | (s["bp_rp"] > spans.colours[1]))
        )
        checks.append(~(s["users_av"].av * s["users_av_weight"] > largest_av))
    return both(*checks)


@formula
def is_extragalactic(
    s: Block,
    *,
    log_odds: Span = (0, -2.5),
    most_from_gaia: Span = (10, 3),
    still: Span = (5, 3.3),
) -> Values:
    """The odds needed without a proper motion, and with one that is like a galaxy's.

    Gaia's classifier adds to the odds, but little if the source has a real parallax or
    motion: it counts white dwarfs and binaries as no stars.
    """
    if not s["uses_photometry"]:
        return np.array(False)
    odds, p_star = s.head("is_extragalactic")[0], s["classprob_dsc_combmod_star"]
    if known(p_star).any():
        is_moving = both(s["has_motion"], s["motion_significance"] > still[1])
        most = choose(
            either(s["parallax_snr"] > still[0], is_moving), *most_from_gaia[::-1]
        )
        odds = odds + np.fmin(np.fmax(np.log((1 - p_star) / p_star), 0), most)
    needed = choose(s["has_motion"], log_odds[1], log_odds[0])
    return both(odds > needed, ~known(s["distance"]))


@formula
def status(
    s: Block, *, unreal_log_odds: float = 1.5, supergiant_margin: float = 2
) -> Values:
    """Rare real stars are refused only where random rows clearly outnumber them."""
    is_stripped = s.head("is_stripped")[0] > 0
    is_rare = s["star_type"] >= StarType.SUPERGIANT.value
    is_unreal = s.head("is_unreal")[0] > unreal_log_odds + is_rare * np.float32(
        supergiant_margin
    )
    is_star = both(~is_unreal, s["is_in_range"], is_stripped | s["fits_type"])
    by_parallax = np.array(s["uses_photometry"])
    is_spurious = both(
        by_parallax,
        s.head("is_spurious")[0] > 0,
        ~s["has_poor_parallax"],
        ~known(s["distance"]),
    )
    return first_that_holds(
        s.size,
        (~s["is_in_range"], Status.UNLIKE_ANY_STAR),
        (s["is_extragalactic"], Status.EXTRAGALACTIC),
        (is_spurious, Status.SPURIOUS_PARALLAX),
        (~is_star, Status.UNLIKE_ANY_STAR),
        (is_stripped, Status.HOT_SUBDWARF),
        (s.head("is_young")[0] > 0, Status.PRE_MAIN_SEQUENCE),
    )


@formula
def has_distance_from_prior(s: Block) -> Values:
    if not s["uses_photometry"]:
        return np.array(False)
    return both(s["has_poor_parallax"], s["users_distance_weight"] < 0.5)


@formula
def has_conflict(
    s: Block, *, logg_sigmas: float = 3, logg_floors: Span = (0.12, 0.04)
) -> Values:
    """The floors are for a spectroscopic log g, and for a seismic one."""
    conflicts = []
    if s.input_set != "gravity" and known(s["logg"]).any():
        floor = logg_floors[0] + (logg_floors[1] - logg_floors[0]) * s["gravity_weight"]
        own = s.network_median("mass") + SUN_LOGG - 2 * s.network_median("radius")
        error = quadrature(
            quadrature(s.error("logg"), floor), s.network_widths("radius").sum(0)
        )
        conflicts.append(np.abs(own - s["logg"]) > logg_sigmas * error)
    if s.input_set == "spectrum":
        conflicts += [s["distance_guess"].is_conflict, s["users_av"].is_conflict]
        conflicts += [is_conflict for _, _, is_conflict in s["infrared"]]
    return either(*conflicts)


@formula
def lacks_errors(s: Block) -> Values:
    used, lacking = ["teff", "logg", "feh"], []
    if s.input_set == "luminosity":
        used.append("luminosity")
    elif s["uses_photometry"]:
        used += ["distance", "av", "ebv"]
        lacking.append(both(~known(s["distance"]), ~known(s["parallax_error"])))
    lacking += [both(known(s[name]), ~known(s[f"{name}_error"])) for name in used]
    return either(*lacking)
