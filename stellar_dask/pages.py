"""Self-contained HTML pages: one base template, its tables, figures and colours."""

import base64
import io
import math
from functools import cache
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from stellar_dask import __version__
from stellar_dask.display import QUANTITIES, counted
from stellar_dask.schema import StarType

if TYPE_CHECKING:
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

FIGURE_DPI = 130

# Paul Tol's "muted" scheme, which stays distinct to colour-blind readers.
TYPE_COLOURS = {
    StarType.BROWN_DWARF.word: "#882255",
    StarType.RED_DWARF.word: "#cc6677",
    StarType.WHITE_DWARF.word: "#88ccee",
    StarType.MAIN_SEQUENCE.word: "#ddcc77",
    StarType.SUBGIANT.word: "#44aa99",
    StarType.GIANT.word: "#117733",
    StarType.SUPERGIANT.word: "#332288",
    StarType.HYPERGIANT.word: "#aa4499",
}
NO_TYPE, NO_TYPE_COLOUR = "no type", "#666666"


def render_page(template: str, /, **context: Any) -> str:
    """Fill a template of `templates/`. Every value is escaped."""
    return _environment().get_template(template).render(context)


def new_figure(width_inches: float, height_inches: float) -> "Figure":
    """A figure that needs no display and is shared with no other thread."""
    from matplotlib.figure import Figure

    return Figure(figsize=(width_inches, height_inches), layout="constrained")


def scale_axis(axis: "Axis", low: float, high: float) -> None:
    """Logarithmic if the values span a factor of 5, and with plain numbers."""
    from matplotlib.ticker import LogLocator, NullFormatter

    if not 0 < 5 * low < high:
        axis.get_major_locator().set_params(nbins=6)  # type: ignore[call-arg]
        axis.axes.ticklabel_format(axis=axis.axis_name, useOffset=False)  # type: ignore[attr-defined]
        return
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
    if high < 1000 * low:
        steps = (1, 2, 3, 5) if high < 20 * low else (1, 3)
        axis.set_major_locator(LogLocator(subs=steps))
    if low > 1e-4 and high < 1e6:
        axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def figure_png(figure: "Figure") -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=FIGURE_DPI)
    return buffer.getvalue()


def png_uri(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()


def cell_text(value: object, decimals: int = 2) -> str:
    """A value as a table shows it; a dash stands for null."""
    if value is None or (isinstance(value, Real) and math.isnan(value)):
        return "\N{EN DASH}"
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if isinstance(value, Real):
        return f"{float(value):z,.{decimals}f}"
    return str(value)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("stellar_dask"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(png_uri=png_uri, cell_text=cell_text, counted=counted)
    environment.globals.update(
        version=__version__,
        type_colours=TYPE_COLOURS | {NO_TYPE: NO_TYPE_COLOUR},
        quantities=QUANTITIES,
    )
    return environment
