"""Which parts of a result are committed, and how a whole result replaces another."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from pydantic import TypeAdapter, ValidationError

from stellar_dask.results.provenance import (
    Provenance,
    write_provenance,
)
from stellar_dask.results.store import REPORT_NAME, Counts, PartStore, Receipt, Span
from stellar_dask.storage import INCOMPLETE_MARKER, Folder, is_staged, locate
from stellar_dask.targets import PROVENANCE_NAME, Staging


def as_found(store: PartStore, stored: Provenance) -> Provenance:
    """The provenance with the parts that are there; complete only if all still are."""
    found = with_parts(stored, committed_parts(store, stored))
    found.complete = (
        stored.complete
        and found.parts == stored.parts
        and not store.folder.has(INCOMPLETE_MARKER)
    )
    return found


def committed_parts(store: PartStore, provenance: Provenance) -> list[Receipt]:
    """The parts that are there, at the size that their receipts give, in order."""
    sizes = store.sizes()
    receipts = known_receipts(store, provenance)
    return [
        r for name, r in sorted(receipts.items()) if sizes.get(name) == r.size_bytes
    ]


def known_receipts(store: PartStore, provenance: Provenance) -> dict[str, Receipt]:
    return {part.name: part for part in (*provenance.parts, *_loose_receipts(store))}


def _loose_receipts(store: PartStore) -> list[Receipt]:
    filesystem, path = locate(store.receipts.url)
    paths = [f"{path}/{n}" for n in store.receipts.sizes() if n.endswith(".json")]
    parse = TypeAdapter(Receipt).validate_json
    receipts = []
    for content in filesystem.cat_ranges(paths, None, None, on_error="return"):
        # A running job may have just tidied one away; a damaged one's part is redone.
        with suppress(ValidationError):
            receipts.append(parse(content))
    return receipts


def with_parts(provenance: Provenance, parts: list[Receipt]) -> Provenance:
    """The provenance with these parts, their totals, and streamed files' row counts."""
    inputs = list(provenance.inputs)
    for file, spans in _spans_by_file(parts).items():
        if inputs[file].rows is None:
            rows = sum(span.rows for span in spans)
            inputs[file] = inputs[file].model_copy(update={"rows": rows})
    totals = {
        "rows": sum(part.rows for part in parts),
        "counts": Counts.total(part.counts for part in parts),
    }
    return provenance.model_copy(update={"parts": parts, "inputs": inputs} | totals)


def uncovered_inputs(provenance: Provenance) -> list[str]:
    """The inputs whose rows the parts do not hold exactly once, in order."""
    spans_by_file = _spans_by_file(provenance.parts)
    uncovered = []
    for file, record in enumerate(provenance.inputs):
        spans = spans_by_file[file]
        ends = [0, *(span.first_row + span.rows for span in spans)]
        if (
            not spans
            or [span.piece for span in spans] != list(range(record.pieces))
            or [*(span.first_row for span in spans), record.rows] != ends
        ):
            uncovered.append(record.path)
    return uncovered


def _spans_by_file(parts: Iterable[Receipt]) -> defaultdict[int, list[Span]]:
    spans_by_file = defaultdict(list)
    for part in parts:
        for span in part.spans:
            spans_by_file[span.file].append(span)
    return spans_by_file


def open_ledger(store: PartStore, provenance: Provenance) -> None:
    """Mark the folder unfinished, and drop whatever `provenance` does not vouch for."""
    store.folder.create()
    store.folder.mark_incomplete()
    store.remove(*store.sizes().keys() - {part.name for part in provenance.parts})
    write_provenance(store.folder, provenance)
    store.folder.remove_leftovers()
    clear_receipts(store)
    store.receipts.create()


def settle_ledger(store: PartStore, earlier: Provenance) -> None:
    """Fold in the loose receipts, which count files as the earlier attempt did."""
    if store.receipts.sizes():
        write_provenance(store.folder, earlier.model_copy(update={"complete": False}))
        clear_receipts(store)


def close_ledger(
    store: PartStore, provenance: Provenance, *, is_checked: bool = True
) -> Provenance:
    """Record what this machine finds in the folder; only that can make it complete.

    `is_checked` says that the inputs were seen not to have changed meanwhile.
    """
    provenance = with_parts(provenance, committed_parts(store, provenance))
    has_strays = len(store.sizes()) != len(provenance.parts)
    has_errors = any(record.error for record in provenance.inputs)
    provenance.complete = is_checked and not (
        has_strays or has_errors or uncovered_inputs(provenance)
    )
    write_provenance(store.folder, provenance)
    if provenance.complete:
        clear_receipts(store)
        store.folder.remove_leftovers()
        store.folder.mark_complete()
    return provenance


def clear_receipts(store: PartStore) -> None:
    names = store.receipts.sizes()
    store.receipts.remove(*(n for n in names if n.startswith("part-") or is_staged(n)))
    store.receipts.remove_if_empty()


def staging_store(folder: Folder) -> PartStore:
    return PartStore(Staging.within(folder))


def promote(folder: Folder, provenance: Provenance) -> Provenance:
    """Replace the folder's result by the complete one staged within it."""
    store = PartStore(folder)
    clear_receipts(store)
    unfinished = provenance.model_copy(update={"complete": False})
    write_provenance(Staging.within(folder), unfinished)
    Staging.within(folder).swap_in(
        [*store.sizes(), REPORT_NAME],
        [part.name for part in provenance.parts],
        PROVENANCE_NAME,
    )
    discard_staged(folder)
    return close_ledger(store, provenance)


def discard_staged(folder: Folder) -> None:
    staged = staging_store(folder)
    clear_receipts(staged)
    Staging.within(folder).discard([*staged.sizes(), PROVENANCE_NAME])
