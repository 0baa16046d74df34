"""Computes the head."""

from collections.abc import Sequence

import numpy as np

from glasswood.model.head import Calibrator, Head, Link


def head_answer(head: Head, weights: Sequence[float], totals: Sequence[np.ndarray]) -> np.ndarray:
    """The answer, from each part's weight and summed outputs. Outputs are on the last axis."""
    parts = zip(weights, head.links, totals, strict=True)
    blended = np.sum([weight * linked(link, total) for weight, link, total in parts], axis=0)
    return calibrated(head.calibrator, blended)


def linked(link: Link, total: np.ndarray) -> np.ndarray:
    return _softmax(total) if link == "softmax" else total


def calibrated(calibrator: Calibrator | None, probabilities: np.ndarray) -> np.ndarray:
    if calibrator is None:
        return probabilities
    logs = np.log(probabilities.astype(np.float64) + calibrator.floor)
    return _softmax(calibrator.power * logs + calibrator.bias)


def _softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)
