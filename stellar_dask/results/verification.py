"""Proof that a result is whole and unaltered."""

from collections.abc import Iterator
from functools import partial

from stellar_dask.callbacks import Spread
from stellar_dask.folders import INCOMPLETE_MARKER, Folder
from stellar_dask.results.ledger import uncovered_inputs, with_parts
from stellar_dask.results.part_check import part_fault
from stellar_dask.results.provenance import Provenance
from stellar_dask.results.store import is_seen_by_readers


def faults(folder: Folder, provenance: Provenance, spread: Spread) -> Iterator[str]:
    """Everything that is wrong with the result, one line each."""
    sizes = folder.sizes()
    if not provenance.complete or INCOMPLETE_MARKER in sizes:
        yield "the run is incomplete"
    else:
        for name in sorted(sizes.keys() - {part.name for part in provenance.parts}):
            if is_seen_by_readers(name):
                yield f"{name} is extra: the run did not write it, so move it away"
    yield from _provenance_faults(provenance)
    present = []
    for part in provenance.parts:
        size = sizes.get(part.name)
        if size is None:
            yield f"{part.name} is missing"
        elif size != part.size_bytes:
            change = "cut" if size < part.size_bytes else "altered"
            yield f"{part.name} was {change}: {size:,} bytes, not {part.size_bytes:,}"
        else:
            present.append(part)
    check = partial(part_fault, folder, provenance.run_id, provenance.model.sha256)
    for part, fault in zip(present, spread(check, present), strict=True):
        if fault:
            yield f"{part.name} {fault}"


def _provenance_faults(provenance: Provenance) -> Iterator[str]:
    files = {span.file for part in provenance.parts for span in part.spans}
    if not files <= set(range(len(provenance.inputs))):
        yield "the provenance has lost some of its inputs"
        return
    summed = with_parts(provenance, provenance.parts)
    if (summed.rows, summed.counts) != (provenance.rows, provenance.counts):
        yield "the provenance's totals are not the sums over its parts"
    for path in uncovered_inputs(provenance):
        yield f"the parts do not hold each row of {path} once"
