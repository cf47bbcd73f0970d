"""A mass, a radius and a type for every star in a Gaia-like catalogue."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"

__all__ = [
    "Flag",
    "Result",
    "StellarDaskError",
    "decode_flags",
    "estimate",
    "read_result",
    "run",
]

if TYPE_CHECKING:
    from stellar_dask.api.estimate import estimate
    from stellar_dask.api.results import Result, decode_flags, read_result
    from stellar_dask.api.run import run
    from stellar_dask.errors import StellarDaskError
    from stellar_dask.schema import Flag
else:
    # Every command and every worker imports this package, so names load on first use.
    _HOMES = {
        "Flag": "schema",
        "Result": "api.results",
        "StellarDaskError": "errors",
        "decode_flags": "api.results",
        "estimate": "api.estimate",
        "read_result": "api.results",
        "run": "api.run",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
