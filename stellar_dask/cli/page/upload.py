"""An uploaded text table: read as `run` reads it, and scored."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

import pyarrow as pa

from stellar_dask.api.estimator import Estimator
from stellar_dask.catalogs.files import find_one_file
from stellar_dask.catalogs.formats.signatures import fixed_width_format, other_format
from stellar_dask.catalogs.layout import Layout, Source
from stellar_dask.catalogs.reader import read_piece, survey
from stellar_dask.cli.page.append import with_columns
from stellar_dask.errors import InputError
from stellar_dask.results.store import Counts
from stellar_dask.schema import Flag, estimate_columns

MOST_ROWS = 500_000
_USE_RUN = "This page takes small, plain CSV files. Use `stellar-dask run` for it."
_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"')


@dataclass(frozen=True)
class Upload:
    """The file to download, and how it was made."""

    name: str
    download_name: str
    content: bytes
    layout: Layout
    counts: Counts
    renamed: Mapping[str, str]  # Our columns whose names the file had taken.

    @property
    def rows(self) -> int:
        return sum(self.counts.status.values())


def estimate_upload(estimator: Estimator, name: str, content: bytes) -> Upload:
    name = "".join(filter(str.isprintable, PureWindowsPath(name).name)) or "stars"
    _require_small_text(name, content)
    counts: list[Counts] = []
    with TemporaryDirectory() as folder:
        path = Path(folder, "upload.csv")
        path.write_bytes(content)
        try:
            source = survey(find_one_file(str(path)), estimator.read_options({}, {}))
            dialect = source.layout.details
            ours = estimate_columns(estimator.model.predictor.columns(estimator.extra))
            names = {own: _free_name(own, dialect.names) for own in ours}
            columns = {names[own]: column for own, column in ours.items()}
            tables = _estimates(estimator, source, counts)
            content = with_columns(content, dialect, columns, tables)
        except InputError as error:
            raise InputError(str(error).replace(str(path), name)) from error
    renamed = {own: new for own, new in names.items() if own != new}
    total = Counts.total(counts)
    return Upload(name, _download_name(name), content, source.layout, total, renamed)


def _require_small_text(name: str, content: bytes) -> None:
    head = content[:100_000]
    if refusal := other_format(head=head):
        kind, _, option = refusal.partition(" Give --format")
        raise InputError(f"{name}: {kind} {_USE_RUN if option else ''}")
    kinds = {
        "compressed": head.startswith(b"\x1f\x8b"),  # Its size would have no limit.
        "JSON": _JSON.match(head),
        "a fixed-width table": fixed_width_format("", head),
    }
    for kind in filter(kinds.get, kinds):
        raise InputError(f"{name}: it is {kind}. {_USE_RUN}")
    if max(content.count(b"\n"), content.count(b"\r")) > MOST_ROWS + 1:
        raise InputError(f"{name} has over {MOST_ROWS:,} rows. {_USE_RUN}")


def _estimates(
    estimator: Estimator, source: Source, counts: list[Counts]
) -> Iterator[pa.Table]:
    for piece in source.pieces:
        for batch in read_piece(source.layout, piece):
            estimates = estimator.predict(batch.stars)
            estimates.flags[...] &= ~Flag.ROUNDED_ID.value  # Ids go back as they came.
            counts.append(Counts.of(estimates))
            yield estimates.to_arrow()


def _free_name(name: str, theirs: tuple[str, ...]) -> str:
    while name in map(str.lower, theirs):
        name += "_estimate"
    return name


def _download_name(name: str) -> str:
    path = Path(name)
    is_kept = path.suffix.lower() in (".tsv", ".tab", ".txt", ".dat", ".ecsv")
    return f"{path.stem}_estimates{path.suffix if is_kept else '.csv'}"
