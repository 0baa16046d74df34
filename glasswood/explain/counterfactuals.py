"""The `counterfactual` explanation: a small change to a row that gives it another label.

A beam search adds one coarse move a round until the label flips. If it stalls, as on a tree's flat ground,
or needs an extreme move, random sets of moves are tried. What flips is then drawn back toward the row as far
as it still flips. Every candidate is answered by the served model itself.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from glasswood.backends.runner import Runner
from glasswood.columns.encoder import Encoder
from glasswood.columns.kinds import Column, Label
from glasswood.explain.choices import Choices, most_coarse

MOST_CHANGES = 8

_FAIR_MOVE = 0.5
"""A change costs 1, plus its distance over this, squared: two moderate moves are better than one extreme."""
_EXTREME_COST = 4
_MARGIN = 1e-4
"""Of probability. Another batch size or device rounds otherwise, and must give the same label."""
_SHORTLIST = 48
_BEAM = 3
_RANDOM_TRIES = 256
_NEARER_TRIES = 12
_NEARER_ROUNDS = MOST_CHANGES + 2
_WORKING_CELLS = 2_000_000
_UNCHANGED = -1


class Counterfactual(msgspec.Struct):
    changes: dict[str, Label]
    label: Label
    """The row's label with those changes."""
    probability: float
    """That label's, with those changes."""


@dataclass(frozen=True)
class _Goal:
    own: int
    """The row's label."""
    wanted: int | None
    """None if any other will do."""
    positive: int | None
    threshold: float | None

    def sides(self, answers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[rows] twice: what must become the greater for the label to flip, and what it must pass."""
        if self.positive is not None and self.threshold is not None:
            shares, cut = answers[:, self.positive], np.full(len(answers), self.threshold)
            return (1 - shares, 1 - cut) if self.own == self.positive else (shares, cut)
        if self.wanted is None:
            return np.delete(answers, self.own, axis=1).max(axis=1), answers[:, self.own]
        return answers[:, self.wanted], np.delete(answers, self.wanted, axis=1).max(axis=1)

    def progress(self, answers: np.ndarray) -> np.ndarray:
        """[rows], in log-odds, which still tell moves apart far from the threshold. Positive if flipped."""
        ahead, behind = self.sides(answers.astype(np.float64))
        behind = behind + _MARGIN * np.clip(10 * np.minimum(behind, 1 - behind), 0.01, 1)
        return _log_odds(ahead) - _log_odds(behind)

    def label(self, answer: np.ndarray) -> int:
        return 1 - self.own if self.positive is not None else int(answer.argmax())


def _log_odds(shares: np.ndarray) -> np.ndarray:
    shares = shares.clip(0, 1)
    return np.log((shares + 1e-12) / (1 - shares + 1e-12))


def most_runs(columns: Sequence[Column]) -> int:
    """How many rows the graph may have to answer to find one counterfactual among these columns."""
    first = sum(map(most_coarse, columns))
    later = (MOST_CHANGES - 1) * _BEAM * min(_SHORTLIST, first)
    nearer = _NEARER_ROUNDS * (_NEARER_TRIES + 1) * min(MOST_CHANGES, len(columns))
    return first + later + _RANDOM_TRIES + 2 * nearer + 2


class Finder:
    """Safe to share between threads. A row's counterfactual depends on that row alone."""

    def __init__(
        self,
        runner: Runner,
        encoder: Encoder,
        choices: Mapping[int, Choices],
        classes: Sequence[Label],
        positive: int | None,
    ) -> None:
        self._runner, self._encoder, self._choices = runner, encoder, choices
        self._classes, self._positive = classes, positive

    def find(
        self, row: np.ndarray, label: int, wanted: int, threshold: float | None, frozen: Collection[int]
    ) -> Counterfactual | None:
        """`wanted` is the class to reach; if it is -1 or the row's own `label`, any other."""
        free = [each for column, each in self._choices.items() if column not in frozen]
        if not free:
            return None
        goal = _Goal(label, None if wanted in (-1, label) else wanted, self._positive, threshold)
        search = _Search(self._runner, self._encoder, free, row, goal)
        plan = search.best_plan()
        if plan is None:
            return None
        answer = search.answers(plan[None])[0]
        changes = {each.name: each.values[pick] for each, pick in zip(free, plan, strict=True) if pick >= 0}
        flipped = goal.label(answer)
        return Counterfactual(changes, self._classes[flipped], float(str(answer[flipped])))


class _Search:
    """For one row. A plan has, for each free column, the place of its new value, or -1."""

    def __init__(
        self, runner: Runner, encoder: Encoder, free: Sequence[Choices], row: np.ndarray, goal: _Goal
    ) -> None:
        self._runner, self._encoder, self._free, self._row, self._goal = runner, encoder, free, row, goal
        self._own = [float(row[each.places[0]]) for each in free]
        # The last place, where -1 leads, costs nothing.
        self._costs = np.zeros((len(free), max(len(each.values) for each in free) + 1))
        for costs, each, own in zip(self._costs, free, self._own, strict=True):
            costs[: len(each.values)] = 1 + (each.distances(own) / _FAIR_MOVE) ** 2
        moves = [
            each.coarse[each.coded[each.coarse, 0] != own] for each, own in zip(free, self._own, strict=True)
        ]
        self._columns = np.repeat(np.arange(len(free)), list(map(len, moves)))
        self._picks = np.concatenate(moves)
        self._nothing = np.full((1, len(free)), _UNCHANGED, np.int16)

    def best_plan(self) -> np.ndarray | None:
        if not len(self._picks):
            return None
        plans = [] if (plan := self._by_beam()) is None else [self._drawn_back(plan)]
        is_good = bool(plans) and self._costs[np.arange(len(self._free)), plans[0]].max() < _EXTREME_COST
        if not is_good and (plan := self._by_chance()) is not None:
            plans.append(self._drawn_back(plan))
        return min(plans, key=lambda plan: float(self._cost(plan)), default=None)

    def answers(self, plans: np.ndarray) -> np.ndarray:
        step, found = max(_WORKING_CELLS // len(self._row), 1), []
        for start in range(0, len(plans), step):
            some = plans[start : start + step]
            coded = np.tile(self._row, (len(some), 1))
            for column in np.flatnonzero((some >= 0).any(axis=0)).tolist():
                each, changed = self._free[column], np.flatnonzero(some[:, column] >= 0)
                coded[changed[:, None], each.places] = each.coded[some[changed, column]]
            found.append(self._runner.run(self._encoder.recompute(coded))["answer"])
        return np.concatenate(found)

    def _progress(self, plans: np.ndarray) -> np.ndarray:
        return self._goal.progress(self.answers(plans))

    def _cost(self, plans: np.ndarray) -> np.ndarray:
        return self._costs[np.arange(len(self._free)), plans].sum(axis=-1)

    def _cheapest_flip(self, plans: np.ndarray, progress: np.ndarray) -> np.ndarray | None:
        flips = plans[progress > 0]
        return flips[self._cost(flips).argmin()] if len(flips) else None

    def _by_beam(self) -> np.ndarray | None:
        beam, moves, best = self._nothing, np.arange(len(self._picks)), None
        start = self._progress(beam)[0]
        for count in range(1, MOST_CHANGES + 1):
            parents, tried = np.nonzero(beam[:, self._columns[moves]] == _UNCHANGED)
            plans = beam[parents]
            plans[np.arange(len(plans)), self._columns[moves[tried]]] = self._picks[moves[tried]]
            if best is not None:
                plans = plans[self._cost(plans) < self._cost(best)]
            if not len(plans):
                break
            progress = self._progress(plans)
            if (flip := self._cheapest_flip(plans, progress)) is not None:
                best = flip
            gains = np.where(progress > 0, -np.inf, progress - start)
            order = _most_promising(gains, self._cost(plans))
            if count == 1:
                moves = self._shortlist(order[gains[order] > 0])
            beam = plans[order[gains[order] > 0][:_BEAM]]
        return best

    def _shortlist(self, moves: np.ndarray) -> np.ndarray:
        """Every column's best move comes before any column's second, so that many can add up."""
        seen, turns = [0] * len(self._free), []
        for column in self._columns[moves].tolist():
            turns.append(seen[column])
            seen[column] += 1
        return moves[np.argsort(turns, kind="stable")[:_SHORTLIST]]

    def _by_chance(self) -> np.ndarray | None:
        plans = self._nothing.repeat(_RANDOM_TRIES, axis=0)
        moves = np.random.default_rng(0).integers(len(self._picks), size=(_RANDOM_TRIES, MOST_CHANGES))
        plans[np.arange(_RANDOM_TRIES)[:, None], self._columns[moves]] = self._picks[moves]
        return self._cheapest_flip(plans, self._progress(plans))

    def _drawn_back(self, plan: np.ndarray) -> np.ndarray:
        for _ in range(_NEARER_ROUNDS):
            changed = np.flatnonzero(plan >= 0).tolist()
            picks = [self._nearer(column, plan[column]) for column in changed]
            plans = np.tile(plan, (sum(map(len, picks)), 1))
            plans[np.arange(len(plans)), np.repeat(changed, list(map(len, picks)))] = np.concatenate(picks)
            nearer = self._cheapest_flip(plans, self._progress(plans))
            if nearer is None:
                break
            plan = nearer
        return plan

    def _nearer(self, column: int, pick: int) -> np.ndarray:
        """No change, and some of the values that cost less than this one, the next of them included."""
        each = self._free[column]
        cells, own, costs = each.coded[:, 0], self._own[column], self._costs[column, : len(each.values)]
        is_between = np.isnan(own) or np.sign(cells - own) == np.sign(cells[pick] - own)
        nearer = np.flatnonzero((costs < costs[pick]) & is_between)
        if len(nearer) > _NEARER_TRIES:
            nearer = nearer[np.arange(_NEARER_TRIES) * (len(nearer) - 1) // (_NEARER_TRIES - 1)]
        return np.append(nearer, _UNCHANGED)


def _most_promising(gains: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """An order that takes in turn the greatest gain and the greatest gain for its cost."""
    by_gain, by_rate = (np.argsort(-merit, kind="stable").argsort() for merit in (gains, gains / costs))
    return np.argsort(np.minimum(2 * by_gain, 2 * by_rate + 1), kind="stable")
