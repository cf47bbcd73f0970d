"""Deciding whether a folder's earlier run is this same job."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from stellar_dask import __version__
from stellar_dask.catalogs.layout import InputFile
from stellar_dask.display import first_and_count
from stellar_dask.errors import ResultError
from stellar_dask.results.ledger import as_found, known_receipts
from stellar_dask.results.part import run_id_of
from stellar_dask.results.provenance import Provenance, Settings, read_provenance
from stellar_dask.results.store import PART_NAME, REPORT_NAME, PartStore, Receipt
from stellar_dask.runner.job import Job
from stellar_dask.storage import INCOMPLETE_MARKER, Folder, base_name, storage_errors
from stellar_dask.targets import (
    FETCH_RECORD_NAME,
    HATS_PROPERTIES_NAME,
    Target,
    is_cut,
    is_seen_by_readers,
)


def earlier_run(store: PartStore) -> Provenance | None:
    """The run in this store with its committed parts, unless no part is there."""
    stored = read_provenance(store.folder)
    if not stored or not (present := store.sizes()):
        return None
    earlier = as_found(store, stored)
    earlier.complete &= len(present) == len(earlier.parts)
    return earlier


def edited_parts(store: PartStore, earlier: Provenance) -> Iterator[str]:
    """Parts that somebody else saved. One that is merely cut is ours to redo."""
    unvouched = store.sizes().keys() - {part.name for part in earlier.parts}
    stored = read_provenance(store.folder) if unvouched else None
    receipts = known_receipts(store, stored) if stored else {}
    for name in sorted(unvouched):
        url = store.url(name)
        if name in receipts:
            is_ours = is_cut(url, receipts[name].size_bytes)
        else:  # Its receipt was lost.
            is_ours = run_id_of(url) == earlier.run_id
        if not is_ours:
            yield f"{name} is not as the run wrote it (move it away to have it redone)"


def refuse_foreign_files(folder: Folder) -> None:
    """Keep a result apart from other files, which readers would take for its rows."""
    is_ours = read_provenance(folder) is not None
    names = set(filter(is_seen_by_readers, folder.sizes())) - {INCOMPLETE_MARKER}
    if is_ours:
        names = {
            n for n in names if n.endswith(".parquet") and not PART_NAME.fullmatch(n)
        }
    names |= set(filter(folder.has, (FETCH_RECORD_NAME, HATS_PROPERTIES_NAME)))
    if names:
        raise ResultError(
            f"{folder.url} holds files that stellar-dask did not write, such as "
            f"{min(names)}. Move them, or give a new or empty folder; --overwrite "
            "never removes them."
        )


def check_repeatable(job: Job, overwrite: bool) -> None:
    """For the demo, which replaces its own unedited result unasked, and no other."""
    folder = Folder(job.output)
    Target(folder.url, job.inputs).check_place(holds_rows=True)
    with storage_errors(folder.url):
        refuse_foreign_files(folder)
        store, stored = PartStore(folder), read_provenance(folder)
        if overwrite or not stored or not store.sizes():
            return
        chosen = Settings.model_validate(job, from_attributes=True)
        names = [base_name(record.path) for record in stored.inputs]
        if (
            names != list(map(base_name, job.inputs))
            or chosen.model_dump(exclude={"parallax_offset"})
            != stored.settings.model_dump(exclude={"parallax_offset"})
            or len(store.sizes()) != len(as_found(store, stored).parts)
        ):
            raise refusal(folder, ["the demo did not write it, or it was edited"])
        if folder.has(REPORT_NAME):
            Target(folder.url).check_files([REPORT_NAME])


def setting_differences(
    earlier: Provenance, wanted: Provenance, files: Sequence[InputFile]
) -> Iterator[str]:
    """What can be compared before any input is opened."""
    was, now = earlier.model, wanted.model
    if was != now:
        yield (
            f"the model was {was.name} ({was.sha256[:12]}), "
            f"and is now {now.name} ({now.sha256[:12]})"
        )
    for name, value in wanted.settings:
        if (before := getattr(earlier.settings, name)) != value:
            yield f"{name} was {before!r}, and is now {value!r}"
    failed = {record.path for record in earlier.inputs if record.error}
    paths_before, paths = [i.path for i in earlier.inputs], [f.url for f in files]
    added, dropped = set(paths) - set(paths_before), set(paths_before) - set(paths)
    is_in_order = file_numbers(earlier, paths) is not None
    # A bad file may be left out, or be mended under a new name.
    if added and (len(added) > len(dropped & failed) or not is_in_order):
        yield f"the inputs now include {first_and_count(sorted(added))}"
    if dropped - failed:
        lacking = first_and_count(sorted(dropped - failed))
        yield f"the inputs no longer include {lacking}"
    if not added and not is_in_order:
        yield "the inputs are in another order"
    release = earlier.attempts[0].packages["stellar-dask"]
    if not earlier.complete and release != __version__:
        yield f"it was begun by stellar-dask {release}, and this is {__version__}"


def file_numbers(earlier: Provenance, paths: Sequence[str]) -> list[int] | None:
    """Each file keeps its number, and its parts their names; None if out of order."""
    known = {
        record.path: record.number or at for at, record in enumerate(earlier.inputs)
    }
    numbers = [-1]
    for path in paths:
        numbers.append(known.get(path, numbers[-1] + 1))
    return numbers[1:] if all(a < b for a, b in pairwise(numbers)) else None


def content_differences(earlier: Provenance, wanted: Provenance) -> Iterator[str]:
    """What the survey shows. A file that gave no part, or an error, may change."""
    used = {span.file for part in earlier.parts for span in part.spans}
    now = {record.path: record for record in wanted.inputs}
    changed = [
        was.path
        for was in map(earlier.inputs.__getitem__, sorted(used))
        if not was.error and now[was.path].fingerprint != was.fingerprint
    ]
    if changed:
        yield f"{first_and_count(changed)} changed after it was read"
    names = _other_columns(earlier, wanted)
    if names and not any(record.error for record in earlier.inputs):
        yield f"the inputs now give other columns or types ({', '.join(names)})"


def _other_columns(earlier: Provenance, wanted: Provenance) -> list[str]:
    was, now = ({(c.name, c.type) for c in run.columns} for run in (earlier, wanted))
    return sorted({name for name, _ in was ^ now})


def lasting_parts(earlier: Provenance, wanted: Provenance) -> list[Receipt]:
    """The parts that still hold, with files counted as `wanted` lists them."""
    if _other_columns(earlier, wanted):  # A result has one schema.
        return []
    places = {record.path: at for at, record in enumerate(wanted.inputs)}
    # An attempt that was stopped never saw whether a file changed under it.
    was_watched = earlier.attempts[-1].finished is not None
    moved = {}
    for file, was in enumerate(earlier.inputs):
        if was.path in places and was.fingerprint:
            now = wanted.inputs[places[was.path]]
            if now.fingerprint == was.fingerprint and (
                was_watched or now.stamp == was.stamp
            ):
                moved[file] = places[was.path]
    lasting = []
    for part in earlier.parts:
        if all(span.file in moved for span in part.spans):
            spans = tuple(replace(s, file=moved[s.file]) for s in part.spans)
            # A new file may have come between two that share a part.
            if all(b.file - a.file <= 1 for a, b in pairwise(spans)):
                lasting.append(replace(part, spans=spans))
    return lasting


def is_untouched(earlier: Provenance, files: Sequence[InputFile]) -> bool:
    was = [(record.path, record.stamp) for record in earlier.inputs]
    return was == [(file.url, file.stamp) for file in files]


def refusal(folder: Folder, differences: list[str]) -> ResultError:
    return ResultError(
        f"{folder.url} holds another run: {'; '.join(differences)}. Choose another "
        "folder, or pass --overwrite to replace it."
    )
