"""How the terminal and the pages name and round what they show."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

SUN = "\N{SUN}"
MOST_SHOWN = 10


@dataclass(frozen=True)
class Quantity:
    """An estimated quantity. `unit` is plain ASCII, and `symbol` is for pages."""

    label: str
    unit: str
    symbol: str

    @property
    def title(self) -> str:
        return self.label if self.label == "log g" else self.label.capitalize()

    def heading(self, adjective: str = "") -> str:
        name = f"{adjective} {self.label}" if adjective else self.title
        return f"{name} ({self.symbol})"


# By the column of the median, in the order shown.
QUANTITIES = {
    "mass": Quantity("mass", "Msun", f"M{SUN}"),
    "radius": Quantity("radius", "Rsun", f"R{SUN}"),
    "age": Quantity("age", "Gyr", "Gyr"),
    "density": Quantity("density", "g/cm3", "g/cm³"),
    "logg_adopted": Quantity("log g", "cgs", "cgs"),
    "distance_adopted": Quantity("distance", "pc", "pc"),
    "teff_adopted": Quantity("temperature", "K", "K"),
    "luminosity_adopted": Quantity("luminosity", "Lsun", f"L{SUN}"),
    "ag_adopted": Quantity("extinction", "mag in G", "mag in G"),
}


def rounded(median: float, *bounds: float) -> list[str]:
    """To two figures of the interval's width, or to three of a lone value."""
    width = max(bounds) - min(bounds) if bounds else abs(median) / 10
    width = max(width, abs(median) / 1000) or 0.1
    decimals = min(max(0, 1 - math.floor(math.log10(width))), 9)
    return [f"{value:z.{decimals}f}" for value in (median, *bounds)]


def counted(number: int, noun: str) -> str:
    """As in "1 row" and "1,188 rows"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def first_and_count(paths: Sequence[str]) -> str:
    return paths[0] + (f" and {len(paths) - 1:,} more" if len(paths) > 1 else "")


def listed(errors: Iterable[str]) -> str:
    lines = list(errors)
    if len(lines) > MOST_SHOWN:
        lines[MOST_SHOWN:] = [f"... and {len(lines) - MOST_SHOWN:,} more."]
    return "\n".join(lines)
