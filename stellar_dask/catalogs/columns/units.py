"""Unit strings as files spell them, and the way from each to our standard units."""

import math
import re
import unicodedata
import warnings
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.floating[Any]]

# Spellings that are settled without importing astropy, in lower case with no spaces.
_SPELLINGS = {
    "": "- -- --- 1 none nan null unitless dimensionless",
    "K": "k kelvin °k degk unit-degk",
    "deg": 'deg degree degrees ° d:m:s "d:m:s" dms sexagesimal',
    "hourangle": 'h hr hour hours h:m:s "h:m:s" hms',
    "mas": "mas milliarcsec milliarcseconds",
    "arcsec": 'arcsec arcsecond arcseconds as asec "',
    "arcmin": "arcmin amin",
    "mas / yr": "mas/yr mas/year mas/a mas.yr**-1 mas.yr-1 masyr-1 masyr mas_yr",
    "arcsec / yr": 'arcsec/yr arcsec/year arcsec/a "/yr as/yr arcsec_yr',
    "mag": "mag mags magnitude magnitudes",
    "pc": "pc parsec parsecs",
    "kpc": "kpc",
    "lyr": "ly lightyears",
    "solLum": "sollum lsun l_sun lsol l_sol lo l⊙ l☉ l_⊙ l/lo l/lsun l/l_sun l/lsol "
    "l/l⊙ l/l☉ lsolar solarluminosity solarluminosities",
    "W": "watt watts",
    "solar": "sun solar solarunits",
    "cm / s2": "cm/s2 cm/s^2 cm/s**2 cm.s**-2 cm.s-2 cms-2 cms^-2 cgs",
    "dex": "dex log log10",
}
_PLAIN = {text: unit for unit, texts in _SPELLINGS.items() for text in texts.split()}
_LOGARITHM = re.compile(r"(?:dex|log10|log)\s*[( ](.*?)\)?|\[(.*)\]", re.IGNORECASE)
# Gaia's early files name the quantity too, as in Angle[mas].
_QUANTITY = re.compile(r"(?!Log|Dex)[A-Z][a-z]+(?: [A-Za-z]+)*\[(.*)\]")


class UnitError(ValueError):
    """A unit that is unknown, or of the wrong kind. The text ends a sentence."""


@dataclass(frozen=True)
class Conversion:
    """A change of scale between units, either of which may be a logarithm."""

    scale: float = 1.0
    from_log: bool = False
    to_log: bool = False

    @property
    def is_linear(self) -> bool:
        return self.from_log == self.to_log

    @property
    def of_errors(self) -> "Conversion":
        """A linear conversion's effect on differences."""
        return Conversion() if self.to_log else self

    @property
    def inverse(self) -> "Conversion":
        return Conversion(1 / self.scale, self.to_log, self.from_log)

    def __call__(self, values: Numbers) -> Numbers:
        if self.is_linear and self.scale == 1:
            return values
        wide = values.astype(np.float64, copy=False)
        if self.from_log and self.to_log:
            return wide + math.log10(self.scale)
        linear: Numbers = (10**wide if self.from_log else wide) * self.scale
        return np.log10(linear) if self.to_log else linear


def split_unit(text: str) -> tuple[str, bool]:
    """The physical unit in `text`, and whether values are logarithms of it."""
    text = unicodedata.normalize("NFKC", text).replace("'", "").strip()
    if quantity := _QUANTITY.fullmatch(text):
        text = "" if text.startswith("Dimensionless") else quantity[1]
    wrapped = _LOGARITHM.fullmatch(text)
    if wrapped:
        text = wrapped[1] or wrapped[2] or ""
    text = _PLAIN.get(text.lower().replace(" ", ""), text)
    return ("", True) if text == "dex" else (text, bool(wrapped))


def is_common_unit(text: str) -> bool:
    """Whether this is recognisably a unit, without asking astropy."""
    physical, is_log = split_unit(text)
    return is_log or physical in (*_SPELLINGS, "erg/s", "m/s2", "rad", "uas")


def is_angle(text: str) -> bool:
    return split_unit(text)[0] in ("deg", "arcmin", "arcsec", "mas", "rad")


def is_blank_unit(text: str) -> bool:
    return split_unit(text) == ("", False)


@lru_cache(maxsize=256)
def conversion(unit: str, target: str) -> Conversion:
    """The way from `unit` to the standard unit `target`; a blank unit is the target."""
    physical, is_log = split_unit(unit)
    standard, to_log = split_unit(target)
    if physical == "solar" and standard in ("solLum", ""):
        physical = standard
        is_log = is_log or to_log
    if not physical and not is_log:
        return Conversion(1.0, to_log, to_log)
    if is_log and standard in ("mag", "deg"):
        raise UnitError(f"cannot be converted to {target}")
    same = physical in ("", standard)
    return Conversion(1.0 if same else _scale(physical, standard), is_log, to_log)


def _scale(physical: str, standard: str) -> float:
    from astropy.units import UnitsError

    unit = parse_unit(physical)
    if unit is None:
        raise UnitError("is not a unit that astropy knows")
    try:
        return float(unit.to(standard))
    except UnitsError:
        kind = standard or "a plain number"
        raise UnitError(f"cannot be converted to {kind}") from None


def parse_unit(text: str) -> Any:
    """The astropy unit that any of the usual conventions means by `text`, or None."""
    from astropy.units import Unit

    physical, is_log = split_unit(text)
    spelling = (f"dex({physical})" if physical else "dex") if is_log else physical
    for candidate in (spelling, text):
        for convention in ("generic", "cds", "vounit", "fits"):
            with warnings.catch_warnings(action="error"):
                try:
                    return Unit(candidate, format=convention)
                except (ValueError, Warning):
                    continue
    return None
