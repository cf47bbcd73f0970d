"""The page's form: its fields, and what people type into them."""

import re
from collections.abc import Mapping

from stellar_dask import inputs
from stellar_dask.api.star import Answer, missing_inputs, mistakes
from stellar_dask.catalogs.cells import NUMBER
from stellar_dask.inputs import INPUTS, NEEDED, Input
from stellar_dask.schema import Status

# Unicode's own normalisation would turn a superscript into a digit, and 10⁴ into 104.
_PLAIN = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "\N{MINUS SIGN}\N{EN DASH}\N{EM DASH}\N{HYPHEN}\N{NON-BREAKING HYPHEN}", "-----"
)
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "0123456789+-")
_POWER_OF_TEN = re.compile(
    r"(?:([+-]?[0-9.,]+)\s*[x*·\N{MULTIPLICATION SIGN}]\s*)?10"
    r"(?:([⁺⁻]?[⁰¹²³⁴-⁹]+)|(?:\^|\*\*)([+-]?[0-9]+))"
)
_NUMBER = re.compile(NUMBER, re.ASCII)
# A comma with three digits after it may part thousands, so that is never guessed.
_DECIMAL_COMMA = re.compile(
    r"[+-]?(0,\d+|\d+,(\d{1,2}|\d{4,}))([eE][+-]?\d+)?", re.ASCII
)
# The first pattern that matches explains a text that is no number.
_EXPLANATIONS = {
    r"-+|\.{2,}|…|\?|(?i:n/?a|nan|null|none)": "If it is unknown, leave it blank.",
    r".*(±|\+/?-).*": "Give the value alone{error}.",
    r"[+-]?\d{1,3}(,\d{3})+(\.\d*)?": (
        "A comma could mark thousands or decimals: leave it out, or use a point."
    ),
    r"[+-]?\d{1,3}([\s']\d{3})+([.,]\d*)?": "Write it with no gap between the digits.",
    r"[+-]?\d+\s*[:hd°\s]\s*\d+\s*[:m'\N{PRIME}\s].*|[+-]?\d+:[\d.]+": (
        "Give one decimal number, {advice}."
    ),
    r"[+-]?[\d.,]+\s*(-|to)\s*[+-]?[\d.,]+.*": "Give one value, not a range{error}.",
    r"[<>≤≥].*": "A limit cannot be used. Give a measured value, or leave it blank.",
    rf"{NUMBER}\s*[A-Za-zµμ°%][^\d]*\d?": "Leave out the unit, and give it {advice}.",
    r".*": "Write a plain number, such as 5772, 0.5 or 1e4.",
}

_INPUTS = sorted(INPUTS.values(), key=lambda each: each.name not in NEEDED)
# Each field's name, in the order of the page, and the input that it belongs to.
FIELDS = {
    name: each
    for title in inputs.GROUPS
    for each in _INPUTS
    if each.group == title
    for name in filter(None, (each.name, each.error_name))
}
GROUPS = {
    title: [name for name, each in FIELDS.items() if each.group == title]
    for title in inputs.GROUPS
}


def read_form(typed: Mapping[str, str]) -> tuple[dict[str, float], dict[str, str]]:
    """The numbers given, and the mistake in each field that has one."""
    values, unreadable = {}, {}
    for name, each in FIELDS.items():
        text = typed.get(name, "").translate(_PLAIN).strip()
        if power := _POWER_OF_TEN.fullmatch(text):
            exponent = (power[2] or power[3]).translate(_SUPERSCRIPTS)
            text = f"{power[1] or 1}e{exponent}"
        if _NUMBER.fullmatch(text) or _DECIMAL_COMMA.fullmatch(text):
            values[name] = float(text.replace(",", "."))
        elif text:
            values[name] = float("nan")
            unreadable[name] = _explained(text[:100], each, name)
    return values, mistakes(values) | unreadable


def _explained(text: str, each: Input, name: str) -> str:
    words = next(w for p, w in _EXPLANATIONS.items() if re.fullmatch(p, text, re.S))
    has_error = each.error_name not in ("", name)
    advice = each.advice.partition(",")[0]
    return words.format(advice=advice, error=", with its error beside it" * has_error)


def fields_to_blame(answer: Answer) -> dict[str, str]:
    """The fields that left a star with no estimate, each with what to do."""
    given = answer.given
    if answer.lacks_inputs:
        return _missing(given)
    if answer.status is Status.TOO_UNCERTAIN:
        return dict(filter(None, (_too_large(INPUTS.get(n), given) for n in given)))
    if answer.status is Status.POOR_PARALLAX:
        absent = [n for n in ("parallax_error", "ra", "dec") if n not in given]
        words = "Needed when the parallax's signal-to-noise is under 5."
        return dict.fromkeys(absent, words)
    return {}


def _missing(given: Mapping[str, float]) -> dict[str, str]:
    """Each field is marked once, with the fields that would do in its place."""
    sets = missing_inputs(given.keys())
    groups = [group for lacking in sets for group in lacking]
    if all(len(lacking) == 1 for lacking in sets):
        groups = [tuple(name for group in groups for name in group)]
    else:
        groups = sets[0]
    found = {}
    for group in filter(None, groups):
        first, *others = dict.fromkeys(name for name in group if name in FIELDS)
        instead = "".join(f", or {INPUTS[name].label}" for name in others)
        found[first] = f"Missing: give {INPUTS[first].label}{instead}."
    return found


def _too_large(
    each: Input | None, given: Mapping[str, float]
) -> tuple[str, str] | None:
    if not (each and each.uncertainty):
        return None
    scale = given[each.name] if each.uncertainty.is_relative else 1
    largest = each.uncertainty.largest * scale
    if given.get(each.error_name, 0) <= largest:
        return None
    return each.error_name, f"An error above {largest:.3g} leaves the value of no use."
