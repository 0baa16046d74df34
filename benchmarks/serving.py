"""Glasswood beside MLServer with LightGBM, over HTTP on loopback: python -m benchmarks.serving DATA"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks.load import Server, free_port, run_wrk, started
from benchmarks.tables import RESULTS, Split, load_split

KEPT = RESULTS / "serving"
# With httptools, which it does not ask for, its uvicorn parses faster.
MLSERVER_PACKAGES = ("mlserver==1.7.1", "mlserver-lightgbm==1.7.1", "lightgbm==4.7.0", "httptools")


@dataclass(frozen=True)
class Load:
    rows: int
    connections: int
    explain: tuple[str, ...]

    def __str__(self) -> str:
        rows = "1 row" if self.rows == 1 else f"{self.rows:,} rows"
        connections = f"{self.connections} connection{'s' * (self.connections > 1)}"
        return f"{rows}, {connections}, {'`layers`' if self.explain else 'no explanation'}"


LOADS = (Load(1, 64, ("layers",)), Load(1, 1, ("layers",)), Load(1000, 1, ()), Load(1000, 1, ("layers",)))


@dataclass(frozen=True)
class Contender:
    name: str
    server: Server
    path: str
    body: Callable[[np.ndarray, tuple[str, ...]], dict[str, Any]]
    labels: Callable[[Any], list[Any]]
    """From its answer."""
    explains: bool


@contextmanager
def glasswood_server(letter: Split, model: Path | None, device: str, folder: Path) -> Iterator[Contender]:
    model, port = model or trained_forest(letter), free_port()
    command = [
        sys.executable,
        "-m",
        "glasswood",
        "serve",
        model.absolute(),
        "--port",
        port,
        "--device",
        device,
    ]

    def body(rows: np.ndarray, explain: tuple[str, ...]) -> dict[str, Any]:
        return {
            "rows": [dict(zip(letter.test, row, strict=True)) for row in rows.tolist()],
            "explain": explain,
        }

    def labels(answer: Any) -> list[Any]:
        return [prediction["label"] for prediction in answer["predictions"]]

    with started(command, port, "/readyz", folder, {"PYTHONPATH": str(Path(__file__).parents[1])}) as server:
        yield Contender("Glasswood", server, "/predict", body, labels, explains=True)


def trained_forest(letter: Split) -> Path:
    folder = KEPT / "letter"
    if not folder.exists():
        import training
        from benchmarks.forest_speed import SMALL_LETTER_FOREST

        training.export(
            training.FAOClassifier(**SMALL_LETTER_FOREST).fit(letter.train, letter.train_target), folder
        )
    return folder


@contextmanager
def mlserver(letter: Split, venv: Path, one_thread: bool, folder: Path) -> Iterator[Contender]:
    """In its fastest setting: no worker processes, batching, logging, metrics or compression."""
    port, booster = free_port(), trained_booster(letter)
    settings = {"host": "127.0.0.1", "http_port": port, "grpc_port": free_port(), "parallel_workers": 0}
    settings |= {"debug": False, "metrics_endpoint": None, "gzip_enabled": False}
    model = {"name": "letter", "implementation": "mlserver_lightgbm.LightGBMModel", "max_batch_size": 0}
    folder = Path(tempfile.mkdtemp(dir=folder))
    (folder / "settings.json").write_text(json.dumps(settings))
    (folder / "model-settings.json").write_text(json.dumps(model | {"parameters": {"uri": str(booster)}}))
    classes = np.unique(letter.train_target)

    def body(rows: np.ndarray, _explain: tuple[str, ...]) -> dict[str, Any]:
        return {
            "inputs": [
                {"name": "rows", "shape": rows.shape, "datatype": "FP32", "data": rows.ravel().tolist()}
            ]
        }

    def labels(answer: Any) -> list[Any]:
        return classes[np.reshape(answer["outputs"][0]["data"], (-1, len(classes))).argmax(axis=1)].tolist()

    name = f"MLServer, {'one thread' if one_thread else 'all cores'}"
    variables = {"OTEL_SDK_DISABLED": "true"} | ({"OMP_NUM_THREADS": "1"} if one_thread else {})
    with started(
        [venv / "bin/mlserver", "start", folder], port, "/v2/models/letter/ready", folder, variables
    ) as server:
        yield Contender(name, server, "/v2/models/letter/infer", body, labels, explains=False)


def trained_booster(letter: Split) -> Path:
    path = KEPT / "letter.bst"
    if not path.exists():
        from lightgbm import LGBMClassifier

        KEPT.mkdir(parents=True, exist_ok=True)
        LGBMClassifier(n_jobs=1, verbose=-1).fit(letter.train, letter.train_target).booster_.save_model(path)
    return path


def installed_mlserver(venv: Path) -> Path:
    if not (venv / "bin/mlserver").exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([venv / "bin/pip", "install", "--quiet", *MLSERVER_PACKAGES], check=True)
    return venv.absolute()


def measure(
    contenders: list[Contender], rows: np.ndarray, options: argparse.Namespace, folder: Path
) -> dict[tuple[Load, str], dict[str, float]]:
    """Medians over the rounds. The servers take turns, so that a slow spell falls on them all."""
    runs = defaultdict(list)
    for _ in range(options.rounds):
        latest = {}
        for load in LOADS:
            for one in contenders:
                same = one.name, load.rows, load.connections, one.explains and load.explain
                if same not in latest:
                    bodies = [one.body(some, load.explain) for some in np.split(rows, len(rows) // load.rows)]
                    latest[same] = run_wrk(
                        options.wrk, one.server, one.path, bodies, load.connections, options.seconds, folder
                    )
                runs[load, one.name].append(latest[same])
    return {key: {fact: median(run[fact] for run in own) for fact in own[0]} for key, own in runs.items()}


def print_loads(results: dict[tuple[Load, str], dict[str, float]]) -> None:
    print("| load | server | rows a second | p50, ms | p99, ms | CPU a request, ms | to the best MLServer |")
    print("| --- | --- | ---: | ---: | ---: | ---: | --- |")
    for (load, name), own in results.items():
        peers = [facts for (its, peer), facts in results.items() if its == load and peer != name]
        ratios = ""
        if name == "Glasswood" and peers:
            ratios = f"{own['rate'] / max(peer['rate'] for peer in peers):.1f} × the rate; " + ", ".join(
                f"{own[fact] / min(peer[fact] for peer in peers):.2f} × the {fact}" for fact in ("p50", "p99")
            )
        times = " | ".join(f"{own[fact]:.2f}" for fact in ("p50", "p99", "cpu"))
        print(f"| {load} | {name} | {own['rate'] * load.rows:,.0f} | {times} | {ratios} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--device", choices=["cpu", "cuda", "auto"], default="cpu")
    parser.add_argument("--alone", action="store_true", help="without MLServer")
    parser.add_argument("--model", type=Path, help="a model of letter to serve, in place of the usual forest")
    parser.add_argument("--wrk", default="wrk", help="the wrk program")
    parser.add_argument(
        "--venv", type=Path, default=KEPT / "mlserver", help="MLServer's; made if it is not there"
    )
    parser.add_argument("--seconds", type=int, default=4, help="of each run")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if not shutil.which(options.wrk):
        raise SystemExit(f"there is no program {options.wrk}; install wrk, or give its path in --wrk")
    letter = load_split(options.data, "letter")
    rows = letter.test.to_numpy()

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        contenders = [stack.enter_context(glasswood_server(letter, options.model, options.device, folder))]
        for one_thread in () if options.alone else (True, False):
            contenders.append(
                stack.enter_context(mlserver(letter, installed_mlserver(options.venv), one_thread, folder))
            )
        print_loads(measure(contenders, rows, options, folder))
        print("\n| server | accuracy over HTTP | ready after, s | memory after the loads, MB |")
        print("| --- | ---: | ---: | ---: |")
        for one in contenders:
            megabytes = one.server.megabytes()
            labels = one.labels(one.server.post(one.path, one.body(rows, ())))
            accuracy = np.mean(np.array(labels) == letter.test_target)
            print(f"| {one.name} | {accuracy:.2%} | {one.server.ready_seconds:.1f} | {megabytes:.0f} |")


if __name__ == "__main__":
    main()
