import gzip
import hashlib
import json
import os
import platform
import subprocess
import sys

import numpy as np
import sklearn

import training
from tests.support.commands import run_glasswood
from tests.support.models import PENGUINS_CSV, penguin_dtn

pytest_plugins = ["tests.support.s3"]

CSV = PENGUINS_CSV.read_bytes()


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def lineage(tmp_path):
    return json.loads(run_glasswood("inspect", tmp_path / "m", "--json").out)["lineage"]


def train(data, tmp_path, *flags):
    ran = run_glasswood(
        "train", data, "--target", "species", "--out", tmp_path / "m", "--model", "cart", *flags
    )
    assert ran.status == 0, ran.err
    return lineage(tmp_path)


def test_it_names_the_data_the_options_and_the_libraries(tmp_path):
    (valid := tmp_path / "valid.csv.gz").write_bytes(gzip.compress(CSV))
    found = train(
        PENGUINS_CSV,
        tmp_path,
        "--valid",
        valid,
        "--drop",
        "sex",
        "--set",
        "depth=2",
        "--no-promote",
        "--promote",
    )
    assert found == json.loads((tmp_path / "m/1/model.json").read_text())["lineage"]
    assert found["data"] == {"path": str(PENGUINS_CSV), "sha256": sha256(CSV), "rows": 344}
    assert found["valid"] == {"path": str(valid), "sha256": sha256(valid.read_bytes()), "rows": 344}
    assert found["options"] == {
        "target": "species",
        "model": "cart",
        "drop": ["sex"],
        "set": ["depth=2"],
        "promote": True,
    }
    versions = {
        "python": platform.python_version(),
        "numpy": np.__version__,
        "scikit-learn": sklearn.__version__,
    }
    assert versions.items() <= found["libraries"].items()
    assert f"344 rows, SHA-256 {sha256(CSV)}" in run_glasswood("inspect", tmp_path / "m").out


def test_a_url_loses_its_password_and_its_query(bucket, tmp_path):
    bucket.put("in.csv", CSV)
    url = bucket.url("in.csv").replace("s3://", "s3://testing:hunter2@" if bucket.query else "s3://")
    found = train(url, tmp_path, "--valid", url)
    assert found["data"] == {"path": f"s3://{bucket.name}/in.csv", "sha256": sha256(CSV), "rows": 344}
    manifest = (tmp_path / "m/1/model.json").read_text()
    assert "hunter2" not in manifest and "endpoint" not in manifest


def test_a_folder_has_the_digest_of_its_files_digests(tmp_path):
    (folder := tmp_path / os.fsdecode(b"caf\xe9" if sys.platform == "linux" else b"cafe")).mkdir()
    header, *lines = CSV.splitlines(keepends=True)
    parts = [b"".join([header, *lines[start::2]]) for start in range(2)]
    for number, part in zip((2, 10), parts, strict=True):
        (folder / f"{number}.csv").write_bytes(part)
    assert train(folder, tmp_path)["data"]["sha256"] == sha256(
        "".join(f"{sha256(part)}\n" for part in parts).encode()
    )


def test_standard_input_has_rows_and_no_digest(tmp_path):
    command = "glasswood", "train", "-", "--target", "species", "--model", "cart", "--out", tmp_path / "m"
    subprocess.run([sys.executable, "-m", *command], input=CSV, check=True, capture_output=True)
    assert lineage(tmp_path)["data"] == {"path": "-", "sha256": None, "rows": 344}


def test_export_has_rows_and_libraries(tmp_path):
    training.export(penguin_dtn(), tmp_path / "m")
    found = lineage(tmp_path)
    assert (found["command"], found["data"]["rows"], "torch" in found["libraries"]) == ("export", 344, True)
