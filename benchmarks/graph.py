"""Glasswood's DTN graph against torch's export of the same model: python -m benchmarks.graph DATA"""

import argparse
import io
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

import glasswood
from benchmarks.tables import load_split
from benchmarks.timing import median_seconds
from glasswood.backends.onnx.sessions import ort, session_options
from glasswood.backends.reference.terms import compute_terms
from glasswood.model.network import Network
from glasswood.model.transition import NO_EDGE, SPHERICAL_FLOOR, Transition
from training import DTNClassifier, export

SHAPES = {
    "32 nodes, 8 layers": {"width": 32, "depth": 8},
    "32 nodes, 4 layers": {"width": 32, "depth": 4},
}
PLAIN = {"members": 1, "ramps": 0, "epochs": 2, "early_stopping": False, "calibrate": False, "device": "cpu"}
SLICES = (64, 256, 1024)


class PlainLayer(nn.Module):
    """Equation 8 as one would write it in torch: rows first, and only the edges that exist."""

    def __init__(self, transition: Transition) -> None:
        super().__init__()
        _, self.nodes, self.fan, n_terms = transition.weights.shape
        self.linear = nn.Linear(n_terms, self.nodes * self.fan)
        self.linear.weight.data = torch.from_numpy(transition.weights.reshape(-1, n_terms))
        self.linear.bias.data = torch.from_numpy(transition.bias.ravel())
        self.is_dense, self.exists = (
            transition.is_dense,
            torch.from_numpy(transition.targets != NO_EDGE).float(),
        )

    def forward(self, terms: Tensor, membership: Tensor) -> Tensor:
        scores = self.linear(terms).reshape(-1, self.nodes, self.fan)
        mass = scores * scores + SPHERICAL_FLOOR
        mass = mass if self.is_dense else mass * self.exists
        flow = membership[:, :, None] * (mass / mass.sum(dim=2, keepdim=True))
        if self.is_dense:
            return flow.sum(dim=1)
        pad = nn.functional.pad
        return pad(flow[:, 1:, 0], (0, 1)) + flow[:, :, 1] + pad(flow[:, :-1, 2], (1, 0))


class PlainNetwork(nn.Module):
    def __init__(self, part: Network) -> None:
        super().__init__()
        self.layers = nn.ModuleList(map(PlainLayer, part.transitions))

    def forward(self, terms: Tensor) -> Tensor:
        membership = torch.ones_like(terms[:, :1])
        for layer in self.layers:
            membership = layer(terms, membership)
        return membership


def exported_by_torch(part: Network, terms: np.ndarray) -> ort.InferenceSession:
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            PlainNetwork(part).eval(),
            (torch.from_numpy(terms[:8]),),
            file,  # type: ignore[arg-type]
            input_names=["terms"],
            dynamic_axes={"terms": {0: "rows"}},
            dynamo=False,
        )
    return ort.InferenceSession(file.getvalue(), session_options(), providers=["CPUExecutionProvider"])


def in_slices(session: ort.InferenceSession, name: str, rows: np.ndarray, size: int) -> np.ndarray:
    return np.concatenate(
        [session.run(None, {name: rows[at : at + size]})[0] for at in range(0, len(rows), size)]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    letter = load_split(parser.parse_args().data, "letter")
    print("| DTN-S | torch.onnx.export | model.onnx | served | served, with `layers` | `layers` adds |")
    print("| --- " * 6 + "|")
    for name, shape in SHAPES.items():
        estimator = DTNClassifier(**PLAIN, **shape, random_state=0).fit(letter.train, letter.train_target)
        with tempfile.TemporaryDirectory() as folder:
            version = export(estimator, folder)
            model = glasswood.load(version, device="cpu", threads=1)
            portable = ort.InferenceSession(
                version / "model.onnx", session_options(), ["CPUExecutionProvider"]
            )
        coded, part = model.coder.code(letter.test).features, model.stored.blend.parts[0]
        assert isinstance(part, Network)
        # The rival gets its inputs standardised beforehand, and its best slice size.
        terms = compute_terms(part.terms, model.stored.features, coded)
        rival = exported_by_torch(part, terms)
        np.testing.assert_allclose(
            in_slices(rival, "terms", terms, 256), model.run(coded)["answer"], atol=1e-4
        )
        calls = {f"torch {size}": partial(in_slices, rival, "terms", terms, size) for size in SLICES}
        calls |= {
            f"portable {size}": partial(in_slices, portable, "features", coded, size) for size in SLICES
        }
        calls["served"] = partial(model.run, coded)
        calls["layers"] = partial(model.run, coded, model.options(explain=["layers"]).batch_key)
        timings = median_seconds(calls, clock=time.thread_time)
        taken = {call: 1e6 * seconds / len(coded) for call, seconds in timings.items()}
        by_torch, by_file = (
            min(taken[f"{graph} {size}"] for size in SLICES) for graph in ("torch", "portable")
        )
        cells = [f"{us:.2f} µs ({by_torch / us:.1f}×)" for us in (by_file, taken["served"], taken["layers"])]
        added = taken["layers"] / taken["served"] - 1
        print(f"| {name} | {by_torch:.2f} µs | {' | '.join(cells)} | {added:.0%} |")


if __name__ == "__main__":
    main()
