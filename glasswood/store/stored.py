"""One version of a model, to and from its files."""

import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from glasswood.columns.encoder import Encoder
from glasswood.columns.kinds import CategoryColumn, Column, DateColumn, NumberColumn, features_of
from glasswood.errors import ModelError, quoted
from glasswood.model.blend import Blend
from glasswood.model.forest import Forest
from glasswood.model.frozen import FrozenModel
from glasswood.model.head import Head
from glasswood.model.monotone import check_monotone
from glasswood.model.network import Network
from glasswood.model.part import Part
from glasswood.model.profiles import NodeProfiles
from glasswood.store.encodings import ENCODINGS_FILE, check_encodings, dump_encodings, load_encodings
from glasswood.store.fingerprints import FINGERPRINTS_FILE, Fingerprints, dump_fingerprints, load_fingerprints
from glasswood.store.manifest import FORMAT_VERSION, Manifest
from glasswood.store.networks import dump_networks, load_networks
from glasswood.store.nodes import NODES_FILE, dump_nodes, load_nodes
from glasswood.store.paths import Folder, file_size, listing_once
from glasswood.store.trees.reader import load_forests
from glasswood.store.trees.writer import dump_forests
from glasswood.store.versioned import decode_versioned
from glasswood.store.versions import MANIFEST_FILE

GRAPH_FILE = "model.onnx"
_MOST_MANIFEST_BYTES = 256_000_000
_MOST_FILE_BYTES = 2_000_000_000


class _Format(NamedTuple):
    """The one file that holds all of a model's parts of a kind."""

    kind: str
    file: str
    dump: Callable[[Sequence[Any], Sequence[Column]], bytes]
    load: Callable[[bytes, Sequence[Column], int], Sequence[Part]]
    """Given the number of outputs. It checks all that a back end relies on."""


_FORMATS = (
    _Format(Network.kind, "network.npz", dump_networks, load_networks),
    _Format(Forest.kind, "trees.json", dump_forests, load_forests),
)


@dataclass(frozen=True, eq=False)
class StoredModel(FrozenModel):
    manifest: Manifest
    encoder: Encoder

    @classmethod
    def of(
        cls, manifest: Manifest, blend: Blend, nodes: NodeProfiles, encoder: Encoder | None = None
    ) -> "StoredModel":
        head = head_of(manifest, blend)
        encoder = encoder or Encoder(manifest.columns, ())
        return cls(encoder.features, blend, head, manifest.profiles, nodes, manifest, encoder)


def head_of(manifest: Manifest, blend: Blend) -> Head:
    rule = manifest.positive, manifest.threshold
    return Head(blend.links, len(manifest.classes), manifest.calibrator, *rule, manifest.exposure_place)


def model_files(
    model: StoredModel, portable_graph: bytes, fingerprints: Fingerprints | None = None
) -> dict[str, bytes]:
    files = {NODES_FILE: dump_nodes(model.nodes), GRAPH_FILE: portable_graph}
    if fingerprints is not None:
        files[FINGERPRINTS_FILE] = dump_fingerprints(fingerprints)
    if model.encoder.learned:
        files[ENCODINGS_FILE] = dump_encodings(model.encoder)
    for form in _FORMATS:
        if parts := [part for part in model.blend.parts if part.kind == form.kind]:
            files[form.file] = form.dump(parts, model.manifest.columns)
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in sorted(files.items())}
    manifest = msgspec.json.encode(msgspec.structs.replace(model.manifest, checksums=checksums))
    return files | {MANIFEST_FILE: msgspec.json.format(manifest, indent=1) + b"\n"}


@listing_once()
def read_model(folder: Folder) -> StoredModel:
    """Read and check one version's folder. The graph in it is checksummed but never run."""
    try:
        manifest, files = read_manifest(folder), {}
        for name in _file_names(manifest):
            with _naming(name):
                files[name] = _read(folder / name, _MOST_FILE_BYTES)
        return parse_model(manifest, files)
    except ModelError as error:
        raise type(error)(f"cannot load the model in {folder}: {error}") from None


def read_manifest(folder: Folder) -> Manifest:
    with _naming(MANIFEST_FILE):
        return parse_manifest(_read(folder / MANIFEST_FILE, _MOST_MANIFEST_BYTES))


def read_fingerprints(folder: Folder, manifest: Manifest) -> Fingerprints | None:
    """None if the version has none. No answer needs them, so their owner may have removed the file."""
    if FINGERPRINTS_FILE not in manifest.checksums or not (folder / FINGERPRINTS_FILE).exists():
        return None
    with _naming(FINGERPRINTS_FILE):
        content = _read(folder / FINGERPRINTS_FILE, _MOST_FILE_BYTES)
        _check_sum(manifest, FINGERPRINTS_FILE, content)
        return load_fingerprints(content)


def parse_manifest(content: bytes) -> Manifest:
    manifest = decode_versioned(content, Manifest, FORMAT_VERSION)
    _check_manifest(manifest)
    return manifest


def parse_model(manifest: Manifest, files: dict[str, bytes]) -> StoredModel:
    for name in _file_names(manifest):
        _check_sum(manifest, name, files[name])
    by_kind: dict[str, Iterator[Part]] = {}
    for form in _FORMATS:
        if count := sum(entry.kind == form.kind for entry in manifest.parts):
            with _naming(form.file):
                parts = form.load(files[form.file], manifest.columns, manifest.n_outputs)
                if len(parts) != count:
                    raise ModelError(f"it holds {len(parts)} parts, and {MANIFEST_FILE} lists {count}")
            by_kind[form.kind] = iter(parts)
    blend = Blend(
        tuple(entry.weight for entry in manifest.parts),
        tuple(next(by_kind[entry.kind]) for entry in manifest.parts),
    )
    check_monotone(features_of(manifest.columns), blend, manifest.directions)
    with _naming(NODES_FILE):
        nodes = load_nodes(files[NODES_FILE], manifest, blend)
    with _naming(ENCODINGS_FILE):
        encoder = load_encodings(files[ENCODINGS_FILE], manifest.columns) if _encodes(manifest) else None
    return StoredModel.of(manifest, blend, nodes, encoder)


def _check_sum(manifest: Manifest, name: str, content: bytes) -> None:
    if hashlib.sha256(content).hexdigest() != manifest.checksums.get(name):
        raise ModelError(f"{name}: it does not match its checksum, so it is damaged or half copied")


def _encodes(manifest: Manifest) -> bool:
    return any(column.encodings for column in manifest.columns)


def _file_names(manifest: Manifest) -> list[str]:
    kinds = {entry.kind for entry in manifest.parts}
    names = [*(form.file for form in _FORMATS if form.kind in kinds), NODES_FILE, GRAPH_FILE]
    return names + [ENCODINGS_FILE] * _encodes(manifest)


def _read(path: Folder, most_bytes: int) -> bytes:
    try:
        if not path.is_file():
            raise ModelError("it is missing")
        if file_size(path) > most_bytes:
            raise ModelError(f"it is over {most_bytes // 1_000_000} MB")
        return path.read_bytes()
    except OSError as error:
        raise ModelError(f"it cannot be read ({error.strerror})") from None


@contextmanager
def _naming(file: str) -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise type(error)(str(error) if str(error).startswith(file) else f"{file}: {error}") from None


def _entries(column: Column) -> tuple[str, ...]:
    if isinstance(column, CategoryColumn):
        return column.categories + column.rare
    return column.fields if isinstance(column, DateColumn) else ()


def _check_manifest(manifest: Manifest) -> None:
    """What the schema cannot say: that the fields agree with each other."""
    check_encodings(manifest.columns)
    n_classes, features = len(manifest.classes), features_of(manifest.columns)
    names = [column.name for column in manifest.columns]
    calibrator, profiles = manifest.calibrator, manifest.profiles
    rules = {
        "a classification needs two or more classes, and a regression none": (
            n_classes >= 2 if manifest.task == "classification" else n_classes == 0
        ),
        "the classes must differ": len(set(manifest.classes)) == n_classes,
        "the columns' names must differ": len(set(names)) == len(names),
        "a column's categories, or a date's fields, must differ": all(
            len(set(entries)) == len(entries) for entries in map(_entries, manifest.columns)
        ),
        "two classes, and only two, need `positive_index` and `threshold`": (
            manifest.positive in (0, 1) and manifest.threshold is not None
            if n_classes == 2
            else manifest.positive is None and manifest.threshold is None
        ),
        "the parts' weights must sum to 1": math.isclose(
            sum(entry.weight for entry in manifest.parts), 1, abs_tol=1e-6
        ),
        "the calibrator needs a bias for each class": calibrator is None
        or 0 < len(calibrator.bias) == n_classes,
        "only a regression has `variance_power`, `exposure` or `intervals`": not n_classes
        or not (manifest.variance_power or manifest.exposure is not None or manifest.intervals),
        "`variance_power` must be 0, or from 1 to 2": not 0 < manifest.variance_power < 1,
        "`exposure` must name a column of numbers with no offset": manifest.exposure is None
        or any(
            isinstance(column, NumberColumn) and (column.name, column.offset) == (manifest.exposure, 0)
            for column in manifest.columns
        ),
        "`intervals` must read only the columns' features": manifest.intervals is None
        or manifest.intervals.fits(manifest.columns),
        "no column can be both `increasing` and `decreasing`": set(manifest.increasing).isdisjoint(
            manifest.decreasing
        ),
        "each feature needs a profile": len(profiles.features) == len(features),
        "the target's profile needs a number for each output": len(profiles.target) == manifest.n_outputs,
    }
    for rule, holds in rules.items():
        if not holds:
            raise ModelError(rule)
    for feature, profile in zip(features, profiles.features, strict=True):
        n_frequencies = 0 if feature.categories is None else len(feature.categories) + 1
        in_order = list(profile.quantiles) == sorted(profile.quantiles)
        sizes_fit = len(profile.frequencies) == n_frequencies and len(profile.below) == len(profile.quantiles)
        if not (in_order and sizes_fit):
            raise ModelError(f"the profile of {quoted(feature.name)} does not fit its column")
