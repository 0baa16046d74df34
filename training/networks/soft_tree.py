"""Soft decision trees, and neural decision forests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from glasswood.model.terms import Term
from training.base.job import Job
from training.base.limits import Limit, number, whole
from training.networks.estimator import NetworkClassifier
from training.networks.module import Networks
from training.networks.presets import default_training, paper_training
from training.networks.start import soft_tree_start
from training.rows import Rows


@dataclass(kw_only=True, eq=False, repr=False)
class SoftTreeClassifier(NetworkClassifier):
    """A binary tree whose nodes split a row's membership by a sigmoid, with constant leaves.

    With `hidden_units`, each node decides by an MLP of its own over a random `column_fraction` of the
    columns, as in NDF. docs/networks.md describes every parameter.
    """

    _limits: ClassVar[Mapping[str, Limit]] = {
        **NetworkClassifier._limits,
        "depth": whole(1, 14),
        "hidden_units": whole(0, 256),
        "column_fraction": number(0.001, 1),
    }

    depth: int = 6
    hidden_units: int = 0
    column_fraction: float = 0.5

    def _preset_values(self, n_rows: int, n_terms: int, n_classes: int) -> dict[str, Any]:
        if self.preset == "paper":
            return paper_training(0.01)
        n_edges = (self.members or 1) * 2 ** (self.depth + 1) * max(self.hidden_units // 2, 1)
        return default_training(n_rows, n_terms, n_edges) | {"members": 1, "learning_rate": 0.03}

    def _start(self, job: Job, terms: Sequence[Term], train: Rows, values: Mapping[str, Any]) -> Networks:
        names = ("members", "depth", "hidden_units", "column_fraction")
        shape = {name: values[name] for name in names}
        owners = np.array([job.features[term.feature].column for term in terms])
        return Networks(soft_tree_start(np.random.default_rng(job.seed), owners, job.n_classes, **shape))
