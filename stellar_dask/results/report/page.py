"""The report: tallied on workers, then drawn and written here."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from stellar_dask.callbacks import MapFunction, OnProgress
from stellar_dask.pages import render_page
from stellar_dask.results.export.target import report_output
from stellar_dask.results.part import result_schema_of, stored_parts
from stellar_dask.results.provenance import Provenance
from stellar_dask.results.report import figures, tally
from stellar_dask.results.report.tally import Counts
from stellar_dask.results.result import StoredResult
from stellar_dask.results.store import REPORT_NAME
from stellar_dask.schema import FLAG_DESCRIPTIONS, StarType, Status
from stellar_dask.storage import base_name, storage_errors

FIRST_ROWS = 10
MOST_LISTED = 20


def write_report(
    result: StoredResult,
    map_tasks: MapFunction = map,
    url: str | None = None,
    on_progress: OnProgress | None = None,
    *,
    overwrite: bool = False,
) -> str:
    """Write the page to `url`, by default inside the result; return where it is."""
    url = url or result.folder.child(REPORT_NAME)
    first_rows = _first_rows(result)
    with storage_errors(url):
        # Opened first, so that a place that cannot be written wastes no work.
        with report_output(result, url, overwrite) as file:
            histograms = sum_histograms(result, map_tasks, on_progress)
            page = render_page(
                "report.html",
                name=base_name(result.folder.url),
                folder=result.folder.url,
                run=result.provenance,
                first_rows=first_rows,
                most_listed=MOST_LISTED,
                archives=map(_as_text, result.provenance.archives[:MOST_LISTED]),
                **_tables(result.provenance),
                **_pictures(histograms),
            )
            file.write(page.encode(errors="replace"))
    return url


def sum_histograms(
    result: StoredResult,
    map_tasks: MapFunction,
    on_progress: OnProgress | None = None,
) -> dict[str, Counts]:
    histograms, parts, done = tally.empty_histograms(), stored_parts(result), 0
    for part, counted in zip(parts, map_tasks(tally.tally_part, parts), strict=True):
        tally.add_tally(histograms, counted)
        done += part.rows
        if on_progress:
            on_progress(done, result.provenance.rows)
    return histograms


def _tables(provenance: Provenance) -> dict[str, list[tuple[object, ...]]]:
    counts = provenance.counts
    flags = {flag.word: text for flag, text in FLAG_DESCRIPTIONS.items()}

    def rows(found: dict[str, int], meanings: dict[str, str]) -> list[tuple[Any, ...]]:
        return [
            (word, found[word], 100 * found[word] / provenance.rows, meaning)
            for word, meaning in meanings.items()
            if word in found
        ]

    return {
        "types": rows(counts.star_type, {t.word: t.description for t in StarType}),
        "statuses": rows(counts.status, {s.word: s.description for s in Status}),
        "flags": rows(counts.flags, flags),
    }


def _pictures(histograms: Mapping[str, Counts]) -> dict[str, object]:
    return {
        "hr": figures.type_plane(histograms["hr"], tally.TEFF, tally.LUMINOSITY),
        "mass_radius": figures.type_plane(
            histograms["mass_radius"], tally.MASS, tally.RADIUS
        ),
        "distributions": figures.distributions(histograms),
        "sky": figures.sky_map(histograms["sky"]),
        "flame": list(_flame_comparisons(histograms)),
    }


def _flame_comparisons(histograms: Mapping[str, Counts]) -> Iterator[dict[str, Any]]:
    for quantity, axis in (("mass", tally.MASS), ("radius", tally.RADIUS)):
        running = histograms[f"flame_{quantity}_ratio"][:-1].cumsum()
        if stars := int(running[-1]):
            at = running.searchsorted(np.array([0.16, 0.5, 0.84]) * stars)
            low, median, high = 100 * (10 ** tally.RATIO.centres[at] - 1)
            yield {
                "quantity": quantity,
                "row": (quantity, stars, median, f"{low:z.1f} to {high:z.1f}"),
                "png": figures.flame_plane(histograms[f"flame_{quantity}"], axis),
            }


def _first_rows(result: StoredResult) -> list[dict[str, str]]:
    """Known by their id and name, where they have them, or else by their place."""
    schema = result_schema_of(result)
    passthrough = list(schema)[: schema.get_field_index("input_file")]
    ids = [field.name for field in passthrough if field.name == "source_id"]
    labels = (
        ids + [field.name for field in passthrough if field.type == pa.string()][:1]
    )
    estimates = ["mass", "radius", "star_type", "status"]
    for part in stored_parts(result):
        columns = [*labels, "input_row", *estimates]
        for table in part.tables(columns, most_rows=FIRST_ROWS):
            known = [name for name in labels if table[name].null_count < len(table)]
            rows = table.select([*(known or ["input_row"]), *estimates]).to_pylist()
            return [{name: _cell(value) for name, value in r.items()} for r in rows]
    return []


def _cell(value: object) -> str:
    """Ids and names as they are, with no thousands separators."""
    if isinstance(value, float):
        return f"{value:.4g}"
    return "\N{EN DASH}" if value is None else str(value)[:200]


def _as_text(record: Mapping[str, Any]) -> str:
    """A fetch's record, less its long lists."""
    short = {key: v for key, v in record.items() if len(json.dumps(v)) < 4000}
    return json.dumps(short, indent=1, ensure_ascii=False)
