"""What a server sent: a table with its statuses, or a failure of a known kind."""

import gzip
import html
import re
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pyarrow as pa

from stellar_dask.catalogs.formats.votable import parse_votable
from stellar_dask.errors import ArchiveError, InputError

# One thread for all: decoding makes several copies of a piece, and every thread's heap
# would keep room for them.
DECODER = ThreadPoolExecutor(1)
_LONGEST_MESSAGE = 600
_STATUS = re.compile(
    rb"INFO(?=[^<>]*QUERY_STATUS)[^<>]*?\svalue\s*=\s*[\"'](\w+)[^<>]*?"
    rb"(?:/>|>((?:<!\[CDATA\[.*?\]\]>|[^<])*))",
    re.DOTALL,
)
_WEB_PAGE = re.compile(
    rb"\W*(\?xml[^>]*>\W*)?(doctype html|html|head|body|h1|title)\b", re.IGNORECASE
)
# In the words of ESA, of DaCHS and of PostgreSQL behind either.
_TIME_OUT = re.compile(
    r"timed[ -]out|(job|query|statement|execution) time[ -]?out|time[ -]?out/abort"
    r"|execution (time|duration)|time limit|cancell?ing statement",
    re.IGNORECASE,
)
_MARKUP = re.compile(r"<(script|style)\b.*?</\1>|<[/!?]?[a-zA-Z][^<>]*>", re.DOTALL)


class TransientError(ArchiveError):
    """The same request may well succeed in a moment."""

    def __init__(self, message: str, retry_after_seconds: float = 0.0) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds


class CorruptResponseError(ArchiveError):
    """A job was lost or its result is damaged; a new job may do better."""


class NotFoundError(ArchiveError):
    """The server has nothing at this address."""


class QueryError(ArchiveError):
    """The server cannot run the query, and has said why."""


class TruncatedError(ArchiveError):
    """The answer would pass the server's row limit; a smaller query will do."""


class TimedOutError(ArchiveError):
    """The server ended the query at its time limit; a smaller query may do."""

    def __init__(self, words: str) -> None:
        super().__init__(
            f"The archive ended a query at its time limit ({words}), and it cannot "
            "be split further by source_id. Log in for a longer limit (ESA's "
            "accounts are free), select fewer rows, or try again later."
        )
        self.words = words


class StoppedError(Exception):
    """The fetch is over, so this thread should give up."""


@dataclass(frozen=True)
class TapResponse:
    table: pa.Table
    overflowed: bool


def read_answer(content: bytes) -> TapResponse:
    """A query's result. Every status counts: the first is OK even if a later is not."""
    try:
        # ESA compresses results, with or without a header that says so.
        if content.startswith(b"\x1f\x8b"):
            content = gzip.decompress(content)
        if (words := reported_error(content)) is None:
            statuses = [found[1] for found in _STATUS.finditer(content)]
            table = DECODER.submit(parse_votable, content).result()
            return TapResponse(table, b"OVERFLOW" in statuses)
    except (InputError, OSError, EOFError, zlib.error) as error:
        raise CorruptResponseError(
            "its response was truncated or is not a VOTable"
        ) from error
    if re.search(rb"[<:]FIELD\b", content) and not is_time_out(words):
        raise CorruptResponseError(f"it failed while sending the rows: {words}")
    raise refusal(words)


def is_time_out(words: str) -> bool:
    return bool(_TIME_OUT.search(words))


def refusal(words: str) -> QueryError | TimedOutError:
    if is_time_out(words):
        return TimedOutError(words)
    return QueryError(f"The archive could not run the query. It says: {words}")


def reported_error(content: bytes) -> str | None:
    """The words of a VOTable's ERROR status, if it has one."""
    for found in _STATUS.finditer(content):
        if found[1] == b"ERROR":
            return _one_line(re.sub(rb"<!\[CDATA\[|\]\]>", b"", found[2] or b""))
    return None


def is_web_page(content: bytes) -> bool:
    return bool(_WEB_PAGE.match(content[:1000]))


def server_words(content: bytes) -> str:
    """The gist of an error document, be it a VOTable, a web page or plain text."""
    content = content[:100_000]
    if (words := reported_error(content)) is not None:
        return words
    if content.lstrip().startswith(b"<"):
        content = _MARKUP.sub(" ", content.decode(errors="replace")).encode()
    return _one_line(content)


def _one_line(content: bytes) -> str:
    text = html.unescape(content.decode(errors="replace"))
    # Control characters would be commands to the user's terminal.
    words = "".join(letter if letter.isprintable() else " " for letter in text).split()
    return " ".join(words)[:_LONGEST_MESSAGE] or "(nothing)"
