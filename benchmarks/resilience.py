"""The server through stalls, swaps, overload and drift: python -m benchmarks.resilience DATA"""

import argparse
import asyncio
import re
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

import glasswood
import training
from benchmarks.forest_speed import SMALL_LETTER_FOREST
from benchmarks.stalls import stall_trials
from benchmarks.tables import RESULTS, Split, load_split
from service.monitoring.drift import DriftWatch
from tests.support.server import Server, json_rows, running_server
from tests.support.traffic import Link, capacity, http_request, offer, soak, versions_of

KEPT = RESULTS / "serving"
SWAPS = 100
CROWD = 5 * 1024


def trained_forest(letter: Split) -> Path:
    folder = KEPT / "letter"
    if not folder.exists():
        training.export(
            training.FAOClassifier(**SMALL_LETTER_FOREST).fit(letter.train, letter.train_target), folder
        )
    return folder


def trained_network(letter: Split) -> Path:
    """Unlike a forest, it gives every row an answer of its own, so that a mix-up would show."""
    folder = KEPT / "letter-network"
    if not folder.exists():
        network = training.DTNClassifier(width=32, depth=4, members=1, epochs=5, device="cpu", random_state=0)
        training.export(network.fit(letter.train, letter.train_target), folder)
    return folder


def quick_forest(data: Path) -> Path:
    """Of spambase, whose 57 columns make contributions slow."""
    folder = KEPT / "spambase"
    if not folder.exists():
        spambase = load_split(data, "spambase")
        forest = training.BaggedTAOClassifier(
            n_estimators=30, depth=6, penalty=0.1, mode="free", scaling="standard", random_state=0
        )
        training.export(forest.fit(spambase.train, spambase.train_target), folder)
    return folder


def swaps(letter: Split) -> None:
    with tempfile.TemporaryDirectory() as root:
        folder = versions_of(Path(root, "letter"), trained_forest(letter), trained_network(letter))
        with running_server(root) as server:
            process, memory = psutil.Process(server.process.pid), []
            seen = asyncio.run(
                soak(server, folder, swaps=SWAPS, after_swap=lambda: memory.append(process.memory_info().rss))
            )
    fifths = ", ".join(f"{np.median(part) / 1e6:.0f}" for part in np.split(np.array(memory), 5))
    print(
        f"{SWAPS} swaps under 64 clients: {seen.answers.total():,} right answers, "
        f"{seen.refused:,} bad requests, {seen.dropped:,} disconnects; memory by fifths {fifths} MB"
    )


def overload(server: Server, rows: list[dict[str, float]]) -> None:
    heavy = http_request({"rows": rows[:20], "explain": ["contributions"]})
    rate = asyncio.run(capacity(server, heavy, seconds=3))
    answers = asyncio.run(offer(server, heavy, rate=5 * rate, seconds=10))
    print(f"contributions for 20 rows: capacity {rate:.0f} requests a second; at five times that for 10 s:")
    for status in sorted({status for status, _, _ in answers}):
        seconds = [taken for own, _, taken in answers if own == status]
        print(f"  {status}: {len(seconds):,} requests, {_percentiles(seconds)}")
    print(f"  straight after: {asyncio.run(capacity(server, heavy, seconds=3)):.0f} requests a second")


def crowd(server: Server, rows: list[dict[str, float]]) -> None:
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        body = http_request({"rows": rows[:1]}).partition(b"\r\n\r\n")[2].decode()
        print(f'wrk.method = "POST"\nwrk.body = [[{body} ]]', file=script, flush=True)
        flags = ["-t1", f"-c{CROWD}", "-d5s", "--timeout", "30s", "-s", script.name]
        before = [
            server.metric("requests_total", route="/predict", status=status) for status in ("200", "503")
        ]
        output = subprocess.check_output(["wrk", *flags, f"{server.url}/predict"], text=True)
    after = [server.metric("requests_total", route="/predict", status=status) for status in ("200", "503")]
    answered, shed = np.subtract(after, before)
    print(f"1 row from {CROWD:,} connections for 5 s: {answered:,.0f} answered, {shed:,.0f} shed")
    print(*re.findall("Socket errors.*", output) or ["no socket errors"])


def largest(server: Server, rows: list[dict[str, float]]) -> None:
    large, small = http_request({"rows": rows * (100_000 // len(rows))}), http_request({"rows": rows[:1]})

    async def race() -> tuple[float, list[float]]:
        async with Link(server.port) as slow, Link(server.port) as quick:
            start, task, seconds = time.perf_counter(), asyncio.create_task(slow.ask(large)), []
            while not task.done():
                sent = time.perf_counter()
                assert (await quick.ask(small))[0] == 200
                seconds.append(time.perf_counter() - sent)
                await asyncio.sleep(0.005)
            assert task.result()[0] == 200
            return time.perf_counter() - start, seconds

    taken, seconds = asyncio.run(race())
    print(
        f"100,000 rows with layers ({len(large) / 1e6:.0f} MB) took {taken:.1f} s; meanwhile {len(seconds)} "
        f"requests of 1 row had {_percentiles(seconds)}, and at worst {1000 * max(seconds):.0f} ms"
    )


def drift(letter: Split) -> None:
    model = glasswood.load(trained_forest(letter), device="cpu")
    held_out, rng = letter.test.to_numpy(np.float32), np.random.default_rng(0)

    def flagged(n_rows: int, shift: np.ndarray | float) -> tuple[list[str], bool]:
        watch, rows = DriftWatch(model), model.coder.code(rng.permutation(held_out)[:n_rows] + shift).features
        watch.add(n_rows, watch.count(rows))
        report = watch.report([watch.tally()])
        return report["drifted"], any(layer["drifted"] for layer in report["layers"])

    for n_rows in (100, 1000):
        alarms = sum(flagged(n_rows, 0) != ([], False) for _ in range(100))
        shifts = np.diag(held_out.std(axis=0).round())
        named = sum(
            flagged(n_rows, shift)[0] == [name] for name, shift in zip(model.columns, shifts, strict=True)
        )
        print(
            f"drift on {n_rows:,} held-out rows: {alarms} alarms in 100 draws; a column moved by a standard "
            f"deviation is named, alone, for {named} of {len(shifts)} columns"
        )


def _percentiles(seconds: list[float]) -> str:
    return "p50 {:,.1f} ms, p99 {:,.1f} ms".format(*1000 * np.percentile(seconds, [50, 99]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path, help="for the stall trials; by default a forest of spambase")
    parser.add_argument("--stalls", action="store_true", help="run only the stall trials")
    given = parser.parse_args()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 2 * CROWD), most_files))
    stall_trials(given.model or quick_forest(given.data))
    if given.stalls:
        return
    letter = load_split(given.data, "letter")
    rows = json_rows(letter.test)
    with running_server(trained_forest(letter)) as server:
        largest(server, rows)
        overload(server, rows)
        crowd(server, rows)
    drift(letter)
    swaps(letter)


if __name__ == "__main__":
    main()
