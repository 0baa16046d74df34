"""How the recent rows differ from the training rows, by column and by layer.

The hot path only keeps a reference to the latest rows. A thread later counts them into bins. Counts can be
added, so the workers' windows make one.
"""

import logging
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
import numpy as np

from glasswood.columns.kinds import RARE, UNSEEN, Feature, TextColumn
from glasswood.model.profiles import FeatureProfile
from glasswood.predict.model import Model
from glasswood.predict.options import BatchKey
from service.logs import log

SAMPLE_ROWS = 1000
"""At most this many of the latest rows are counted at each look."""
LEAST_ROWS = 100
THRESHOLD = 0.2
"""The population stability index that is commonly called a major shift."""

_WINDOW_BLOCKS = 5
_NUMBER_BINS = 10
_MOST_BINS = 24
_SIGMAS = 4.0
_FLOOR = 1e-4


class Tally(msgspec.Struct):
    """A window's counts: each feature's bins, then each layer's."""

    identity: str
    rows: int
    counts: list[float]


class _FeatureBins:
    """A feature's ranges or categories, then unseen, then missing."""

    def __init__(self, feature: Feature, profile: FeatureProfile) -> None:
        self._is_number = feature.categories is None
        if self._is_number:
            step = max(len(profile.quantiles) // _NUMBER_BINS, 1)
            edges, places = np.unique(np.array(profile.quantiles[::step], np.float32), return_index=True)
            below = np.array(profile.below[::step])[places]
            # The first bin holds what lies under the least training value.
            self._edges = np.concatenate([np.nextafter(edges[:1], -np.inf), edges])
            shares = np.diff([0, *[0] * len(edges[:1]), *below, 1]).clip(0)
        else:
            frequencies = np.array(profile.frequencies)
            self._bin_of_code = _grouped(frequencies, np.argsort(-frequencies, kind="stable"))
            shares = np.bincount(self._bin_of_code, frequencies)
        self.expected = np.array([*shares * (1 - profile.missing), 0, profile.missing])

    def count(self, values: np.ndarray) -> np.ndarray:
        size, missing = len(self.expected), np.isnan(values)
        if self._is_number:
            bins = np.searchsorted(self._edges, values)
        else:
            codes = np.where(missing | (values == UNSEEN), RARE, values).astype(int)
            bins = np.where(values == UNSEEN, size - 2, self._bin_of_code[codes])  # RARE, -1, is the last
        return np.bincount(np.where(missing, size - 1, bins), minlength=size)


def _grouped(shares: np.ndarray, order: np.ndarray) -> np.ndarray:
    """A bin for each item: its own if they are few, else runs of `order` that have about equal shares."""
    if len(shares) <= _MOST_BINS:
        return np.arange(len(shares))
    before = np.empty(len(shares))
    before[order] = np.cumsum(shares[order]) - shares[order]
    return np.unique((before * _MOST_BINS).astype(int), return_inverse=True)[1]


class DriftWatch:
    def __init__(self, model: Model) -> None:
        self.model = model
        manifest, nodes = model.manifest, model.stored.nodes
        self.identity = (
            f"{model.version}:{sorted(manifest.checksums.values())[0]}:{manifest.training.created}"
        )
        features, profiles = model.stored.features, manifest.profiles.features
        # A target mean was cross-fitted in training and is not now, so it would always seem to drift.
        self._watched = [
            place
            for place, feature in enumerate(features)
            if feature.role in ("cell", "interval")
            or isinstance(manifest.columns[feature.column], TextColumn)
        ]
        self._features = [_FeatureBins(features[place], profiles[place]) for place in self._watched]
        self._expected = [bins.expected for bins in self._features]
        self._bin_of_node = []
        for layer in range(model.stored.blend.n_layers):
            distinct = model.stored.blend.layer_nodes(layer)
            outcome, membership = nodes.outcome[distinct], nodes.membership[distinct].astype(float)
            # Nodes share a bin with those whose training rows had a like outcome.
            order = np.lexsort((outcome.max(axis=1), outcome.argmax(axis=1)))
            self._bin_of_node.append(_grouped(membership, order))
            self._expected.append(np.bincount(self._bin_of_node[-1], membership))
        self._latest: deque[np.ndarray] = deque()
        self._n_latest, self._random = 0, np.random.default_rng()
        self._has_failed = False
        self._blocks: deque[tuple[int, np.ndarray]] = deque(maxlen=_WINDOW_BLOCKS)

    @contextmanager
    def isolated(self) -> Iterator[None]:
        """A failure within is logged, once for a version, and spares the other models' metrics."""
        try:
            yield
        except Exception as error:
            if not self._has_failed:
                name = self.model.name
                log(logging.ERROR, "crash", f"judging the drift of {name} failed", error=error, model=name)
            self._has_failed = True

    def see(self, features: np.ndarray) -> None:
        if len(features) > SAMPLE_ROWS:  # one row from each of so many equal stretches
            edges = np.arange(SAMPLE_ROWS + 1) * len(features) // SAMPLE_ROWS
            features = features.take(self._random.integers(edges[:-1], edges[1:]), axis=0)
        if len(features):
            self._latest.append(features)
            self._n_latest += len(features)
            while self._n_latest - len(self._latest[0]) >= SAMPLE_ROWS:
                self._n_latest -= len(self._latest.popleft())

    def take(self) -> np.ndarray | None:
        """The latest rows that have not been counted."""
        latest, self._latest, self._n_latest = self._latest, deque(), 0
        return np.concatenate(latest)[-SAMPLE_ROWS:] if latest else None

    def count(self, rows: np.ndarray) -> np.ndarray:
        """Runs the model, so call it on a thread."""
        counts = [
            bins.count(values) for bins, values in zip(self._features, rows.T[self._watched], strict=True)
        ]
        outputs = self.model.run(rows, BatchKey("all_nodes", 0))
        occupied = self.model.stored.blend.most_occupied
        for layer, (bins, held) in enumerate(zip(self._bin_of_node, occupied, strict=True)):
            nodes, membership = outputs["nodes"][:, layer, :held], outputs["membership"][:, layer, :held]
            counts.append(np.bincount(bins[nodes].ravel(), membership.ravel(), minlength=bins.max() + 1))
        return np.concatenate(counts)

    def add(self, n_rows: int, counts: np.ndarray) -> None:
        """Blocks of about `SAMPLE_ROWS` leave the window as new ones fill."""
        if self._blocks and self._blocks[-1][0] < SAMPLE_ROWS:
            n_earlier, earlier = self._blocks.pop()
            n_rows, counts = n_rows + n_earlier, counts + earlier
        self._blocks.append((n_rows, counts))

    def tally(self) -> Tally:
        total = sum((counts for _, counts in self._blocks), np.zeros(sum(map(len, self._expected))))
        return Tally(self.identity, sum(n_rows for n_rows, _ in self._blocks), total.tolist())

    def report(self, tallies: list[Tally]) -> dict[str, Any]:
        """From the workers' tallies. Those of another version are left out."""
        model, sizes = self.model, [len(expected) for expected in self._expected]
        own = [tally for tally in tallies if tally.identity == self.identity]
        n_rows = sum(tally.rows for tally in own)
        shares = sum((np.array(tally.counts) for tally in own), np.zeros(sum(sizes))) / max(n_rows, 1)
        by_item = np.split(shares, np.cumsum(sizes)[:-1])
        verdicts = [
            _verdict(seen, n_rows, expected, model.manifest.profiles.rows)
            for seen, expected in zip(by_item, self._expected, strict=True)
        ]
        columns = [
            {"column": model.columns[feature.column], "field": feature.field or feature.derived, **verdict}
            | {
                "missing": _short(seen[-1]),
                "training_missing": _short(expected[-1]),
                "unseen": _short(seen[-2]),
            }
            for feature, verdict, seen, expected in zip(
                [model.stored.features[place] for place in self._watched],
                verdicts,
                by_item,
                self._expected,
                strict=False,
            )
        ]
        drifted = sorted(
            (column for column in columns if column["drifted"]), key=lambda column: -column["psi"]
        )
        return {
            "model": model.name,
            "version": model.version,
            "rows": n_rows,
            "drifted": list(dict.fromkeys(column["column"] for column in drifted)),
            "columns": columns,
            "layers": [{"layer": layer, **found} for layer, found in enumerate(verdicts[len(columns) :], 1)],
        }


def _verdict(seen: np.ndarray, n_rows: int, expected: np.ndarray, n_trained: int) -> dict[str, Any]:
    if n_rows < LEAST_ROWS:
        return {"psi": None, "threshold": None, "drifted": False}
    # Under half a row cannot be told from none, in either sample.
    floor = max(0.5 / min(n_rows, n_trained), _FLOOR)
    recent, trained = np.maximum(seen, floor), np.maximum(expected, floor)
    psi = float((recent - trained) @ np.log(recent / trained))
    # With no shift, the index is about chi-squared times (1/n + 1/m). The threshold makes room for that.
    freedom = max(int(np.count_nonzero(expected)) - 1, 1)
    threshold = THRESHOLD + (freedom + _SIGMAS * (2 * freedom) ** 0.5) * (1 / n_rows + 1 / n_trained)
    return {"psi": _short(psi), "threshold": _short(threshold), "drifted": bool(psi > threshold)}


def _short(number: float) -> float:
    return round(float(number), 4)
