"""What catalogues call our inputs: the one table of column names.

Spellings match in any case and with any punctuation, unless a rule is `cased`.
"""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache


@lru_cache(maxsize=8192)
def key(name: str) -> str:
    """A name without its case and punctuation: `[Fe/H]`, `FE_H` and `feh` are one."""
    text = unicodedata.normalize("NFKC", re.sub(r" #\d+$", "", name))
    return re.sub(r"[\W_]", "", re.sub("[☉⊙]", "sun", text.casefold()))


@dataclass(frozen=True)
class Rule:
    """Spellings of one of our columns. Two that a table has both of are ambiguous.

    The rule holds only beside one of the columns in `beside`, if any are given, and
    beside none in `unless`; and only for a column that states a unit in `stating`, if
    any are given. `unit` applies where the table states none. No error is taken as
    less than `floor_dex`.
    """

    name: str
    spellings: str
    unit: str = ""
    cased: bool = False
    beside: str = ""
    unless: str = ""
    stating: str = ""
    floor_dex: float = 0.0


@dataclass(frozen=True)
class Catalogue:
    """A catalogue whose names mean something of their own.

    It is known by `mention` in the file's title, or by a signature: a table needs
    one column from each of that signature's groups, and none spelled as in `unless`.
    """

    signatures: tuple[tuple[str, ...], ...]
    note: str
    mention: str = ""
    unless: str = ""
    rules: tuple[Rule, ...] = ()
    unused: str = ""
    older_passbands: bool = False


OLDER_PASSBANDS_NOTE = (
    "The photometry is Gaia DR2's, whose passbands differ from DR3's by a few "
    "hundredths of a magnitude; rows that have it are flagged older_passbands."
)
DR2_SOLUTION_ID = 1635721458409799680

CATALOGUES = (
    Catalogue(
        (("teff_val a_g_val lum_val radius_val astrometric_weight_al",),),
        OLDER_PASSBANDS_NOTE,
        older_passbands=True,
    ),
    Catalogue(  # VizieR's copy of DR2, whose Teff and Lum assume no extinction.
        (("Source", "Rad", "Lum"), ("DR2Name", "RA_ICRS", "Source")),
        OLDER_PASSBANDS_NOTE,
        mention="I/345/gaia2",
        unused="Teff Lum",
        older_passbands=True,
    ),
    Catalogue(  # APOGEE before DR17.
        (("APOGEE_ID", "GAIA_PHOT_G_MEAN_MAG"),),
        OLDER_PASSBANDS_NOTE,
        older_passbands=True,
    ),
    Catalogue(
        (
            ("Source DR3Name", "RA_ICRS Gmag", "Teff logg Dist AG"),
            ("RA_ICRS", "Gmag", "Plx", "Teff logg Dist AG"),
            ("A0 RPlx XPcont MCMCGSP", "Gmag", "Teff logg Dist AG"),
        ),
        "Read as VizieR's Gaia DR3, whose Teff, logg and [Fe/H] are GSP-Phot's. If "
        "they are your own, say so: --column teff=Teff.",
        mention="I/355/",
        unless="e_Teff",
        rules=(
            Rule("teff_gspphot", "Teff"),
            Rule("logg_gspphot", "logg"),
            Rule("mh_gspphot", "[Fe/H]"),
            Rule("ag_gspphot", "AG"),
        ),
        unused="Dist",
    ),
    Catalogue(
        (("st_teff st_lum st_logg",),),
        "Read as the NASA Exoplanet Archive, whose st_lum and st_logg are derived "
        "from models, so they are given generous errors.",
        rules=(
            Rule("teff", "st_teff"),
            Rule("luminosity", "st_lum", unit="dex(solLum)", floor_dex=0.04),
            Rule("logg", "st_logg", floor_dex=0.1),
            Rule("feh", "st_met st_metfe"),
            Rule("parallax", "sy_plx"),
            Rule("distance", "sy_dist"),
            Rule("phot_g_mean_mag", "sy_gaiamag"),
        ),
    ),
    Catalogue((("sy_gaiamag",),), OLDER_PASSBANDS_NOTE, older_passbands=True),
)

# Gaia's columns that we use only to derive an input, and their units.
HELPER_UNITS = {
    "phot_bp_mean_mag": "mag",
    "parallax_over_error": "",
    "bp_g": "mag",
    "g_rp": "mag",
}

# Gaia's names, which a crossmatch may give a prefix or a suffix.
GAIA_NAMES = (
    "parallax_over_error phot_g_mean_mag phot_bp_mean_mag phot_rp_mean_mag "
    "teff_gspphot logg_gspphot mh_gspphot ag_gspphot source_id parallax bp_rp ruwe "
    "ra dec"
)

_GAIA_COLOURS = "bp_rp BP RP BPmag RPmag GBP GRP GBP-GRP phot_bp_mean_mag"
_OTHER_G_SURVEYS = "umag rmag imag zmag g-r i z"

# Earlier rules outrank later ones.
EVERYDAY = (
    Rule("source_id", "gaia_dr3_id dr3_source_id GaiaDR3 GaiaEDR3 gaia_dr3_source_id"),
    Rule("source_id", "gaia_id gaia_source"),
    Rule("source_id", "Source", beside="RA_ICRS Gmag Plx"),
    Rule("source_id", "DR3Name EDR3Name DR2Name"),
    Rule("source_id", "designation", beside="phot_g_mean_mag"),
    Rule("ra", "RA_ICRS RAdeg right_ascension"),
    Rule("dec", "DE_ICRS DEC_ICRS DEdeg DECdeg declination DE decl"),
    Rule("ra", "RAJ2000 RA2000"),
    Rule("dec", "DEJ2000 DECJ2000 DE2000 DEC2000"),
    Rule("parallax", "plx plx_value"),
    Rule("parallax_over_error", "RPlx parallax_snr plx_snr"),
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
    Rule("teff", "temperature temp effective_temperature Tstar"),
    Rule("teff", "logTeff log10Teff logT logTe", unit="dex(K)"),
    Rule("luminosity", "lum Lstar Lbol L/Lsun L/Lsol L/Lo"),
    # Gaia's l is a longitude, even in a table whose names are all capitals.
    Rule("luminosity", "L", cased=True, unless="b glat solution_id"),
    Rule(
        "luminosity",
        "logL log10L logLum logLbol logL/Lsun logL/Lsol logL/Lo log10L/Lsun "
        "log_luminosity",
        unit="dex(solLum)",
    ),
    Rule("logg", "log10g surface_gravity"),
    Rule("feh", "M/H Meta met metallicity"),
    # Beside a parallax, `dist` is usually a cone search's angular distance.
    Rule("distance", "dist", unless="parallax plx"),
    Rule("distance", "dist", stating="pc kpc"),
    Rule("ebv", "reddening"),
)

# Errors of a colour, which without their case and punctuation would be reddenings.
FALSE_FRIENDS = ("e_B-V", "e_(B-V)")

# The first of these that a table has is copied to the result under its own name.
NAME_SPELLINGS = (
    "name star star_name star_id object object_name target target_name main_id "
    "simbad_id pl_name hostname apogee_id id identifier"
)

# How a value's errors are named; {} stands for the value's own name.
ERROR_PATTERNS = (
    "{}error {}err e{} err{} error{} {}e {}unc {}uncertainty sigma{} {}sigma"
)
# Pairs of (lower, upper): first as absolute bounds, then as offsets from the value.
BOUND_PATTERNS = "{}lower,{}upper {}lo,{}hi {}low,{}high {}16,{}84 {}p16,{}p84"
OFFSET_PATTERNS = (
    "e{}1,e{}2 {}err2,{}err1 {}errlo,{}errhi {}errlow,{}errhigh {}errlower,{}errupper "
    "{}errorlower,{}errorupper {}errminus,{}errplus {}errorminus,{}errorplus"
)
# VizieR tells lower from upper by case alone.
VIZIER_BOUNDS = ("b_{}", "B_{}")
VIZIER_OFFSETS = ("e_{}", "E_{}")

# Units that a name may end with, as in `distance_kpc`.
UNIT_SUFFIXES = "K mas arcsec uas pc kpc ly deg rad Lsun Lsol solar W dex cgs"
