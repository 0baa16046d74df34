"""The problem at one split: ℓ1-penalised logistic regression, by warm-started proximal Newton steps.

It minimises Σ_i |pull_i| · log(1 + exp(-sign(pull_i) · (w·x_i + b))) + penalty · |w|₁, with b unpenalised.
"""

import numpy as np

from training.base.kernel import dot, kernel
from training.trees.engine.tree import scores_at

_MOST_ENTRANTS = 48
_PASSES = 30
_HALVINGS = 12
_ROWS_PER_WEIGHT = 40
_DAMPING = 1e-4


@kernel
def solve(
    x: np.ndarray,
    rows: np.ndarray,
    gains: np.ndarray,
    w: np.ndarray,
    b: np.ndarray,
    penalty: float,
    steps: int,
) -> None:
    """Improve `w` [1, terms] and `b` [1] in place. Row `rows[i]` wants a score of the sign of `gains[i]`."""
    scores = scores_at(x, rows, w, b, 0)
    errors = np.empty(len(rows), np.float32)
    loss = _logistic_loss(scores, gains, errors)
    change, trial = np.zeros_like(w), np.empty_like(scores)
    for _ in range(steps):
        gradient, bias_gradient, curvature = _derivatives(x, rows, gains, errors)
        active = _working_set(w[0], gradient, penalty)
        gram, centre, total = _centred_gram(x, rows, curvature, active)
        # Centring takes the bias out of the problem: coordinate descent would crawl along it otherwise.
        slope, moved = np.empty(len(active)), np.empty(len(active))
        for k, j in enumerate(active):
            slope[k], moved[k] = gradient[j] - bias_gradient * centre[k], w[0, j]
        _soft_threshold_passes(gram, slope, moved, penalty)
        change[:] = 0
        bias_change = -bias_gradient / total
        for k, j in enumerate(active):
            change[0, j] = moved[k] - w[0, j]
            bias_change -= centre[k] * change[0, j]
        shift = np.empty_like(scores)
        for i in range(len(rows)):
            shift[i] = dot(x, rows[i], change, 0) + bias_change

        before, size = loss + penalty * _norm(w, change, 0.0), 1.0
        for _ in range(_HALVINGS):
            for i in range(len(rows)):
                trial[i] = scores[i] + size * shift[i]
            loss = _logistic_loss(trial, gains, errors)
            if loss + penalty * _norm(w, change, size) <= before:
                break
            size /= 2
        else:
            return
        for j in active:
            w[0, j] += size * change[0, j]
        b[0] += size * bias_change
        scores, trial = trial, scores


@kernel
def _norm(w: np.ndarray, change: np.ndarray, size: float) -> float:
    total = 0.0
    for j in range(w.shape[1]):
        total += abs(w[0, j] + size * change[0, j])
    return total


@kernel
def _logistic_loss(scores: np.ndarray, gains: np.ndarray, errors: np.ndarray) -> float:
    """The loss; `errors` receives each row's probability of the side that it does not want."""
    one, total = np.float32(1), 0.0
    for i in range(len(scores)):
        margin = scores[i] if gains[i] > 0 else -scores[i]
        tail = _exp_of_negative(abs(margin))
        errors[i] = (tail if margin > 0 else one) / (one + tail)
        total += abs(gains[i]) * (_log1p(tail) + max(-margin, np.float32(0)))
    return total


# The C library's exp and log1p do not vectorise. These series do, and are good to about 1e-6.


@kernel
def _exp_of_negative(z: np.float32) -> np.float32:
    f = np.float32
    t = min(z, f(30)) * f(-1 / 32)
    e = f(1 / 720) + t * f(1 / 5040)
    e = f(1) + t * (f(1) + t * (f(1 / 2) + t * (f(1 / 6) + t * (f(1 / 24) + t * (f(1 / 120) + t * e)))))
    for _ in range(5):
        e *= e
    return e


@kernel
def _log1p(u: np.float32) -> np.float32:
    """For 0 ≤ u ≤ 1."""
    f = np.float32
    s = u / (f(2) + u)
    q = s * s
    return s * (f(2) + q * (f(2 / 3) + q * (f(2 / 5) + q * (f(2 / 7) + q * (f(2 / 9) + q * f(2 / 11))))))


@kernel
def _derivatives(
    x: np.ndarray, rows: np.ndarray, gains: np.ndarray, errors: np.ndarray
) -> tuple[np.ndarray, float, np.ndarray]:
    gradient, curvature = np.zeros(x.shape[1], np.float32), np.empty(len(rows), np.float32)
    bias_gradient = 0.0
    for i in range(len(rows)):
        residual, row = -gains[i] * errors[i], np.uint64(rows[i])
        bias_gradient += residual
        curvature[i] = abs(residual) * (1 - errors[i])
        if abs(residual) > 1e-7:
            for j in range(x.shape[1]):
                gradient[j] += residual * x[row, j]
    return gradient, bias_gradient, curvature


@kernel
def _working_set(w: np.ndarray, gradient: np.ndarray, penalty: float) -> np.ndarray:
    """The nonzero weights, and the zero ones that most want to move."""
    urge, entrants = np.zeros(len(w), np.float32), 0
    for j in range(len(w)):
        if w[j] == 0 and abs(gradient[j]) > penalty:
            urge[j] = abs(gradient[j])
            entrants += 1
    bar = np.sort(urge)[-_MOST_ENTRANTS - 1] if entrants > _MOST_ENTRANTS else np.float32(0)
    active, count = np.empty(len(w), np.uint64), 0
    for j in range(len(w)):
        if w[j] != 0 or (urge[j] > 0 and urge[j] >= bar):
            active[count] = j
            count += 1
    return active[:count]


@kernel
def _centred_gram(
    x: np.ndarray, rows: np.ndarray, curvature: np.ndarray, active: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """The Hessian of the active weights about the curvature's centre; that centre; the total curvature.

    It only steers a step that the line search checks, so many rows are thinned to a systematic sample, each
    with a chance in proportion to its curvature.
    """
    total = _DAMPING
    for h in curvature:
        total += h
    budget = _ROWS_PER_WEIGHT * (len(active) + 8)
    quantum, owed, kept = total / budget, 0.0, 0
    sample = np.empty((min(len(rows), budget + 1), len(active)), np.float32)
    mass, centre, sampled = np.empty(len(sample), np.float32), np.zeros(len(active), np.float32), _DAMPING
    for i in range(len(rows)):
        owed += curvature[i]
        if owed >= quantum and kept < len(sample):
            share, row = np.float32(max(quantum, curvature[i])), np.uint64(rows[i])
            owed -= float(share)
            for k in range(len(active)):
                sample[kept, k] = x[row, active[k]]
            for k in range(len(active)):
                centre[k] += share * sample[kept, k]
            mass[kept] = share
            sampled += float(share)
            kept += 1
    for k in range(len(active)):
        centre[k] /= sampled
    for i in range(kept):
        root = np.sqrt(mass[i])
        for k in range(len(active)):
            sample[i, k] = (sample[i, k] - centre[k]) * root
    if kept == 0 or len(active) == 0:
        return np.zeros((len(active), len(active)), np.float32), centre, total
    return sample[:kept].T @ sample[:kept], centre, total


@kernel
def _soft_threshold_passes(gram: np.ndarray, slope: np.ndarray, w: np.ndarray, penalty: float) -> None:
    """Coordinate descent on the quadratic model; `slope` is its gradient at `w`, and both are updated."""
    first = 0.0
    for _ in range(_PASSES):
        gain = 0.0
        for k in range(len(w)):
            curvature = gram[k, k] + _DAMPING
            free = w[k] * curvature - slope[k]
            step = np.sign(free) * max(abs(free) - penalty, 0.0) / curvature - w[k]
            if step != 0:
                w[k] += step
                gain += curvature * step * step
                for j in range(len(w)):
                    slope[j] += step * gram[k, j]
        first = max(first, gain)
        if gain <= 1e-3 * first:
            return
