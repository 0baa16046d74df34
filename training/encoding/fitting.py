"""Fits a table's encodings, and gives the training rows their cross-fitted features."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import msgspec
import numpy as np

from glasswood.columns.encoder import Encoder, Learned, encodings_of, key_numbers, key_place
from glasswood.columns.encodings import Encoding, TargetMean, TextScore
from glasswood.columns.kinds import Column, features_of, worded_columns
from glasswood.columns.tokens import LONGEST_TEXT
from training.encoding.folds import cross_fitting, evidence
from training.encoding.means import fit_means
from training.encoding.proposals import Proposal, crossings, usual_encodings
from training.encoding.text import fit_text
from training.rows import Rows
from training.threads import one_blas_thread

_MEAN_FOLDS, _TEXT_FOLDS = 10, 5
_MOST_AVERAGED_CLASSES, _MOST_SCORED_CLASSES = 8, 64
_MOST_TEXTS, _MOST_SCORES = 100_000, 1_000_000
_MOST_CHARACTERS = 20_000_000
_MOST_NEW_CHARACTERS = 1_000_000  # in different words, each of whose n-grams is held until they are counted
_LEAST_EVIDENCE = 2.5  # standard errors


@one_blas_thread
def choose_encodings(
    columns: Sequence[Column],
    rows: Rows,
    labels: Sequence[str],
    seed: int,
    *,
    crossed: bool,
    uncrossed: Collection[int] = (),
) -> tuple[Encoder, Rows]:
    """Those that tell something about other rows' targets. `labels` are the classes as text, if any.

    No mean is taken by the columns at the places `uncrossed`, since a mean does not keep their order.
    """
    counts = rows.class_counts(len(labels))
    commonest = np.argsort(-counts, kind="stable")
    scored = tuple(
        labels[place] for place in (commonest[1:] if len(labels) == 2 else commonest[:_MOST_SCORED_CLASSES])
    )
    classes = scored[:_MOST_AVERAGED_CLASSES]
    outcomes = _outcomes(rows, labels, classes)
    proposals = [*usual_encodings(columns, rows.coded, outcomes, classes)]
    proposals += [(columns[place].name, TextScore(scored)) for place in worded_columns(columns)]
    if crossed:
        hidden = [feature.column in uncrossed for feature in features_of(with_encodings(columns, []))]
        visible = np.where(hidden, np.float32(np.nan), rows.coded) if uncrossed else rows.coded
        proposals += crossings(columns, visible, outcomes, classes)
    encoder, encoded = fit_encodings(with_encodings(columns, proposals), rows, labels, seed)

    def tells(encoding: Encoding, features: np.ndarray) -> bool:
        if isinstance(encoding, TargetMean):  # a count may go either way
            counts = np.log1p(features[:, -1:])
            tried = features[:, :-1], counts, -counts
            return max(evidence(each, outcomes) for each in tried) > _LEAST_EVIDENCE
        return (
            not isinstance(encoding, TextScore)
            or evidence(features[:, :-1], _outcomes(rows, labels, scored)) > _LEAST_EVIDENCE
        )

    kept = [
        tells(encoding, encoded.coded[:, places]) for _, encoding, places in encodings_of(encoder.columns)
    ]
    encoder, places = keeping(encoder, kept)
    return encoder, replace(encoded, coded=encoded.coded.take(places, axis=1)) if not all(kept) else encoded


def fit_encodings(
    columns: Sequence[Column], rows: Rows, labels: Sequence[str], seed: int
) -> tuple[Encoder, Rows]:
    """The encodings that `columns` list, learned from `rows`, which have only their source features."""
    if not any(column.encodings for column in columns):
        return Encoder(columns, ()), replace(rows, texts=None)
    features, weights = features_of(columns), rows.weights / rows.weights.mean()
    coded = np.full((len(rows), len(features)), np.nan, np.float32)
    coded[:, : rows.coded.shape[1]] = rows.coded
    folds = list(cross_fitting(rows, _MEAN_FOLDS, seed))
    learned: list[Learned] = []
    for column, encoding, places in encodings_of(columns):
        table: Learned = None
        if isinstance(encoding, TargetMean):
            keys = [key_numbers(key, coded[:, key_place(key, columns, features)]) for key in encoding.by]
            outcomes = _outcomes(rows, labels, encoding.classes)
            table, coded[:, places] = fit_means(np.column_stack(keys), outcomes, weights, folds)
        elif isinstance(encoding, TextScore):
            assert rows.texts is not None
            texts = rows.texts[:, worded_columns(columns).index(column)]
            table, coded[:, places] = _fit_to_some(
                texts, rows, _outcomes(rows, labels, encoding.classes), seed
            )
        else:
            alone = Encoder(with_encodings(columns, [(columns[column].name, encoding)]), [None])
            coded[:, places] = alone.encode(rows.coded, None)[:, -1:]
        learned.append(table)
    return Encoder(columns, learned), replace(rows, coded=coded, texts=None)


def with_encodings(columns: Sequence[Column], encodings: Iterable[Proposal]) -> tuple[Column, ...]:
    """The columns with these encodings and no others."""
    listed = list(encodings)
    return tuple(
        msgspec.structs.replace(column, encodings=tuple(each for name, each in listed if name == column.name))
        for column in columns
    )


def keeping(encoder: Encoder, kept: Sequence[bool]) -> tuple[Encoder, list[int]]:
    """With only some of its encodings; and where its features stood before."""
    entries = [entry for entry, keep in zip(encodings_of(encoder.columns), kept, strict=True) if keep]
    columns = with_encodings(
        encoder.columns, [(encoder.columns[place].name, each) for place, each, _ in entries]
    )
    places = [place for _, _, own in entries for place in range(own.start, own.stop)]
    learned = [table for table, keep in zip(encoder.learned, kept, strict=True) if keep]
    return Encoder(columns, learned), [*range(encoder.n_source), *places]


def _outcomes(rows: Rows, labels: Sequence[str], classes: Sequence[str]) -> np.ndarray:
    """float64 [rows, outputs]: whether the row is of each of `classes`, or its target."""
    places = [labels.index(label) for label in classes]
    if rows.taught is not None:
        return rows.taught[:, places or [0]]
    return (rows.targets[:, None] == places).astype(np.float64) if classes else rows.targets[:, None]


def _fit_to_some(
    texts: np.ndarray, rows: Rows, outcomes: np.ndarray, seed: int
) -> tuple[Learned, np.ndarray]:
    """A large table's text model learns from a sample. The other rows, unseen by it, need no folds."""
    present = np.array([text is not None for text in texts])
    order = np.random.default_rng(seed).permutation(np.flatnonzero(present) if present.any() else len(rows))
    # The sample must share no group with the other rows, and come before them.
    if (key := rows.groups if rows.times is None else rows.times) is not None:
        order = order[np.argsort(key[order], kind="stable")]
    most = min(_MOST_TEXTS, _MOST_SCORES // outcomes.shape[1])
    chosen, others = np.split(order, [_count_that_fit(texts[order[:most]])])
    some, scores = rows.take(chosen), np.empty((len(rows), outcomes.shape[1] + 1))
    model, scores[chosen] = fit_text(
        [text or "" for text in texts[chosen]],
        outcomes[chosen],
        some.weights / some.weights.mean(),
        cross_fitting(some, _TEXT_FOLDS, seed),
    )
    scores[others] = model.features(texts[others].tolist())
    scores[~present] = np.nan
    return model, scores


def _count_that_fit(texts: np.ndarray) -> int:
    seen: set[str] = set()
    characters = new_characters = 0
    for count, text in enumerate(texts, 1):
        read = (text or "")[:LONGEST_TEXT]
        new = set(read.split()) - seen
        seen |= new
        characters, new_characters = characters + len(read), new_characters + sum(map(len, new))
        if characters > _MOST_CHARACTERS or new_characters > _MOST_NEW_CHARACTERS:
            return count
    return len(texts)
