"""Writes a trained model as the next version of a model folder."""

from datetime import UTC, datetime
from numbers import Real
from typing import Any

import msgspec
import numpy as np

from glasswood import __version__
from glasswood.backends.onnx.compiler import portable_graph
from glasswood.backends.onnx.cpu import CpuRunner
from glasswood.columns.kinds import Label, features_of
from glasswood.errors import InputError, ModelError, quoted
from glasswood.predict.classes import find_class
from glasswood.predict.model import Model
from glasswood.store.manifest import HeldOut, Lineage, Manifest, PartEntry, Provenance
from glasswood.store.paths import Folder, StoreError
from glasswood.store.stored import (
    StoredModel,
    head_of,
    model_files,
    parse_manifest,
    parse_model,
    read_manifest,
)
from glasswood.store.versions import MANIFEST_FILE, add_version, locate
from training.rows import Rows
from training.saving.profiles import profile_nodes
from training.saving.trained import Trained

_TOLERANCE = 1e-3  # float32 rounding, as a calibrator's power may magnify it, stays well under this


def save(
    trained: Trained,
    folder: Folder,
    *,
    target: str | None,
    positive: Label | None,
    threshold: float | None,
    held_out: HeldOut | None = None,
    lineage: Lineage | None = None,
) -> Folder:
    """Write the next version, which does not yet become current."""
    files = _files(trained, target, positive, threshold, held_out, lineage)
    # Checked from the very bytes that will be written, so that the formats and the order are checked too.
    saved = parse_model(parse_manifest(files[MANIFEST_FILE]), files)
    served = Model(saved, folder.name, 0, device="cpu").run(trained.probes)["answer"]
    _check_agreement(trained, served, "the compiled model")
    return folder / str(add_version(folder, files))


def earlier_positive(folder: Folder, classes: tuple[Label, ...]) -> Label | None:
    """That of the current version, if it has these classes: callers' thresholds are of that class."""
    try:
        earlier = read_manifest(locate(folder))
    except StoreError:
        raise
    except (ModelError, OSError):
        return None
    return earlier.positive_label if set(earlier.classes) == set(classes) else None


def decision_rule(
    classes: tuple[Label, ...], shares: np.ndarray, positive: Label | None, threshold: float | None
) -> tuple[int | None, float | None]:
    """The positive class's place and the threshold, or their defaults; None unless there are two classes."""
    if len(classes) != 2:
        if positive is not None or threshold is not None:
            found = f"there are {len(classes)}" if classes else "this is a regression"
            raise InputError(f"a positive class and a threshold need exactly two classes, and {found}")
        return None, None
    if threshold is not None and not (isinstance(threshold, Real) and 0 <= threshold <= 1):
        raise InputError(f"the threshold must be from 0 to 1, got {quoted(threshold)}")
    place = int(shares[1] <= shares[0]) if positive is None else find_class(classes, positive)
    return place, 0.5 if threshold is None else float(threshold)


def _files(
    trained: Trained,
    target: str | None,
    positive: Label | None,
    threshold: float | None,
    held_out: HeldOut | None,
    lineage: Lineage | None,
) -> dict[str, bytes]:
    classes, blend, nodes = trained.classes, trained.blend, trained.nodes
    place, threshold = decision_rule(classes, trained.class_counts, positive, threshold)
    rising = -1 if place == 0 else 1
    manifest = Manifest(
        task="classification" if classes else "regression",
        target=target or trained.target,
        columns=trained.columns,
        missing=trained.missing,
        classes=classes,
        positive=place,
        threshold=threshold,
        parts=tuple(
            msgspec.convert({"kind": part.kind, "weight": weight}, PartEntry)
            for weight, part in zip(blend.weights, blend.parts, strict=True)
        ),
        calibrator=trained.calibrator,
        variance_power=float(trained.variance_power),
        exposure=trained.exposure,
        increasing=tuple(name for name, sign in trained.directions.items() if sign == rising),
        decreasing=tuple(name for name, sign in trained.directions.items() if sign == -rising),
        intervals=trained.intervals,
        layers_end_at_answer=trained.layers_end_at_answer,
        profiles=trained.profiles,
        held_out=held_out,
        distillation=trained.distillation,
        training=Provenance(
            trained.estimator,
            datetime.now(UTC).isoformat(timespec="seconds"),
            __version__,
            _plain(trained.settings),
            _plain(trained.curves),
        ),
        lineage=lineage and msgspec.structs.replace(lineage, options=_plain(lineage.options)),
    )
    features = features_of(trained.columns)
    graph = portable_graph(features, blend, head_of(manifest, blend))
    runner = CpuRunner(graph)
    portable = runner.run(trained.probes)["probabilities" if classes else "value"]
    _check_agreement(trained, portable.reshape(trained.answers.shape), "the ONNX graph")
    if isinstance(nodes, Rows):
        nodes = profile_nodes(features, blend, runner, nodes, len(classes), trained.layers_end_at_answer)
    return model_files(
        StoredModel.of(manifest, blend, nodes, trained.encoder),
        graph.SerializeToString(),
        trained.fingerprints,
    )


def _plain(value: Any) -> Any:
    """As JSON can hold it; an object such as a random generator becomes its type's name."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value if isinstance(value, Label | None) else type(value).__name__


def _check_agreement(trained: Trained, found: np.ndarray, subject: str) -> None:
    expected = trained.answers
    allowed = _TOLERANCE if trained.classes else _TOLERANCE * expected.std() + 1e-5 * np.abs(expected) + 1e-30
    agrees = (np.abs(found - expected) <= allowed).all(axis=1)
    if not agrees.all():
        raise ModelError(
            f"{subject} disagrees with the estimator on {(~agrees).sum()} of {len(agrees)} rows, "
            f"by up to {np.abs(found - expected).max():.3g}, so nothing was written"
        )
