"""The page's form: its fields, and what people type into them."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

from stellar_dask.api.star import mistakes
from stellar_dask.catalogs.cells import NUMBER

_NUMBER = re.compile(NUMBER, re.ASCII)
# A comma with three digits after it may part thousands, so that is never guessed.
_DECIMAL_COMMA = re.compile(r"[+-]?(0,\d+|\d+,(\d{1,2}|\d{4,}))")


@dataclass(frozen=True)
class Field:
    """An input, named as in the schema."""

    name: str
    label: str
    unit: str
    has_error: bool = False


GROUPS = {
    "Your measurements": (
        Field("teff", "Temperature", "K", has_error=True),
        Field("luminosity", "Luminosity", "solar", has_error=True),
        Field("logg", "log g", "cgs", has_error=True),
        Field("feh", "[Fe/H]", "dex", has_error=True),
    ),
    "Gaia's observables": (
        Field("phot_g_mean_mag", "G", "mag"),
        Field("bp_rp", "BP \N{MINUS SIGN} RP", "mag"),
        Field("parallax", "Parallax", "mas", has_error=True),
    ),
    "Distance and dust, if known": (
        Field("distance", "Distance", "pc", has_error=True),
        Field("av", "Extinction, V", "mag", has_error=True),
        Field("ra", "RA", "deg"),
        Field("dec", "Dec", "deg"),
    ),
}
NAMES = [
    name
    for fields in GROUPS.values()
    for field in fields
    for name in (field.name, f"{field.name}_error")[: 1 + field.has_error]
]


def read_form(typed: Mapping[str, str]) -> tuple[dict[str, float], dict[str, str]]:
    """The numbers given, and the mistake in each field that has one."""
    values, unreadable = {}, {}
    for name in NAMES:
        text = unicodedata.normalize("NFKC", typed.get(name, "")).strip()
        text = text.replace("\N{MINUS SIGN}", "-")
        if _NUMBER.fullmatch(text) or _DECIMAL_COMMA.fullmatch(text):
            values[name] = float(text.replace(",", "."))
        elif text:
            values[name] = float("nan")
            unreadable[name] = "Write a plain number, such as 5772 or 0.5."
    return values, mistakes(values) | unreadable
