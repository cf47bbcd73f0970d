"""The top of a text table: its separator, header, units and decimal mark."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

import pyarrow as pa
import yaml

from stellar_dask.arrow import described
from stellar_dask.catalogs.cells import NUMBER
from stellar_dask.catalogs.columns.headings import is_known, is_quantity
from stellar_dask.catalogs.columns.matching import unique_names
from stellar_dask.catalogs.columns.names import key
from stellar_dask.catalogs.columns.units import is_blank_unit, is_common_unit
from stellar_dask.catalogs.identifiers import ID_TEXT
from stellar_dask.catalogs.streams import NOT_UTF8, damaged
from stellar_dask.errors import InputError

_NUMERIC = [
    *("bool", "float32", "float64"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
]
_DELIMITERS = ",;\t| "
_MOST_TITLE_LINES = 30
_LINES_EXAMINED = 60
# A line, unless it is a comment, runs on through any breaks within quoted cells.
_LINE = re.compile(
    rb'(#[^\r\n]*|(?:[^"\r\n]++|(?<![^,;|\t \r\n])"(?:[^"]++|"")*+"(?![^,;|\s])|")*+)'
    rb"(?:\r\n?|\n|\Z)"
)
_NUMBER = re.compile(NUMBER.replace(r"\.", "[.,]"))
_RULE = re.compile(r"[-=\s,;|:+]*(--|==)[-=][-=\s,;|:+]*")
_VIZIER_COLUMN = re.compile(r"#Column\t([^\t]*)\t[^\t]*\t([^\t]*)")


@dataclass(frozen=True)
class Dialect:
    """How a table's rows are written. They begin at byte `body`."""

    delimiter: str
    names: tuple[str, ...]
    body: int
    decimal_comma: bool = False
    header: tuple[int, int] = (0, 0)  # The bytes of the line of names.


@dataclass(frozen=True)
class _Line:
    text: str
    start: int
    end: int

    @property
    def span(self) -> tuple[int, int]:
        return self.start, self.end

    @property
    def is_comment(self) -> bool:
        return self.text.lstrip('" ').startswith("#")

    def cells(self, delimiter: str) -> list[str]:
        text = self.text.lstrip("# ") if self.text.startswith("#") else self.text
        if delimiter == " ":
            text = text.replace("\t", " ").strip()
        if '"' in text:
            text = text.replace("\r", " ").replace("\n", " ")
            rows = csv.reader(
                [text[:100_000]], delimiter=delimiter, skipinitialspace=True
            )
            return [cell.strip() for cell in next(rows, [])]
        return (
            text.split()
            if delimiter == " "
            else [*map(str.strip, text.split(delimiter))]
        )


def has_rows(head: bytes) -> bool:
    """Whether the top of a file reaches well past its comments."""
    lines = re.finditer(rb"[\r\n][^#\r\n]", head)
    return len(list(islice(lines, _LINES_EXAMINED + 1))) > _LINES_EXAMINED


def read_top(head: bytes, mentioned: Sequence[str]) -> tuple[Dialect, pa.Schema]:
    """The dialect and the columns. `mentioned` are columns that the user named."""
    if re.match(rb"[^\r\n]*\0", head):
        raise InputError(NOT_UTF8)
    lines = list(_lines(head))
    rows = [line for line in lines if not line.is_comment]
    if not rows and lines and sum(map(is_known, lines[-1].text.split())) > 2:
        rows = lines[-1:]  # A commented header with nothing under it.
    if not rows:
        raise InputError("it holds no table, only comments or blank lines.")
    if rows[0].text.lstrip().startswith("<") and rows[0].text.rstrip().endswith(">"):
        raise damaged("it is HTML or XML, perhaps a server's error page")
    comments = [line for line in lines if line.start < rows[0].start]
    if comments and comments[0].text.startswith("# %ECSV"):
        return _read_ecsv(comments, rows)
    if all(re.fullmatch(ID_TEXT, row.text.strip()) for row in rows[:2]):
        schema = pa.schema([described("source_id", pa.null())])
        return Dialect(",", ("source_id",), rows[0].start), schema

    underlined = [
        line
        for line, below in pairwise(lines)
        if line.is_comment
        and line.start > rows[0].start
        and _RULE.fullmatch(below.text)
    ]
    candidates = sorted([*comments[-2:], *underlined, *rows], key=lambda c: c.start)
    header, delimiter = _find_header(candidates, rows, mentioned)
    below = [row for row in rows if row.start > header.start]
    names = header.cells(delimiter)
    units, last = _read_units(names, header, below, delimiter)
    body = [row.cells(delimiter) for row in below if row.start > last.start]
    _check_width(names, body)
    names = unique_names(names)
    descriptions = dict(_VIZIER_COLUMN.findall("\n".join(c.text for c in comments)))
    fields = [
        described(name, pa.null(), unit, descriptions.get(name))
        for name, unit in zip(names, units + [""] * len(names), strict=False)
    ]
    above = (line.text for line in lines if line.start < header.start)
    title = " ".join(t for t in above if not t.startswith(("#Column", "#INFO")))
    decimal_comma, span = _has_decimal_commas(body, delimiter), header.span
    dialect = Dialect(delimiter, tuple(names), last.end, decimal_comma, span)
    return dialect, pa.schema(fields, metadata={"title": title})


def _lines(head: bytes) -> Iterator[_Line]:
    """The comments at the top and the first lines after them, less blank ones."""
    rows = 0
    start = len(codecs.BOM_UTF8) * head.startswith(codecs.BOM_UTF8)
    for match in _LINE.finditer(head, start):
        line = _Line(match[1].decode(errors="replace"), match.start(), match.end())
        if line.text.strip():
            yield line
            rows += not line.is_comment
            if rows == _LINES_EXAMINED:
                return


def _read_ecsv(comments: list[_Line], rows: list[_Line]) -> tuple[Dialect, pa.Schema]:
    text = "\n".join(c.text[2:] for c in comments[1:] if not c.text.startswith("##"))
    delimiter, columns = parse_ecsv_header(text)
    names = unique_names(column.name for column in columns)
    if delimiter not in _DELIMITERS or len(rows[0].cells(delimiter)) != len(names):
        raise damaged("its column names do not match its ECSV header")
    fields = map(pa.Field.with_name, columns, names)
    dialect = Dialect(delimiter, tuple(names), rows[0].end, header=rows[0].span)
    return dialect, pa.schema(fields)


def parse_ecsv_header(text: str) -> tuple[str, list[pa.Field]]:
    """The separator and the columns. Astropy puts the same YAML in Parquet files."""
    try:
        # The base loader builds only strings, lists and dicts, whatever the tags say.
        header = yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        return header.get("delimiter", " "), [*map(_ecsv_field, header["datatype"])]
    except (yaml.YAMLError, KeyError, TypeError, AttributeError) as error:
        raise damaged("its ECSV header cannot be read") from error


def _ecsv_field(column: dict[str, str]) -> pa.Field:
    datatype = column.get("datatype", "")
    kind = pa.type_for_alias(datatype) if datatype in _NUMERIC else pa.string()
    unit, description = column.get("unit"), column.get("description")
    return described(column["name"], kind, unit, description)


def _find_header(
    candidates: list[_Line], rows: list[_Line], mentioned: Sequence[str]
) -> tuple[_Line, str]:
    """The line, and the separator, that give the most column names that we know.

    Titles are passed over because they are not as wide as the rows below them.
    """
    named = {name.strip().lower() for name in mentioned}
    ranked = [
        (rank, -order, -line.start, line, delimiter)
        for order, delimiter in enumerate(_DELIMITERS)
        if not order or any(delimiter in row.text for row in rows)
        for rank, line in _possible_headers(candidates, rows, delimiter, named)
    ]
    if not ranked:
        raise InputError(
            "it has no header. Add a first line that names the columns, such as "
            "teff,luminosity."
        )
    return max(ranked, key=lambda each: each[:3])[3:]


def _possible_headers(
    candidates: list[_Line], rows: list[_Line], delimiter: str, named: set[str]
) -> Iterator[tuple[tuple[int, ...], _Line]]:
    widths = Counter(len(row.cells(delimiter)) for row in rows[-20:])
    usual = max(widths, key=lambda width: (widths[width], width))
    for row in rows:  # In a short list, the titles can outnumber the rows.
        if delimiter != " " and delimiter in row.text and _RULE.fullmatch(row.text):
            usual = len(row.cells(delimiter))
    last = [row for row in rows if not _RULE.fullmatch(row.text)][-3:]
    is_even = all(len(row.cells(delimiter)) == usual for row in last)
    is_below_numbers = False
    for line in candidates[:_MOST_TITLE_LINES]:
        cells = line.cells(delimiter)
        if _RULE.fullmatch(line.text):
            continue
        if 2 * sum(map(bool, map(_NUMBER.fullmatch, cells[:20]))) >= len(cells[:20]):
            is_below_numbers = True
            continue
        known = sum(is_known(cell) or cell.lower() in named for cell in cells)
        fits = len(cells) > 1 and len(cells) == usual
        is_doubtful = is_below_numbers or (line.is_comment and not fits)
        # Any sentence splits at spaces, so that needs rows of the same width.
        if (fits or delimiter != " ") and (known > 1 or not is_doubtful):
            rank = (min(known, 2), fits, fits and is_even, known, len(cells) > 1)
            yield (*rank, not line.is_comment), line
        if fits and known > 1 and not line.is_comment:
            return


def _read_units(
    names: list[str], header: _Line, below: list[_Line], delimiter: str
) -> tuple[list[str], _Line]:
    """The units under the header, if any, and the last line before the data."""
    rules = [_RULE.fullmatch(row.text) for row in below[:2]]
    if not below or rules[0]:
        return [], below[0] if below else header
    cells = below[0].cells(delimiter)
    if rules[-1]:  # VizieR's, in which brackets mean a logarithm.
        return cells, below[1]
    units = [re.sub(r"^\[(.*)\]$|^\((.*)\)$", r"\1\2", cell) for cell in cells]
    has_unit = not any(map(_NUMBER.fullmatch, cells)) and any(
        is_quantity(name) and is_common_unit(unit) and not is_blank_unit(unit)
        for name, unit in zip(names, units, strict=False)
    )
    is_dashes = set(cells) - {""} == {"-"}
    if is_dashes or has_unit:
        return units, below[0]
    return [], header


def require_no_second_header(line: bytes, dialect: Dialect) -> None:
    """The rows below a header in another order would be read in the wrong columns."""
    text = _Line(line.decode(errors="replace"), 0, 0)
    cells, names = text.cells(dialect.delimiter), [*map(key, dialect.names)]
    if any(map(_NUMBER.fullmatch, cells)) or [*map(key, cells)] == names:
        return
    if text.is_comment:  # It may only describe the columns.
        moved = [c for c, n in zip(cells, names, strict=False) if key(c) != n]
        is_header = 2 * sum(key(cell) in names for cell in cells) > len(cells) and (
            sum(key(cell) in names for cell in moved) > 1
        )
        is_header &= len(cells) >= len(names) or all(key(c) in names for c in cells)
    else:
        is_header = sum(key(c) in names or is_quantity(c) for c in cells if c) > 1
    if is_header:
        raise InputError(
            f"it holds more than one table: {text.text[:60]!r} is a second header, "
            "unlike the first. Save each table in a file of its own."
        )


def _check_width(names: list[str], body: list[list[str]]) -> None:
    if len(body) < 3 or any(len(row) == len(names) for row in body):
        return
    raise InputError(
        f"its header has {len(names)} names but its rows have {len(body[0])} cells. "
        "Give every column a name, and quote cells that hold the separator, such as "
        "numbers with a decimal comma."
    )


def _has_decimal_commas(body: list[list[str]], delimiter: str) -> bool:
    """By a vote of the cells in which the mark could not separate thousands."""
    text = "\n".join("\n".join(row) for row in body)
    if "," not in text:
        return False
    votes = Counter(
        match[1]
        for match in re.finditer(
            r"(?m)^[-+]?(?![1-9]\d{0,2}[.,]\d{3}$)\d+([.,])\d+([eE][-+]?\d+)?$", text
        )
    )
    if not votes:  # Semicolons are what spreadsheets use with decimal commas.
        return delimiter == ";" and bool(re.search(r"(?m)^-?\d+,\d+$", text))
    return votes[","] > votes["."]
