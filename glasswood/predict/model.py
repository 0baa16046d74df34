"""A loaded model. `predict` is code, run, result; a server calls those three itself, to batch the runs."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from glasswood.backends.onnx.compiler import serving_graph
from glasswood.backends.onnx.devices import Device, Placement
from glasswood.backends.runner import Detail, Outputs, Runner
from glasswood.columns.coded import Coded
from glasswood.columns.coder import Coder
from glasswood.errors import InputError
from glasswood.explain.contributions import Contributions, Explainer, measure_answer, runs_per_row
from glasswood.explain.nodes import NodeProfile, node_profiles
from glasswood.explain.path import routes
from glasswood.explain.references import synthetic_rows
from glasswood.explain.scores import networks_of, scores
from glasswood.explain.steps import Steps, measure_layers
from glasswood.explain.warnings import Warner
from glasswood.predict.checks import checked_options
from glasswood.predict.options import (
    DEFAULT_EFFORT,
    DEFAULT_TOP_NODES,
    BatchKey,
    OnError,
    Options,
    RequestOptions,
)
from glasswood.predict.result import Layers, Result, Scores
from glasswood.store.stored import StoredModel, read_model
from glasswood.store.versions import identify, locate

_PLAIN = BatchKey("answer", -1)


def load(
    path: str | os.PathLike[str],
    *,
    device: Device = "auto",
    version: int | None = None,
    threads: int | None = None,
) -> "Model":
    """Open a model's folder, at its current or a given version, or one version's folder.

    `cuda` runs every node on the GPU or raises DeviceError; `auto` takes a GPU if one works. `threads`
    bounds the cores that one large batch uses; by default, all that the process may use.
    """
    folder = locate(Path(path), version)
    return Model(read_model(folder), *identify(folder), device=device, threads=threads)


class Model:
    """Safe to share between threads.

    Public are `predict`, `nodes`, `name`, `version`, `columns`, `classes`, `positive`, `threshold` and
    `device`. The other members serve Glasswood's own commands, and may change.
    """

    def __init__(
        self,
        stored: StoredModel,
        name: str,
        version: int,
        *,
        device: Device,
        threads: int | None = None,
        wrap_runner: Callable[[Runner], Runner] = lambda runner: runner,
        pause: Callable[[], None] = lambda: None,
    ) -> None:
        """A server cuts long work into slices with the last two. Every run of a graph goes through what
        `wrap_runner` gives, and explanations that run no graph call `pause` now and then.
        """
        self._wrap_runner, self._pause = wrap_runner, pause
        self.stored, self.manifest = stored, stored.manifest
        self.name, self.version = name, version
        self.classes, self.threshold = self.manifest.classes, self.manifest.threshold
        self.positive = self.manifest.positive_label
        self.coder = Coder(self.manifest.columns, self.manifest.missing, stored.encoder)
        self.columns = self.coder.names
        self._warner = Warner(self.columns, stored.features, self.manifest.profiles)
        self._used_columns = stored.blend.used_columns(stored.features)
        self._node_counts = stored.blend.most_occupied
        self._placement = Placement(
            device, threads, synthetic_rows(stored.features, self.manifest.profiles, 128)
        )
        self._runners: dict[Detail, Runner] = {}
        self._compiling = threading.Lock()
        self._usual_explainer: Explainer | None = None
        self.warm("answer")

    def __repr__(self) -> str:
        return f"<glasswood.Model {self.name!r}, version {self.version}, on {self.device}>"

    @property
    def device(self) -> str:
        """`cpu` or `cuda`."""
        return self._placement.device

    @property
    def device_note(self) -> str:
        """The device in words, with the reason if `auto` found no GPU."""
        return self._placement.note

    def predict(
        self,
        data: Any,
        *,
        explain: Iterable[str] = (),
        top_nodes: int = DEFAULT_TOP_NODES,
        threshold: float | None = None,
        explained_class: object = None,
        allow_absent: bool = False,
        on_error: OnError = "fail",
        effort: int = DEFAULT_EFFORT,
        reference: Any = None,
    ) -> Result:
        """Answer for a data frame, an Arrow table, a list of dicts, or an array in `columns` order.

        explain: any of "layers", "path", "contributions", "steps" and "scores".
        top_nodes: how many nodes of each layer to give; 0 for all.
        threshold: with two classes, overrides the stored one.
        explained_class: by default the positive class of two, else each row's label.
        allow_absent: treat a column that is not there as missing.
        on_error: "fail" raises InputError at a bad cell; "row" answers the others and fills `errors`.
        effort: how many walks the contributions average.
        reference: rows, given like `data`, that the contributions start from.
        """
        options = self.options(
            explain=explain,
            top_nodes=top_nodes,
            threshold=threshold,
            explained_class=explained_class,
            on_error=on_error,
            effort=effort,
            reference=None if reference is None else self.coder.code(reference, allow_absent=allow_absent),
        )
        return self.predict_coded(self.coder.code(data, allow_absent=allow_absent), options)

    def nodes(self, layer: int, nodes: Iterable[int] | None = None) -> list[NodeProfile]:
        """What the training rows at these nodes, or all, of a layer were like. The first layer is 1."""
        return node_profiles(self.stored, layer, nodes)

    def options(self, *, reference: Coded | None = None, **asked: Any) -> Options:
        """Checks the fields of `RequestOptions`, so that a bad one fails before any row is run."""
        try:
            if reference is not None:
                reference.raise_first()
        except InputError as error:
            raise InputError(f"reference {error}", error.details) from None
        rows = None if reference is None else reference.features
        options = checked_options(self.manifest, RequestOptions(**asked), rows)
        if "scores" in options.explain:
            networks_of(self.stored.blend)
        return options

    def predict_coded(self, coded: Coded, options: Options) -> Result:
        if options.on_error == "fail":
            coded.raise_first()
        return self.result(coded, self.run(coded.features, options.batch_key), options)

    def warm(self, detail: Detail) -> None:
        """Compile this graph now, rather than on first use."""
        with self._compiling:
            if detail not in self._runners:
                runner = self._placement.runner(serving_graph(self.stored, detail))
                runner.run(np.zeros((1, len(self.stored.features)), np.float32), 0)
                self._runners[detail] = self._wrap_runner(runner)

    def run(self, features: np.ndarray, key: BatchKey = _PLAIN) -> Outputs:
        """The graph's outputs. Rows may come from several callers: slice each array to part them again."""
        if key.detail not in self._runners:
            self.warm(key.detail)
        return self._runners[key.detail].run(features, key.explained)

    def runs_per_row(self, options: Options) -> int:
        """How many rows the graph must answer for each one asked about."""
        if not options.walks:
            return 1
        n_references = options.effort // 2 if options.reference is None else len(options.reference)
        return 1 + runs_per_row(len(self._used_columns), options.effort, n_references)

    def result(self, coded: Coded, outputs: Outputs, options: Options) -> Result:
        """Quick, unless the options ask for explanations other than layers, which are worked out here."""
        answer = outputs["answer"]
        labels = (
            outputs["likeliest"]
            if "likeliest" in outputs
            else self.stored.head.labels(answer, options.threshold)
        )
        explained = labels if options.explained < 0 else np.full(len(answer), options.explained)
        result = Result(
            self.classes, answer, labels, explained, lambda: self._warner.warnings(coded, outputs["unusual"])
        )
        blend, features = self.stored.blend, self.stored.features
        if "layers" in options.explain:
            result.layers = _cut_layers(outputs, options.top_nodes, self._node_counts)
        if options.walks:
            self._add_shapley_values(result, coded.features, options)
        if "scores" in options.explain:
            found = scores(blend, features, coded.features, explained, self._pause)
            result.scores = Scores(self.columns, found[:, :-1], found[:, -1])
        if "path" in options.explain:
            result.path = routes(blend, features, coded.features, explained, self._pause)
        if coded.has_problems:
            result.blank_bad_rows(coded.problems)
        return result

    def _add_shapley_values(self, result: Result, features: np.ndarray, options: Options) -> None:
        """Contributions and steps, from the same walks."""
        if "steps" in options.explain:
            self.warm("top_nodes")
            measure, count = partial(measure_layers, self._runners["top_nodes"]), self.stored.blend.n_layers
        else:
            measure, count = partial(measure_answer, self._runners["answer"]), 1
        explained = result.explained_numbers
        answers = result.answer[np.arange(len(result)), explained]
        base, values = self._explainer(options).explain(measure, features, explained, answers, count)
        if "contributions" in options.explain:
            result.contributions = Contributions(self.columns, base, values[:, -1])
        if "steps" in options.explain:
            result.steps = Steps.between(self.columns, values)

    def _explainer(self, options: Options) -> Explainer:
        is_usual = options.reference is None and options.effort == DEFAULT_EFFORT
        if is_usual and self._usual_explainer is not None:
            return self._usual_explainer
        features, references = self.stored.features, options.reference
        if references is None:
            made_up = synthetic_rows(features, self.manifest.profiles, options.effort // 2)
            references = self.stored.encoder.reconcile(made_up)
        width = self.manifest.n_outputs + self.stored.blend.n_layers
        explainer = Explainer(self.stored.encoder, self._used_columns, references, options.effort, width)
        if is_usual:
            self._usual_explainer = explainer
        return explainer


def _cut_layers(outputs: Outputs, top_nodes: int, occupied: Sequence[int]) -> Layers:
    nodes, membership = outputs["nodes"], outputs["membership"]
    most = min(top_nodes or nodes.shape[2], nodes.shape[2])
    if most < nodes.shape[2]:
        nodes, membership = nodes[:, :, :most], membership[:, :, :most]
    return Layers(nodes, membership, outputs["estimate"], tuple(min(most, count) for count in occupied))
