"""The default models beside MLServer with LightGBM, over HTTP on loopback.

python -m benchmarks.serving DATA
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
from sklearn.metrics import roc_auc_score

from benchmarks.defaults import business_split, default_model
from benchmarks.load import JSON, Server, free_port, run_wrk, started
from benchmarks.tables import RESULTS, Split

ARROW = "application/vnd.apache.arrow.stream"
# With httptools, which it does not ask for, its uvicorn parses faster.
MLSERVER_PACKAGES = ("mlserver==1.7.1", "mlserver-lightgbm==1.7.1", "lightgbm==4.7.0", "httptools")
BULK_ROWS = 1000, 10_000
FORMS = "JSON", "Arrow"
_DISTINCT_ROWS = 200

Facts = dict[str, float]


@dataclass(frozen=True)
class Load:
    rows: int
    connections: int
    form: str = "JSON"
    layers: bool = False

    def __str__(self) -> str:
        rows = "1 row" if self.rows == 1 else f"{self.rows:,} rows as {self.form}"
        connections = f", {self.connections} connections" if self.connections > 1 else ""
        return f"{rows}{connections}{', `layers`' * self.layers}"


BUSY = Load(1, 64, layers=True)
LOADS = (
    BUSY,
    Load(1, 1, layers=True),
    *(Load(rows, 1, form, layers) for rows in BULK_ROWS for form in FORMS for layers in (False, True)),
)


@dataclass(eq=False)
class Contender:
    server: Server
    request: Callable[[pd.DataFrame, Load], tuple[str, bytes, str]]
    """The path, the body and its media type."""
    risks: Callable[[Any], list[float]]
    """From its JSON answer, the second class's probability for each row."""

    stage_seconds: Callable[[], Facts] = dict
    """The time that it has spent in each stage so far, if it tells."""
    _drawn: dict[Load, list[tuple[str, bytes, str]]] = field(default_factory=dict)

    def run(self, rows: pd.DataFrame, load: Load, options: argparse.Namespace, folder: Path) -> Facts:
        if load not in self._drawn:
            draws = range(_DISTINCT_ROWS // load.rows or 2)
            drawn = (rows.sample(load.rows, replace=True, random_state=draw) for draw in draws)
            self._drawn[load] = [self.request(some, load) for some in drawn]
            self.server.post(*self._drawn[load][0])  # the first Arrow request imports Arrow
        (path, *_), bodies, (media_type, *_) = zip(*self._drawn[load], strict=True)
        before = self.stage_seconds()
        facts = run_wrk(
            options.wrk, self.server, path, bodies, load.connections, options.seconds, folder, media_type
        )
        spent = {stage: seconds - before.get(stage, 0) for stage, seconds in self.stage_seconds().items()}
        return facts | {stage: seconds / options.seconds for stage, seconds in spent.items()}


@contextmanager
def glasswood_server(model: Path, folder: Path, *flags: object) -> Iterator[Contender]:
    port = free_port()
    command = [sys.executable, "-m", "glasswood", "serve", model.absolute(), "--port", port, *flags]

    def request(rows: pd.DataFrame, load: Load) -> tuple[str, bytes, str]:
        explain = ["layers"] * load.layers
        if load.form == "JSON":
            body = f'{{"rows":{rows.to_json(orient="records")},"explain":{json.dumps(explain)}}}'
            return "/predict", body.encode(), JSON
        table, stream = pa.Table.from_pandas(rows, preserve_index=False), pa.BufferOutputStream()
        with pa.ipc.new_stream(stream, table.schema) as writer:
            writer.write_table(table)
        return f"/predict?explain={','.join(explain)}", stream.getvalue().to_pybytes(), ARROW

    def risks(answer: Any) -> list[float]:
        return [prediction["probabilities"][1] for prediction in answer["predictions"]]

    def stage_seconds() -> Facts:
        found = re.findall(r'stage_seconds_sum\{.*stage="(\w+)"\} (.+)', server.get("/metrics").decode())
        return {stage: float(seconds) for stage, seconds in found}

    with started(command, port, "/readyz", folder, {"PYTHONPATH": str(Path(__file__).parents[1])}) as server:
        yield Contender(server, request, risks, stage_seconds)


@contextmanager
def mlserver(split: Split, venv: Path, one_thread: bool, folder: Path) -> Iterator[Contender]:
    """In its fastest setting: no worker processes, batching, logging, metrics or compression.

    Its runtime reads no text, so the client turns categories into codes, and that is not timed.
    """
    from lightgbm import LGBMClassifier

    texts = split.train.select_dtypes(exclude="number")
    categories = {name: pd.Index(texts[name].dropna().unique()) for name in texts}

    def coded(rows: pd.DataFrame) -> np.ndarray:
        codes = {name: known.get_indexer(rows[name]) for name, known in categories.items()}
        return rows.assign(**codes).to_numpy(float, na_value=-1)  # its JSON has no missing number

    port, folder = free_port(), Path(tempfile.mkdtemp(dir=folder))
    places = split.train.columns.get_indexer(list(categories)).tolist()
    fitted = LGBMClassifier(n_jobs=1, verbose=-1).fit(
        coded(split.train), split.train_target, categorical_feature=places
    )
    fitted.booster_.save_model(folder / "model.bst")
    settings = {"host": "127.0.0.1", "http_port": port, "grpc_port": free_port(), "parallel_workers": 0}
    settings |= {"debug": False, "metrics_endpoint": None, "gzip_enabled": False}
    model = {"name": "peer", "implementation": "mlserver_lightgbm.LightGBMModel", "max_batch_size": 0}
    (folder / "settings.json").write_text(json.dumps(settings))
    (folder / "model-settings.json").write_text(json.dumps(model | {"parameters": {"uri": "model.bst"}}))

    def request(rows: pd.DataFrame, _load: Load) -> tuple[str, bytes, str]:
        cells = [int(cell) if cell.is_integer() else cell for cell in coded(rows).ravel().tolist()]
        tensor = {"name": "rows", "shape": rows.shape, "datatype": "FP32", "data": cells}
        return "/v2/models/peer/infer", json.dumps({"inputs": [tensor]}, separators=(",", ":")).encode(), JSON

    threads = 1 if one_thread else psutil.cpu_count()
    variables = {"OTEL_SDK_DISABLED": "true", "OMP_NUM_THREADS": str(threads)}
    command = [venv / "bin/mlserver", "start", folder]
    with started(command, port, "/v2/models/peer/ready", folder, variables) as server:
        yield Contender(server, request, lambda answer: answer["outputs"][0]["data"])


def installed_mlserver(venv: Path) -> Path:
    if not (venv / "bin/mlserver").exists():
        # The pip that comes with Python 3.11 finds no set of versions for MLServer.
        subprocess.run([sys.executable, "-m", "venv", "--upgrade-deps", venv], check=True)
        subprocess.run([venv / "bin/pip", "install", "--quiet", *MLSERVER_PACKAGES], check=True)
    return venv.absolute()


def medians(runs: list[Facts]) -> Facts:
    return {fact: median(run[fact] for run in runs) for fact in runs[0]}


def measure(
    own: Contender, peers: list[Contender], rows: pd.DataFrame, options: argparse.Namespace, folder: Path
) -> dict[Load, tuple[Facts, list[Facts]]]:
    """Medians over the rounds. The servers take turns, so that a slow spell falls on them all."""
    own_runs, peer_runs = defaultdict(list), defaultdict(list)
    for number in range(1, options.rounds + 1):
        for load in LOADS:
            own_runs[load].append(own.run(rows, load, options, folder))
            for peer in peers:  # to which form and explanation make no difference
                if len(runs := peer_runs[peer, load.rows, load.connections]) < number:
                    runs.append(peer.run(rows, load, options, folder))
    return {
        load: (medians(runs), [medians(peer_runs[peer, load.rows, load.connections]) for peer in peers])
        for load, runs in own_runs.items()
    }


def print_loads(table: str, results: dict[Load, tuple[Facts, list[Facts]]]) -> None:
    for load, (own, peers) in results.items():
        cells = [f"{own['rate'] * load.rows:,.0f}", *(f"{own[fact]:.2f}" for fact in ("p50", "p99", "cpu"))]
        if peers:
            best = max(peers, key=lambda peer: peer["rate"])
            least_cpu = min(peer["cpu"] for peer in peers)
            cells += [f"{best['rate'] * load.rows:,.0f}", f"{own['rate'] / best['rate']:.1f} ×"]
            cells += [f"{least_cpu / own['cpu']:.1f} ×"]
        print(f"| {table} | {load} | {' | '.join(cells)} |", flush=True)


def stage_lines(table: str, results: dict[Load, tuple[Facts, list[Facts]]]) -> Iterator[str]:
    for load, (own, _) in results.items():
        if load.connections == 1:
            shares = [own[stage] for stage in ("decode", "run", "encode")]
            cells = (f"{share:.0%}" for share in [*shares, 1 - sum(shares)])
            yield f"| {table} | {load} | {' | '.join(cells)} |"


def describe_server(contender: Contender, split: Split) -> str:
    megabytes, server = contender.server.megabytes(), contender.server
    answer = json.loads(server.post(*contender.request(split.test, Load(len(split.test), 1))))
    auc = roc_auc_score(split.test_target, contender.risks(answer))
    return f"{auc:.4f} | {server.ready_seconds:.1f} | {megabytes:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tables", nargs="+", default=["telco", "heloc"], help="each of two classes")
    parser.add_argument("--device", choices=["cpu", "cuda", "auto"], default="cpu")
    parser.add_argument("--alone", action="store_true", help="without MLServer")
    parser.add_argument("--wrk", default="wrk", help="the wrk program")
    parser.add_argument(
        "--venv", type=Path, default=RESULTS / "mlserver", help="MLServer's; made if it is not there"
    )
    parser.add_argument("--seconds", type=int, default=2, help="of each run")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if not shutil.which(options.wrk):
        raise SystemExit(f"there is no program {options.wrk}; install wrk, or give its path in --wrk")

    print("| table | load | rows a second | p50, ms | p99, ms | CPU a request, ms ", end="")
    print("| MLServer's rows a second | ratio | ratio by CPU time |\n| --- | --- |" + " ---: |" * 7)
    servers, stages = [], list[str]()
    for table in options.tables:
        split, model = business_split(options.data, table), default_model(options.data, table)
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            own = stack.enter_context(glasswood_server(model, folder, "--device", options.device))
            peers = [
                stack.enter_context(mlserver(split, installed_mlserver(options.venv), one_thread, folder))
                for one_thread in (() if options.alone else (True, False))
            ]
            print_loads(table, results := measure(own, peers, split.test, options, folder))
            stages += stage_lines(table, results)
            for name, contender in zip(("Glasswood", "MLServer"), (own, *peers), strict=False):
                servers.append(f"| {table} | {name} | {describe_server(contender, split)} |")
    print("\n| table | load | reading and coding | model | writing | HTTP, threads and the client |")
    print("| --- | --- | ---: | ---: | ---: | ---: |", *stages, sep="\n")
    print("\n| table | server | AUC over HTTP | ready after, s | memory after the loads, MB |")
    print("| --- | --- | ---: | ---: | ---: |", *servers, sep="\n")


if __name__ == "__main__":
    main()
