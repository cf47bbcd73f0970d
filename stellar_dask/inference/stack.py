"""The default model's fitted parts, and how they are kept as plain arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stellar_dask.batches import Floats
from stellar_dask.inference import network
from stellar_dask.inference.arrays import (
    Curves,
    Values,
    choose,
    clip,
    known,
    otherwise,
    ramp,
)
from stellar_dask.inference.blend import Blend, Members, Relations
from stellar_dask.inference.features import Description, describe, gravity_weight
from stellar_dask.inference.kernel import Kernel
from stellar_dask.inference.network import COLUMN_MULTIPLE, Network
from stellar_dask.inference.readings import Readings, error_of
from stellar_dask.inference.sequence import COLOUR_RANGE, LOG_TEFF_RANGE, DwarfSequence
from stellar_dask.inference.triage import Evidence
from stellar_dask.schema import StarType


@dataclass(frozen=True)
class Experts:
    """The networks for one kind of evidence.

    `general` types every star. White dwarfs obey other physics, so for them
    `white_dwarf` supplies the quantities.
    """

    general: Network
    white_dwarf: Network

    def __call__(self, features: Floats) -> Floats:
        outputs = self.general(features)
        types = outputs[network.TYPES]
        remnants = np.flatnonzero(types[StarType.WHITE_DWARF] == types.max(axis=0))
        if len(remnants):
            quantities = self.white_dwarf(features.take(padded(remnants), axis=1))
            outputs[: network.TYPES.start, remnants] = quantities[:, : len(remnants)]
        return outputs


@dataclass(frozen=True)
class Stack:
    sequence: DwarfSequence
    experts: Mapping[Evidence, Experts]
    relations: Relations
    weights: Mapping[Evidence, Floats]

    def level_0(
        self, evidence: Evidence, stars: Readings, description: Description, size: int
    ) -> tuple[Floats, Members]:
        """The network's outputs, and what every member makes of the stars."""
        outputs = self.experts[evidence](description.matrix(size))
        log_radius = description.log_radius + outputs[network.RADIUS]
        has_light = evidence is not Evidence.GRAVITY
        track_log_mass, kernel_weight = outputs[network.MASS], np.zeros((), np.float32)
        if evidence is Evidence.LUMINOSITY and (weight := _kernel_weight(stars)).any():
            tracks = describe(Evidence.GRAVITY, stars, self.sequence, 0).matrix(size)
            on_track = self.experts[Evidence.GRAVITY].general(tracks)[network.MASS]
            track_log_mass, kernel_weight = choose(weight > 0, on_track, 0), weight
        return outputs, Members(
            log_mass=outputs[network.MASS],
            log_radius=log_radius,
            log_teff=description.log_teff + outputs[network.TEFF],
            plain_log_radius=description.log_radius if has_light else log_radius,
            feh=choose(known(stars["feh"]), clip(stars["feh"], -1, 0.5), 0),
            logg=otherwise(stars["logg"], 0),
            logg_error=clip(error_of(stars, "logg"), 0, 1),
            gravity_weight=gravity_weight(stars),
            track_log_mass=track_log_mass,
            kernel_weight=kernel_weight,
        )

    def blend(self, evidence: Evidence) -> Blend:
        return Blend(self.relations, self.weights[evidence])

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        arrays = {
            "sequence/by_colour": self.sequence.by_colour.table,
            "sequence/by_log_teff": self.sequence.by_log_teff.table,
            "relations": self.relations.polynomials,
            "kernel/vectors": self.relations.kernel.vectors,
            "kernel/coefficients": self.relations.kernel.coefficients,
        }
        for evidence, experts in self.experts.items():
            folder = evidence.name.lower()
            arrays[f"{folder}/weights"] = self.weights[evidence]
            for name, expert in vars(experts).items():
                for depth, layer in enumerate(expert.layers):
                    arrays[f"{folder}/{name}/{depth}"] = layer
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        for name, array in arrays.items():
            if array.dtype != np.float32 or not np.isfinite(array).all():
                raise ValueError(f"{name} is not an array of finite float32")

        def expert(evidence: Evidence, name: str) -> Network:
            keys = (f"{evidence.name.lower()}/{name}/{depth}" for depth in count())
            return Network(
                tuple(map(arrays.__getitem__, takewhile(arrays.__contains__, keys)))
            )

        return cls(
            sequence=DwarfSequence(
                Curves(*COLOUR_RANGE, arrays["sequence/by_colour"]),
                Curves(*LOG_TEFF_RANGE, arrays["sequence/by_log_teff"]),
            ),
            experts={
                kind: Experts(expert(kind, "general"), expert(kind, "white_dwarf"))
                for kind in Evidence
            },
            relations=Relations(
                arrays["relations"],
                Kernel(arrays["kernel/vectors"], arrays["kernel/coefficients"]),
            ),
            weights={kind: arrays[f"{kind.name.lower()}/weights"] for kind in Evidence},
        )


def padded(index: Values) -> Values:
    """Row numbers, the last repeated up to a whole `COLUMN_MULTIPLE`."""
    return np.concatenate([index, index[-1:].repeat(-len(index) % COLUMN_MULTIPLE)])


def _kernel_weight(stars: Readings) -> Values:
    """For a dwarf whose gravity is precise and whose luminosity is not."""
    weight = (
        ramp(error_of(stars, "logg"), 0.07, 0.04)
        * ramp(error_of(stars, "luminosity"), 0.02, 0.04)
        * ramp(stars["logg"], 3.0, 3.3)
        * ramp(stars["logg"], 5.0, 4.7)
    )
    return choose(known(stars["feh"]) & known(stars["teff"]), weight, 0)
