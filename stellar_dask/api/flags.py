"""The bits of `flags`, in words."""

from typing import SupportsInt

from stellar_dask.schema import Flag


def decode_flags(flags: SupportsInt) -> list[str]:
    """The caveats in one row's `flags`.

    To test a whole column, use `table["flags"] & Flag.LIKELY_BINARY != 0`.

    Examples
    --------
    >>> decode_flags(3)
    ['extinction_assumed', 'likely_binary']
    """
    return [str(flag.name).lower() for flag in Flag(int(flags))]
