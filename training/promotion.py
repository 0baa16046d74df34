"""`--promote-if-better`: a new version against the current one, on rows that neither learned from."""

from dataclasses import dataclass

import numpy as np

from glasswood.errors import GlasswoodError, InputError, quoted
from glasswood.evaluate.comparison import Comparison, class_order, compare_answers
from glasswood.evaluate.scoring import Scoring
from glasswood.predict.model import Model, load
from glasswood.store.fingerprints import Fingerprints, row_hashes
from glasswood.store.manifest import Manifest
from glasswood.store.paths import Folder, StoreError
from glasswood.store.stored import read_fingerprints, read_manifest
from glasswood.store.versions import CURRENT_FILE
from glasswood.tables import ReadOptions
from glasswood.tables.labelled import read_labelled
from training.assessment import Assessment
from training.columns.dataset import Dataset

_FEWEST_ROWS = 20
_ADVICE = "; give --valid a file of later rows"


@dataclass(frozen=True)
class Judgement:
    promotes: bool
    reason: str
    comparison: Comparison | None = None
    rival: int | None = None
    """The current version's number, if it was compared."""


def judge(
    version: Folder, dataset: Dataset, assessment: Assessment, source: str, reading: ReadOptions
) -> Judgement:
    """`version` is the new one, and `source` the table that the assessment's rows came from."""
    if not (version.parent / CURRENT_FILE).exists():
        return Judgement(True, "there was no current version to compare it with")
    try:
        current = load(version.parent, device="cpu")
        return _compared(
            read_manifest(version), current, version.parent, dataset, assessment, source, reading
        )
    except StoreError:
        raise
    except GlasswoodError as error:
        return Judgement(False, f"it was not compared with the current version: {error}")


def _compared(
    new: Manifest,
    current: Model,
    folder: Folder,
    dataset: Dataset,
    assessment: Assessment,
    source: str,
    reading: ReadOptions,
) -> Judgement:
    old = current.manifest
    scoring, old_scoring = Scoring.of(new), Scoring.of(old)
    class_order(scoring, old_scoring)
    if old.target not in (None, new.target):
        raise InputError(f"that predicts {quoted(old.target)}, and this {quoted(new.target)}")
    if assessment.unseen is None or assessment.places is None:
        raise InputError(f"there are no rows that neither version learned from{_ADVICE}")
    rows, answers = assessment.unseen

    # The two may code cells differently, so the current version reads the table for itself.
    table = read_labelled(
        source, reading, columns=old.columns, missing=old.missing, target=dataset.target, classes=new.classes
    )
    assert new.lineage is not None
    if len(table.targets) != (new.lineage.valid or new.lineage.data).rows:
        raise InputError(f"the two find different labelled rows in {table.name}")
    features = table.features[assessment.places]
    texts = None if table.texts is None else table.texts[assessment.places]

    known = read_fingerprints(folder / str(current.version), old)
    if known is None and new.lineage.valid is None:
        raise InputError(f"no rows are known to be new to it, since it has no record of its own{_ADVICE}")
    is_unseen = (rows.weights > 0) & ~_learned_by_new(dataset, assessment, new.lineage.valid is None)
    if known is not None:
        is_unseen &= ~known.may_hold(row_hashes(old.columns, features, texts))
    count = 0 if _is_training_file(new, old) else int(is_unseen.sum())
    if count < _FEWEST_ROWS:
        found = f"only {count}, under {_FEWEST_ROWS}," if count else "no"
        raise InputError(f"there are {found} rows that neither version learned from{_ADVICE}")

    old_answers = current.run(current.stored.encoder.encode(features, texts)[is_unseen])["answer"]
    rows, answers = rows.take(is_unseen), answers[is_unseen]
    comparison = compare_answers(answers, old_answers, rows.targets, rows.weights, scoring, old_scoring)
    rival = current.version
    if comparison.verdict == "worse":
        return Judgement(False, f"it is clearly worse than version {rival}", comparison, rival)

    # Under shuffled labels a model that has learned nothing beats a good one, which is sure and wrong.
    average = np.tile(new.profiles.target, (count, 1))
    own, old_own = (
        compare_answers(average, each, rows.targets, rows.weights, scoring, its).verdict
        for each, its in ((answers, scoring), (old_answers, old_scoring))
    )
    if old_own == "better" and own != "worse":
        reason = f"it does no better than always answering the average, and version {rival} does worse"
        return Judgement(False, f"{reason}, so check the labels", comparison, rival)
    verdict = "clearly better" if comparison.verdict == "better" else "not clearly worse"
    return Judgement(True, f"it is {verdict} than version {rival}", comparison, rival)


def _learned_by_new(dataset: Dataset, assessment: Assessment, were_held_out: bool) -> np.ndarray:
    """Which of the assessment's rows have a copy among those that its answers were learned from."""
    assert assessment.rows is not None and assessment.places is not None
    hashes = row_hashes(dataset.columns, dataset.rows.coded, dataset.rows.texts)
    own = row_hashes(dataset.columns, assessment.rows.coded, assessment.rows.texts)
    if Fingerprints.of(hashes) is None:
        return np.zeros(len(own), bool)
    return np.isin(own, np.delete(hashes, assessment.places) if were_held_out else hashes)


def _is_training_file(new: Manifest, old: Manifest) -> bool:
    """Whether the validation file is one that either was trained on."""
    digests = {each.lineage.data.sha256 for each in (new, old) if each.lineage}
    return new.lineage is not None and new.lineage.valid is not None and new.lineage.valid.sha256 in digests


def fingerprints_of(dataset: Dataset) -> Fingerprints | None:
    return Fingerprints.of(row_hashes(dataset.columns, dataset.rows.coded, dataset.rows.texts))
