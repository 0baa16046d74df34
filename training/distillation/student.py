"""One student in training: its weights, which layer reads which curve, and the descent that prunes them."""

import math
import time
from collections.abc import Sequence
from threading import Event
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta
from scipy import sparse
from scipy.special import softmax

from glasswood.model.transition import NO_EDGE, Transition
from training.base.kernel import LANES
from training.distillation.curves import Curve
from training.distillation.gradient import Changes, Form, Links, adam, add_gradients, by_weights, tabulate
from training.distillation.lessons import Lessons

_BATCH = 256
_LARGEST_LOG = 15.0
_WARM_UP_STEPS = 100
_SPREAD_PENALTY = 0.04
_GROUP_PENALTY = 0.05
_PRUNING_SHARE = 0.4  # of the schedule
_REPEAT_DISCOUNT = 0.4
_CURVES_PER_COLUMN = 2
_FIRST_NOISE = 0.03
_FIRST_STAY = 2.0  # beside 1 for each other edge, so that membership starts out together
_STEPS_AT_ONCE = 25
_PRUNINGS = 12


class Shape(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    depth: Annotated[int, Meta(ge=1, le=64)]
    width: Annotated[int, Meta(ge=2, le=256)]
    columns: Annotated[int, Meta(ge=1)]
    """The most source columns that a layer reads."""
    steps: Annotated[int, Meta(ge=1)] = 4000
    window: Annotated[int, Meta(ge=1, le=8)] = 1

    @property
    def fan(self) -> int:
        return 2 * self.window + 1

    @property
    def work(self) -> float:
        """About proportional to the time that it takes to train."""
        return self.steps * self.depth * self.width * (self.columns + 5)


class Student:
    is_ladder = False
    _rate = 0.012

    def __init__(
        self,
        shape: Shape,
        curves: Sequence[Curve],
        reads: Sequence[frozenset[int]],
        lessons: Lessons,
        seed: int,
    ) -> None:
        """`reads` has each curve's source columns. At first every layer reads every curve."""
        self.shape, self.curves, self._reads = shape, curves, reads
        self._rng, self._step, self._stage = np.random.default_rng(seed), 0, 0
        self._form = Form(shape.fan, _SPREAD_PENALTY, self.is_ladder, float(lessons.power))
        self.loss_curve: list[float] = []
        self._changes = _changes(curves)
        self._shares = [
            np.bincount(slots, minlength=len(curve.basis)) / len(slots)
            for curve, slots in zip(curves, lessons.slots[:20_000].T, strict=True)
        ]
        self._link(*np.divmod(np.arange(shape.depth * len(curves)), len(curves)))
        bias = self._first_bias()
        self._bias, self._leaves = _with_moments(bias), _with_moments(self._first_leaves(lessons.wanted))
        layers = np.repeat(self.links.layer, np.diff(self.links.first_weight))
        noise = (
            self._rng.standard_normal((len(layers), bias.shape[1])) * _FIRST_NOISE / math.sqrt(len(curves))
        )
        self._weights = _with_moments(noise * (bias[layers] != 0))
        self._sensitivity = np.zeros_like(self._bias[0])

    @property
    def weights(self) -> np.ndarray:
        return self._weights[0]

    @property
    def bias(self) -> np.ndarray:
        return self._bias[0]

    @property
    def leaves(self) -> np.ndarray:
        """[width, outputs]: class shares, or standardised values."""
        if self._form.power:
            return np.exp(self._leaves[0].clip(-_LARGEST_LOG, _LARGEST_LOG))
        return self._leaves[0] if self._leaves.shape[2] == 1 else softmax(self._leaves[0], axis=1)

    def transitions(self, weights: np.ndarray) -> tuple[Transition, ...]:
        """`weights` are [layers, the line of scores, terms]."""
        shape, root = self.shape, np.arange(self.shape.width)[None]
        edges = root.T + shape.width * np.arange(shape.fan)
        local = root.T + np.arange(-shape.window, shape.window + 1)
        local[(local < 0) | (local >= shape.width)] = NO_EDGE
        return tuple(
            Transition(
                targets.astype(np.int32),
                weights[layer, places][None],
                self.bias[layer, places][None],
                "spherical",
            )
            for layer, (targets, places) in enumerate([(root, root), *[(local, edges)] * (shape.depth - 1)])
        )

    def learn(self, lessons: Lessons, steps: int, seconds: float, stop: Event, pace: float = 1.0) -> None:
        """Adam on a cosine, at `pace` times the usual rate. It follows the clock if that is ahead."""
        start, done, rate = time.monotonic(), 0, pace * self._rate
        while not stop.is_set():
            progress = max(done / steps, (time.monotonic() - start) / max(seconds, 0.05))
            if progress >= 1:
                break
            stage = min(int(_PRUNINGS * progress / _PRUNING_SHARE), _PRUNINGS)
            if stage > self._stage:
                self._prune(stage)
            warmed = min((done + _STEPS_AT_ONCE) / _WARM_UP_STEPS, 1)
            now = rate * (1 + math.cos(math.pi * progress)) / 2 * warmed
            self.loss_curve.append(
                sum(self._descend(lessons, now) for _ in range(_STEPS_AT_ONCE)) / _STEPS_AT_ONCE
            )
            if self._stage < _PRUNINGS:
                self._shrink(now * _STEPS_AT_ONCE * _GROUP_PENALTY)
            done += _STEPS_AT_ONCE
        if self._stage < _PRUNINGS:
            self._prune(_PRUNINGS)

    def _descend(self, lessons: Lessons, rate: float) -> float:
        rows = self._rng.integers(len(lessons.wanted), size=_BATCH)
        table, leaves = tabulate(self.links, self._changes, self.weights), self.leaves
        by_table, by_bias, by_leaves = (
            np.zeros(each.shape, np.float32) for each in (table, self.bias, leaves)
        )
        loss = add_gradients(
            self.links,
            lessons.slots.take(rows, 0),
            lessons.fractions.take(rows, 0),
            lessons.wanted.take(rows, 0),
            self._form,
            (table, self.bias, leaves),
            (by_table, by_bias, by_leaves),
            self._sensitivity,
        )
        if leaves.shape[1] > 1:
            by_leaves = leaves * (by_leaves - (leaves * by_leaves).sum(axis=1, keepdims=True))
        elif self._form.power:
            by_leaves *= leaves
        self._step += 1
        adam(self._weights, by_weights(self.links, self._changes, by_table), rate, self._step)
        adam(self._bias, by_bias, rate, self._step)
        adam(self._leaves, by_leaves, rate, self._step)
        self._constrain()
        return loss / len(rows)

    def _constrain(self) -> None:
        """After a step, brings the parameters back within their bounds, if they have any."""

    def _shrink(self, amount: float) -> None:
        """The group lasso's step, which draws a column's work into a few layers."""
        sizes = np.diff(self.links.first_weight)
        norms = np.sqrt(np.add.reduceat(np.square(self.weights).mean(axis=1), self.links.first_weight[:-1]))
        self._weights[0] *= np.repeat((1 - amount / (norms + 1e-12)).clip(0.1), sizes)[:, None]

    def _prune(self, stage: int) -> None:
        """Each layer keeps the curves that move the loss most: from all of them down to the shape's few."""
        links, shape, self._stage = self.links, self.shape, stage
        n_columns = len(frozenset().union(*self._reads))
        most_columns, most_curves = (
            round(last * max(first / last, 1) ** ((1 - stage / _PRUNINGS) ** 2))
            for first, last in (
                (n_columns, shape.columns),
                (len(self.curves), shape.columns * _CURVES_PER_COLUMN),
            )
        )
        tables = np.split(np.square(tabulate(links, self._changes, self.weights)), links.first_slot[1:-1])
        worth = [
            self._shares[curve] @ table @ self._sensitivity[layer]
            for layer, curve, table in zip(links.layer, links.curve, tables, strict=True)
        ]
        kept, counts = np.zeros(len(worth), bool), [0] * shape.depth
        read: list[frozenset[int]] = [frozenset()] * shape.depth
        # Each layer would pick the same few columns, so a curve counts for less in each further layer.
        for curve in np.unique(links.curve):
            own = np.flatnonzero(links.curve == curve)
            for rank, link in enumerate(sorted(own, key=lambda link: -worth[link])):
                worth[link] *= _REPEAT_DISCOUNT**rank
        for link in np.argsort(worth)[::-1]:
            layer = links.layer[link]
            columns = read[layer] | self._reads[links.curve[link]]
            if len(columns) <= most_columns and counts[layer] < most_curves:
                kept[link], read[layer] = True, columns
                counts[layer] += 1
        self._weights = np.ascontiguousarray(self._weights[:, np.repeat(kept, np.diff(links.first_weight))])
        self._link(links.layer[kept], links.curve[kept])
        self._sensitivity[:] = 0

    def _link(self, layers: np.ndarray, curves: np.ndarray) -> None:
        n_slots, n_terms = np.array([curve.basis.shape for curve in self.curves]).T
        first_weight, first_slot = (np.cumsum([0, *counts[curves]]) for counts in (n_terms, n_slots))
        self.links = Links(layers, curves, first_weight, first_slot, np.cumsum([0, *n_slots])[curves])

    def _first_bias(self) -> np.ndarray:
        """An edge that leads nowhere has a score of 0, and so never gets a gradient."""
        shape = self.shape
        targets = np.arange(shape.width) + np.arange(-shape.window, shape.window + 1)[:, None]
        edges = ((targets >= 0) & (targets < shape.width)).astype(np.float32)
        edges[shape.window] = _FIRST_STAY
        bias = np.zeros((shape.depth, math.ceil(edges.size / LANES) * LANES), np.float32)
        bias[0, : shape.width], bias[1:, : edges.size] = 1, edges.ravel()
        return bias

    def _first_leaves(self, wanted: np.ndarray) -> np.ndarray:
        """Spread over the answer's range, or in a block for each class."""
        width, n_outputs = self.shape.width, wanted.shape[1]
        if n_outputs > 2:
            return 4.0 * (np.arange(width)[:, None] * n_outputs // width == np.arange(n_outputs))
        if self._form.power:
            low, high = np.sqrt(np.quantile(wanted, [0.001, 0.999]).clip(np.exp(-_LARGEST_LOG)))
            return 2 * np.log(np.linspace(low, high, width))[:, None]
        values = wanted[:, 0] if n_outputs == 1 else np.diff(np.log(wanted + 1e-4))[:, 0]
        low, high = np.quantile(values, [0.001, 0.999])
        spread = np.linspace(low, high, width)[:, None]
        return spread if n_outputs == 1 else spread * [-0.5, 0.5]


def _with_moments(values: np.ndarray) -> np.ndarray:
    return np.stack([values, 0 * values, 0 * values]).astype(np.float32)


def _changes(curves: Sequence[Curve]) -> Changes:
    blocks = [sparse.csr_array(np.diff(curve.basis, axis=0, prepend=np.float32(0))) for curve in curves]
    starts = np.cumsum(np.concatenate([[0], *(np.diff(block.indptr) for block in blocks)]))
    return Changes(
        starts,
        np.concatenate([block.indices for block in blocks]).astype(np.int64),
        np.concatenate([block.data for block in blocks]),
    )
