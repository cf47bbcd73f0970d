"""The page's form: its fields, and what people type into them."""

import re
import unicodedata
from collections.abc import Mapping

from stellar_dask import inputs
from stellar_dask.api.star import mistakes
from stellar_dask.catalogs.cells import NUMBER
from stellar_dask.inputs import INPUTS

_NUMBER = re.compile(NUMBER, re.ASCII)
# A comma with three digits after it may part thousands, so that is never guessed.
_DECIMAL_COMMA = re.compile(r"[+-]?(0,\d+|\d+,(\d{1,2}|\d{4,}))")


GROUPS = {
    title: [each for each in INPUTS.values() if each.group == title]
    for title in inputs.GROUPS
}
NAMES = [
    name
    for group in GROUPS.values()
    for each in group
    for name in filter(None, (each.name, each.error_name))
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
