"""The bits of `flags`, in words."""

from collections.abc import Iterable
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from stellar_dask.schema import Flag


@overload
def decode_flags(flags: int | np.integer[Any]) -> list[str]: ...


@overload
def decode_flags(flags: Iterable[int]) -> dict[str, NDArray[np.bool_]]: ...


def decode_flags(flags: Any) -> list[str] | dict[str, NDArray[np.bool_]]:
    """The caveats of one row; or, for a column, which rows have each caveat.

    Examples
    --------
    >>> decode_flags(3)
    ['extinction_assumed', 'likely_binary']
    >>> decode_flags([0, 2])["likely_binary"]
    array([False,  True])
    """
    bits = np.asarray(flags, np.int64)
    found = {flag.word: bits & flag.value != 0 for flag in Flag}
    return found if bits.ndim else [name for name, is_set in found.items() if is_set]
