"""The services that are known by name, as data."""

from dataclasses import dataclass

from stellar_dask.schema import INTERVAL_ENDS


@dataclass(frozen=True)
class Service:
    """A TAP address, its table of sources, and where it keeps FLAME's results."""

    tap_url: str
    table: str
    flame_table: str
    flame_columns: dict[str, str]  # Our name: theirs.


_FLAME = {
    f"{quantity}_flame{side}": f"{quantity}_flame{side}"
    for quantity in ("mass", "radius")
    for side in INTERVAL_ENDS
}
_DR3 = ("gaiadr3.gaia_source", "gaiadr3.astrophysical_parameters", _FLAME)

SERVICES = {
    "esa": Service("https://gea.esac.esa.int/tap-server/tap", *_DR3),
    "ari": Service("https://gaia.ari.uni-heidelberg.de/tap", *_DR3),
    "vizier": Service(
        "https://tapvizier.cds.unistra.fr/TAPVizieR/tap",
        '"I/355/gaiadr3"',
        '"I/355/paramp"',
        {
            f"{ours}_flame{side}": f"{prefix}{theirs}-Flame"
            for ours, theirs in (("mass", "Mass"), ("radius", "Rad"))
            for side, prefix in (("", ""), ("_lower", "b_"), ("_upper", "B_"))
        },
    ),
}
