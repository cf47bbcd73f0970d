"""Columns that may be inputs though no rule takes them, for notes and errors."""

import re
from collections.abc import Collection

from stellar_dask.catalogs.columns.headings import Heading
from stellar_dask.catalogs.columns.matching import Matcher
from stellar_dask.catalogs.columns.units import (
    UnitError,
    conversion,
    is_common_unit,
    parse_unit,
)
from stellar_dask.inputs import INPUTS

MOST_CANDIDATES = 3
_TOTAL_DUST = r"sfd|schlegel|planck|total|max|inf"
# For each input, what its name may hold and what it may not. Words are split at `_`.
_RESEMBLANCES = {
    "teff": (
        r"t_?eff|(^|_)temp(erature)?(_|$)|^t(_spec|_star|_phot)?$",
        r"dust|dis[ck]|ccd|air|bright|day|night|irr|ambient|detector|mirror|sky",
    ),
    "luminosity": (
        r"(^|_)(log_?)?(lum(inosity)?|l_?bol|log_?l)(_|\d|$)|^l$",
        r"x_?ray|dust",
    ),
    "logg": (r"log_?g|(^|_)grav(ity)?(_|$)", r"redshift|loggf|grav_(opt|ir)"),
    "feh": (r"fe_?h(_|\d|$)|(^|_)(m_?h|meh|s?met|metal|metallicity)(_|\d|$)", r"ratio"),
    "phot_g_mean_mag": (
        r"^g$|(^|_)(g_?mag|gaia_?mag|mag_g|g_mean_mag)(_|$)",
        r"abs|sdss|sloan|ps1|apass|kic|koi|psf|fiber",
    ),
    "bp_rp": (r"bp_?rp(_|$)", r"excess|^e_?bp|(^|_)0"),
    "parallax": (r"plx|parallax|^para?$", r"zero|zp|offset|bias|snr|pmra|pmdec|factor"),
    "distance": (
        r"(^|_)dist(ance)?(_|\d|$)|^r_?(med|est|p?geo|photogeo)|^d(_k?pc)?$",
        r"ang|sep|arc|asec|deg|match|mod|gal|gc|cent|result|near|neigh|^dist$",
    ),
    "av": (r"(^|_)a_?v(_|\d|$)|^extinction$", _TOTAL_DUST),
    "ebv": (r"(^|_)e_?b_?v(_|\d|$)|reddening", _TOTAL_DUST),
}
_ABOUT_A_VALUE = re.compile(
    r"err|(^|_)(unc|sig|std|sd|flag|flg|qual|q|ref|src|source|prov|bibcode|lim|class"
    r"|type|note|comment|corr|lo|hi|low|high|lower|upper|min|max|diff|delta|e|em|ep|n"
    r"|sigma|uncertainty|method|origin|prec|epos|eneg|percentile)(_|$)"
    r"|(flag|lim|ref|prov|src)$|(05|16|84|95|68[lu])(_|$)"
    r"|^([sbqfuo]_|[lr]_(?!bol|med|est|p?geo|photogeo)|[ed](teff|logg|fe|plx|dist|lum))"
)
_OF_ANOTHER_BODY = re.compile(
    r"planet|^pl_|(^|_)t?eq|insol|compan|secondary|template|init|guess|gspphot|_msc|_val$"
)


def _words(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.lower()).strip("_")


def is_about_a_value(name: str) -> bool:
    """Whether the name is that of an error, a bound, a flag or a reference."""
    return bool(_ABOUT_A_VALUE.search(re.sub("e_b_?v", "ebv", _words(name))))


def candidates(
    matcher: Matcher, lacking: Collection[str], used: Collection[str]
) -> dict[str, list[str]]:
    """For each input that is lacking, the unused columns that could be it."""
    taken = {*used, *matcher.owners, *matcher.refused}
    free = [heading for heading in matcher.plain if heading.column not in taken]
    found = {
        name: [each.column for each in free if _could_be(name, each, matcher)]
        for name in _RESEMBLANCES
        if name in lacking and not matcher.is_settled(name)
    }
    return {name: columns for name, columns in found.items() if columns}


def _could_be(name: str, heading: Heading, matcher: Matcher) -> bool:
    words, (like, unlike) = _words(heading.column), _RESEMBLANCES[name]
    stem = _words(heading.stem)
    if not re.search(like, stem) or re.search(unlike, words):
        return False
    if is_about_a_value(heading.stem) or _OF_ANOTHER_BODY.search(words):
        return False
    if stem == "l" and matcher.plain.spelled("b glat"):
        return False
    if name == "phot_g_mean_mag" and "gaia" not in words and "mean" not in words:
        is_sloan = "G" not in heading.stem and matcher.plain.spelled("rmag imag r i")
        is_capitals = all(each.column == each.column.upper() for each in matcher.plain)
        if is_sloan or (heading.stem == "GMAG" and not is_capitals):
            return False
    return not matcher.denial(name, heading) and _has_apt_unit(name, heading.unit)


def _has_apt_unit(name: str, unit: str) -> bool:
    try:
        conversion(unit, INPUTS[name].unit)
    except UnitError:
        return not is_common_unit(unit) and parse_unit(unit) is None
    return True


def suggestions(found: dict[str, list[str]]) -> str:
    """The options that would take these candidates."""
    return "; ".join(
        " or ".join(f"--column '{name}={each}'" for each in columns[:MOST_CANDIDATES])
        for name, columns in found.items()
    )
