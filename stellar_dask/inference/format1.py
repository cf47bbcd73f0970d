"""Model format 1, which held weights alone: the spec and formulas that it implied.

Nothing here may change, or stored models would change their answers.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from stellar_dask.batches import Floats
from stellar_dask.inference.arrays import (
    Span,
    Values,
    choose,
    clip,
    first_that_holds,
    interpolate,
    known,
    otherwise,
    power_of_ten,
    quadrature,
    ramp,
    within,
)
from stellar_dask.inference.formulas.extinction import extinction_ratio
from stellar_dask.inference.physics import (
    SUN_LOGG,
    log_luminosity_of,
    log_mass_of,
    log_radius_of,
    logg_of,
)
from stellar_dask.inference.stack import block
from stellar_dask.inference.stack.block import Block
from stellar_dask.inference.stack.spec import InputSet, Limits, Output, Spec
from stellar_dask.schema import VALUE_COLUMNS, StarType, Status

_TAG = "format1"
formula = functools.partial(block.formula, tag=_TAG)

_POSITIVE = (1e-30, 1e30)
_INPUTS = {
    "ra": Limits((-360, 360)),
    "dec": Limits((-90, 90)),
    "parallax": Limits((-1e4, 1e9)),
    "parallax_error": Limits((0, 1e9)),
    "ruwe": Limits((0, 1e6)),
    "phot_g_mean_mag": Limits((-30, 35)),
    "bp_rp": Limits((-15, 15)),
    "teff_gspphot": Limits(_POSITIVE),
    "ag_gspphot": Limits((-1, 100)),
    "teff": Limits(_POSITIVE, 0.02, 0.3, is_relative=True),
    "luminosity": Limits(_POSITIVE, 0.06, 1.5, is_relative=True),
    "distance": Limits(_POSITIVE, 0.05, 0.6, is_relative=True),
    "logg": Limits((-2, 10), 0.12, 1.0),
    "feh": Limits((-8, 2), 0.1, 0.6),
    "av": Limits((-1, 100), 0.1, 3.0),
    "ebv": Limits((-0.3, 30), 0.03, 1.0),
}
_PLACE = "log_teff_guess warmth log_radius_guess above_dwarfs"
_SIGHT = (
    "root_av root_av_error has_users_av has_av_hint av_hint_excess root_distance_error "
    "log_height has_position faintness saturation wobble"
)
_METALS = "has_feh feh_or_solar feh_error_or_wide"
_GRAVITY = "has_logg root_logg_error gravity_weight plain_log_mass weighted_log_mass"
_FEATURES = {
    "photometry": f"{_PLACE} colour absolute_g {_SIGHT}",
    "spectrum": f"{_PLACE} colour absolute_g has_colour has_teff root_teff_error "
    f"colour_excess small_colour_excess {_METALS} {_GRAVITY} {_SIGHT}",
    "luminosity": f"{_PLACE} colour log_luminosity root_teff_error "
    f"root_luminosity_error {_METALS} {_GRAVITY}",
    "gravity": f"{_PLACE} colour root_teff_error root_logg_error {_METALS}",
}
_TERMS = (
    "offset_term relation_term stefan_boltzmann_term metallicity_term "
    "offset_with_gravity_term relation_with_gravity_term gravity_term kernel_term "
    "kernel_radius_term"
)
_HEADS = {"log_mass": 3, "log_radius": 3, "log_teff": 1, "ag": 1, "star_type": 8}
_OUTPUTS: dict[str, dict[str, Any]] = {
    "mass": {
        "head": "log_mass",
        "shift": "mass_shift",
        "floor": "mass_floor",
        "needs_mass": True,
    },
    "radius": {
        "head": "log_radius",
        "start": "log_radius_guess",
        "shift": "radius_shift",
        "floor": "radius_floor",
    },
    "teff_adopted": {
        "head": "log_teff",
        "start": "log_teff_guess",
        "shift": "teff_shift",
        "given": "given_teff",
        "bounds_extra": "",
    },
    "luminosity_adopted": {
        "head": None,
        "start": "implied_log_luminosity",
        "given": "given_luminosity",
        "bounds_extra": "",
    },
    "ag_adopted": {
        "head": "ag",
        "start": "ag_guess",
        "scale": "ag_scale",
        "given": "given_ag",
        "is_log": False,
        "limits": (0, 1e9),
        "bounds_extra": "",
    },
}
_FLAGS = {
    "mass_from_prior": "has_wide_mass",
    "extinction_assumed": "is_extinction_assumed",
    "likely_binary": "has_high_ruwe",
    "errors_assumed": "lacks_errors",
    "unreliable_colour": "has_unreliable_colour",
}
# The formulas that later formats use too, with the constants of format 1.
_SHARED: dict[str, dict[str, Any]] = {
    **{name: {} for name in (
        f"{_TERMS} features network_outputs relative_logits star_type correction "
        "type_probabilities uses_photometry mass_shift radius_shift teff_shift "
        "hr_position usual_weight plain_log_radius gravity_log_mass route lacks_errors"
    ).split()},
    "widest": {"log_width": 0.5},
    "fits_type": {
        "masses": ((0.003, 0.06, 0.12, 0.45, 0.6, 0.5, 0.6, 7),
                   (0.085, 0.75, 1.44, 120, 120, 15, 60, 120)),
        "radii": ((0.05, 0.06, 0.002, 0.4, 1, 2, 7, 15),
                  (1.2, 3.5, 0.06, 30, 40, 700, 2500, 3000)),
    },
    "has_wide_mass": {"factor": 1.15},
    "has_high_ruwe": {"ruwe": 1.4},
    "has_unreliable_colour":
        {"faintest_bp": 20.3, "bp_g_per_colour": 0.55, "brightest_g": 4.0},
    "hr_shares": {
        "dwarf_masses": (0.07, 0.12, 0.28, 0.55, 0.7, 1, 1.5, 2.5, 8, 30),
        "giant_logg": (3.6, 3.3), "remnant_logg": (6, 6.5),
        "seismic_log_mass": (0.45, 0.25), "seismic_log_radius": (1.8, 1.4),
    },
    "relation_shares": {"regions": ((1, 2, 3), (4, 5, 6), (7, 8, 9), (10,))},
    "relation_feh": {"limits": (-1, 0.5)},
    "relation_terms": {"scales": (5, 0.5)},
    "largest_departure": {"dex": 0.12},
    "offset_term": {"dex": 0.03},
    "metallicity_term": {"dex_per_feh": 0.1},
    "kernel_points": {"centre": (3.78, 4), "scales": (0.045, 0.3, 1.3, 0.8, 2),
                      "least_error": 0.002, "discord_per_dex": 10},
    "kernel_term": {"largest_dex": 0.2},
}  # fmt: skip


def migrated(card: Mapping[str, Any]) -> dict[str, Any]:
    """The card in format 2. The file's arrays serve as they are."""
    if card["recipe"] == "paper":
        inputs = ["teff", "teff_gspphot", "luminosity", "feh", "logg"]
        return {**card, "format_version": 2, "inputs": inputs, "hull_tolerance": 1e-6}
    spec = Spec(
        inputs=_INPUTS,
        input_sets={
            name: InputSet(
                features.split(),
                f"{name}/general",
                {f"{name}/white_dwarf": "is_white_dwarf"},
                _TERMS.split()[: 2 if name == "photometry" else None],
            )
            for name, features in _FEATURES.items()
        },
        heads=_HEADS | dict.fromkeys(("is_young", "is_stripped", "is_unreal"), 1),
        outputs=[
            Output(
                name, VALUE_COLUMNS[name].unit, VALUE_COLUMNS[name].description, **how
            )
            for name, how in _OUTPUTS.items()
        ],
        flags=_FLAGS,
        formulas=_SHARED | block.default_constants(_TAG),
        double_precision=[
            f"{n}/{kind}" for n in _FEATURES for kind in ("general", "white_dwarf")
        ],
        parallax_offset_mas=-0.017,
    )
    return {**card, "format_version": 2, "spec": spec.to_json()}


@formula
def parallax_error_mas(
    s: Block, *, typical: Sequence[float] = (0.02, 0.5, 0.33, 20)
) -> Values:
    least, at_limit, slope, limit = typical
    usual = least + at_limit * power_of_ten(slope * (s["phot_g_mean_mag"] - limit))
    return otherwise(s["parallax_error"], usual)


@formula
def routing(
    s: Block, *, least_snr: float = 5, spurious: Sequence[float] = (18, 0.6, 20)
) -> Values:
    """Each row's status, and the code of its input set."""
    parallax, error = s["parallax"], s["parallax_error_mas"]
    has_g, has_colour, has_teff, has_logg, has_distance, has_parallax = (
        known(s[name])
        for name in ("phot_g_mean_mag", "bp_rp", "teff", "logg", "distance", "parallax")
    )
    has_temperature = has_teff | known(s["teff_gspphot"])
    is_measured = (parallax >= least_snr * error) & (
        parallax > max(s["parallax_offset"], 0)
    )
    is_spurious = (s["phot_g_mean_mag"] > spurious[0]) & (error > spurious[1])
    is_spurious = is_spurious & (parallax < spurious[2] * error)
    is_placed = has_distance | (is_measured & ~is_spurious)
    by_luminosity = known(s["luminosity"]) & has_temperature
    by_magnitude = has_g & is_placed & (has_colour | has_temperature)
    has_spectrum = has_teff | has_logg | known(s["feh"]) | ~has_colour
    status = first_that_holds(
        s.size,
        (s["is_impossible"], Status.IMPOSSIBLE_VALUE),
        (by_luminosity | (has_teff & has_logg) | by_magnitude, Status.OK),
        (s["is_too_uncertain"], Status.TOO_UNCERTAIN),
        (~(has_distance | has_g | has_parallax), Status.TOO_FEW_INPUTS),
        (~(has_distance | has_parallax), Status.NO_PARALLAX),
        (~has_g, Status.NO_MAGNITUDE),
        (~(has_distance | is_measured), Status.POOR_PARALLAX),
        (~is_placed, Status.SPURIOUS_PARALLAX),
        (np.array(True), Status.NO_COLOUR),
    )
    cases = (by_luminosity, 2), (~by_magnitude, 3), (has_spectrum, 1)
    return np.array([status, first_that_holds(s.size, *cases)])


@formula
def sight(
    s: Block,
    *,
    ruwe: Span = (1.4, 3),
    parallax_floor_mas: float = 0.01,
    largest_distance_error: float = 0.6,
    pole_deg: Span = (192.85948, 27.12825),
    sine_latitude: Span = (0.005, 0.3),  # The least, and the usual.
    layer: Span = (0.7e-3, 125),  # A_V for each parsec, and the scale height.
    path_pc: Span = (60, 5000),
    clouds: Span = (0.6, 0.06),
    layer_error: Span = (0.01, 0.6),
    colour_excess_per_av: float = 0.41,
    thick_av: float = 0.5,
    coolest_hint: float = 4200,
    hint_limits: Span = (-5, 8),
    height_pc: Span = (30, 5000),
    faint_g: Span = (15, 22),
    bright_g: Span = (6, 2),
    wobbling_ruwe: Span = (1.1, 2),
    largest_av: float = 12,
    least_ag_scale: float = 0.05,
) -> dict[str, Values]:
    """What the distance and a smooth layer of dust make of magnitude and colour."""
    g_mag, parallax = s["phot_g_mean_mag"], s["parallax"] - s["parallax_offset"]
    inflation = clip(s["ruwe"] * (1 / ruwe[0]), 1, ruwe[1])
    error = quadrature(s["parallax_error_mas"] * inflation, parallax_floor_mas)
    distance_pc = otherwise(s["distance"], 1000 / parallax)
    error = choose(known(s["distance"]), s.error("distance"), error / parallax)

    ra, dec = s["ra"] * (math.pi / 180), s["dec"] * (math.pi / 180)
    pole_ra, pole_dec = map(math.radians, pole_deg)
    along = np.cos(dec) * np.cos(ra - pole_ra) * math.cos(pole_dec)
    position = np.abs(np.sin(dec) * math.sin(pole_dec) + along)
    sine = otherwise(position, sine_latitude[1])
    climb = np.fmax(sine, sine_latitude[0]) * (1 / layer[1])
    column_pc = np.exp(climb * -path_pc[0]) - np.exp(
        -climb * clip(distance_pc, *path_pc)
    )
    clumping = 1 + clouds[0] * np.exp(sine * (-1 / clouds[1]))
    expected = np.fmax(column_pc / climb, 0) * clumping * layer[0]

    users_av, users_error = s["users_av"]
    is_users, av = known(users_av), otherwise(users_av, expected)
    av_error = choose(is_users, users_error, layer_error[0] + layer_error[1] * expected)
    colour = s["bp_rp"] - colour_excess_per_av * av
    ratio = s["ag_per_av"](otherwise(colour, 1), av)
    log_teff = np.log10(s["teff_gspphot"])
    implied = (
        np.maximum(s["bp_rp"] - _by_log_teff(s, log_teff)[0], 0) / colour_excess_per_av
    )
    implied = choose(log_teff > math.log10(coolest_hint), implied, math.nan)
    hint = otherwise(s["ag_gspphot"] / ratio, implied)
    is_used = ((expected > thick_av) | (hint > 2 * thick_av)) & ~is_users
    hint = choose(is_used, hint, math.nan)
    low, high = s["ranges"][0]
    return {
        "sight_colour": colour,
        "absolute_g": g_mag - 5 * np.log10(distance_pc) + 5 - ratio * av,
        "root_av": np.sqrt(av),
        "root_av_error": np.sqrt(av_error),
        "has_users_av": is_users,
        "has_av_hint": known(hint),
        "av_hint_excess": clip(otherwise(hint - av, 0), *hint_limits),
        "root_distance_error": np.sqrt(clip(error, 0, largest_distance_error)),
        "log_height": np.log10(clip(distance_pc * sine, *height_pc)),
        "has_position": known(position),
        "faintness": ramp(g_mag, *faint_g),
        "saturation": ramp(g_mag, *bright_g),
        "wobble": ramp(s["ruwe"], *wobbling_ruwe),
        "is_in_sight": (av <= largest_av) & ~((s["bp_rp"] < low) | (s["bp_rp"] > high)),
        "ag_guess": ratio * av,
        "ag_scale": av_error + least_ag_scale,
        "is_extinction_assumed": ~(is_users | (is_used & known(s["ag_gspphot"]))),
    }


@formula
def users_av(s: Block, *, av_per_ebv: float = 3.1) -> tuple[Values, Values]:
    av = otherwise(s["av"], s["ebv"] * av_per_ebv)
    error = choose(known(s["av"]), s.error("av"), s.error("ebv") * av_per_ebv)
    return np.maximum(av, 0), error


@formula
def ag_per_av(
    s: Block,
    *,
    law: Sequence[float] = (0.996, -0.158, 0.014, -0.019),
    colours: Span = (-0.3, 3),
    largest_av: float = 8,
) -> Any:
    return functools.partial(extinction_ratio, law, colours, largest_av)


@formula
def ranges(
    s: Block,
    *,
    colour: Span = (-1, 8),
    log_teff: Span = (2.4, 5.3),
    log_radius: Span = (-2.8, 3.6),
) -> tuple[Span, Span, Span]:
    return colour, log_teff, log_radius


def _by_log_teff(s: Block, log_teff: Values) -> list[Values]:
    return interpolate(s.stack.arrays["sequence/by_log_teff"], s["ranges"][1], log_teff)


@formula
def described(
    s: Block,
    *,
    warmth: Span = (10, 3.72),
    height_gain: float = 3,
    gspphot_teff_error: float = 0.04,
    no_error: Sequence[float] = (0.6, 0.6, 1),  # For Teff, [Fe/H] and log g.
    colour_excess: Span = (3, 5),  # Its limit, and its gain.
    feh_limits: Span = (-2.5, 0.7),
    largest_log_mass: float = 4,
    precise_logg_error: float = 0.06,
) -> dict[str, Values]:
    """The features, and the first guesses that the networks correct."""
    teff, has_colour = otherwise(s["teff"], s["teff_gspphot"]), known(s["bp_rp"])
    if s.input_set != "luminosity":
        teff = choose(has_colour, s["teff"], teff)
    # In single precision its last bit varies with the processor, and shows in a type.
    log_teff = np.log10(teff, dtype=np.float64).astype(np.float32)
    log_luminosity = np.log10(s["luminosity"])
    if s["uses_photometry"]:
        found = dict(s["sight"])
        table = s.stack.arrays["sequence/by_colour"]
        by_colour = interpolate(table, s["ranges"][0], found["sight_colour"])
        log_teff = otherwise(log_teff, by_colour[0])
        expected, surface, dwarf_log_radius = _by_log_teff(s, log_teff)
        if s.input_set == "photometry":
            _, surface, dwarf_log_radius = by_colour
        log_radius = surface - 0.2 * found["absolute_g"]
        colour = otherwise(found["sight_colour"], expected)
        is_in_range = found["is_in_sight"] & within(log_radius, s["ranges"][2])
    else:
        colour = expected = _by_log_teff(s, log_teff)[0]
        dwarf_log_radius, av = _by_log_teff(s, log_teff)[2], s["users_av"][0]
        found = {
            "ag_guess": s["ag_per_av"](colour, av) * av,
            "ag_scale": np.array(1, np.float32),
            "has_users_av": np.array(True),
            "is_extinction_assumed": np.array(False),
        }
        log_radius = log_radius_of(log_luminosity, log_teff)
        is_in_range = within(log_radius, s["ranges"][2])
        if s.input_set == "gravity":
            log_radius, is_in_range = 0.5 * (SUN_LOGG - s["logg"]), np.array(True)
    has_teff, has_feh, has_logg = known(teff), known(s["feh"]), known(s["logg"])
    teff_error = choose(known(s["teff"]), s.error("teff"), gspphot_teff_error)
    ratio = s.error("logg") * (1 / precise_logg_error)
    weight = choose(has_logg, 1 / (1 + ratio * ratio), 0)
    log_mass = otherwise(log_mass_of(s["logg"], log_radius), 0)
    log_mass = clip(log_mass, -largest_log_mass, largest_log_mass)
    return found | {
        "given_teff": teff,
        "given_ag": choose(found["has_users_av"], found["ag_guess"], math.nan),
        "given_luminosity": choose(
            np.array(s.input_set == "luminosity"), s["luminosity"], math.nan
        ),
        "is_in_range": is_in_range & within(log_teff, s["ranges"][1]),
        "log_teff_guess": log_teff,
        "warmth": np.tanh(warmth[0] * (log_teff - warmth[1])),
        "log_radius_guess": log_radius,
        "above_dwarfs": np.tanh(height_gain * (log_radius - dwarf_log_radius)),
        "colour": colour,
        "log_luminosity": log_luminosity,
        "has_colour": has_colour,
        "has_teff": has_teff,
        "root_teff_error": choose(has_teff, np.sqrt(teff_error), no_error[0]),
        "root_luminosity_error": np.sqrt(s.error("luminosity")),
        "colour_excess": clip(colour - expected, -colour_excess[0], colour_excess[0]),
        "small_colour_excess": np.tanh(colour_excess[1] * (colour - expected)),
        "has_feh": has_feh,
        "feh_or_solar": clip(otherwise(s["feh"], 0), *feh_limits),
        "feh_error_or_wide": choose(has_feh, s.error("feh"), no_error[1]),
        "has_logg": has_logg,
        "root_logg_error": choose(has_logg, np.sqrt(s.error("logg")), no_error[2]),
        "gravity_weight": weight,
        "plain_log_mass": log_mass,
        "weighted_log_mass": weight * log_mass,
    }


@formula
def kernel_weight(
    s: Block,
    *,
    logg_error: Span = (0.07, 0.04),
    luminosity_error: Span = (0.02, 0.04),
    logg: Sequence[Span] = ((3, 3.3), (5, 4.7)),
) -> Values:
    if s.input_set != "luminosity":
        return np.zeros((), np.float32)
    weight = ramp(s.error("logg"), *logg_error) * ramp(
        s.error("luminosity"), *luminosity_error
    )
    weight = weight * ramp(s["logg"], *logg[0]) * ramp(s["logg"], *logg[1])
    return choose(known(s["feh"]) & known(s["teff"]), weight, 0)


@formula
def track_log_mass(s: Block) -> Values:
    outputs = s.stack.network("gravity/general")(s.afresh("gravity")["features"])
    return choose(s["kernel_weight"] > 0, outputs[0], 0)


@formula
def is_white_dwarf(s: Block) -> Floats:
    return np.asarray(s["star_type"] == StarType.WHITE_DWARF.value, np.float32)


@formula
def floors(
    s: Block,
    *,
    dex: Span = (0.010, 0.007),
    cool_dex: float = 0.011,
    cool: Span = (3.63, 3.58),
) -> Floats:
    more = cool_dex * ramp(s["hr_position"][2], *cool) * ~known(s["given_teff"])
    return np.array([dex[0] + more, dex[1] + more], np.float32)


@formula
def implied_log_luminosity(s: Block) -> Values:
    log_teff = otherwise(np.log10(s["given_teff"]), s.median("teff_adopted"))
    return log_luminosity_of(s.median("radius"), log_teff)


@formula
def status(
    s: Block, *, unreal_log_odds: Span = (1, 2), gravity_discord: Span = (0.8, 3)
) -> Values:
    log_mass, log_radius, log_teff, _ = s["hr_position"]
    is_stripped = s.head("is_stripped")[0] > 0
    margin = (s["star_type"] == StarType.SUPERGIANT.value) * unreal_log_odds[1]
    discord = np.abs(logg_of(log_mass, log_radius) - s["logg"])
    is_star = (
        (s.head("is_unreal")[0] < unreal_log_odds[0] + margin)
        & s["is_in_range"]
        & (log_teff < s["ranges"][1][1])
        & (is_stripped | s["fits_type"])
        & ~(discord > gravity_discord[0] + gravity_discord[1] * s.error("logg"))
    )
    return first_that_holds(
        s.size,
        (~is_star, Status.UNLIKE_ANY_STAR),
        (is_stripped, Status.HOT_SUBDWARF),
        (s.head("is_young")[0] > 0, Status.PRE_MAIN_SEQUENCE),
    )


def _name_parts(source: str, parts: Mapping[str, Any]) -> None:
    """Let each part of a formula's value be had by a name of its own."""
    for name, key in parts.items():
        block.FORMULAS[f"{name}@{_TAG}"] = lambda s, key=key: s[source][key]


_DESCRIBED = (
    f"{' '.join(_FEATURES.values())} given_teff given_ag given_luminosity is_in_range "
    "ag_guess ag_scale is_extinction_assumed"
)
_name_parts("described", {name: name for name in _DESCRIBED.split()})
_name_parts("routing", {"route_status": 0, "input_set_code": 1})
_name_parts("floors", {"mass_floor": 0, "radius_floor": 1})
_name_parts("hr_shares", {"shares": slice(None)})
