import hashlib
import io
import json
import os
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import numpy as np
import pytest

import glasswood
from glasswood.store import versions
from glasswood.store.schema import model_schema
from tests.support.families import FAMILIES, saved_family
from tests.support.models import ROOT, penguin_dtn, penguins
from training import export

SCHEMA = json.loads((ROOT / "glasswood" / "schemas" / "model.schema.json").read_text())


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    return export(penguin_dtn(), tmp_path_factory.mktemp("model"))


@pytest.fixture
def version(pristine, tmp_path):
    return shutil.copytree(pristine.parent, tmp_path / "model") / "1"


def edit_manifest(version, change):
    manifest = json.loads((version / "model.json").read_text())
    change(manifest)
    (version / "model.json").write_text(json.dumps(manifest))


def test_the_published_schema_is_current():
    assert json.loads(json.dumps(model_schema())) == SCHEMA, "run `make schemas`"


@pytest.mark.parametrize("name", FAMILIES)
def test_model_json_follows_the_schema(name, tmp_path):
    manifest = json.loads((saved_family(name, tmp_path).folder / "1" / "model.json").read_text())
    jsonschema.validate(manifest, SCHEMA)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(manifest | {"task": "ranking"}, SCHEMA)


def test_a_number_is_never_used_again_and_promotion_is_optional(version):
    folder = version.parent
    shutil.rmtree(export(penguin_dtn(), folder, promote=False))
    assert export(penguin_dtn(), folder, promote=False).name == "3"
    assert (glasswood.load(folder).version, glasswood.load(folder, version=3).version) == (1, 3)
    assert glasswood.load(folder / "3").name == "model"


def test_writers_at_once_each_get_their_own_version(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        numbers = list(pool.map(lambda n: versions.add_version(tmp_path, {"a": b"%d" % n}), range(24)))
    assert [(tmp_path / str(number) / "a").read_bytes() for number in numbers] == [
        b"%d" % n for n in range(24)
    ]


def test_permissions_follow_the_umask(tmp_path):
    before = os.umask(0o027)
    try:
        export(penguin_dtn(), tmp_path / "model")
    finally:
        os.umask(before)
    modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in tmp_path.rglob("*")}
    assert modes == {(True, 0o750), (False, 0o640)}


def test_a_full_disk_leaves_nothing(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(glasswood.ModelError, match="No space left"):
        export(penguin_dtn(), tmp_path / "new" / "model")
    assert not list(tmp_path.iterdir())


def test_export_refuses_a_graph_that_disagrees(tmp_path, monkeypatch):
    monkeypatch.setattr("glasswood.backends.onnx.networks.SPHERICAL_FLOOR", 0.5)
    with pytest.raises(glasswood.ModelError, match="disagrees with the estimator"):
        export(penguin_dtn(), tmp_path / "model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["model.json", "network.npz", "nodes.npz", "model.onnx"])
@pytest.mark.parametrize("damage", [lambda p: p.unlink(), lambda p: p.write_bytes(p.read_bytes()[:-40])])
def test_a_damaged_file_is_named(version, name, damage):
    damage(version / name)
    with pytest.raises(glasswood.ModelError, match=name):
        glasswood.load(version.parent)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.update(format_version=3, columns="new"), "format version 3"),
        (lambda m: m.update(classes=["a", "b", "a"]), "classes must differ"),
        (lambda m: m["parts"][0].update(weight=0.5), "sum to 1"),
        (lambda m: m["columns"].pop(), "needs a profile"),
        (lambda m: m.update(threshold=0.5), "only two"),
        (lambda m: m["columns"][0]["rare"].append("Dream"), "categories.*must differ"),
        (lambda m: m["columns"][1].update(ofset=3), "unknown field `ofset`"),
        (lambda m: m.update(calibrater=m.pop("calibrator")), "missing required field `calibrator`"),
    ],
)
def test_a_manifest_that_contradicts_itself_is_refused(version, change, message):
    edit_manifest(version, change)
    with pytest.raises(glasswood.ModelError, match=message):
        glasswood.load(version)


def test_notes_that_a_later_release_adds_are_skipped(version):
    edit_manifest(version, lambda m: (m.update(owner="risk"), m["training"].update(seconds=3)))
    assert len(glasswood.load(version).predict(penguins()[0])) == 344


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("0.1.weights", lambda a: a * np.nan, "not finite"),
        ("0.1.weights", lambda a: a[..., 1:], "should be float32"),
        ("0.1.weights", lambda a: a * np.float32(1e20), "beyond what float32"),
        ("0.1.targets", lambda a: a + 100_000, "bad index"),
        ("0.1.bias", lambda a: a.astype(object), "not a readable"),
    ],
)
def test_bad_arrays_are_refused_even_with_a_right_checksum(version, name, change, message):
    arrays, file = dict(np.load(version / "network.npz")), io.BytesIO()
    np.savez(file, **arrays | {name: change(arrays[name])})
    (version / "network.npz").write_bytes(file.getvalue())
    edit_manifest(
        version, lambda m: m["checksums"].update({"network.npz": hashlib.sha256(file.getvalue()).hexdigest()})
    )
    with pytest.raises(glasswood.ModelError, match=f"network.npz: .*{message}"):
        glasswood.load(version)


@pytest.mark.parametrize(
    ("content", "message"), [(b"../x", "version number"), (b"9", "no version 9"), (b"", "holds ''")]
)
def test_a_wrong_current_is_named(version, content, message):
    (version.parent / "current").write_bytes(content)
    with pytest.raises(glasswood.ModelError, match=message):
        glasswood.load(version.parent)


def test_current_may_be_saved_by_a_windows_editor(version):
    (version.parent / "current").write_bytes(b"\xef\xbb\xbf1\r\n")
    assert glasswood.load(version.parent).version == 1
