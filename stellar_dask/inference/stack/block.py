"""Formulas by name, evaluated on demand for a block of stars.

A formula's keyword arguments are its constants. Their defaults go into each new model
file, and a loaded model passes its own, so tuning one changes no stored model. A
formula whose arithmetic changes is written anew beside the old one, under a tag.
"""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, takewhile
from typing import Any, TypeVar

import numpy as np

from stellar_dask.batches import Floats
from stellar_dask.inference.arrays import MISSING, Values, otherwise, quadrature
from stellar_dask.inference.stack.network import Network
from stellar_dask.inference.stack.spec import Spec

Formula = TypeVar("Formula", bound=Callable[..., Any])
FORMULAS: dict[str, Callable[..., Any]] = {}


class UnknownFormulaError(Exception):
    """A model names a formula of a later release."""


def formula(function: Formula, tag: str = "") -> Formula:
    """Register `function` as `NAME`, or as `NAME@tag`; both give the value `NAME`."""
    FORMULAS[function.__name__ + (tag and f"@{tag}")] = function
    return function


def default_constants(*tags: str) -> dict[str, dict[str, Any]]:
    """The formulas with these tags, each with its constants; later tags win."""
    chosen = {
        name.partition("@")[0]: name
        for tag in tags
        for name in FORMULAS
        if name.partition("@")[2] == tag
    }
    return {name: dict(FORMULAS[name].__kwdefaults__ or {}) for name in chosen.values()}


@dataclass(frozen=True)
class Stack:
    """A spec with its fitted arrays."""

    spec: Spec
    arrays: Mapping[str, Values]

    @functools.cached_property
    def formulas(self) -> dict[str, Callable[["Block"], Any]]:
        bound: dict[str, Callable[[Block], Any]] = {}
        for name, constants in self.spec.formulas.items():
            if name not in FORMULAS:
                raise UnknownFormulaError(name)
            if constants.keys() != (FORMULAS[name].__kwdefaults__ or {}).keys():
                raise ValueError(f"{name} lacks a constant, or has one too many")
            value = name.partition("@")[0]
            bound[value] = functools.partial(FORMULAS[name], **constants)
        return bound

    def network(self, name: str) -> Network:
        kind = np.float64 if name in self.spec.double_precision else np.float32
        layers = (self.arrays[k].astype(kind, copy=False) for k in self._layers(name))
        return Network(tuple(layers), self.arrays.get(f"{name}/centre"))

    def _layers(self, network: str) -> list[str]:
        keys = (f"{network}/{depth}" for depth in count())
        return list(takewhile(self.arrays.__contains__, keys))

    def with_arrays(self, arrays: Mapping[str, Values]) -> "Stack":
        return Stack(self.spec, {**self.arrays, **arrays})

    def without_widths(self, heads: Collection[str | None]) -> "Stack":
        """With networks that give only the medians of these heads."""
        spec, arrays = self.spec, dict(self.arrays)
        sizes = {head: 1 if head in heads else n for head, n in spec.heads.items()}
        kept = [row < sizes[head] for head, n in spec.heads.items() for row in range(n)]
        for network in {n for each in spec.input_sets.values() for n in each.networks}:
            last = self._layers(network)[-1]
            arrays[last] = arrays[last][kept[: len(arrays[last])]]
        return Stack(replace(spec, heads=sizes), arrays)


@dataclass(frozen=True)
class Block:
    """Stars, and all that is known of them by name. A 0-d array holds for them all."""

    stack: Stack
    size: int
    inputs: Mapping[str, Values]
    input_set: str = ""
    values: dict[str, Any] = field(default_factory=dict)
    origin: tuple["Block", Values | slice] | None = None  # Whose rows these are.

    def __getitem__(self, name: str) -> Any:
        if name not in self.values:
            inherited = self._inherited(name)
            if inherited is None:
                inherited = self.stack.formulas[name](self)
            self.values[name] = inherited
        return self.values[name]

    def _inherited(self, name: str) -> Values | None:
        if self.origin is None:
            return self.inputs.get(name)
        parent, rows = self.origin
        whole = parent.values.get(name)
        whole = parent._inherited(name) if whole is None else whole
        if not isinstance(whole, np.ndarray):
            return np.asarray(whole) if isinstance(whole, np.generic) else None
        if not whole.ndim:
            return whole
        return (
            whole[..., rows]
            if isinstance(rows, slice)
            else whole.take(rows, -1, mode="wrap")  # The quickest mode.
        )

    def work_out(self, *names: str) -> None:
        """Evaluate now, so that every selection of these rows inherits the values."""
        for name in names:
            self[name]

    def rows(self, rows: Values | slice, input_set: str | None = None) -> "Block":
        """Some of the stars, with what has been worked out for them so far."""
        size = len(range(self.size)[rows] if isinstance(rows, slice) else rows)
        return Block(
            self.stack, size, self.inputs, input_set or self.input_set, {}, (self, rows)
        )

    def with_stack(self, stack: Stack) -> "Block":
        return replace(self.rows(slice(None)), stack=stack)

    def afresh(self, input_set: str, **changed: Values) -> "Block":
        """The same stars from their inputs alone, as another input set sees them."""
        inputs = {name: self[name] for name in self.inputs}
        return Block(self.stack, self.size, inputs | changed, input_set)

    def error(self, name: str) -> Values:
        """The error given with a measurement, or else the typical one."""
        typical = self.stack.spec.inputs[name].typical_error
        return otherwise(self[f"{name}_error"], MISSING if typical is None else typical)

    def matrix(self, names: Sequence[str]) -> Floats:
        """A row for each named value, and a last row of ones."""
        matrix = np.empty((len(names) + 1, self.size), np.float32)
        for row, name in enumerate(names):
            matrix[row] = self[name]
        matrix[-1] = 1
        return matrix

    def head(self, name: str) -> Floats:
        rows: Floats = self["network_outputs"][self.stack.spec.head_rows[name]]
        return rows

    def network_median(self, column: str) -> Values:
        """An output's median by level 0 alone."""
        key, output = f"network {column}", self.stack.spec.output[column]
        if key not in self.values:
            median = self.head(output.head)[0] if output.head else np.float32(0)
            median = median * self[output.scale] if output.scale else median
            self.values[key] = median + self[output.start] if output.start else median
        found: Values = self.values[key]
        return found

    def median(self, column: str) -> Values:
        """The same after level 1."""
        shift = self.stack.spec.output[column].shift
        median = self.network_median(column)
        return median + self[shift] if shift else median

    def network_widths(self, column: str) -> Floats:
        """From an output's median down to its 16th percentile, and up to its 84th."""
        key, output = f"widths {column}", self.stack.spec.output[column]
        if key not in self.values:
            widths = np.exp(np.fmin(self.head(output.head or "")[1:], self["widest"]))
            self.values[key] = widths * self[output.scale] if output.scale else widths
        found: Floats = self.values[key]
        return found

    def widths(self, column: str) -> Floats:
        """The same with the output's floor."""
        floor, widths = (
            self.stack.spec.output[column].floor,
            self.network_widths(column),
        )
        return quadrature(widths, self[floor]) if floor else widths
