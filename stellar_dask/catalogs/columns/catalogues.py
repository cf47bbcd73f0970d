"""The catalogues whose column names mean something of their own."""

from dataclasses import dataclass

from stellar_dask.catalogs.columns.names import Rule

# A gravity or a luminosity from stellar models is less certain than it is quoted.
_GRAVITY_DEX, _LUMINOSITY_DEX = 0.1, 0.04
_DUST_NOTE = (
    "{}'s ebv is unused, since it {} the dust of the whole line of sight, also behind "
    "the star. To use it anyway: --column ebv=ebv."
)


@dataclass(frozen=True)
class Catalogue:
    """A catalogue, how it is known, and how it is read.

    It is known by the pattern `mention` in the file's title, by a column whose
    description `says` so, or by a signature: a table needs one column from each of that
    signature's groups, none spelled as in `unless` and no title like `unless_title`.
    Its Gaia photometry is from `release`, if G is spelled as in `photometry` or that is
    empty. `dr2_ids` are copied to the result.
    """

    signatures: tuple[tuple[str, ...], ...]
    note: str = ""
    mention: str = ""
    says: tuple[str, str] = ("", "")
    unless: str = ""
    unless_title: str = ""
    rules: tuple[Rule, ...] = ()
    unused: str = ""
    release: str = ""
    photometry: str = ""
    dr2_ids: str = ""


def _two_mass(form: str, bands: str = "j h k") -> tuple[Rule, ...]:
    pairs = zip(("j_m", "h_m", "ks_m"), bands.split(), strict=True)
    return tuple(Rule(name, form.replace("{}", b), cased=True) for name, b in pairs)


GAIA_DR2 = Catalogue(
    (("teff_val a_g_val lum_val radius_val astrometric_weight_al",),), release="DR2"
)
VIZIER_DR2 = Catalogue(  # Its Teff and Lum assume no extinction.
    (("Source", "Rad", "Lum"), ("DR2Name", "RA_ICRS", "Source")),
    mention="I/345/gaia2",
    unused="Teff Lum",
    release="DR2",
)
VIZIER_DR3 = Catalogue(
    (
        ("Source DR3Name", "RA_ICRS Gmag", "Teff logg Dist AG"),
        ("RA_ICRS", "Gmag", "Plx", "Teff logg Dist AG"),
        ("A0 RPlx XPcont MCMCGSP", "Gmag", "Teff logg Dist AG"),
    ),
    "Read as VizieR's Gaia DR3, whose Teff, logg and [Fe/H] are GSP-Phot's. If "
    "they are your own, say so: --column teff=Teff.",
    mention="(?<![A-Z])I/355/",
    says=("Teff", "from GSP-Phot"),
    unless="e_Teff GaiaDR2",
    unless_title=r"\bJ/[\w+]+/\w",  # A paper's table.
    rules=(
        Rule("teff_gspphot", "Teff"),
        Rule("logg_gspphot", "logg"),
        Rule("mh_gspphot", "[Fe/H]"),
        Rule("ag_gspphot", "AG"),
    ),
    unused="Dist",
)
EXOPLANET_ARCHIVE = Catalogue(  # Also its list of TOIs, and ExoCat.
    (("st_teff st_lum st_logg sy_gaiamag",),),
    "Read as the NASA Exoplanet Archive, whose st_lum and st_logg are derived "
    "from models, so they are given larger errors.",
    rules=(
        Rule("teff", "st_teff"),
        Rule("luminosity", "st_lum", unit="dex(solLum)", floor_dex=_LUMINOSITY_DEX),
        Rule("luminosity", "st_lbol"),
        Rule("logg", "st_logg", floor_dex=_GRAVITY_DEX),
        Rule("feh", "st_met st_metfe"),
        Rule("parallax", "sy_plx"),
        Rule("distance", "sy_dist"),
        Rule("distance", "st_dist", without="parallax"),
        Rule("phot_g_mean_mag", "sy_gaiamag"),
        Rule("pmra", "sy_pmra st_pmra"),
        Rule("pmdec", "sy_pmdec st_pmdec"),
        *_two_mass("sy_{}mag"),
    ),
    release="DR2",
    photometry="sy_gaiamag",
)
KOI = Catalogue(
    (("koi_steff koi_slogg",),),
    "Read as the table of KOIs, whose koi_slogg is derived from models, so it is given "
    "a larger error.",
    rules=(
        Rule("teff", "koi_steff"),
        Rule("logg", "koi_slogg", floor_dex=_GRAVITY_DEX),
        Rule("feh", "koi_smet"),
        *_two_mass("koi_{}mag"),
    ),
)
EXOFOP = Catalogue(
    (("stellar_teff stellar_eff_temp",),),
    "Read as ExoFOP's list, whose log(g) is mostly derived from the TIC's mass and "
    "radius, so it is given a larger error.",
    rules=(
        Rule("teff", "stellar_teff stellar_eff_temp"),
        Rule("logg", "stellar_logg", floor_dex=_GRAVITY_DEX),
        Rule("feh", "stellar_metallicity"),
        Rule("distance", "stellar_distance", without="parallax"),
    ),
)
TIC = Catalogue(
    (("Tmag", "GAIA GAIAmag"),),
    "Read as the TESS Input Catalog, whose lum and logg are derived from models, so "
    "they are given larger errors.",
    mention=r"IV/3[89]/tic",
    rules=(
        Rule("luminosity", "lum", floor_dex=_LUMINOSITY_DEX),
        Rule("logg", "logg", floor_dex=_GRAVITY_DEX),
        Rule("distance", "d Dist", without="parallax"),
    ),
    release="DR2",
    photometry="GAIAmag Gmag",
    dr2_ids="GAIA",
)
SIMBAD = Catalogue(
    (("main_id", "plx_value Fe_H:Teff mesfe_h.teff"), ("identifier", "typ")),
    rules=(
        Rule("ra", "RA_d"),
        Rule("dec", "DEC_d"),
        Rule("ra", "coord1(ICRS,J2000/2000)", part=r"^\s*(?P<value>\d[^+-]*)[+-]"),
        Rule("dec", "coord1(ICRS,J2000/2000)", part=r"(?P<value>[+-]\d.*)"),
        Rule("phot_g_mean_mag", "FLUX_G Mag_G G", cased=True),  # Its g is Sloan's.
        Rule("teff", "Fe_H:Teff mesfe_h.teff"),
        Rule("logg", "Fe_H:log_g mesfe_h.log_g"),
        Rule("feh", "Fe_H:Fe_H mesfe_h.fe_h"),
    ),
)
STARHORSE = Catalogue(
    (("teff50", "logg50 dist50"),),
    "Read as StarHorse, whose values are themselves fitted with stellar models.",
    rules=(
        Rule("teff", "teff50"),
        Rule("logg", "logg50"),
        Rule("feh", "met50"),
        Rule("distance", "dist50", unit="kpc", without="parallax"),
        Rule("av", "av50"),
    ),
)
GALAH = Catalogue(
    (("sobject_id GALAH", "ebv"), ("flag_sp", "ebv")),
    _DUST_NOTE.format("GALAH", "is"),
    unused="ebv e_ebv",
)
DESI = Catalogue(  # Also the Legacy Surveys, from which its targets come.
    (("TARGETID BRICKID BRICKNAME ls_id MW_TRANSMISSION_G RVS_WARN", "EBV"),),
    _DUST_NOTE.format("DESI", "is"),
    unless="target_id Target_ID TARGET_ID",
    unused="ebv",
)
DESI_TARGETS = Catalogue(
    (("TARGETID",),), release="DR2", photometry="GAIA_PHOT_G_MEAN_MAG"
)
APOGEE_BEFORE_DR17 = Catalogue(
    (("APOGEE_ID",),), release="DR2", photometry="GAIA_PHOT_G_MEAN_MAG"
)
APOGEE_DR19 = Catalogue(
    (("sdss_id", "m_h_atm g_mag"),),
    rules=(
        Rule("phot_g_mean_mag", "g_mag"),
        Rule("feh", "m_h_atm"),
    ),
)
APOGEE_DR19_DUST = Catalogue(
    (("sdss_id", "ebv"),), _DUST_NOTE.format("SDSS", "can be"), unused="ebv"
)

CATALOGUES = (
    *(GAIA_DR2, VIZIER_DR2, VIZIER_DR3, EXOPLANET_ARCHIVE, KOI, EXOFOP, TIC, SIMBAD),
    *(STARHORSE, GALAH, DESI, DESI_TARGETS),
    *(APOGEE_BEFORE_DR17, APOGEE_DR19, APOGEE_DR19_DUST),
)
