"""How networks are trained where a parameter is left at None."""

from typing import Any

import numpy as np

LARGE_TABLE = 8000

_LEAST_STEPS = 400
_WORK = 4e11  # in weights × rows: about 25 s on two cores
_EDGE_OVERHEAD = 50  # an edge's other arithmetic costs about as much as this many weights
_LEAST_ROWS_SEEN = 300_000


def paper_training(learning_rate: float) -> dict[str, Any]:
    return {
        "members": 1,
        "ramps": 0,
        "epochs": 200,
        "batch_size": 256,
        "learning_rate": learning_rate,
        "schedule": "constant",
        "l1": 0.0,
        "noise": 0.0,
        "early_stopping": False,
        "stop_fraction": 1.0,
        "calibrate": False,
    }


def default_training(n_rows: int, n_terms: int, n_edges: int) -> dict[str, Any]:
    """`n_edges` counts all members'. A large table gets as many epochs as a fixed amount of work allows."""
    batch_size = 128
    affordable = max(_WORK / (n_edges * (n_terms + _EDGE_OVERHEAD)), _LEAST_ROWS_SEEN) / n_rows
    epochs = min(np.clip(n_rows / 130, 40, 80), max(affordable, 2))
    epochs = max(epochs, _LEAST_STEPS * min(batch_size / n_rows, 1))
    return {
        "ramps": 8,
        "epochs": float(f"{epochs:.3g}"),
        "batch_size": 256 if epochs * n_rows > 250_000 else batch_size,
        "learning_rate": 0.02,
        "schedule": "cosine",
        "l1": 0.01,
        "noise": float(f"{min(3 / n_rows**0.5, 0.3):.2g}"),
        "early_stopping": True,
        "stop_fraction": 1.0,
        "calibrate": True,
    }


def for_a_noisy_table(n_rows: int, overfitted_epochs: float) -> list[dict[str, Any]]:
    """Short schedules under strong penalties, which beat a long one that is stopped at full speed."""
    epochs, mild = float(f"{overfitted_epochs / 3:.3g}"), min(n_rows / 3000, 2)
    return [{"epochs": epochs, "l1": float(f"{l1:.2g}")} for l1 in (mild, 7 * mild)]
