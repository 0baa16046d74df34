"""Saves the models that the dry run needs beside the released ones: python -m tests.dry_run.specimens FOLDER

It is a process of its own, since a CUDA build of torch cannot be imported over the stand-ins.
"""

import sys
from copy import copy
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

import training
from glasswood.store.stored import read_model
from tests.support.students import as_student
from training.families import make_estimator

STUDENT = {"widths": [12] * 6, "kinds": ["spherical"]}


def save_specimens(folder):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(600, 20)), columns=[f"x{place}" for place in range(20)])
    target = frame.sum(axis=1) + rng.normal(size=len(frame)) > 0

    network = training.DTNClassifier(epochs=1, device="cpu", random_state=0).fit(frame, target)
    training.export(network, folder / "default-network")
    training.export(as_student(network, **STUDENT), folder / "student")
    tree = make_estimator("cart", "regression", {"depth": 2}).fit(frame, frame.sum(axis=1))
    training.export(as_student(tree, **STUDENT), folder / "student-regression")

    # Trees of equal weight, more than the 256 past which CUDA's TopK sorts another way, beside a network.
    trees = RandomForestClassifier(500, max_depth=6, random_state=0).fit(frame, target)
    (forest,) = read_model(training.export(trees, folder / "trees", X=frame, y=target)).blend.parts
    blend = copy(network)
    blend.parts_ = [(0.3, network.parts_[0][1]), (0.7, forest)]
    training.export(blend, folder / "blend-of-500-trees")
    blend.layers_end_at_answer = True
    training.export(blend, folder / "blend-that-ends-at-the-answer")


if __name__ == "__main__":
    save_specimens(Path(sys.argv[1]))
