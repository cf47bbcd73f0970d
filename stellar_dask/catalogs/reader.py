"""Survey a file once, then read its pieces anywhere."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import pyarrow as pa

from stellar_dask.arrow import joined
from stellar_dask.catalogs.columns.mapping import plan_columns
from stellar_dask.catalogs.columns.passthrough import (
    Kinds,
    common_type,
    fitting_kinds,
    passthrough_schema,
    require_found,
)
from stellar_dask.catalogs.columns.sample import (
    SAMPLE_ROWS,
    check_sample,
    sample_columns,
)
from stellar_dask.catalogs.files import find_one_file
from stellar_dask.catalogs.formats.registry import BATCH_ROWS, format_of, reader_for
from stellar_dask.catalogs.layout import (
    Batch,
    ColumnPlan,
    ColumnUse,
    InputFile,
    Layout,
    Piece,
    ReadOptions,
    Source,
)
from stellar_dask.catalogs.standardise import Columns, standardise
from stellar_dask.catalogs.streams import reading_errors
from stellar_dask.errors import InputError


def survey(file: InputFile, options: ReadOptions) -> Source:
    """A file's `outline`, with its kept columns typed here and now."""
    source = outline(file, options)
    kinds = [piece_kinds(source.layout, piece) for piece in source.pieces]
    return with_kept_types(source, kinds)


def outline(file: InputFile, options: ReadOptions) -> Source:
    """Work out a file's columns and units, check them, and split it into pieces."""
    format = format_of(file.url, options.format)
    with reading_errors(file.url):
        if not file.size_bytes:
            raise InputError("the file is empty. Export or download it again.")
        catalogue = reader_for(format).open_catalogue(file, options)
        header = catalogue.header
        column_plan, notes = plan_columns(header.schema, options)
        column_plan = replace(
            column_plan, is_text=header.is_text, decimal_comma=header.decimal_comma
        )
        if file.release and column_plan.releases:
            column_plan = replace(column_plan, releases=(file.release,))
        columns = sample_columns(header.schema.names, column_plan)
        types = dict.fromkeys(columns, pa.binary()) | _parse_types(column_plan)
        if is_scored := {"input_file", "input_row"} <= set(header.schema.names):
            types["input_file"] = pa.binary()
        sample = catalogue.sample(types, SAMPLE_ROWS)
        origins = sample["input_file"].unique().to_pylist() if is_scored else []
        checked, findings = check_sample(sample, column_plan)
        column_plan = checked.plan
        pieces = tuple(catalogue.split(options.chunk_rows))
        layout = Layout(
            url=file.url,
            format=header.format or format,
            uses=column_uses(column_plan),
            passthrough=passthrough_schema(header.schema, column_plan),
            notes=tuple(dict.fromkeys([*header.notes, *notes, *findings])),
            column_plan=column_plan,
            details=header.details,
            origins=frozenset(
                os.fsdecode(o) for o in origins if isinstance(o, str | bytes)
            ),
            small_integers=frozenset(
                name
                for name, column in column_plan.copied.items()
                if header.schema.field(column).type == pa.int64()
                and header.small_integers(column)
            ),
        )
        if header.is_text:
            layout = _with_names_as_text(layout, options)
        if column_plan.copied:  # So that a bad cell shows before anything is written.
            standardise(checked, layout.passthrough)
    return Source(layout, pieces)


def _with_names_as_text(layout: Layout, options: ReadOptions) -> Layout:
    """Only kept columns are left to be typed, which takes a pass through the file."""
    kept = {name.strip().lower() for name in options.keep}
    undeclared = [
        column.name for column in layout.passthrough if column.type == pa.null()
    ]
    untyped = tuple(
        name
        for name in undeclared
        if options.keep_all or layout.column_plan.copied[name].lower() in kept
    )
    names = {name: pa.string() for name in undeclared if name not in untyped}
    return replace(
        layout, passthrough=_retyped(layout.passthrough, names), untyped=untyped
    )


def piece_kinds(layout: Layout, piece: Piece) -> Kinds:
    """What the untyped columns could be, as far as this piece shows."""
    as_text = {layout.column_plan.copied[name]: pa.string() for name in layout.untyped}
    if not as_text:
        return {}
    with reading_errors(layout.url):
        tables = (t.select(list(as_text)) for t in _tables(layout, piece, as_text))
        return fitting_kinds(tables, layout.column_plan.decimal_comma)


def with_kept_types(source: Source, kinds: Sequence[Kinds]) -> Source:
    """Typed from the kinds of every piece, so that no late cell can fail to fit."""
    layout = source.layout
    found = {
        n: common_type(layout.column_plan.copied[n], kinds) for n in layout.untyped
    }
    types = {name: kind for name, (kind, _) in found.items()}
    small = {name for name, (_, is_small) in found.items() if is_small}
    typed = replace(
        layout,
        passthrough=_retyped(layout.passthrough, types),
        small_integers=layout.small_integers | small,
        untyped=(),
    )
    return replace(source, layout=typed)


def _retyped(schema: pa.Schema, types: Mapping[str, pa.DataType]) -> pa.Schema:
    return pa.schema(f.with_type(types.get(f.name, f.type)) for f in schema)


def column_uses(column_plan: ColumnPlan) -> tuple[ColumnUse, ...]:
    uses = [ColumnUse(s.name, s.formula, s.terms[0].unit) for s in column_plan.steps]
    if column_plan.id_column:
        uses.insert(0, ColumnUse("source_id", column_plan.id_column, ""))
    return tuple(uses)


def read_piece(layout: Layout, piece: Piece) -> Iterator[Batch]:
    """A piece's rows, in order and in flat memory."""
    with reading_errors(layout.url):
        types = _parse_types(layout.column_plan) | _kept_numbers(layout)
        tables = _tables(layout, piece, types)
        for table in joined(tables, BATCH_ROWS):  # Each batch has a fixed cost.
            yield standardise(Columns(table, layout.column_plan), layout.passthrough)


def read_table(path: str | os.PathLike[str], options: ReadOptions) -> Batch:
    """All of one small file."""
    source = survey(find_one_file(os.fspath(path), options.format), options)
    layout = source.layout
    with reading_errors(layout.url):
        require_found([layout.column_plan], options)
        types = _parse_types(layout.column_plan)
        if layout.column_plan.is_text:  # Blocks with a bad cell would differ in type.
            types = dict.fromkeys(types, pa.binary())
        tables = [t for piece in source.pieces for t in _tables(layout, piece, types)]
        empty = pa.table({name: pa.nulls(0) for name in types})
        table = pa.concat_tables(tables or [empty], promote_options="default")
        batch = standardise(Columns(table, layout.column_plan), layout.passthrough)
    return replace(batch, notes=layout.notes)


def _tables(
    layout: Layout, piece: Piece, types: Mapping[str, pa.DataType]
) -> Iterator[pa.Table]:
    rows = 0
    for table in reader_for(layout.format).read(
        layout.url, layout.details, piece, types
    ):
        rows += table.num_rows
        yield table
    if piece.counted and rows != piece.rows:
        raise InputError(
            f"{rows:,} rows were read where {piece.rows:,} were counted, so the file "
            "is damaged or has changed since. Run again once it is complete."
        )


def _parse_types(column_plan: ColumnPlan) -> dict[str, pa.DataType]:
    types = dict.fromkeys(column_plan.columns, pa.binary())
    types |= dict.fromkeys(column_plan.numeric_columns, pa.float64())
    if column_plan.id_column:
        types[column_plan.id_column] = pa.int64()
    return types | dict.fromkeys(column_plan.copied.values(), pa.binary())


def _kept_numbers(layout: Layout) -> dict[str, pa.DataType]:
    """The kept columns that a parser can read as numbers, which is far quicker."""
    column_plan = layout.column_plan
    return {
        column: kind
        for name, column in column_plan.copied.items()
        if (kind := layout.passthrough.field(name).type) in (pa.float64(), pa.int64())
        and column not in column_plan.special_columns
    }
