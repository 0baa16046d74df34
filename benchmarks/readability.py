"""How far a model's layers are its decision, on test rows."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import glasswood
from benchmarks.tables import Split
from glasswood.store.encodings import ENCODINGS_FILE

MOST_ROWS = 3000
FACTS = (
    *("saved", "student ÷ teacher", "last estimate's error", "layers", "most nodes", "most columns"),
    *("top three", "first layer's R²", "least layer's R²", "kB"),
)


def readability(model: glasswood.Model, folder: Path, split: Split) -> dict[str, Any]:
    split = replace(split, test=split.test[:MOST_ROWS], test_target=split.test_target[:MOST_ROWS])
    result, found = model.predict(split.test, explain=["layers"]), model.manifest.distillation
    assert result.layers is not None
    answer = result.answer[np.arange(len(result)), result.explained_numbers].astype(float)
    estimates = result.layers.estimate.astype(float)
    facts = {
        "saved": "teacher" if found is None else found.saved,
        "student ÷ teacher": np.nan if found is None else found.student / found.teacher,
        "last estimate's error": float(
            np.abs(estimates[:, -1] - answer).max() / max(np.abs(answer).max(), 1)
        ),
    }
    if facts["saved"] != "student":
        return facts
    (network,), features = model.stored.blend.parts, model.stored.features
    # Each later layer should bring the estimate nearer to the answer. Many classes are taken together.
    if len(model.classes) > 2:
        by_class = [
            model.predict(split.test, explain=["layers"], explained_class=label).layers
            for label in model.classes
        ]
        estimates = np.concatenate([layers.estimate for layers in by_class if layers is not None])
        answer = estimates[:, -1].astype(float)
    variance = result.answer.var(axis=0, dtype=float).mean()
    explained = 1 - np.square(estimates - answer[:, None]).mean(axis=0) / variance
    return facts | {
        "layers": network.n_layers,
        "most nodes": max(model.stored.blend.layer_sizes),
        "most columns": max(len(network.layer_columns(features, layer)) for layer in range(network.n_layers)),
        "top three": float(np.mean([layer.membership.sum(axis=1).mean() for layer in result.layers])),
        "first layer's R²": float(explained[0]),
        "least layer's R²": float(np.diff(explained, prepend=0).min()),
        "kB": sum(path.stat().st_size for path in folder.iterdir() if path.name != ENCODINGS_FILE) / 1000,
    }
