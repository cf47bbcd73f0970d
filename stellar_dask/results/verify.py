"""Proof that a result is whole and unaltered."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from stellar_dask.callbacks import MapFunction
from stellar_dask.results.ledger import uncovered_inputs, with_parts
from stellar_dask.results.part import label_of
from stellar_dask.results.provenance import Provenance
from stellar_dask.results.store import Receipt
from stellar_dask.storage import INCOMPLETE_MARKER, Folder, locate, sha256_of
from stellar_dask.targets import is_seen_by_readers


def faults(
    folder: Folder, provenance: Provenance, map_tasks: MapFunction
) -> Iterator[str]:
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
    for part, fault in zip(present, map_tasks(check, present), strict=True):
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


def part_fault(
    folder: Folder, run_id: str, model_sha256: str, receipt: Receipt
) -> str | None:
    """What is wrong with the part, if anything."""
    url = folder.child(receipt.name)
    if sha256_of(url) != receipt.sha256:
        return "was altered: its checksum differs"
    filesystem, path = locate(url)
    with filesystem.open(path, "rb") as file:
        part = pq.ParquetFile(file, read_dictionary=["status"])
        label = label_of(part.metadata)
        if (label["run_id"], label["model_sha256"]) != (run_id, model_sha256):
            return "belongs to another run or model"
        if part.metadata.num_rows != receipt.rows:
            return f"has {part.metadata.num_rows:,} rows, not {receipt.rows:,}"
        return _row_fault(part, receipt)


def _row_fault(part: pq.ParquetFile, receipt: Receipt) -> str | None:
    sizes = [span.rows for span in receipt.spans]
    if sum(sizes) != receipt.rows:
        return "does not hold the input rows that the provenance lists"
    ends = np.cumsum(sizes)
    shifts = np.array([span.first_row + span.rows for span in receipt.spans]) - ends
    statuses = Counter[str]()
    done = 0
    for batch in part.iter_batches(columns=["input_row", "status"], use_threads=False):
        places = np.arange(done, done + len(batch))
        expected = places + shifts[np.searchsorted(ends, places, side="right")]
        if not np.array_equal(np.from_dlpack(batch["input_row"]), expected):
            return "does not hold the input rows that the provenance lists"
        statuses.update(_count(batch["status"]))
        done += len(batch)
    if statuses != Counter(receipt.counts.status):
        return "has other counts by status than the provenance"
    return None


def _count(words: pa.DictionaryArray) -> dict[str, int]:
    counts = np.bincount(np.from_dlpack(words.indices)).tolist()
    return dict(zip(words.dictionary.to_pylist(), counts, strict=False))
