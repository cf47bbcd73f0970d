"""The errors that users see. Each message names the file, the cause and the fix."""


class StellarDaskError(Exception):
    """A fault that the user can fix; the command line shows it with no traceback."""

    exit_code = 1


class SettingsError(StellarDaskError):
    """An option or a job file is wrong, or an optional package is missing."""

    exit_code = 2


class InputError(StellarDaskError):
    """A catalogue is missing, damaged, ambiguous or lacks the needed columns."""


class ModelError(StellarDaskError):
    """A model file is missing, damaged or from a later release."""


class ResultError(StellarDaskError):
    """A result folder is foreign, busy, damaged or cannot be written."""


class ClusterError(StellarDaskError):
    """The scheduler or its workers cannot be reached or cannot do the job."""


class ArchiveError(StellarDaskError):
    """An archive refused a request, or did not answer it whole."""


class IncompleteError(StellarDaskError):
    """Work is unfinished. What is done is kept, and running again does the rest."""

    exit_code = 3


def missing_extra(extra: str, purpose: str) -> SettingsError:
    """The error for a feature whose optional packages are not installed."""
    return SettingsError(
        f"{purpose} needs the '{extra}' extra. In your stellar-dask checkout, run: "
        f'pip install ".[{extra}]"'
    )
