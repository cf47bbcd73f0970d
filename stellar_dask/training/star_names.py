"""Stars' names: one spelling for each, and lists of those never to be fitted."""

import hashlib
import re
from pathlib import Path

import pandas as pd

from stellar_dask.errors import InputError


def name_key(name: object) -> str:
    """One spelling for `KIC 123`, `KIC_123` and `kic123`."""
    return re.sub(r"[\s_]", "", str(name)).upper()


def system_of(names: pd.Series) -> pd.Series:
    """The same key for both stars of a binary."""
    return names.str.replace(r" [AB]$", "", regex=True).map(name_key)


def read_names(path: Path) -> frozenset[str]:
    """A list of stars, one name to a line."""
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", "not UTF-8 text")
        raise InputError(
            f"{path}: {cause}. Give a list of names, one to a line."
        ) from error
    keys = frozenset(map(name_key, lines)) - {""}
    # Tables of Kepler's stars often give the KIC number alone.
    return keys | {f"KIC{key}" for key in keys if key.isdigit()}


def fingerprint(keys: frozenset[str]) -> str:
    return hashlib.sha256("\n".join(sorted(keys)).encode()).hexdigest()


def is_listed(stars: pd.DataFrame, keys: frozenset[str]) -> pd.Series:
    return (
        stars["aliases"]
        .map(lambda names: not keys.isdisjoint(map(name_key, names)))
        .astype(bool)
    )
