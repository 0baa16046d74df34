"""Installs Glasswood as a stranger would, into a new venv outside the checkout, and uses it there.

    .venv/bin/python .ci/check_install.py                   a wheel, built from this tree by way of its sdist
    .venv/bin/python .ci/check_install.py git+file://$PWD   whatever pip finds at that URL

The venv, the home folder and the served models are read-only while Glasswood runs. Linux only.
"""

import csv
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = ("glasswood/", "service/", "training/")
PAGE = "service/http/page/files/"
PENGUINS = "models/penguins.csv"
# Root ignores permission bits unless it gives up its capabilities.
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
STARTED = time.monotonic()


def expect(holds: object, fact: str, evidence: object = "") -> None:
    if not holds:
        sys.exit(f"FAILED: {fact}\n{evidence}")
    print(f"{time.monotonic() - STARTED:4.0f} s  {fact}", flush=True)


def source_files() -> set[str]:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")
    return {name for name in names if (ROOT / name).is_file()}


def build_wheel(folder: Path) -> Path:
    """From a copy, since setuptools would reuse whatever an earlier build left in the checkout."""
    for name in (files := source_files()):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    built = subprocess.run([sys.executable, "-m", "build", folder], capture_output=True, text=True)
    expect(built.returncode == 0, "the sdist builds, and the wheel from it", built.stdout + built.stderr)
    (sdist,), (wheel,) = folder.glob("dist/*.tar.gz"), folder.glob("dist/*.whl")
    code = {name for name in files if name.startswith(PACKAGES)}

    with tarfile.open(sdist) as archive:
        held = {member.name.partition("/")[2] for member in archive if member.isfile()}
    odd = {name for name in held if ".egg-info/" not in name} ^ code
    odd ^= {"LICENSE", "MANIFEST.in", "PKG-INFO", "README.md", "pyproject.toml", "setup.cfg"}
    expect(not odd, "the sdist holds the packages, the licence and the README, and nothing else", odd)

    with zipfile.ZipFile(wheel) as archive:
        held = {name.split(".dist-info/")[-1] for name in archive.namelist()}
    odd = held ^ code
    odd ^= {"licenses/LICENSE", "METADATA", "RECORD", "WHEEL", "entry_points.txt", "top_level.txt"}
    expect(not odd, "the wheel holds the packages and the licence, and nothing else", odd)
    return wheel


class Stranger:
    """Has a venv, an empty home, a copy of the example models, and only `out` and `tmp` to write in."""

    def __init__(self, folder: Path, url: str) -> None:
        self.folder = folder
        self._url = url.replace("git+file:///", "git+file://localhost/")  # older pips insist on a host
        for name in ("home", "out", "tmp"):
            (folder / name).mkdir(parents=True)
        shutil.copytree(ROOT / "models", folder / "models")
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
        self._environment = {
            "PATH": f"{folder}/venv/bin:{os.defpath}",
            "HOME": f"{folder}/home",
            "TMPDIR": f"{folder}/tmp",
            "LANG": "C.UTF-8",
            "OMP_NUM_THREADS": "1",
        }

    def install(self, requirement: str) -> None:
        self.set_modes("u+w")
        pip = [self.folder / "venv/bin/pip", "install", "--quiet", "--no-compile"]
        pinned = ["--constraint", ROOT / "constraints.txt", f"{requirement} @ {self._url}"]
        expect(subprocess.run([*pip, *pinned], cwd=self.folder).returncode == 0, f"{requirement} installs")
        self.set_modes("a-w")
        package = next(self.folder.glob("venv/lib/*/site-packages/training")).relative_to(self.folder)
        for place in (package, "home", "models"):
            tried = self.run(f"touch {place}/probe")
            expect("Permission denied" in tried.stderr, f"{place} cannot be written", tried)

    def set_modes(self, change: str) -> None:
        subprocess.run(["chmod", "-R", change, "venv", "home", "models"], cwd=self.folder, check=True)

    def run(self, command: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [*UNPRIVILEGED, "sh", "-c", command],
            cwd=self.folder,
            env=self._environment,
            capture_output=True,
            text=True,
            timeout=600,
        )

    @contextmanager
    def serving(self) -> Iterator[str]:
        """The server's URL, on loopback."""
        log = self.folder / "out/serve.log"
        command = [*UNPRIVILEGED, "glasswood", "serve", "models", "--port", "0"]
        with (
            log.open("w") as output,
            subprocess.Popen(command, cwd=self.folder, env=self._environment, stderr=output) as server,
        ):
            try:
                deadline = time.monotonic() + 240
                while not (url := _ready_at(log)) and server.poll() is None and time.monotonic() < deadline:
                    time.sleep(0.1)
                expect(url, "serve starts", log.read_text())
                yield url
            finally:
                server.terminate()
        expect(server.returncode == 0, "serve stops cleanly", log.read_text())


def _ready_at(log: Path) -> str:
    for line in log.read_text().splitlines():
        with suppress(ValueError):
            if (entry := json.loads(line))["event"] == "ready":
                return entry["url"]
    return ""


def fetch(url: str, body: object = None) -> bytes:
    data = None if body is None else json.dumps(body).encode()
    with build_opener(ProxyHandler({})).open(url, data, timeout=120) as response:
        return response.read()


def check_serving(user: Stranger) -> None:
    with (ROOT / PENGUINS).open() as file:
        row = next(csv.DictReader(file))
    with user.serving() as url:
        for model in ("penguins", "penguins-fao"):
            request = {"model": model, "rows": [row], "explain": ["layers", "path", "contributions"]}
            (answer,) = json.loads(fetch(f"{url}/predict", request))["predictions"]
            is_whole = all(answer[kind] for kind in request["explain"])
            expect(answer["label"] == row["species"] and is_whole, f"{model} answers and explains", answer)
        assets = [name.removeprefix(PAGE) for name in source_files() if name.startswith(PAGE)]
        routes = {name: "/" if name == "index.html" else f"/page/files/{name}" for name in assets}
        odd = [name for name in assets if fetch(url + routes[name]) != (ROOT / PAGE / name).read_bytes()]
        expect(assets and not odd, f"the page is served, with its {len(assets)} files", odd)
        expect(b"swagger" in fetch(f"{url}/docs"), "/docs is served")


def check_scoring(user: Stranger, model: str) -> None:
    ran = user.run(f"glasswood score {model} {PENGUINS} --out - --keep species --explain contributions")
    rows = list(csv.DictReader(ran.stdout.splitlines()))
    right = sum(row["prediction"] == row["species"] for row in rows)
    expect(ran.returncode == 0 and len(rows) == 344 and right > 310, f"{model} scores a file", ran.stderr)


def check_plain(user: Stranger) -> None:
    for library in ("torch", "sklearn"):
        tried = user.run(f"python -c 'import {library}'")
        expect(f"No module named '{library}'" in tried.stderr, f"{library} is absent", tried)
    check_serving(user)
    check_scoring(user, "models/penguins")
    ran = user.run("glasswood --help")
    expect(ran.returncode == 0 and "train" in ran.stdout, "--help lists the commands", ran)
    ran = user.run(f"glasswood train {PENGUINS} --target species --out out/none")
    is_sentence = ran.returncode == 2 and "Traceback" not in ran.stderr
    expect(is_sentence and "[train]" in ran.stderr, "train names the extra that it lacks", ran)


def check_training(user: Stranger) -> None:
    for model, flags in (("dtn-s", "--set members=1 --set width=8"), ("fao", "--report out/report.html")):
        ran = user.run(
            f"glasswood train {PENGUINS} --target species --out out/{model} --model {model} {flags}"
        )
        expect(ran.returncode == 0, f"{model} trains", ran.stdout + ran.stderr)
        check_scoring(user, f"out/{model}")
    expect("<svg" in (user.folder / "out/report.html").read_text(), "the report is written")


def main(url: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        user = Stranger(Path(scratch, "user"), url or build_wheel(Path(scratch, "source")).as_uri())
        try:
            user.install("glasswood")
            check_plain(user)
            user.install("glasswood[train]")
            check_training(user)
        finally:
            user.set_modes("u+w")


if __name__ == "__main__":
    main(*sys.argv[1:])
