"""Every input, described once for the readers, `star`, the page and new models."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from stellar_dask.errors import SettingsError
from stellar_dask.schema import POSITION_COLUMNS, Column, with_bounds

USERS, GAIA, INFRARED = "Your measurements", "Gaia", "2MASS, if known"
SIGHT_LINE = "Position, distance and dust, if known"
GROUPS = (USERS, GAIA, SIGHT_LINE, INFRARED)


@dataclass(frozen=True)
class Uncertainty:
    """A value with an error above `largest` tells nothing, and counts as missing."""

    typical: float
    largest: float
    is_relative: bool = False  # Whether the two are fractions of the value.


@dataclass(frozen=True)
class Input:
    """One quantity that a catalogue may give. `unit` is an astropy string.

    `possible` is wider than any star, and narrow enough to catch a logarithm or
    another unit; no star lies in `gap`. The page shows the inputs that have a `group`.
    """

    name: str
    label: str
    description: str
    unit: str
    possible: tuple[float, float]
    advice: str
    group: str = ""
    uncertainty: Uncertainty | None = None  # Brings `_error`, `_lower` and `_upper`.
    error: str = ""  # The name of its error's column, if that is another input.
    has_bounds: bool = False
    gap: tuple[float, float] = (0, 0)
    is_typed: bool = True  # Whether `star` has an option for it.

    @property
    def error_name(self) -> str:
        return f"{self.name}_error" if self.uncertainty else self.error

    @property
    def plain_unit(self) -> str:
        return {"solLum": "solar", "dex(cm / s2)": "cgs"}.get(self.unit, self.unit)

    @property
    def columns(self) -> list[Column]:
        own = POSITION_COLUMNS.get(self.name) or Column(
            self.name, self.unit, self.description
        )
        columns = with_bounds(own) if self.uncertainty or self.has_bounds else [own]
        # The error of a logarithm is a plain number of dex, whatever its physical unit.
        unit = "dex" if self.unit.startswith("dex") else self.unit
        error = Column(self.error_name, unit, f"Standard error of {self.name}")
        return [*columns, error] if self.error_name else columns


_KELVIN = "K", (100, 1e6), "in kelvin, not as a logarithm"
_GRAVITY = "dex(cm / s2)", (-2, 10), "as the logarithm of cm/s²"
_METALS = "dex", (-8, 2), "in dex, relative to the Sun"
_MAGNITUDE = "mag", (-30, 35), "in magnitudes"
_MOTION = "mas / yr", (-2e4, 2e4), "in milliarcseconds a year"
_EXTINCTION = "mag", (-1, 100), "in magnitudes"  # Noise makes small ones negative.

_INPUTS = (
    Input("ra", "RA", "Right ascension", "deg", (-360, 360), "in degrees", SIGHT_LINE),
    Input("dec", "Dec", "Declination", "deg", (-90, 90), "in degrees", SIGHT_LINE),
    Input("parallax", "Parallax", "Parallax, before the zero point is applied",
          "mas", (-1e4, 1e9), "in milliarcseconds", GAIA, error="parallax_error",
          gap=(1100, 1e7)),
    Input("tentative_parallax_bias", "Parallax bias", "Gaia DR4's parallax bias",
          "mas", (-5, 5), "in milliarcseconds"),
    Input("pmra", "Proper motion, RA", "Proper motion in RA, times cos(dec)",
          *_MOTION, GAIA, error="pmra_error"),
    Input("pmdec", "Proper motion, Dec", "Proper motion in declination",
          *_MOTION, GAIA, error="pmdec_error"),
    Input("ruwe", "RUWE", "Gaia's renormalised unit weight error",
          "", (0, 1e6), "as Gaia gives it"),
    Input("phot_bp_rp_excess_factor", "Flux excess", "Gaia's BP and RP flux excess",
          "", (-1e3, 1e6), "as Gaia gives it"),
    Input("classprob_dsc_combmod_star", "Probability of a star",
          "Gaia's probability that the source is a single star",
          "", (0, 1.001), "as a fraction"),
    Input("phot_g_mean_mag", "G", "Gaia G magnitude", *_MAGNITUDE, GAIA),
    Input("phot_rp_mean_mag", "RP", "Gaia RP magnitude", *_MAGNITUDE, is_typed=False),
    Input("bp_rp", "BP \N{MINUS SIGN} RP", "Gaia BP - RP colour",
          "mag", (-15, 15), "in magnitudes", GAIA),
    Input("j_m", "J", "2MASS J magnitude", *_MAGNITUDE, INFRARED, error="j_msigcom"),
    Input("h_m", "H", "2MASS H magnitude", *_MAGNITUDE, INFRARED, error="h_msigcom"),
    Input("ks_m", "Ks", "2MASS Ks magnitude", *_MAGNITUDE, INFRARED,
          error="ks_msigcom"),
    Input("teff_gspphot", "GSP-Phot Teff", "GSP-Phot effective temperature",
          *_KELVIN, has_bounds=True),
    Input("logg_gspphot", "GSP-Phot log g", "GSP-Phot surface gravity",
          *_GRAVITY, has_bounds=True, is_typed=False),
    Input("mh_gspphot", "GSP-Phot [M/H]", "GSP-Phot metallicity",
          *_METALS, has_bounds=True, is_typed=False),
    Input("ag_gspphot", "GSP-Phot A_G", "GSP-Phot extinction in G",
          *_EXTINCTION, has_bounds=True),
    Input("teff", "Temperature", "Your effective temperature",
          *_KELVIN, USERS, Uncertainty(0.02, 0.3, is_relative=True)),
    Input("luminosity", "Luminosity", "Your luminosity, linear",
          "solLum", (1e-9, 1e9), "in solar units, not as a logarithm", USERS,
          Uncertainty(0.06, 1.5, is_relative=True)),
    Input("logg", "log g", "Your surface gravity",
          *_GRAVITY, USERS, Uncertainty(0.12, 1.0)),
    Input("feh", "[Fe/H]", "Your metallicity, [Fe/H]",
          *_METALS, USERS, Uncertainty(0.1, 0.6)),
    Input("distance", "Distance", "Your distance",
          "pc", (1e-6, 1e8), "in parsecs", SIGHT_LINE,
          Uncertainty(0.05, 0.6, is_relative=True), gap=(1e-4, 1)),
    Input("av", "Extinction, V", "Your extinction in V",
          *_EXTINCTION, SIGHT_LINE, Uncertainty(0.1, 3.0)),
    Input("ebv", "E(B\N{MINUS SIGN}V)", "Your reddening; A_V = 3.1 E(B-V)",
          "mag", (-0.3, 30), "in magnitudes", uncertainty=Uncertainty(0.03, 1.0)),
)  # fmt: skip

INPUTS = {each.name: each for each in _INPUTS}
INPUT_COLUMNS = {column.name: column for each in _INPUTS for column in each.columns}
_INPUT_OF = {column.name: each for each in _INPUTS for column in each.columns}

_TEMPERATURES = ("teff", "teff_gspphot")
# A row needs one input from each group of any one of these sets.
SUFFICIENT = {
    "a temperature with a luminosity": (_TEMPERATURES, ("luminosity",)),
    "your own temperature with a surface gravity": (("teff",), ("logg",)),
    "G with a colour or a temperature, and a parallax or a distance": (
        ("phot_g_mean_mag",),
        ("bp_rp", *_TEMPERATURES),
        ("parallax", "distance"),
    ),
}
NEEDED = {name for sets in SUFFICIENT.values() for group in sets for name in group}


def sufficient_sets(names: Collection[str]) -> list[str]:
    """In words, each sufficient set that these inputs fill."""
    return [
        words
        for words, groups in SUFFICIENT.items()
        if all(any(name in names for name in group) for group in groups)
    ]


def with_names(words: str) -> str:
    """A sufficient set, followed by the names of its columns."""
    return f"{words} ({', '.join(' or '.join(g) for g in SUFFICIENT[words])})"


def possible_range(name: str) -> tuple[float, float]:
    """Of an input, a bound or an error."""
    described = _INPUT_OF[name]
    return (0, 1e9) if name == described.error_name else described.possible


def mistake(name: str, value: float) -> str | None:
    """What to tell someone who typed this value for a column, if it cannot be real."""
    described = _INPUT_OF[name]
    (low, high), (start, end) = possible_range(name), described.gap
    if name == described.error_name:
        return None if low <= value <= high else "Give an error of zero or more."
    if start < value < end:
        return f"Give it {described.advice}: no star has {start:g} to {end:g}."
    if low <= value <= high:
        return None
    return f"Give it {described.advice}: from {low:,.12g} to {high:,.12g}."


def checked_constants(
    constants: Mapping[str, object], wanted: Collection[str]
) -> dict[str, float]:
    """The values that the user gives to every row, as numbers that a model can use."""
    checked = {}
    for typed, value in constants.items():
        name, option = typed.lower(), f"--constant {typed}={value}"
        if name not in wanted:
            known = ", ".join(each for each in INPUTS if each in wanted)
            raise SettingsError(
                f"{option}: the model has no such input. It has {known}."
            )
        try:
            checked[name] = float(str(value).replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            unit = INPUT_COLUMNS[name].unit or "no unit"
            raise SettingsError(f"{option}: give a plain number, in {unit}.") from None
        if found := mistake(name, checked[name]):
            raise SettingsError(f"{option}: {found}")
    return checked


def replaced_by(constants: Collection[str]) -> set[str]:
    """The columns that go unread: a value's own errors go with it."""
    replaced = set(constants)
    for each in _INPUTS:
        names = [column.name for column in each.columns]
        # The file's `av` would outrank a constant `ebv`.
        if each.name in constants or (each.name == "av" and "ebv" in constants):
            replaced.update(names)
        elif not replaced.isdisjoint(names):
            replaced.update(names[1:])
    return replaced
