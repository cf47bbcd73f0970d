"""Keyword arguments as Python callers write them."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from stellar_dask.errors import StellarDaskError

_KEYWORDS = {
    "--column": 'columns={"NAME": "THEIRS"}',
    "--unit": 'units={"NAME": "UNIT"}',
    "--keep": 'keep=["A", "B"]',
    "--constant": 'constants={"NAME": VALUE}',
    "--extra": 'extra=["A", "B"]',
    "--format": 'format="NAME"',
    "--hdu": "hdu=N",
    "--overwrite": "overwrite=True",
}


def column_names(names: str | Iterable[str]) -> tuple[str, ...]:
    """One name or several; a string is never taken letter by letter."""
    return (names,) if isinstance(names, str) else tuple(names)


def extra_names(names: str | Iterable[str]) -> tuple[str, ...]:
    """As a list, or with commas as on the command line."""
    return tuple(",".join(column_names(names)).replace(",", " ").split())


def unit_names(units: Mapping[str, object] | None) -> dict[str, str]:
    """Units given as text or as astropy's objects."""
    return {name: str(unit) for name, unit in (units or {}).items()}


@contextmanager
def keyword_hints() -> Iterator[None]:
    """Messages suggest the command's options; add what each is called in Python."""
    try:
        yield
    except StellarDaskError as error:
        for option, keyword in _KEYWORDS.items():
            if option in str(error):
                error.add_note(f"In Python, {option} is written {keyword}.")
        raise
