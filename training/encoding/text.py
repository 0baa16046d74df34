"""A ridge regression of the target on a text's n-grams, for all folds at once."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import count

import numpy as np
from scipy import sparse

from glasswood.columns.tokens import grams_of, word_pairs, words_of
from glasswood.columns.words import TextModel

LEAST_ROWS = 5
"""A word or an n-gram that occurs in fewer rows is not stored."""

_MOST_GRAMS = 100_000
_PENALTIES = (27.0, 9.0, 3.0, 1.0, 0.3, 0.1)  # beside a row's mean squared length
_ITERATIONS = 6  # for each penalty, going on from the one before
_ROWS_AT_ONCE = 5000


def fit_text(
    texts: Sequence[str],
    outcomes: np.ndarray,
    weights: np.ndarray,
    folds: Iterable[tuple[np.ndarray, np.ndarray]],
) -> tuple[TextModel, np.ndarray]:
    """The model from all rows, and their cross-fitted features. The folds' error picks the penalty."""
    matrix, prior = _Matrix(texts), np.average(outcomes, axis=0, weights=weights)
    own, taught_by = (np.column_stack(masks) for masks in zip(*folds, strict=True))
    # [rows, fits, outputs]: a fit for each fold and one for all rows, each with its own row weights.
    fit_weights = np.column_stack([taught_by, np.ones(len(texts))]) * weights[:, None]
    roots = np.sqrt(fit_weights).astype(np.float32)[..., None]
    spread = outcomes.std() or 1.0
    wanted = roots * ((outcomes - prior) / spread).astype(np.float32)[:, None]

    def kernel_times(dual: np.ndarray) -> np.ndarray:
        by_gram = matrix.transposed_times((roots * dual).reshape(len(texts), -1))
        return matrix.times(by_gram).reshape(dual.shape)

    dual, predicted, best = np.zeros_like(wanted), np.zeros_like(wanted), None
    for penalty in _PENALTIES:  # conjugate gradients on (K + penalty) dual = wanted
        direction = residual = wanted - roots * predicted - penalty * dual
        for _ in range(_ITERATIONS):
            change, size = kernel_times(direction), np.square(residual).sum(axis=0)
            product = roots * change + penalty * direction
            step = size / ((direction * product).sum(axis=0) + 1e-30)
            dual = dual + step * direction
            predicted = predicted + step * change
            residual = residual - step * product
            direction = residual + np.square(residual).sum(axis=0) / (size + 1e-30) * direction
        scores = prior + spread * predicted[np.arange(len(texts)), own.argmax(axis=1)]
        error = weights @ np.square(scores - outcomes).sum(axis=1)
        if best is not None and error >= best[0]:
            break
        best = error, scores, (roots * dual)[:, -1]
    assert best is not None
    by_gram = spread * matrix.idf[:, None] * matrix.transposed_times(best[2])
    model = TextModel(matrix.grams, by_gram.astype(np.float32), prior.astype(np.float32))
    return model, np.column_stack([best[1], matrix.coverage])


class _Matrix:
    """[rows, n-grams], kept as rows × words times words × n-grams, which is ten times as sparse."""

    def __init__(self, texts: Sequence[str]) -> None:
        words: dict[str, int] = defaultdict(count().__next__)
        grams: dict[str, int] = defaultdict(count().__next__)
        split = list(map(words_of, texts))
        has_word = _indicators([dict.fromkeys(text) for text in split], words)
        pieces = list(map(grams_of, words))
        word_grams, has_pair = _indicators(pieces, grams), _indicators(list(map(word_pairs, split)), grams)
        word_grams.data[:] = [size for piece in pieces for size in piece.values()]
        word_grams.resize(len(words), len(grams))

        n_rows = has_pair.sum(axis=0)
        for first in range(0, len(texts), _ROWS_AT_ONCE):
            n_rows += np.bincount(
                (has_word[first : first + _ROWS_AT_ONCE] @ word_grams).indices, minlength=len(grams)
            )
        commonest = np.argsort(-n_rows, kind="stable")[:_MOST_GRAMS]
        kept, names = commonest[n_rows[commonest] >= LEAST_ROWS], list(grams)
        self.grams = tuple(names[gram] for gram in kept)

        n_words = np.maximum(has_word.sum(axis=1), 1)
        lengths = sparse.diags_array(n_words ** np.float32(-0.5))
        self._words, self._pairs, self._grams = (
            lengths @ has_word,
            lengths @ has_pair[:, kept],
            word_grams[:, kept],
        )
        self.coverage = has_word @ (self._grams.sum(axis=1) > 0) / n_words
        idf = (1 + np.log(len(texts) / n_rows[kept])).astype(np.float32)
        some = slice(None, None, len(texts) // 1000 + 1)
        sample = (self._words[some] @ self._grams + self._pairs[some]) * idf
        self.idf = idf / np.float32(np.sqrt(np.square(sample.data).sum() / sample.shape[0]) or 1)

    def times(self, by_gram: np.ndarray) -> np.ndarray:
        by_gram = self.idf[:, None] * by_gram
        return self._words @ (self._grams @ by_gram) + self._pairs @ by_gram

    def transposed_times(self, by_row: np.ndarray) -> np.ndarray:
        return self.idf[:, None] * (self._grams.T @ (self._words.T @ by_row) + self._pairs.T @ by_row)


def _indicators(lines: Sequence[Collection[str]], numbers: dict[str, int]) -> sparse.csr_array:
    """`numbers` gains the names that it lacks."""
    places = np.fromiter((numbers[name] for line in lines for name in line), np.int32)
    starts = np.cumsum([0, *map(len, lines)])
    return sparse.csr_array(
        (np.ones(len(places), np.float32), places, starts), shape=(len(lines), len(numbers))
    )
