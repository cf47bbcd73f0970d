"""The ways in which a request fails, told apart by what is worth doing next."""

from stellar_dask.errors import ArchiveError


class PassingError(ArchiveError):
    """The same request may well succeed in a moment."""

    def __init__(self, message: str, retry_after_seconds: float = 0.0) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds


class SpoiltAnswerError(ArchiveError):
    """A job was lost or its result is damaged; a new job may do better."""


class NotFoundError(ArchiveError):
    """The server has nothing at this address."""


class QueryError(ArchiveError):
    """The server cannot run the query, and has said why."""


class TruncatedError(ArchiveError):
    """The answer would pass the server's row limit; a smaller query will do."""


class StoppedError(Exception):
    """The fetch is over, so this thread should give up."""
