"""Stars to estimates by a stack: each input set in turn, in blocks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from stellar_dask.batches import NO_CODE, Estimates, Floats, Stars, even_slices
from stellar_dask.inference.arrays import Values, otherwise, power_of_ten
from stellar_dask.inference.stack.block import Block, Stack
from stellar_dask.inference.stack.inputs import checked_inputs, input_columns
from stellar_dask.inference.stack.spec import Output
from stellar_dask.memory import keep_freed_memory
from stellar_dask.schema import PROBABILITY_COLUMNS, Column, Flag, StarType, Status

# Larger blocks leave less of the time to Python itself. These hold about 150 MB.
_MOST_ROUTED_ROWS = 2**18
_MOST_FEATURE_VALUES = 3_600_000
_FEW_ROWS = 20_000  # For these, a caller's allocator is left alone.
_TYPES = slice(-len(StarType), None)


@dataclass(frozen=True)
class StackPredictor:
    stack: Stack
    _by_extras: dict[tuple[str, ...], "StackPredictor"] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    @cached_property
    def inputs(self) -> frozenset[str]:
        return input_columns(self.stack.spec.inputs)

    @property
    def extras(self) -> tuple[str, ...]:
        names = (o.extra or o.bounds_extra for o in self.stack.spec.outputs)
        return tuple(filter(None, names))

    @property
    def parallax_offset_mas(self) -> float | None:
        return self.stack.spec.parallax_offset_mas

    def columns(self, extra: Sequence[str] = ()) -> tuple[Column, ...]:
        own = (c for output in self.stack.spec.outputs for c in output.columns(extra))
        return (*own, *PROBABILITY_COLUMNS)

    def check(self) -> None:
        """Raise now, not in the middle of a run, if the parts do not fit together."""
        for name, array in self.stack.arrays.items():
            if array.dtype not in (np.float32, np.uint8) or (
                array.dtype.kind == "f" and not np.isfinite(array).all()
            ):
                raise ValueError(f"{name} is not an array of finite numbers")
        spec, ones = self.stack.spec, np.ones(1, np.float32)
        stars = Stars(1, dict.fromkeys(self.inputs, ones))
        with np.errstate(all="ignore"):
            whole = self.block(stars)
            whole.work_out("route_status", "input_set_code")
            for name, input_set in spec.input_sets.items():
                block = whole.rows(slice(None), name)
                self._answer(block, self.extras)
                for network in input_set.networks:
                    rows = len(self.stack.network(network)(block["features"]))
                    if rows not in (head.stop for head in spec.head_rows.values()):
                        raise ValueError(f"{network} has {rows} outputs")

    def block(self, stars: Stars, parallax_offset_mas: float | None = None) -> Block:
        """The stars with their inputs checked, before any has an input set."""
        offset = parallax_offset_mas
        offset = self.parallax_offset_mas if offset is None else offset
        inputs = checked_inputs(self.stack.spec.inputs, stars.inputs) | {
            "parallax_offset": np.array(np.nan if offset is None else offset, "f"),
            "reader_flags": np.array(0) if stars.flags is None else stars.flags,
        }
        return Block(self.stack, stars.rows, inputs)

    def input_sets(self, whole: Block) -> Iterator[tuple[str, Values]]:
        """Each input set, and the rows that it answers."""
        is_open, codes = (
            whole["route_status"] == Status.OK.value,
            whole["input_set_code"],
        )
        for code, name in enumerate(self.stack.spec.input_sets):
            yield name, is_open & (codes == code)

    # Absurd inputs overflow; the checks on range and status catch what results.
    @np.errstate(all="ignore")
    def predict(
        self,
        stars: Stars,
        parallax_offset_mas: float | None = None,
        extra: Sequence[str] = (),
    ) -> Estimates:
        # NumPy would copy short rows into a longer buffer. `errstate` undoes this.
        np.setbufsize(1024)
        estimates = Estimates.blank(stars, self.columns(extra))
        predictor = self._for_outputs(tuple(extra))
        if stars.rows > _FEW_ROWS:
            keep_freed_memory()
        for rows in _blocks(stars.rows, _MOST_ROUTED_ROWS):
            whole = predictor.block(stars[rows], parallax_offset_mas)
            predictor._answer_all(whole, estimates[rows], extra)
        return estimates

    def _for_outputs(self, extra: tuple[str, ...]) -> "StackPredictor":
        """With networks that work out no interval left unasked."""
        if extra not in self._by_extras:
            outputs = self.stack.spec.outputs
            heads = [o.head for o in outputs if len(o.columns(extra)) <= 1]
            self._by_extras[extra] = StackPredictor(self.stack.without_widths(heads))
        return self._by_extras[extra]

    def _answer_all(self, whole: Block, blank: Estimates, extra: Sequence[str]) -> None:
        is_sound = blank.status == Status.OK.value
        blank.status[...] += whole["route_status"] * is_sound
        for name, is_member in self.input_sets(whole):
            members = np.flatnonzero(is_member & is_sound)
            features = len(self.stack.spec.input_sets[name].features)
            for share in _blocks(len(members), _MOST_FEATURE_VALUES // features):
                rows = share if len(members) == whole.size else members[share]
                _store(blank, rows, self._answer(whole.rows(rows, name), extra))

    def _answer(self, block: Block, extra: Sequence[str]) -> Estimates:
        columns = self.columns(extra)
        values = np.empty((len(columns), block.size), np.float32)
        needs_mass: list[int] = []
        row = 0
        for output in self.stack.spec.outputs:
            if count := len(output.columns(extra)):
                _fill(values[row : row + count], block, output)
                needs_mass += range(row, row + count) if output.needs_mass else ()
                row += count
        values[_TYPES] = block["type_probabilities"]
        flags = np.zeros(block.size, np.int32)
        for word, name in self.stack.spec.flags.items():
            if (holds := block[name]).any():
                flags += holds * np.int32(Flag[word.upper()])
        estimates = Estimates(
            columns,
            values,
            route=np.full(block.size, block["route"], np.int8),
            star_type=block["star_type"].copy(),
            status=block["status"],
            flags=flags,
        )
        _withhold(estimates, needs_mass)
        return estimates


def _fill(rows: Floats, block: Block, output: Output) -> None:
    """The median, and the two bounds if there are rows for them."""
    rows[0] = block.median(output.column)
    given = block[output.given] if output.given else None
    if len(rows) > 1:
        if given is not None:
            rows[0] = otherwise(np.log10(given) if output.is_log else given, rows[0])
        below, above = block.widths(output.column)
        np.subtract(rows[0], below, out=rows[1])
        np.add(rows[0], above, out=rows[2])
    if output.is_log:
        power_of_ten(rows, out=rows)
    if output.limits:
        np.clip(rows, *output.limits, out=rows)
    if given is not None:
        rows[0] = otherwise(given, rows[0])
    if output.is_null and (is_null := block[output.is_null]).any():
        rows[:, np.broadcast_to(is_null, block.size)] = np.nan


def _withhold(estimates: Estimates, needs_mass: list[int]) -> None:
    """Null what each status says cannot be given."""
    rows = np.flatnonzero(estimates.status != Status.OK.value)
    if not len(rows):
        return
    status = estimates.status[rows]
    is_typeless = status != Status.PRE_MAIN_SEQUENCE.value
    typeless = rows[is_typeless]
    unanswered = rows[is_typeless & (status != Status.HOT_SUBDWARF.value)]
    estimates.values[np.array(needs_mass)[:, np.newaxis], rows] = np.nan
    estimates.flags[rows] &= ~Flag.MASS_FROM_PRIOR.value
    estimates.values[_TYPES, typeless] = np.nan
    estimates.star_type[typeless] = NO_CODE
    estimates.values[:, unanswered] = np.nan
    estimates.route[unanswered] = NO_CODE
    estimates.flags[unanswered] &= Flag.LIKELY_BINARY.value


def _blocks(rows: int, most_rows: int) -> list[slice]:
    return even_slices(rows, -(-rows // most_rows))


def _store(estimates: Estimates, rows: Values | slice, block: Estimates) -> None:
    # Row by row is several times faster than one two-dimensional assignment.
    for whole, part in (
        *zip(estimates.values, block.values, strict=True),
        (estimates.route, block.route),
        (estimates.star_type, block.star_type),
        (estimates.status, block.status),
    ):
        whole[rows] = part
    estimates.flags[rows] |= block.flags
