"""Whatever is done to a version's files, with the checksums put right, it is refused or it works."""

import hashlib
import io
import json
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import glasswood
from glasswood.cli.inspect import inspect
from glasswood.describe import example_row
from tests.release.releases import releases
from tests.support.mutations import mutate_json, mutated_array, mutated_bytes

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:glasswood")

RANDOMS = st.integers(0, 2**64).map(Random)
ROUND = settings(max_examples=80)
VERSIONS = [
    {path.name: path.read_bytes() for path in sorted(version.iterdir())}
    for version in sorted(releases()[-1].glob("models/*/1"))
]
"""The newest release has a model of every kind."""
ARCHIVES = sorted({name for files in VERSIONS for name in files if name.endswith(".npz")})


def holder_of(name, random):
    return random.choice([files for files in VERSIONS if name in files])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged")


def damaged_json(content, random, spared=()):
    if random.random() < 0.1:
        return mutated_bytes(content, random, [b"[", b"{", b'"', b"-", b"e9", b"NaN", b"\\ud800", b"\xff"])
    document = json.loads(content)
    mutate_json(document, random, spared)
    return json.dumps(document).encode()


def damaged_npz(content, random):
    if random.random() < 0.1:
        return mutated_bytes(content, random)
    arrays, file = dict(np.load(io.BytesIO(content))), io.BytesIO()
    name = random.choice([*arrays, *["index"] * (len(arrays) // 2)])
    if name == "index":
        arrays[name] = np.frombuffer(damaged_json(arrays[name].tobytes(), random), np.uint8)
    elif random.random() < 0.05:
        del arrays[name]
    else:
        arrays[name] = mutated_array(arrays[name], random)
    np.savez(file, **arrays)
    return file.getvalue()


def check(folder, files, name, content):
    manifest = json.loads(files["model.json"])
    manifest["checksums"][name] = hashlib.sha256(content).hexdigest()
    for file, written in (files | {"model.json": json.dumps(manifest).encode()} | {name: content}).items():
        (folder / file).write_bytes(written)
    try:
        model = glasswood.load(folder, device="cpu")
    except glasswood.ModelError:
        return
    check_answers(model)
    for layer, as_json in [(None, False), (None, True), (1, False), (1, True)]:
        inspect.callback(folder, layer, (), as_json)


def check_answers(model):
    usual = example_row(model.stored)
    numbers = [column.name for column in model.manifest.columns if column.__struct_config__.tag == "number"]
    rows = [usual, dict.fromkeys(usual), *(usual | dict.fromkeys(numbers, far) for far in (3e38, -3e38))]
    if (
        exposure := model.manifest.exposure
    ):  # which may not be missing, nor so large that the answer overflows
        rows = [row | {exposure: 1} for row in rows]
    kinds = ["layers", "path", "contributions"]
    level = 0.9 if model.manifest.intervals else None
    result = model.predict(rows, explain=kinds, top_nodes=0, reference=rows[:1], effort=2, interval=level)
    assert level is None or (result.lower <= result.upper).all()
    for array in (result.answer, result.layers.estimate, result.contributions.values):
        assert np.isfinite(array).all()
    for shares in [layer.membership for layer in result.layers] + [result.answer] * bool(model.classes):
        np.testing.assert_allclose(shares.sum(axis=1), 1, atol=1e-3)
    warnings = [warning for found in result.warnings.values() for warning in found]
    assert {warning.column for warning in warnings} <= set(model.columns)
    assert np.isfinite(
        [mark.shift for node in model.nodes(len(result.layers)) for mark in node.columns]
    ).all()


@ROUND
@given(RANDOMS)
def test_any_model_json_is_refused_or_works(folder, random):
    files = random.choice(VERSIONS)
    check(folder, files, "model.json", damaged_json(files["model.json"], random, ["settings", "checksums"]))


@ROUND
@given(RANDOMS)
def test_any_trees_json_is_refused_or_works(folder, random):
    files = holder_of("trees.json", random)
    check(folder, files, "trees.json", damaged_json(files["trees.json"], random))


@ROUND
@given(RANDOMS)
def test_any_npz_file_is_refused_or_works(folder, random):
    files = holder_of(name := random.choice(ARCHIVES), random)
    check(folder, files, name, damaged_npz(files[name], random))
