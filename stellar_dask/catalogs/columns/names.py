"""What tables in general call our inputs, their errors and their stars.

Spellings match in any case and with any punctuation, unless a rule is `cased`.
"""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from stellar_dask.inputs import INPUTS


@lru_cache(maxsize=8192)
def key(name: str) -> str:
    """A name without its case and punctuation: `[Fe/H]`, `FE_H` and `feh` are one."""
    text = unicodedata.normalize("NFKC", re.sub(r" #\d+$", "", name))
    return re.sub(r"[\W_]", "", re.sub("[☉⊙]", "sun", text.casefold()))


@dataclass(frozen=True)
class Rule:
    """Spellings of one of our columns. Two that a table has both of are ambiguous.

    The rule holds only beside one of the columns in `beside`, if any are given, beside
    none in `unless`, and in a table that lacks the input `without`; and only for a
    column that states a unit in `stating`, if any are given. `unit` applies where the
    table states none. No error is taken as less than `floor_dex`. `part` is a pattern
    whose group picks the value out of a cell that holds several.
    """

    name: str
    spellings: str
    unit: str = ""
    cased: bool = False
    beside: str = ""
    unless: str = ""
    without: str = ""
    stating: str = ""
    floor_dex: float = 0.0
    part: str = ""


# Gaia's columns that we use only to derive an input, and their units.
HELPER_UNITS = {
    "phot_bp_mean_mag": "mag",
    "parallax_over_error": "",
    "bp_g": "mag",
    "g_rp": "mag",
}
INFRARED_BANDS = ("j_m", "h_m", "ks_m")
_REFINING = (
    *("pmra", "pmdec", "phot_bp_rp_excess_factor", "classprob_dsc_combmod_star"),
    *("tentative_parallax_bias", *INFRARED_BANDS),
)
# These only refine an answer, so a fault in one costs no row and no file.
OPTIONAL = frozenset(c.name for name in _REFINING for c in INPUTS[name].columns)
# What may be found behind a crossmatch's affix. Gaia's `teff` is not the user's.
CROSSMATCHED = OPTIONAL | {
    *HELPER_UNITS,
    *("source_id", "ra", "dec", "parallax", "ruwe", "bp_rp"),
    *("phot_g_mean_mag", "phot_rp_mean_mag"),
    *("teff_gspphot", "logg_gspphot", "mh_gspphot", "ag_gspphot"),
}

_GAIA_COLOURS = "bp_rp BP RP BPmag RPmag GBP GRP GBP-GRP phot_bp_mean_mag"
_OTHER_G_SURVEYS = "umag rmag imag zmag g-r i z"
_TWO_MASS_IDS = "2MASS 2MASS_id tmass_id twomass twomass_id APOGEE_ID"


def _gaia_ids(release: int) -> str:
    forms = "gaia_{}_id {}_source_id gaia{} gaia_{}_source_id source_id_{} gaia_id_{}"
    return forms.replace("{}", f"dr{release}")


def _two_mass(name: str, band: str, beside: str = "") -> tuple[Rule, ...]:
    """In VizieR, JMAG is an absolute magnitude. A lone H may be a reduced motion."""
    small = band.lower()
    magnitudes = f"{band}mag {band}_mag {small}mag {small}_mag"
    errors = f"{small}_msigcom {small}_msig_2mass"
    return (
        Rule(name, f"{small}_m {band.upper()}_M", cased=True),
        Rule(name, f"{band}_2MASS 2MASS_{band} {band}_m_2MASS"),
        Rule(name, magnitudes, cased=True, beside=beside),
        Rule(name, band, cased=True, beside=_TWO_MASS_IDS),
        Rule(INPUTS[name].error_name, errors),
    )


# Earlier rules outrank later ones.
EVERYDAY = (
    Rule("source_id", f"{_gaia_ids(3)} GaiaEDR3"),
    Rule("source_id", _gaia_ids(4)),
    Rule("source_id", "gaia_id gaia_source"),
    Rule("source_id", "Source", beside="RA_ICRS Gmag Plx"),
    Rule("source_id", "DR3Name EDR3Name DR4Name"),
    Rule("source_id", "designation", beside="phot_g_mean_mag"),
    Rule("ra", "RA_ICRS RAdeg right_ascension"),
    Rule("dec", "DE_ICRS DEC_ICRS DEdeg DECdeg declination DE decl"),
    Rule("ra", "RAJ2000 RA2000"),
    Rule("dec", "DEJ2000 DECJ2000 DE2000 DEC2000"),
    # What a join calls the position that both of its tables have.
    Rule("ra", "ra_1 ra_x ra_left ra_2 ra_y ra_right"),
    Rule("dec", "dec_1 dec_x dec_left dec_2 dec_y dec_right"),
    Rule("parallax", "plx plx_value"),
    Rule("parallax_over_error", "RPlx parallax_snr plx_snr"),
    Rule("pmra", "pm_ra_cosdec pmRAcosDE mu_ra mu_alpha"),
    Rule("pmdec", "pmDE mu_dec mu_delta"),
    # With a minus sign, it is a reddening.
    Rule("phot_bp_rp_excess_factor", "E(BP/RP) E(BR/RP)", cased=True),
    Rule("phot_bp_rp_excess_factor", "bp_rp_excess_factor"),
    Rule("classprob_dsc_combmod_star", "PSS", cased=True),
    # In VizieR, gmag is Sloan's or Pan-STARRS's and GMAG an absolute magnitude.
    Rule("phot_g_mean_mag", "Gmag G_mag", cased=True),
    Rule("phot_g_mean_mag", "gaia_g gaia_g_mag gaia_mag"),
    Rule("phot_g_mean_mag", "G", beside=_GAIA_COLOURS, unless=_OTHER_G_SURVEYS),
    Rule(
        "phot_g_mean_mag",
        "gmag g_mag G_MAG",
        cased=True,
        beside=_GAIA_COLOURS,
        unless=_OTHER_G_SURVEYS,
    ),
    Rule("phot_bp_mean_mag", "BP BPmag GBP GBPmag gaia_bp gaia_bp_mag"),
    Rule("phot_rp_mean_mag", "RPmag GRPmag gaia_rp gaia_rp_mag"),
    Rule("phot_rp_mean_mag", "RP GRP", beside="BP GBP"),
    Rule("bp_rp", "GBP-GRP bp_rp_color bp_rp_colour"),
    *_two_mass("j_m", "J"),
    *_two_mass("h_m", "H", beside="Jmag Kmag Ksmag e_Hmag"),
    *_two_mass("ks_m", "Ks"),
    *_two_mass("ks_m", "K"),
    Rule("teff", "temperature temp effective_temperature Tstar"),
    Rule("teff", "logTeff log10Teff logT logTe", unit="dex(K)"),
    Rule("luminosity", "lum Lstar Lbol L/Lsun L/Lsol L/Lo"),
    # Gaia's l is a longitude, even in a table whose names are all capitals.
    Rule("luminosity", "L", cased=True, unless="b glat solution_id"),
    Rule(
        "luminosity",
        "logL log10L logLum logLbol logL/Lsun logL/Lsol logL/Lo log10L/Lsun "
        "log_luminosity logLbol/Lsun",
        unit="dex(solLum)",
    ),
    Rule("logg", "log10g surface_gravity"),
    Rule("feh", "[M/H] M/H", cased=True),
    Rule("feh", "M_H", unless="M_J M_K M_Ks"),  # Among absolute magnitudes, it is one.
    Rule("feh", "Meta met metallicity"),
    # Beside a parallax, `dist` is usually a cone search's angular distance.
    Rule("distance", "dist", without="parallax"),
    Rule("distance", "dist", stating="pc kpc"),
    Rule("ebv", "reddening"),
)

# Without their case and punctuation, a colour's error would be a reddening, and the
# sign of a declination the declination.
FALSE_FRIENDS = ("e_B-V", "e_(B-V)", "DE-")

TWO_MASS = r"2mass|tmass|twomass|two_mass"
OTHER_INFRARED = (
    r"(?<![a-z])(ukidss|ukirt|uhs|wfcam|vista|vircam|vvv|vhs|viking|vmc|mko|denis|irsf"
    r"|euclid)(?![a-z])|apermag|\bII/(316|319|348|359|367|376)\b|(?-i:\b[YZ]_?mag)"
)
# The columns with 2MASS's three letters, of which U and X mark no detection.
INFRARED_QUALITY = rf"({TWO_MASS})?(phqual|qflg|qfl)({TWO_MASS}|\d)?|qf2m|twomflag"

_WHOLE_SIGHT_LINE = (
    r"\bSFD|Schlegel|(total|whole|full|integrated) (galactic )?(line.of.sight|sight)",
    "the dust of the whole line of sight",
)
_NO_APPARENT = r"\babsolute\b|reduced proper|de-?reddened|(extinction|reddening).corr"
# What a column's description may say that rules out the input it is named like.
DENIALS = {
    "av": _WHOLE_SIGHT_LINE,
    "ebv": _WHOLE_SIGHT_LINE,
    "teff": (r"equilibrium temp", "a planet's temperature"),
    "distance": (
        r"^\W*(angular|distance (modulus|from|to the (cluster )?cent|between))"
        r"|^\W*galactocentric",
        "no distance from the Sun",
    ),
    "phot_g_mean_mag": (r"^\W*absolute\b", "an absolute magnitude"),
    **dict.fromkeys(INFRARED_BANDS, (_NO_APPARENT, "no apparent magnitude")),
}

# The first of these that a table has is copied to the result under its own name.
NAME_SPELLINGS = (
    "name star star_name star_id object object_name target target_name main_id "
    "simbad_id pl_name hostname apogee_id id identifier"
)
# So is each of these.
ID_SPELLINGS = (
    "toi tid TIC tic_id KIC kic_id kepid kepoi_name KOI EPIC epic_id HIP hip_name HD "
    "hd_name sobject_id sdss_id targetid"
)
# Also copied, if there is no later one: in DR3 the number may be another star's.
DR2_ID_SPELLINGS = f"{_gaia_ids(2)} DR2Name"

# How a value's errors are named, the surest first; {} stands for the value's own name.
ERROR_PATTERNS = (
    "{}error {}err e{} err{} error{} {}e {}unc {}uncertainty sigma{} {}sigma",
    "sig{} {}sig unc{} uncertainty{} {}uncert {}errors {}errs {}std {}sd "
    "\N{GREEK SMALL LETTER SIGMA}{}",
)
ERROR_WORDS = ("error", "err", "e")
VIZIER_SCATTER = "s_{} S_{}"
# Pairs of (lower, upper): first as absolute bounds, then as offsets from the value.
BOUND_PATTERNS = "{}lower,{}upper {}lo,{}hi {}low,{}high {}16,{}84 {}p16,{}p84"
OFFSET_PATTERNS = (
    "e{}1,e{}2 {}err2,{}err1 {}errlo,{}errhi {}errlow,{}errhigh {}errlower,{}errupper "
    "{}errorlower,{}errorupper {}errminus,{}errplus {}errorminus,{}errorplus "
    "{}errormin,{}errormax {}errm,{}errp {}em,{}ep {}errdown,{}errup"
)
# A median's bounds, whose names differ from its own in one word: r_med_geo, r_lo_geo.
PERCENTILE_WORDS = (
    ("50", "16", "84"),
    *((middle, "lo", "hi") for middle in ("median", "med", "est")),
    *((middle, "lower", "upper") for middle in ("median", "med")),
)
# VizieR tells lower from upper by case alone.
VIZIER_BOUNDS = ("b_{}", "B_{}")
VIZIER_OFFSETS = ("e_{}", "E_{}")

# Units that a name may end with, as in `distance_kpc`.
UNIT_SUFFIXES = (
    "K mas arcsec arcmin uas pc kpc ly deg rad Lsun Lsol solar W dex cgs masyr mas_yr "
    "mas/yr arcsec_yr arcsec/yr"
)
