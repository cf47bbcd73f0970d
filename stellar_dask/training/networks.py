"""Level 0: perceptrons that learn quantiles and probabilities from simulated stars."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from stellar_dask.batches import Floats
from stellar_dask.inference.arrays import Values
from stellar_dask.inference.stack.block import Block
from stellar_dask.inference.stack.network import Network, fold_biases

_BATCH_ROWS = 1024
_PEAK_LEARNING_RATE = 0.03
# Fresh stars fall outside an interval more often than those it was fitted to.
_TAIL = 0.152
# How much each head counts in the loss, where that is not 0.25, or 2 for odds.
_IMPORTANCE = {"log_mass": 1.5, "log_radius": 1.2, "log_age": 0.4, "star_type": 1.0}
# Keeps logits small, and with them the effect of rounding on probabilities.
_LOGIT_PENALTY = 2e-6


@dataclass(frozen=True)
class TrainingSet:
    """A row for each simulated star, and in `truth` a column for each head.

    A NaN teaches nothing. Where the user gives a value, its bounds lie around that
    value, which is in `centre`.
    """

    heads: Mapping[str, int]
    features: Floats
    truth: Floats
    centre: Floats

    @classmethod
    def of(cls, block: Block, truth: Mapping[str, Values], heads: int | None) -> Self:
        """For the first `heads` heads, each of which is named as in `truth`."""
        spec = block.stack.spec
        chosen = dict(list(spec.heads.items())[:heads])
        outputs = {output.head: output for output in spec.outputs}
        table = np.full((2, block.size, len(chosen)), np.nan, np.float32)
        for column, head in enumerate(chosen):
            table[0, :, column] = truth[head]
            if output := outputs.get(head):
                if output.given:
                    given = block[output.given]
                    table[1, :, column] = np.log10(given) if output.is_log else given
                table[:, :, column] -= block[output.start] if output.start else 0
                table[:, :, column] /= block[output.scale] if output.scale else 1
        table[~np.isfinite(table)] = np.nan
        return cls(chosen, block["features"][:-1].T, table[0], table[1])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        arrays = zip(*((p.features, p.truth, p.centre) for p in parts), strict=True)
        return cls(parts[0].heads, *map(np.concatenate, arrays))

    def rows(self, index: Values) -> "TrainingSet":
        arrays = (self.features, self.truth, self.centre)
        return TrainingSet(self.heads, *(array[index] for array in arrays))


def fit_network(
    data: TrainingSet, hidden: Sequence[int], steps: int, seed: int
) -> Network:
    """Minimise pinball losses and cross-entropies together, on rows in random order."""
    # With more threads the rounding, and so the model, would vary with the cores.
    os.environ["NPROC"] = "1"
    import jax
    import optax

    rng = np.random.default_rng(seed)
    mean, deviation = data.features.mean(0, float), data.features.std(0, float) + 1e-6
    gain, start = _output_scales(data)
    sizes = (len(mean), *hidden, len(gain))
    layers = [
        (rng.normal(0, (2 / a) ** 0.5, (a, b)).astype("f"), np.zeros(b, "f"))
        for a, b in pairwise(sizes)
    ]
    layers[-1][0][...] *= 0.05
    warm = max(steps // 50, 1)
    schedule = optax.join_schedules(
        [
            optax.linear_schedule(0, _PEAK_LEARNING_RATE, warm),
            optax.polynomial_schedule(_PEAK_LEARNING_RATE, 0, 1.5, steps - warm),
        ],
        [warm],
    )
    optimiser = optax.contrib.muon(schedule, weight_decay=0.003)

    def loss(layers: Any, signal: Any, truth: Any, centre: Any) -> Any:
        for weights, biases in layers[:-1]:
            signal = jax.nn.relu(signal @ weights + biases)
        outputs = (signal @ layers[-1][0] + layers[-1][1]) * gain + start
        return _loss(data.heads, gain, outputs.T, truth.T, centre.T)

    @jax.jit
    def fitted(layers: Any, arrays: Any, firsts: Any) -> Any:
        def step(state: Any, first: Any) -> Any:
            batch = (
                jax.lax.dynamic_slice_in_dim(a, first, _BATCH_ROWS) for a in arrays
            )
            gradient = jax.grad(loss)(state[0], *batch)
            change, memory = optimiser.update(gradient, state[1], state[0])
            return (optax.apply_updates(state[0], change), memory), None

        return jax.lax.scan(step, (layers, optimiser.init(layers)), firsts)[0][0]

    standard = (data.features - mean.astype("f")) / deviation.astype("f")
    firsts = np.arange(steps) * _BATCH_ROWS % (len(standard) - _BATCH_ROWS)
    found = fitted(layers, (standard, data.truth, data.centre), firsts)
    weights, biases = ([np.array(layer[n], float) for layer in found] for n in (0, 1))
    weights[0] /= deviation[:, np.newaxis]
    weights[0][deviation < 1e-4] = 0  # A feature that never varied was never learnt.
    weights[-1], biases[-1] = weights[-1] * gain, biases[-1] * gain + start
    # Weights of dead units decay into subnormal numbers, which are very slow.
    return fold_biases(
        [np.where(np.abs(w) < 1e-9, 0, w) for w in weights], biases, mean
    )


def _is_quantity(head: str) -> bool:
    return head != "star_type" and not head.startswith("is_")


def _output_scales(data: TrainingSet) -> Floats:
    """A gain and a start for each output, so that what is fitted is near 1 in size."""
    scales: list[tuple[float, float]] = []
    for (head, rows), truth in zip(data.heads.items(), data.truth.T, strict=True):
        values = truth[:200_000][~np.isnan(truth[:200_000])]
        if not _is_quantity(head):
            scales += [(2, 0 if rows > 1 else -3)] * rows
        elif not len(values):
            scales += [(0, 0)] * rows
        else:
            low, median, high = np.quantile(values, [0.1, 0.5, 0.9])
            spread = (high - low) / 2.5 + 0.01
            scales += [(0.5 * spread, median), *[(0.7, np.log(spread))] * (rows - 1)]
    return np.array(scales, np.float32).T


def _loss(
    heads: Mapping[str, int], gain: Floats, outputs: Any, truth: Any, centre: Any
) -> Any:
    """For a column of outputs for each star. Heads with an interval come first."""
    import jax
    import jax.numpy as jnp
    import optax

    def pinball(excess: Any, level: float) -> Any:
        return jnp.maximum(level * excess, (level - 1) * excess)

    is_known, fixed = ~jnp.isnan(truth), jax.lax.stop_gradient
    target = jnp.where(is_known, truth, 0)
    count = sum(rows == 3 for rows in heads.values())
    sizes = [3 * count, *list(heads.values())[count:]]
    intervals, *others = jnp.split(outputs, np.cumsum(sizes)[:-1])
    median, below, above = jnp.unstack(intervals.reshape(count, 3, -1), axis=1)
    below, above = (jnp.exp(jnp.clip(width, -7, 3)) for width in (below, above))
    given = centre[:count]
    excess = target[:count] - jnp.where(jnp.isnan(given), fixed(median), given)
    # In units of the interval, so that precise stars count as much as others.
    losses = [
        pinball(target[:count] - median, 0.5) / fixed(0.5 * (below + above))
        + pinball(excess + below, _TAIL) / fixed(below)
        + pinball(excess - above, 1 - _TAIL) / fixed(above)
    ]
    for column, (head, own) in enumerate(
        zip(list(heads)[count:], others, strict=True), count
    ):
        if head == "star_type":
            labels = jax.nn.one_hot(target[column].astype(int), len(own), axis=0)
            loss = optax.softmax_cross_entropy(own, labels, axis=0)
            losses.append((loss + _LOGIT_PENALTY * (own * own).sum(axis=0))[None])
        elif _is_quantity(head):
            losses.append(
                pinball(target[column] - own, 0.5)
                / gain[sum(list(heads.values())[:column])]
            )
        else:
            losses.append(optax.sigmoid_binary_cross_entropy(own, target[column]))
    importance = [_IMPORTANCE.get(h, 0.25 if _is_quantity(h) else 2.0) for h in heads]
    return (jnp.concatenate(losses) * is_known).mean(axis=1) @ np.array(importance, "f")
