"""Computes the head."""

from collections.abc import Sequence

import numpy as np

from glasswood.model.head import MOST_LOG, Calibrator, Head, Link


def head_answer(head: Head, weights: Sequence[float], totals: Sequence[np.ndarray]) -> np.ndarray:
    """The answer, from each part's weight and summed outputs. Outputs are on the last axis."""
    parts = zip(weights, head.links, totals, strict=True)
    blended = np.sum([weight * linked(link, total) for weight, link, total in parts], axis=0)
    return calibrated(head.calibrator, blended)


def linked(link: Link, total: np.ndarray) -> np.ndarray:
    if link == "exp":
        return np.exp(np.clip(total, -MOST_LOG, MOST_LOG))
    return _softmax(total) if link == "softmax" else total


def exposed(head: Head, coded: np.ndarray, answer: np.ndarray) -> np.ndarray:
    """`answer`, with rows on its first axis, times each row's exposure if the head has one."""
    if head.exposure is None:
        return answer
    exposure = coded[:, head.exposure]
    return (answer.T * np.where(np.isnan(exposure), 1, exposure)).T


def calibrated(calibrator: Calibrator | None, probabilities: np.ndarray) -> np.ndarray:
    if calibrator is None:
        return probabilities
    logs = np.log(probabilities.astype(np.float64) + calibrator.floor)
    return _softmax(calibrator.power * logs + calibrator.bias)


def _softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)
