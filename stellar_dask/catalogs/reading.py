"""Survey a file once, then read its pieces anywhere."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace

import pyarrow as pa

from stellar_dask.arrow import joined
from stellar_dask.catalogs import judging
from stellar_dask.catalogs.carried import carried_schema, require_found
from stellar_dask.catalogs.faults import reading_errors
from stellar_dask.catalogs.files import find_one_file
from stellar_dask.catalogs.formats import BATCH_ROWS, format_of, reader_for
from stellar_dask.catalogs.mapping import plan_recipe
from stellar_dask.catalogs.recipe import Recipe
from stellar_dask.catalogs.source import (
    Batch,
    ColumnUse,
    InputFile,
    Layout,
    Piece,
    ReadOptions,
    Source,
)
from stellar_dask.catalogs.standardise import standardise
from stellar_dask.catalogs.text_types import infer_types
from stellar_dask.errors import InputError


def survey(file: InputFile, options: ReadOptions) -> Source:
    """Work out a file's columns and units, check them, and split it into pieces."""
    format = format_of(file.url, options.format)
    with reading_errors(file.url):
        if not file.size_bytes:
            raise InputError("the file is empty. Export or download it again.")
        catalogue = reader_for(format).open_catalogue(file, options)
        header = catalogue.header
        recipe, notes = plan_recipe(header.schema, options)
        recipe = replace(
            recipe, is_text=header.is_text, decimal_comma=header.decimal_comma
        )
        columns = judging.sample_columns(header.schema.names, recipe)
        types = dict.fromkeys(columns, pa.binary()) | _parse_types(recipe)
        sample = catalogue.sample(types, judging.SAMPLE_ROWS)
        recipe, findings = judging.judge(sample, recipe)
        pieces = tuple(catalogue.split(options.chunk_rows))
        layout = Layout(
            url=file.url,
            format=format,
            uses=column_uses(recipe),
            carried=carried_schema(header.schema, recipe),
            notes=tuple(dict.fromkeys([*header.notes, *notes, *findings])),
            recipe=recipe,
            details=header.details,
            small_integers=frozenset(
                name
                for name, column in recipe.copied.items()
                if header.schema.field(column).type == pa.int64()
                and header.small_integers(column)
            ),
        )
        if header.is_text:
            layout = _with_text_types(layout, pieces, options)
        if recipe.copied:  # So that a bad cell shows before anything is written.
            standardise(sample, recipe, layout.carried)
    return Source(layout, pieces)


def column_uses(recipe: Recipe) -> tuple[ColumnUse, ...]:
    uses = [ColumnUse(s.name, s.formula, s.terms[0].unit) for s in recipe.steps]
    if recipe.id_column:
        uses.insert(0, ColumnUse("source_id", recipe.id_column, ""))
    return tuple(uses)


def read_piece(layout: Layout, piece: Piece) -> Iterator[Batch]:
    """A piece's rows, in order and in flat memory."""
    with reading_errors(layout.url):
        tables = _tables(layout, piece, _parse_types(layout.recipe))
        for table in joined(tables, BATCH_ROWS):  # Each batch has a fixed cost.
            yield standardise(table, layout.recipe, layout.carried)


def read_table(path: str | os.PathLike[str], options: ReadOptions) -> Batch:
    """All of one small file."""
    source = survey(find_one_file(os.fspath(path), options.format), options)
    layout = source.layout
    with reading_errors(layout.url):
        require_found([layout.recipe], options)
        types = _parse_types(layout.recipe)
        if layout.recipe.is_text:  # Blocks with a bad cell would differ in type.
            types = dict.fromkeys(types, pa.binary())
        tables = [t for piece in source.pieces for t in _tables(layout, piece, types)]
        empty = pa.table({name: pa.nulls(0) for name in types})
        table = pa.concat_tables(tables or [empty], promote_options="default")
        return standardise(table, layout.recipe, layout.carried)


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
            "is damaged or has changed since. Run again once it is whole."
        )


def _parse_types(recipe: Recipe) -> dict[str, pa.DataType]:
    types = dict.fromkeys(recipe.columns, pa.binary())
    types |= dict.fromkeys(recipe.numeric_columns, pa.float64())
    if recipe.id_column:
        types[recipe.id_column] = pa.int64()
    return types | dict.fromkeys(recipe.copied.values(), pa.binary())


def _with_text_types(
    layout: Layout, pieces: tuple[Piece, ...], options: ReadOptions
) -> Layout:
    """Type kept columns from every row, so that no late cell can fail to fit.

    A name column is text, which spares a pass through the file.
    """
    recipe = layout.recipe
    kept = {name.strip().lower() for name in options.keep}
    untyped = [column for column in layout.carried if column.type == pa.null()]
    theirs = {
        column.name: recipe.copied[column.name]
        for column in untyped
        if options.keep_all or recipe.copied[column.name].lower() in kept
    }
    as_text = dict.fromkeys(theirs.values(), pa.binary())
    tables = (t for piece in pieces if as_text for t in _tables(layout, piece, as_text))
    types, small = infer_types(
        (table.select(list(as_text)) for table in tables), recipe.decimal_comma
    )
    carried = layout.carried
    for column in untyped:
        name = column.name
        kind = types.get(theirs[name], pa.null()) if name in theirs else pa.string()
        carried = carried.set(carried.get_field_index(name), column.with_type(kind))
    small_integers = frozenset(name for name in theirs if theirs[name] in small)
    return replace(layout, carried=carried, small_integers=small_integers)
