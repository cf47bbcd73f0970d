"""What a model file says of itself: its inputs, features, outputs and constants."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Self

from stellar_dask.schema import Column, with_bounds


@dataclass(frozen=True)
class Limits:
    """How an input is checked. One with a `typical_error` is read with its errors."""

    possible: Sequence[float]
    typical_error: float | None = None
    largest_error: float = 0  # With a larger error, the value counts as missing.
    is_relative: bool = False
    placeholders: Sequence[float] = ()  # Values that stand for a missing one.


@dataclass(frozen=True)
class Output:
    """A quantity with its interval: `start + scale * head + shift`, in dex if `is_log`.

    A head of three rows holds a median and the natural logarithms of the distances to
    the 16th and 84th percentiles. The fields from `start` to `is_null` name formulas.
    """

    column: str
    unit: str
    description: str
    head: str | None
    start: str | None = None
    scale: str | None = None
    shift: str | None = None  # Level 1's correction.
    floor: str | None = None  # Added to both distances, in quadrature.
    given: str | None = None  # The user's value, which stands in for the median.
    is_null: str | None = None
    is_log: bool = True
    limits: Sequence[float] | None = None
    extra: str | None = None  # The name that asks for it; None if it is always given.
    bounds_extra: str | None = None  # Likewise for its bounds alone; "" for never.
    needs_mass: bool = False  # Null wherever the mass is withheld.

    def columns(self, extra: Sequence[str]) -> list[Column]:
        if self.extra not in (None, *extra):
            return []
        columns = with_bounds(Column(self.column, self.unit, self.description))
        return columns if self.bounds_extra in (None, *extra) else columns[:1]


@dataclass(frozen=True)
class InputSet:
    """The rows that share features, networks and level 1's terms.

    `experts` maps further networks to the formula that gives each one's weight.
    """

    features: Sequence[str]
    network: str
    experts: Mapping[str, str] = field(default_factory=dict)
    terms: Sequence[str] = ()

    @property
    def networks(self) -> tuple[str, ...]:
        return self.network, *self.experts


@dataclass(frozen=True)
class Spec:
    inputs: Mapping[str, Limits]
    input_sets: Mapping[str, InputSet]
    heads: Mapping[str, int]  # The rows of a network's output, in order.
    outputs: Sequence[Output]
    flags: Mapping[str, str]  # Each flag, and the formula that sets it.
    formulas: Mapping[str, Mapping[str, Any]]  # Each formula's constants.
    # White dwarfs span a narrow range of each feature, so their networks subtract large
    # numbers. In single precision, the order in which BLAS sums them shows in a mass.
    double_precision: Sequence[str] = ()
    parallax_offset_mas: float | None = None  # None if it varies from star to star.

    @cached_property
    def head_rows(self) -> dict[str, slice]:
        rows, start = {}, 0
        for name, count in self.heads.items():
            rows[name], start = slice(start, start + count), start + count
        return rows

    @cached_property
    def output(self) -> dict[str, Output]:
        return {output.column: output for output in self.outputs}

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        records = {
            "inputs": {n: Limits(**x) for n, x in stored["inputs"].items()},
            "input_sets": {n: InputSet(**x) for n, x in stored["input_sets"].items()},
            "outputs": [Output(**output) for output in stored["outputs"]],
        }
        return cls(**{**stored, **records})
