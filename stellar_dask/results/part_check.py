"""Checking one part against its receipt."""

import hashlib
import json
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from stellar_dask.folders import Folder
from stellar_dask.results.part import METADATA_KEY
from stellar_dask.results.receipt import Receipt
from stellar_dask.storage import locate


def part_fault(
    folder: Folder, run_id: str, model_sha256: str, receipt: Receipt
) -> str | None:
    """What is wrong with the part, if anything."""
    filesystem, path = locate(folder.child(receipt.name))
    with filesystem.open(path, "rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != receipt.sha256:
            return "was altered: its checksum differs"
        part = pq.ParquetFile(file, read_dictionary=["status"])
        label = json.loads(part.metadata.metadata[METADATA_KEY])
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
