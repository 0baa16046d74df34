"""A loaded model. `predict` is code, run, result; a server calls those three itself, to batch the runs."""

import os
import threading
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from glasswood.backends.devices import Device, Placement
from glasswood.backends.runner import Detail, Outputs, Runner
from glasswood.columns.coded import Coded
from glasswood.columns.coder import Coder
from glasswood.columns.frames import as_frame, is_rows
from glasswood.errors import InputError
from glasswood.explain.choices import choices_by_column
from glasswood.explain.contributions import Contributions, Explainer, measure_answer, runs_per_row
from glasswood.explain.counterfactuals import Counterfactual, Finder, most_runs
from glasswood.explain.nodes import NodeProfile, node_profiles
from glasswood.explain.path import routes
from glasswood.explain.reasons import Reasoner
from glasswood.explain.references import synthetic_rows
from glasswood.explain.scores import networks_of, scores
from glasswood.explain.steps import Steps, measure_layers
from glasswood.explain.warnings import Warner
from glasswood.predict.checks import checked_options
from glasswood.predict.exposure import reject_bad_exposures
from glasswood.predict.intervals import Bounder
from glasswood.predict.keep import kept_cells
from glasswood.predict.options import (
    DEFAULT_EFFORT,
    DEFAULT_TOP_NODES,
    REASONS_EFFORT,
    BatchKey,
    OnError,
    Options,
    RequestOptions,
)
from glasswood.predict.result import Layers, Result, Scores
from glasswood.store.paths import StorePath, folder_at
from glasswood.store.stored import StoredModel, read_model
from glasswood.store.versions import identify, locate

_PLAIN = BatchKey("answer", -1)


def load(
    path: str | os.PathLike[str] | StorePath,
    *,
    device: Device = "auto",
    version: int | None = None,
    threads: int | None = None,
) -> "Model":
    """Open a model at its current or a given version, or one version. `path` may be an fsspec URL.

    `cuda` runs every node on the GPU or raises DeviceError; `auto` takes a GPU if one works. `threads`
    bounds the cores that one large batch uses; by default, all that the process may use.
    """
    folder = locate(folder_at(path), version)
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
        self._used_columns, check = stored.blend.used_columns(stored.features), None
        if (exposure := stored.head.exposure) is not None:
            self._used_columns = sorted({*self._used_columns, stored.features[exposure].column})
            check = partial(reject_bad_exposures, exposure, stored.features[exposure])
        self.coder = Coder(self.manifest.columns, self.manifest.missing, stored.encoder, check=check)
        self.columns = self.coder.names
        self._warner = Warner(self.columns, stored.features, self.manifest.profiles)
        self._node_counts = tuple(stored.blend.most_occupied)
        self._placement = Placement(
            device, threads, synthetic_rows(stored.features, self.manifest.profiles, 128)
        )
        self._runners: dict[Detail, Runner] = {}
        self._compiling = threading.Lock()
        self._usual_explainers: dict[int, Explainer] = {}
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
        frozen: Iterable[str] = (),
        interval: float | None = None,
        keep: Iterable[str] = (),
    ) -> Result:
        """Answer for a data frame, an Arrow table, a list of dicts, or an array in `columns` order.

        explain: any of "layers", "path", "contributions", "steps", "scores", "reasons" and "counterfactual".
        top_nodes: how many nodes of each layer to give; 0 for all.
        threshold: with two classes, overrides the stored one.
        explained_class: by default the positive class of two, else each row's label.
        allow_absent: treat a column that is not there as missing.
        on_error: "fail" raises InputError at a bad cell; "row" answers the others and fills `errors`.
        effort: how many walks the contributions average. Reasons take eight times as many, up to 256.
        reference: rows, given like `data`, that the contributions start from.
        frozen: columns that a counterfactual must leave alone.
        interval: for a regression, the share of outcomes that `lower` and `upper` should hold, 0.5 to 0.99.
        keep: columns of `data` to have back in the result, such as an id.
        """
        options = self.options(
            explain=explain,
            top_nodes=top_nodes,
            threshold=threshold,
            explained_class=explained_class,
            on_error=on_error,
            effort=effort,
            frozen=frozen,
            interval=interval,
            keep=keep,
            reference=None if reference is None else self.coder.code(reference, allow_absent=allow_absent),
        )
        if options.keep and not is_rows(data):
            data = as_frame(data, wanted=self.columns)  # a stream can be read only once
        coded = self.coder.code(data, allow_absent=allow_absent)
        kept = kept_cells(data, options.keep, self.columns) if options.keep else None
        result = self.predict_coded(coded, options)
        result.keep = kept
        return result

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
                runner = self._placement.runner(self.stored, detail)
                runner.run(np.zeros((1, len(self.stored.features)), np.float32), 0)
                self._runners[detail] = self._wrap_runner(runner)

    def run(self, features: np.ndarray, key: BatchKey = _PLAIN) -> Outputs:
        """The graph's outputs. Rows may come from several callers: slice each array to part them again."""
        if key.detail not in self._runners:
            self.warm(key.detail)
        return self._runners[key.detail].run(features, key.explained)

    def runs_per_row(self, options: Options) -> int:
        """How many rows the graph must answer for each one asked about."""
        runs = 1
        if "counterfactual" in options.explain:
            runs += most_runs([self.manifest.columns[place] for place in self._used_columns])
        if not options.walks:
            return runs
        n_references = options.effort // 2 if options.reference is None else len(options.reference)
        return runs + runs_per_row(len(self._used_columns), options.effort, n_references)

    def result(self, coded: Coded, outputs: Outputs, options: Options) -> Result:
        """Quick, unless the options ask for explanations other than layers, which are worked out here."""
        answer = outputs["answer"]
        labels = (
            outputs["likeliest"]
            if "likeliest" in outputs
            else self.stored.head.labels(answer, options.threshold)
        )
        explained = labels
        if options.explained >= 0:
            explained = np.empty(len(answer), np.int64)
            explained.fill(options.explained)  # a third of the time of np.full, for one row
        result = Result(
            self.classes, answer, labels, explained, lambda: self._warner.warnings(coded, outputs["unusual"])
        )
        blend, features = self.stored.blend, self.stored.features
        if "layers" in options.explain:
            result.layers = _cut_layers(outputs, options.top_nodes, self._node_counts)
        if options.interval is not None:
            result.lower, result.upper = self._bounder.bounds(coded.features, answer[:, 0], options.interval)
        if options.walks:
            self._add_shapley_values(result, coded, options)
        if "counterfactual" in options.explain:
            result.counterfactual = self._counterfactuals(coded, labels, options)
        if "scores" in options.explain:
            found = scores(blend, features, coded.features, explained, self._pause)
            result.scores = Scores(self.columns, found[:, :-1], found[:, -1])
        if "path" in options.explain:
            result.path = routes(blend, features, coded.features, explained, self._pause)
        if coded.has_problems:
            result.blank_bad_rows(coded.problems)
        return result

    @cached_property
    def _bounder(self) -> Bounder:
        assert self.manifest.intervals is not None
        return Bounder(self.manifest.intervals, self.stored.features)

    @cached_property
    def _reasoner(self) -> Reasoner:
        return Reasoner(self.stored.features, self.manifest.profiles)

    @cached_property
    def _finder(self) -> Finder:
        choices = choices_by_column(
            self.coder, self.stored.features, self.manifest.profiles, self._used_columns
        )
        return Finder(
            self._runners["answer"], self.stored.encoder, choices, self.classes, self.manifest.positive
        )

    def _counterfactuals(
        self, coded: Coded, labels: np.ndarray, options: Options
    ) -> list[Counterfactual | None]:
        return [
            None
            if is_bad
            else self._finder.find(row, label, options.explained, options.threshold, options.frozen)
            for row, label, is_bad in zip(coded.features, labels.tolist(), coded.bad_row_mask(), strict=True)
        ]

    def _add_shapley_values(self, result: Result, coded: Coded, options: Options) -> None:
        """Contributions, steps and reasons, from the same walks."""
        if "steps" in options.explain:
            self.warm("top_nodes")
            measure, count = partial(measure_layers, self._runners["top_nodes"]), self.stored.blend.n_layers
        else:
            measure, count = partial(measure_answer, self._runners["answer"]), 1
        explained = result.explained_numbers
        answers = result.answer[np.arange(len(result)), explained]
        base, values = self._explainer(options).explain(measure, coded.features, explained, answers, count)
        contributions = Contributions(self.columns, base, values[:, -1])
        if "contributions" in options.explain:
            result.contributions = contributions
        if "reasons" in options.explain:
            result.reasons = self._reasoner.reasons(coded, contributions)
        if "steps" in options.explain:
            result.steps = Steps.between(self.columns, values)

    def _explainer(self, options: Options) -> Explainer:
        is_usual = options.reference is None and options.effort in (DEFAULT_EFFORT, REASONS_EFFORT)
        if is_usual and options.effort in self._usual_explainers:
            return self._usual_explainers[options.effort]
        features, references = self.stored.features, options.reference
        if references is None:
            made_up = synthetic_rows(features, self.manifest.profiles, options.effort // 2)
            references = self.stored.encoder.reconcile(made_up)
        width = self.manifest.n_outputs + self.stored.blend.n_layers
        explainer = Explainer(self.stored.encoder, self._used_columns, references, options.effort, width)
        if is_usual:
            self._usual_explainers[options.effort] = explainer
        return explainer


def _cut_layers(outputs: Outputs, top_nodes: int, occupied: tuple[int, ...]) -> Layers:
    nodes, membership = outputs["nodes"], outputs["membership"]
    most = min(top_nodes or nodes.shape[2], nodes.shape[2])
    if most < nodes.shape[2]:
        nodes, membership = nodes[:, :, :most], membership[:, :, :most]
    return Layers(nodes, membership, outputs["estimate"], _filled(most, occupied))


@lru_cache(256)
def _filled(most: int, occupied: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(min(most, count) for count in occupied)
