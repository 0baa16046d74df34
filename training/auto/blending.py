"""Chooses which models to blend, and their weights, from their answers on validation rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from training.base.job import Aim
from training.base.losses import clearly_worse, loss_pieces
from training.rows import Rows

Key = TypeVar("Key")

_MOST_VOTES = 12
_ROWS_PER_VOTE = 100  # few rows cannot tell weights apart, so theirs stay nearly equal
_NOISE = 0.5  # in standard errors: a part stays if its gain is more than twice as likely real as not
_PRICE_OF_TIME = 0.002  # of the loss: what a blend must gain for each doubling of its time a row
_TIME_BESIDE = 1.0  # µs that a row takes whatever the blend, to be read and answered


@dataclass(frozen=True)
class Mix(Generic[Key]):
    weights: dict[Key, float]
    answers: np.ndarray
    pieces: np.ndarray


def choose_blend(
    answers: Mapping[Key, np.ndarray],
    rows: Rows,
    aim: Aim | None,
    cost: Callable[[Key], float],
    affordable: Callable[[list[Key]], bool],
) -> Mix[Key]:
    """Start from them all, and drop whatever gains too little for noise or for its time, the costliest first.

    `cost` is in µs a row.
    """

    def mixed(votes: Mapping[Key, int]) -> Mix[Key]:
        weights = {key: count / sum(votes.values()) for key, count in votes.items()}
        blend = np.sum([weight * answers[key] for key, weight in weights.items()], axis=0)
        return Mix(weights, blend, loss_pieces(blend, rows, aim))

    def weighted(keys: list[Key]) -> Mix[Key]:
        votes = dict.fromkeys(keys, 1)
        best = mixed(votes)
        for _ in range(min(len(rows) // _ROWS_PER_VOTE, _MOST_VOTES) * (len(keys) > 1)):
            tried = {key: mixed(votes | {key: votes[key] + 1}) for key in keys}
            winner = min(tried, key=lambda key: tried[key].pieces.mean())
            votes[winner] += 1
            best = min(best, tried[winner], key=lambda mix: mix.pieces.mean())
        return best

    def is_as_good(mix: Mix[Key], best: Mix[Key]) -> bool:
        slow, quick = (_TIME_BESIDE + sum(map(cost, each.weights)) for each in (best, mix))
        allowed = _PRICE_OF_TIME * np.log2(slow / quick) * best.pieces.mean()
        return (mix.pieces - best.pieces).mean() <= allowed or not clearly_worse(
            mix.pieces, best.pieces, _NOISE
        )

    chosen = best = weighted(list(answers))
    while len(chosen.weights) > 1:
        keys = sorted(chosen.weights, key=cost, reverse=True)
        smaller = [weighted([other for other in keys if other != key]) for key in keys]
        least = min(smaller, key=lambda mix: mix.pieces.mean())
        if not affordable(keys):
            chosen = best = least
            continue
        # Judged against the best so far, or many small losses could add up to a large one.
        best = min(best, least, key=lambda mix: mix.pieces.mean())
        as_good = [mix for mix in smaller if is_as_good(mix, best)]
        if not as_good:
            break
        chosen = as_good[0]
    return chosen
