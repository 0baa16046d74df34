"""The flags of `train` that say what to fit, and the estimator that they make."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from glasswood.cli.console import device_option
from glasswood.cli.reading import bundled
from glasswood.evaluate.metric_names import AIMS, LOSSES
from training.families import MODEL_NAMES, make_estimator, parse_settings

if TYPE_CHECKING:
    from training.base.estimator import TableEstimator
    from training.columns.dataset import Choices, Dataset

_FOR_AUTO = ("time_limit", "max_latency", "distill", "tolerance")


def _metric(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    name = text.lower().replace("-", "_")
    name = {"logloss": "log_loss", "roc_auc": "auc"}.get(name, name)
    return click.Choice(AIMS).convert(name, option, context)


_FLAGS = [
    click.option(
        "--model",
        type=click.Choice(MODEL_NAMES),
        default="auto",
        show_default=True,
        metavar="NAME",
        help=f"{', '.join(MODEL_NAMES)}.",
    ),
    click.option(
        "--set", "assignments", multiple=True, metavar="KEY=VALUE", help="A parameter of the model."
    ),
    click.option(
        "--loss",
        type=click.Choice(LOSSES),
        metavar="NAME",
        help="squared (the default), poisson for counts, gamma for amounts, or tweedie for those with zeros.",
    ),
    click.option("--metric", callback=_metric, metavar="NAME", help=f"What to aim for: {', '.join(AIMS)}."),
    click.option(
        "--seed",
        type=click.IntRange(0, 2**32 - 1),
        default=0,
        show_default=True,
        metavar="N",
        help="The random seed.",
    ),
    device_option,
    click.option(
        "--cluster", metavar="ADDRESS", help="For bagged-tao, gb-tao or fao: a Dask scheduler, or local."
    ),
    click.option("--time-limit", type=float, metavar="SECONDS", help="How long to train.  [default: 120]"),
    click.option(
        "--max-latency", type=float, metavar="MICROS", help="The most microseconds for a row, on one core."
    ),
    click.option(
        "--distill",
        type=click.Choice(["auto", "always", "never"]),
        metavar="WHEN",
        help="Save the student: always, never, or by default auto, unless it is clearly worse.",
    ),
    click.option(
        "--tolerance",
        type=float,
        metavar="SHARE",
        help="How much worse its loss may be.  [default: 0.01]",
    ),
]

fitting_options = bundled(_FLAGS, "fitting", "training.cli.fitting:Fitting")


@dataclass(frozen=True)
class Fitting:
    model: str
    assignments: Sequence[str]
    loss: str | None
    metric: str | None
    seed: int
    device: str
    cluster: str | None
    time_limit: float | None
    max_latency: float | None
    distill: str | None
    tolerance: float | None

    def settings(self, choices: "Choices") -> dict[str, Any]:
        """The estimator's parameters. It refuses flags that do not go together, and reads no table."""
        limits = {name: value for name in _FOR_AUTO if (value := getattr(self, name)) is not None}
        if limits and self.model != "auto":
            raise click.UsageError(
                "--time-limit, --max-latency, --distill and --tolerance apply only to --model auto"
            )
        settings = limits | parse_settings(self.assignments)
        if "monotonic_cst" in settings and (choices.increasing or choices.decreasing):
            raise click.UsageError("--set monotonic_cst cannot be combined with --increasing or --decreasing")
        if "loss" in settings and self.loss is not None:
            raise click.UsageError("--set loss cannot be combined with --loss")
        if choices.exposure is not None and settings.get("loss", self.loss) in (None, "squared"):
            raise click.UsageError("--exposure needs --loss poisson, gamma or tweedie")
        return settings

    def estimator(
        self, settings: dict[str, Any], dataset: "Dataset", positive: int | None
    ) -> "TableEstimator":
        """The flags' directions are of the positive class, and an estimator's of its last output."""
        directions = {name: -sign if positive == 0 else sign for name, sign in dataset.directions.items()}
        return make_estimator(
            self.model,
            dataset.task,
            settings,
            device=self.device,
            random_state=self.seed,
            verbose=True,
            loss=self.loss,
            monotonic_cst=directions or None,
        )
