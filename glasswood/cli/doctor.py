"""`glasswood doctor`."""

from importlib.metadata import distributions
from pathlib import Path
from typing import Literal

import click

from glasswood.cli.console import echo, echo_table
from glasswood.cli.folders import MODEL_FOLDER
from glasswood.errors import ModelError
from glasswood.store.paths import Folder

_USUAL_FOLDER = Path("models")
_WHEELS = ("onnxruntime", "onnxruntime-gpu")


@click.command()
@click.argument("models", required=False, envvar="GLASSWOOD_MODELS", type=MODEL_FOLDER)
def doctor(models: Folder | None) -> None:
    """Say whether the GPU can be used, and check and time each model on it and on the CPU.

    MODELS is a folder of models, ./models by default, or one model's folder. Answers are held against the
    NumPy reference. The exit status is 1 if any model cannot run on a device, or disagrees.
    """
    has_gpu = _echo_installation()
    if models is None and not _USUAL_FOLDER.is_dir():
        echo("No model was checked: name a folder of models.")
        return
    if n_faults := _echo_models(models or _USUAL_FOLDER, ("cpu", "cuda") if has_gpu else ("cpu",)):
        echo(f"Failed checks: {n_faults}.")
        raise click.exceptions.Exit(1)
    echo(f"Every model agrees with the reference on the {'CPU and the GPU' if has_gpu else 'CPU'}.")


def _echo_installation() -> bool:
    """Returns whether the GPU can be tried."""
    from glasswood.backends.onnx import nvidia

    versions = {package.name.lower().replace("_", "-"): package.version for package in distributions()}
    wheels = [f"{name} {versions[name]}" for name in _WHEELS if name in versions]
    echo(f"Wheel: {', '.join(wheels)}")
    if len(wheels) > 1:
        echo("The two wheels overwrite each other: uninstall both, then install onnxruntime-gpu alone.")
    if gpu := nvidia.first_gpu():
        capability, memory = nvidia.dotted(gpu.capability), gpu.memory_bytes >> 20
        echo(f"Driver: supports CUDA {nvidia.dotted(gpu.driver_cuda)}")
        echo(f"GPU: {gpu.name}, compute capability {capability}, {memory:,} MB")
        missing = nvidia.missing_libraries()
        echo(f"Libraries: {', '.join(name for name in nvidia.libraries() if name not in missing) or 'none'}")
        if packages := [
            f"{name} {versions[name]}" for name in sorted(versions) if name.startswith("nvidia-cu")
        ]:
            echo(f"From pip: {', '.join(packages)}")
    if reason := nvidia.why_no_gpu():
        echo(f"The GPU cannot be used: {reason}.")
    return reason is None


def _echo_models(root: Folder, devices: tuple[Literal["cpu", "cuda"], ...]) -> int:
    """Returns how many checks failed."""
    from glasswood.diagnose import TIMED_ROWS, diagnose
    from glasswood.store.folders import model_folders
    from glasswood.store.stored import read_model
    from glasswood.store.versions import locate

    if not (folders := model_folders(root)):
        raise ModelError(f"there is no model in {root}")
    lines, n_faults, untimed = [], 0, [""] * len(TIMED_ROWS)
    for name, folder in folders.items():
        try:
            model = read_model(locate(folder))
        except ModelError as error:
            lines.append([name, "", *untimed, f"FAILED: {error}"])
            n_faults += 1
            continue
        for device in devices:
            found = diagnose(model, device)
            times = [f"{1e3 * seconds:.3f} ms" for seconds in found.seconds] or untimed
            verdict = f"FAILED: {found.fault}" if found.fault else f"agrees, {found.note}".rstrip(", ")
            lines.append([name, device, *times, verdict])
            n_faults += bool(found.fault)
    echo()
    echo_table(["model", "device", *(f"{n:,} row{'s' * (n > 1)}" for n in TIMED_ROWS), "check"], lines)
    echo()
    return n_faults
