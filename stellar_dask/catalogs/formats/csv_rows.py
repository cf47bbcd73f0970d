"""Find the rows in delimited text, exactly as Arrow's parser will, but far faster.

Counting and reading both go through here, so they cannot disagree.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from stellar_dask.arrow import arrow_array
from stellar_dask.errors import InputError

Offsets = NDArray[np.intp]

CACHED_BYTES = 1 << 18
LONGEST_ROW_BYTES = 1 << 24
_LF, _CR, _QUOTE, _HASH, _EQUALS = b'\n\r"#='
_PADDING = b" \t"
_NEW_TABLE = (b"#Table", b"#Column", b"# %ECSV")
# What a spreadsheet writes in a cell whose formula failed.
_FAILED_CELL = re.compile(rb"#(N/A|NAME\?|(REF|VALUE|NUM|NULL|DIV/0)!)")
_WHOLE_CELL = re.compile(rb'"[^",;|\s][^"]*"')
_NUMBER_CELL = re.compile(rb"\s*[-+]?\d*[.,]?\d+\s*")


@dataclass(frozen=True)
class Records:
    """Rows within `text`, which begins `offset` bytes into the stream."""

    text: bytes
    offset: int
    starts: Offsets
    ends: Offsets
    quotes: Offsets  # Alternately opening and closing.
    is_plain: bool  # Only line ends lie between the rows, and none within one.
    comments: tuple[bytes, ...] = ()  # The lines left out that begin with #.

    def __len__(self) -> int:
        return len(self.starts)

    def row(self, index: int) -> bytes:
        return self.text[self.starts[index] : self.ends[index]]

    def widths(self, delimiter: str) -> Offsets:
        """The number of cells in each row."""
        marks = np.flatnonzero(np.frombuffer(self.text, np.uint8) == ord(delimiter))
        marks = marks[np.searchsorted(self.quotes, marks) % 2 == 0]
        return (
            np.searchsorted(marks, self.ends) - np.searchsorted(marks, self.starts) + 1
        )

    def joined(self, keep: NDArray[np.bool_] | None = None) -> bytes | memoryview:
        """The rows, or those to keep, and nothing else."""
        if keep is None and self.is_plain:
            return memoryview(self.text)[self.starts[0] : self.ends[-1] + 1]
        rows = slice(None) if keep is None else keep
        spans = zip(self.starts[rows].tolist(), self.ends[rows].tolist(), strict=True)
        return b"".join([self.text[start:end] + b"\n" for start, end in spans])

    def narrowed(self, delimiter: str, chosen: NDArray[np.bool_]) -> memoryview | None:
        """The rows with only the chosen cells, of which the last cell must be one.

        Arrow takes longer to pass over a cell than this takes to cut it out. There is
        no answer if a row is of another width, or a quoted cell holds a delimiter.
        """
        codes = np.frombuffer(self.text, np.uint8, self.ends[-1])
        marks = np.flatnonzero(codes == ord(delimiter))
        if len(marks) != len(self) * (len(chosen) - 1):
            return None
        opening, closing = self.quotes[self.quotes < len(codes)].reshape(-1, 2).T
        following = marks.take(np.searchsorted(marks, opening), mode="clip")
        if np.any((opening < following) & (following < closing)):
            return None
        rows = marks.reshape(len(self), -1)
        if np.any((rows[:, 0] < self.starts) | (rows[:, -1] >= self.ends)):
            return None
        # Each run of chosen cells is one span of bytes, with the delimiter after it.
        turns = np.flatnonzero(np.diff(chosen, prepend=False))
        edges = np.column_stack([rows[:, turns - 1], self.ends]) + 1
        if chosen[0]:
            edges[:, 0] = self.starts
        buffers = [
            None,
            pa.py_buffer(edges.astype("i8").ravel()),
            pa.py_buffer(self.text),
        ]
        spans = pa.Array.from_buffers(pa.large_binary(), edges.size - 1, buffers)
        kept = spans.take(arrow_array(np.arange(0, edges.size, 2)))
        return memoryview(kept.buffers()[2])[: np.diff(edges)[:, ::2].sum()]


def scan(
    stream: BinaryIO,
    delimiter: str,
    width: int,
    block_bytes: int,
    size: int | None = None,
) -> Iterator[Records]:
    """The rows in the next `size` bytes, or up to the end of the table.

    Blank lines and comments are no rows. Nor are bare separators below the table,
    which spreadsheets leave; within it they are a row with every value missing.
    """
    rest, offset, left = b"", 0, size
    while True:
        wanted = max(block_bytes, len(rest))
        block = stream.read(wanted if left is None else min(wanted, left))
        left = None if left is None else left - len(block)
        is_last = not block or left == 0
        text = rest + block
        is_unended = is_last and text[-1:] not in (b"\n", b"\r")
        text += b"\n" * is_unended
        records, used = find_records(
            text, offset, delimiter, width, keep_bare=is_last and size is not None
        )
        if is_last:
            _check_end(records, delimiter, width, is_unended)
        if len(records):
            yield records
        if is_last:
            return
        rest, offset = text[used:], offset + used
        if len(rest.lstrip(delimiter.encode() + b"\r\n")) > LONGEST_ROW_BYTES:
            raise InputError(
                f"a row is over {LONGEST_ROW_BYTES >> 20} MB long, probably because "
                f"a quote is never closed: {_excerpt(rest, 0)}. Fix that line."
            )


def find_records(
    text: bytes, offset: int, delimiter: str, width: int, keep_bare: bool = False
) -> tuple[Records, int]:
    """The whole rows in `text`, and how many of its bytes are dealt with."""
    codes = np.frombuffer(text, np.uint8)
    marks = _marks(codes)
    kinds = codes[marks]
    breaks = marks[(kinds == _LF) | (kinds == _CR)]
    quotes = _lawful_quotes(text, marks[kinds == _QUOTE], delimiter)
    ends = breaks
    if len(quotes):
        ends = breaks[np.searchsorted(quotes, breaks) % 2 == 0]
    is_plain = len(ends) == len(breaks)
    if not is_plain:
        _check_quoted_breaks(text, quotes, breaks, delimiter, width)
    used = int(ends[-1]) + 1 if len(ends) else 0
    starts = np.concatenate([[0], ends + 1])[:-1]
    filled = ends > starts
    if not filled.all():
        starts, ends = starts[filled], ends[filled]

    skipped = _skipped(text, starts, ends, delimiter)
    lines = (text[starts[at] : ends[at]] for at in skipped)
    comments = tuple(line for line in lines if line.startswith(b"#"))
    if skipped:
        starts, ends = np.delete(starts, skipped), np.delete(ends, skipped)
    count, bare = len(starts), _PADDING + b'"' + delimiter.encode()
    while not keep_bare and count:
        if text[starts[count - 1] : ends[count - 1]].strip(bare):
            break
        count -= 1
        used = int(starts[count])
    is_plain = is_plain and not skipped
    starts, ends = starts[:count], ends[:count]
    return Records(text, offset, starts, ends, quotes, is_plain, comments), used


def _marks(codes: NDArray[np.uint8]) -> Offsets:
    """Where line ends, quotes and control codes are.

    Flipping one bit swaps the quote with the space, so one comparison finds them all.
    """
    found = [
        np.flatnonzero(codes[start : start + CACHED_BYTES] ^ 2 <= _QUOTE ^ 2) + start
        for start in range(0, len(codes) + 1, CACHED_BYTES)
    ]
    return np.concatenate(found)


def _lawful_quotes(text: bytes, quotes: Offsets, delimiter: str) -> Offsets:
    """The quotes that open and close cells; one inside a cell, as in 5", is text."""
    openers = quotes[::2]
    before = np.frombuffer(text, np.uint8)[openers[openers > 0] - 1]
    is_lawful = _table(delimiter.encode() + b'\n\r"')
    if is_lawful[before].all():
        return quotes
    edge = re.escape(delimiter.encode())
    cell = rb'"(?<![^%b\n\r]")[^"]*+(?:""[^"]*+)*+(")?' % edge
    found = [
        at
        for match in re.finditer(cell, text)
        for at in (match.start(), match.start(1))
        if at >= 0
    ]
    return np.array(found, np.intp)


def _check_quoted_breaks(
    text: bytes, quotes: Offsets, breaks: Offsets, delimiter: str, width: int
) -> None:
    """Two stray quotes would swallow the rows between them without this."""
    after = np.unique(np.searchsorted(quotes, breaks))
    for closing in after[(after % 2 == 1) & (after < len(quotes))].tolist():
        following = text[quotes[closing] + 1 : quotes[closing] + 2]
        if following not in delimiter.encode() + b'\n\r" ':
            raise _unclosed(text, quotes[closing - 1])
        first, last = np.searchsorted(breaks, quotes[closing - 1 : closing + 1])
        if last < len(breaks):
            start = breaks[first - 1] + 1 if first else 0
            if _are_rows(text[start : breaks[last]].splitlines(), delimiter, width):
                raise InputError(
                    f"the quote that opens {_excerpt(text, quotes[closing - 1])} would "
                    "swallow the rows below it. If it is a ditto mark, write the value "
                    "out or leave the cell empty."
                )


def _are_rows(lines: list[bytes], delimiter: str, width: int) -> bool:
    """Whether each line is as wide as the table, and holds a number."""
    separator = None if delimiter == " " else delimiter.encode()
    rows = (
        _WHOLE_CELL.sub(b"text", line).split(separator)
        for line in lines
        if line.strip()
    )
    return all(len(r) == width and any(map(_NUMBER_CELL.fullmatch, r)) for r in rows)


def _skipped(text: bytes, starts: Offsets, ends: Offsets, delimiter: str) -> list[int]:
    """Lines of white space, comments, and a rule of equals signs."""
    codes = np.frombuffer(text, np.uint8)
    padding = _PADDING.replace(b"\t", b"") if delimiter == "\t" else _PADDING
    is_padding, first = _table(padding), codes[starts]
    suspects = (first == _HASH) | (is_padding[first] & is_padding[codes[ends - 1]])
    suspects |= first == _EQUALS
    skipped = []
    for at in np.flatnonzero(suspects).tolist():
        line = text[starts[at] : ends[at]]
        if line.startswith(_NEW_TABLE):
            raise InputError(
                "it holds more than one table. Save each in a file of its own."
            )
        is_comment = line.startswith(b"#") and not _FAILED_CELL.match(line)
        if is_comment or not line.strip(padding + b"="):
            skipped.append(at)
    return skipped


def _check_end(records: Records, delimiter: str, width: int, is_unended: bool) -> None:
    if len(records.quotes) % 2:
        raise _unclosed(records.text, records.quotes[-1])
    if not len(records):
        return
    is_cut = is_unended and records.ends[-1] == len(records.text) - 1
    if is_cut and records.widths(delimiter)[-1] < width:
        raise InputError(
            "it is truncated: its last line is incomplete, at "
            f"{records.row(-1)[-40:].decode(errors='replace')!r}. Copy or download "
            "it again."
        )


def _unclosed(text: bytes, at: int) -> InputError:
    return InputError(
        f"the quote that opens {_excerpt(text, at)} is never closed. Fix that line "
        "or, if the file is truncated, copy it again."
    )


def _excerpt(text: bytes, at: int) -> str:
    return repr(text[at : at + 40].decode(errors="replace"))


def _table(members: bytes) -> NDArray[np.bool_]:
    table = np.zeros(256, np.bool_)
    table[list(members)] = True
    return table
