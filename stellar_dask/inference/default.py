"""The default predictor: triage, then the stack, in blocks that fit the cache."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stellar_dask.batches import Estimates, Stars
from stellar_dask.inference.answers import answer
from stellar_dask.inference.arrays import Values
from stellar_dask.inference.kernel import COORDINATES
from stellar_dask.inference.network import COLUMN_MULTIPLE, OUTPUTS, TYPES
from stellar_dask.inference.readings import INPUTS, Readings, read_inputs
from stellar_dask.inference.stack import Stack, padded
from stellar_dask.inference.triage import Evidence, triage
from stellar_dask.inference.verdict import blank_estimates
from stellar_dask.schema import Status

_BLOCK_ROWS = 8192


@dataclass(frozen=True)
class DefaultPredictor:
    stack: Stack

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """Raises now, not in the middle of a run, if the arrays do not fit together."""
        predictor = cls(Stack.from_arrays(arrays))
        ones = np.ones(COLUMN_MULTIPLE, np.float32)
        readings = Readings(dict.fromkeys(INPUTS, ones))
        with np.errstate(all="ignore"):
            for evidence, experts in predictor.stack.experts.items():
                answer(predictor.stack, evidence, readings, len(ones), 0)
                features = np.ones((experts.general.layers[0].shape[1], 1), np.float32)
                experts.general(features).reshape(OUTPUTS)
                experts.white_dwarf(features).reshape(TYPES.start)
        points = np.ones((COORDINATES, 1), np.float32)
        predictor.stack.relations.kernel(points, np.arange(1))
        return predictor

    @property
    def inputs(self) -> frozenset[str]:
        return INPUTS

    def predict(self, stars: Stars, parallax_offset_mas: float) -> Estimates:
        estimates = blank_estimates(stars)
        # A float64 here would widen every array that it touches.
        offset_mas = float(parallax_offset_mas)
        # Absurd inputs overflow; the checks on range and status catch what results.
        with np.errstate(all="ignore"):
            checked = read_inputs(stars.inputs)
            verdict = triage(checked, offset_mas, stars.rows)
            status = estimates.status
            status += verdict.status * (status == Status.OK.value)
            is_open = status == Status.OK.value
            for evidence in Evidence:
                rows = np.flatnonzero(is_open & (verdict.evidence == evidence.value))
                for target, source, size in _blocks(rows):
                    readings = checked.readings.rows(source)
                    block = answer(self.stack, evidence, readings, size, offset_mas)
                    _store(estimates, target, block)
        return estimates


def _blocks(rows: Values) -> Iterator[tuple[Values | slice, Values | slice, int]]:
    """Where a block's answers go, the rows to read for it, and how many those are."""
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = rows[start : start + _BLOCK_ROWS]
        if len(block) == _BLOCK_ROWS == block[-1] - block[0] + 1:
            run = slice(block[0], block[-1] + 1)
            yield run, run, _BLOCK_ROWS
        else:
            source = padded(block)
            yield block, source, len(source)


def _store(estimates: Estimates, rows: Values | slice, block: Estimates) -> None:
    unpadded = slice(None if isinstance(rows, slice) else len(rows))
    # Row by row is several times faster than one two-dimensional assignment.
    for whole, part in (
        *zip(estimates.values, block.values, strict=True),
        (estimates.route, block.route),
        (estimates.star_type, block.star_type),
        (estimates.status, block.status),
    ):
        whole[rows] = part[unpadded]
    estimates.flags[rows] |= block.flags[unpadded]
