"""What a new model of the default recipe reads, computes and gives."""

from dataclasses import replace

from stellar_dask.inference import formulas  # noqa: F401
from stellar_dask.inference.stack.block import default_constants
from stellar_dask.inference.stack.spec import InputSet, Limits, Output, Spec
from stellar_dask.inputs import INPUTS
from stellar_dask.schema import VALUE_COLUMNS, StarType

_UNUSED = ("phot_rp_mean_mag", "logg_gspphot", "mh_gspphot")
_WITH_PLACEHOLDERS = ("teff", "teff_gspphot", "luminosity", "distance")

_HR_DIAGRAM = "temperature warmth log_radius_guess above_dwarfs colour"
_GAIA = (
    f"{_HR_DIAGRAM} faintness log_distance root_distance_error low_snr wobble "
    "flux_excess has_flux_excess has_position towards_centre towards_rotation latitude "
    "log_height root_map_av root_nearer_av log_total_av gspphot_weight "
    "gspphot_av_excess has_motion motion_significance motion_along_plane "
    "motion_across_plane outward_velocity forward_velocity log_speed "
    "satellite_density satellite_absolute_g"
)
_METALLICITY = "feh_weight weighted_feh"
_GRAVITY = "logg_weight gravity_weight spectroscopic_log_mass seismic_log_mass"
_SPECTRUM = (
    f"{_GAIA} users_distance_weight users_av_weight root_av root_av_error has_colour "
    f"teff_weight teff_precision colour_excess {_METALLICITY} {_GRAVITY} weighted_logg "
    "j_weight j_excess h_weight h_excess ks_weight ks_excess"
)
_TERMS = (
    "offset_term relation_term stefan_boltzmann_term metallicity_term "
    "offset_with_gravity_term relation_with_gravity_term gravity_term"
)


def _input_set(name: str, features: str, terms: str, **experts: str) -> InputSet:
    weights = {f"{other}/general": weight for other, weight in experts.items()}
    if name != "prior":
        weights[f"{name}/white_dwarf"] = "white_dwarf_weight"
    return InputSet(features.split(), f"{name}/general", weights, terms.split())


_INPUT_SETS = {
    "photometry": _input_set(
        "photometry", _GAIA, "offset_term relation_term", prior="prior_weight"
    ),
    "prior": _input_set("prior", _GAIA, ""),
    "spectrum": _input_set("spectrum", _SPECTRUM, _TERMS),
    "luminosity": _input_set(
        "luminosity",
        f"{_HR_DIAGRAM} root_teff_error root_luminosity_error "
        f"{_METALLICITY} {_GRAVITY}",
        f"{_TERMS} kernel_term kernel_radius_term",
    ),
    "gravity": _input_set(
        "gravity",
        f"{_HR_DIAGRAM} root_teff_error root_logg_error gravity_weight {_METALLICITY}",
        "offset_term relation_term metallicity_term",
    ),
}


def _standard(column: str, head: str) -> Output:
    return Output(
        column, VALUE_COLUMNS[column].unit, VALUE_COLUMNS[column].description, head
    )


# Each head learns the simulation's column of its name.
_OUTPUTS = (
    replace(_standard("mass", "log_mass"), shift="mass_shift", needs_mass=True),
    replace(
        _standard("radius", "log_radius"),
        start="log_radius_guess",
        scale="size_scale",
        shift="radius_shift",
    ),
    replace(
        _standard("teff_adopted", "log_teff"),
        start="log_teff_guess",
        shift="teff_shift",
        given="given_teff",
        bounds_extra="teff",
    ),
    replace(
        _standard("luminosity_adopted", "log_luminosity"),
        start="log_luminosity_guess",
        scale="size_scale",
        given="given_luminosity",
        bounds_extra="luminosity",
    ),
    replace(
        _standard("ag_adopted", "ag"),
        start="ag_guess",
        scale="ag_scale",
        given="given_ag",
        is_log=False,
        limits=(0, 100),
        bounds_extra="ag",
    ),
    Output(
        "distance_adopted",
        "pc",
        "Distance, median",
        "log_distance",
        start="adopted_log_distance",
        scale="adopted_distance_scale",
        extra="distance",
    ),
    Output(
        "logg_adopted",
        "dex(cm / s2)",
        "Surface gravity, median",
        "logg",
        start="logg_guess",
        scale="logg_scale",
        shift="logg_shift",
        is_log=False,
        extra="logg",
        needs_mass=True,
    ),
    Output(
        "density",
        "g / cm3",
        "Mean density, median",
        "log_density",
        start="log_density_guess",
        scale="size_scale",
        shift="density_shift",
        extra="density",
        needs_mass=True,
    ),
    Output(
        "age",
        "Gyr",
        "Age, median",
        "log_age",
        shift="age_shift",
        is_null="has_no_age",
        limits=(0.001, 13.8),
        extra="age",
        needs_mass=True,
    ),
)
ODDS = ("is_young", "is_stripped", "is_spurious", "is_extragalactic", "is_unreal")
# A white-dwarf network has the heads before the age.
WHITE_DWARF_HEADS = len(_OUTPUTS) - 1


def _limits() -> dict[str, Limits]:
    limits = {}
    for name, each in INPUTS.items():
        if name in _UNUSED:
            continue
        limit = Limits(
            each.possible, placeholders=(0, -1) * (name in _WITH_PLACEHOLDERS)
        )
        if known := each.uncertainty:
            limit = replace(
                limit,
                typical_error=known.typical,
                largest_error=known.largest,
                is_relative=known.is_relative,
            )
        limits[name] = limit
        if each.error:
            limits[each.error] = Limits((0, 1e9))
    return limits


def default_spec() -> Spec:
    return Spec(
        inputs=_limits(),
        input_sets=_INPUT_SETS,
        heads={
            **{output.head: 3 for output in _OUTPUTS if output.head},
            "feh": 1,
            "star_type": len(StarType),
            **dict.fromkeys(ODDS, 1),
        },
        outputs=_OUTPUTS,
        flags={
            "extinction_assumed": "is_extinction_assumed",
            "likely_binary": "has_high_ruwe",
            "mass_from_prior": "has_wide_mass",
            "unreliable_colour": "has_unreliable_colour",
            "errors_assumed": "lacks_errors",
            "distance_from_prior": "has_distance_from_prior",
            "inputs_conflict": "has_conflict",
        },
        formulas=default_constants(""),
        double_precision=[
            f"{name}/white_dwarf" for name in _INPUT_SETS if name != "prior"
        ],
    )
