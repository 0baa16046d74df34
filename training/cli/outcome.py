"""What `train` and `distill` say of the model that they made."""

from typing import TYPE_CHECKING, Any

from glasswood.cli.console import echo, echo_metrics, echo_table, metric_name, score_text
from glasswood.cli.scores import echo_comparison
from glasswood.store.paths import Folder

if TYPE_CHECKING:
    from glasswood.store.manifest import Distillation
    from training.assessment import Assessment
    from training.base.estimator import TableEstimator
    from training.columns.dataset import Dataset
    from training.promotion import Judgement


def echo_trained(
    model: str, estimator: "TableEstimator", dataset: "Dataset", assessment: "Assessment"
) -> None:
    if model == "auto":
        _echo_standings(estimator)
    for note in estimator.notes_:
        echo(note)
    parts = " + ".join(part.summary() for _, part in estimator.parts_)
    echo(f"Trained {model} on the {'GPU (cuda)' if estimator.device_ == 'cuda' else 'CPU'}: {parts}.")
    if (distillation := estimator.distillation_) is not None:
        settings = estimator.get_params()
        _echo_choice(distillation, settings["tolerance"], settings["max_latency"] is not None)
    if assessment.positive is not None:
        label = dataset.classes[assessment.positive]
        echo(f"The positive class is {label!r}, from a probability of {assessment.threshold:.4g}.")
    if assessment.cost is not None:
        echo(f"At that threshold, a held-out row costs {score_text(assessment.cost)} on average.")


def echo_judgement(version: Folder, judgement: "Judgement") -> None:
    done = "Promoted" if judgement.promotes else "Did not promote"
    if (comparison := judgement.comparison) is not None:
        echo(f"On {comparison.rows:,} rows that neither version learned from:")
        echo_comparison(comparison, f"version {version.name}", f"version {judgement.rival}")
    echo(f"{done} version {version.name}: {judgement.reason}.")


def _echo_standings(auto: Any) -> None:
    from training.auto.leaderboard import headings

    if auto.leaderboard_:
        echo("Scores on validation rows, which also did the choosing:")
        echo_table(headings(auto.leaderboard_), [standing.cells() for standing in auto.leaderboard_])


def _echo_choice(found: "Distillation", tolerance: float, is_timed: bool) -> None:
    if found.saved == "student":
        echo("The model is the student, one small DTN; --distill never gives its teacher instead.")
    else:
        echo(
            f"The model is the teacher, since its student was clearly over {100 * tolerance:g} % worse on "
            f"validation rows{', or too slow' * is_timed}; --distill always gives the student instead."
        )
    echo_losses(found)


def echo_losses(found: "Distillation") -> None:
    name = metric_name(found.metric) + " against the teacher's answers" * (found.against == "teacher")
    cost = f" ({100 * (found.student / found.teacher - 1):+.1f} %)" if found.teacher else ""
    rows = found.rows.capitalize().replace("_", "-")
    echo(f"{rows} {name}: the teacher {found.teacher:.5g}, the student {found.student:.5g}{cost}.")


def echo_scores(assessment: "Assessment") -> None:
    if (scores := assessment.scores) is None:
        echo(f"{assessment.why_no_scores}, so there are no scores.")
    else:
        echo(f"Held-out scores ({scores.method}, {scores.rows:,} rows):")
        echo_metrics(scores.metrics)


def echo_saved(version: Folder, is_current: bool) -> None:
    out = version.parent
    state = "now current" if is_current else f"not current until `glasswood promote {out} {version.name}`"
    echo(f"Saved version {version.name} in {out}; it is {state}.")
