"""What `train` and `distill` say of the model that they made."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from glasswood.cli.console import echo, echo_metrics, echo_table

if TYPE_CHECKING:
    from glasswood.store.manifest import Distillation
    from training.assessment import Assessment

_LOSS_WORDS = {"log_loss": "log loss", "rmse": "RMSE"}


def echo_standings(auto: Any) -> None:
    from training.auto.leaderboard import headings

    if auto.leaderboard_:
        echo("Scores on validation rows, which also did the choosing:")
        echo_table(headings(auto.leaderboard_), [standing.cells() for standing in auto.leaderboard_])


def echo_choice(found: "Distillation", tolerance: float, is_timed: bool) -> None:
    if found.saved == "student":
        echo("The model is the student, one small DTN; --distill never gives its teacher instead.")
    else:
        echo(
            f"The model is the teacher, since its student was clearly over {100 * tolerance:g} % worse on "
            f"validation rows{', or too slow' * is_timed}; --distill always gives the student instead."
        )
    echo_losses(found)


def echo_losses(found: "Distillation") -> None:
    metric, against, _ = found.metric.partition("_against_teacher")
    name = _LOSS_WORDS[metric] + " against the teacher's answers" * bool(against)
    cost = f" ({100 * (found.student / found.teacher - 1):+.1f} %)" if found.teacher else ""
    rows = found.rows.capitalize().replace("_", "-")
    echo(f"{rows} {name}: the teacher {found.teacher:.5g}, the student {found.student:.5g}{cost}.")


def echo_scores(assessment: "Assessment") -> None:
    if (scores := assessment.scores) is None:
        echo(f"{assessment.why_no_scores}, so there are no scores.")
    else:
        echo(f"Held-out scores ({scores.method}, {scores.rows:,} rows):")
        echo_metrics(scores.metrics)


def echo_saved(version: Path, is_current: bool) -> None:
    out = version.parent
    state = "now current" if is_current else f"not current until `glasswood promote {out} {version.name}`"
    echo(f"Saved version {version.name} in {out}; it is {state}.")
