"""The report: tallied on workers, then drawn and written here."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from stellar_dask.callbacks import MapFunction, OnProgress
from stellar_dask.display import QUANTITIES, rounded
from stellar_dask.pages import NO_TYPE, render_page
from stellar_dask.results.export.target import report_output
from stellar_dask.results.part import result_schema_of, stored_parts
from stellar_dask.results.report import figures, tally
from stellar_dask.results.report.counts import count_tables
from stellar_dask.results.report.tally import Coordinates, Counts
from stellar_dask.results.result import StoredResult
from stellar_dask.results.store import REPORT_NAME
from stellar_dask.schema import INTERVAL_ENDS, StarType
from stellar_dask.storage import base_name, storage_errors

FIRST_ROWS = 10
MOST_LISTED = 20
_TO = "\N{NO-BREAK SPACE}to\N{NO-BREAK SPACE}"
FEW_ROWS = 5000  # Up to here each star is drawn where it is, not in its cell.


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
                tables=count_tables(result.provenance.counts),
                **_pictures(histograms, _few_stars(result)),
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


def _few_stars(result: StoredResult) -> dict[str, Coordinates]:
    batches = defaultdict(list)
    if result.provenance.rows <= FEW_ROWS:
        for part in stored_parts(result):
            for name, coordinates in tally.coordinates_in(part):
                batches[name].append(coordinates)
    return {name: tuple(np.hstack(found)) for name, found in batches.items()}


def _pictures(
    histograms: Mapping[str, Counts], stars: Mapping[str, Coordinates]
) -> dict[str, object]:
    planes = {
        from_prior: {
            name: figures.type_plane(
                name, histograms[name], from_prior, stars.get(name)
            )
            for name in ("hr", "mass_radius")
        }
        for from_prior in (False, True)
    }
    # A star with a radius is in some picture.
    is_drawn = histograms["mass_radius"][..., :-1].any(axis=(0, 2, 3))
    words = [*(kind.word for kind in StarType), NO_TYPE]
    return {
        "planes": {key: pngs for key, pngs in planes.items() if any(pngs.values())},
        "is_by_cell": not stars,
        "drawn_types": [words[code] for code in np.flatnonzero(is_drawn)],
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
    ours = tally.estimate_names(schema)
    shown = [name for name in QUANTITIES if f"{name}_lower" in ours]
    for part in stored_parts(result):
        for table in part.tables([*labels, "input_row", *ours], most_rows=FIRST_ROWS):
            known = [name for name in labels if table[name].null_count < len(table)]
            return [
                {name: _cell(row[name]) for name in known or ["input_row"]}
                | {QUANTITIES[name].heading(): _interval(row, name) for name in shown}
                | {name: _cell(row[name]) for name in ("star_type", "status")}
                for row in table.to_pylist()
            ]
    return []


def _interval(row: Mapping[str, Any], name: str) -> str:
    values = [row[name + end] for end in INTERVAL_ENDS]
    if None in values:
        return _cell(values[0])
    median, *bounds = rounded(*values)
    return f"{median} ({_TO.join(bounds)})"


def _cell(value: object) -> str:
    """Ids and names as they are, with no thousands separators."""
    return "\N{EN DASH}" if value is None else str(value)[:200]


def _as_text(record: Mapping[str, Any]) -> str:
    """A fetch's record, less its long lists."""
    short = {key: v for key, v in record.items() if len(json.dumps(v)) < 4000}
    return json.dumps(short, indent=1, ensure_ascii=False)
