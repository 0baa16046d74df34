"""A linear model over a text's words and n-grams."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from glasswood.columns.kernels import can_compile
from glasswood.columns.tokens import LONGEST_WORD, grams_of, normal_form, word_pairs, words_of

_MOST_REMEMBERED = 100_000


@dataclass(frozen=True, eq=False)
class TextModel:
    """score = intercept + (Σ over the text's different words and pairs of words) / √(different words)"""

    grams: tuple[str, ...]
    weights: np.ndarray
    """float32 [grams, scores]."""
    intercept: np.ndarray
    """float32 [scores]."""

    @cached_property
    def _places(self) -> dict[str, int]:
        return {gram: place for place, gram in enumerate(self.grams)}

    @cached_property
    def _remembered(self) -> dict[str, np.ndarray]:
        return {}

    @cached_property
    def _scorer(self) -> Callable[[Sequence[str]], np.ndarray] | None:
        if not can_compile():
            return None
        from glasswood.columns.kernels.grams import GramScorer

        return GramScorer(self.grams, self.weights, self.intercept)

    def features(self, texts: Sequence[str | None]) -> np.ndarray:
        """float64 [texts, scores + 1], with the coverage last; NaN for None."""
        if len(texts) == 1:
            return self.features_of_each(texts)
        places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
        return self.features_of_each(list(places))[list(map(places.__getitem__, texts))]

    def features_of_each(self, texts: Sequence[str | None]) -> np.ndarray:
        """The same, for texts that seldom repeat."""
        if self._scorer is not None:
            return self._scorer([normal_form(text or "") for text in texts])
        found = np.full((len(texts), len(self.intercept) + 1), np.nan)
        for line, text in zip(found, texts, strict=True):
            if text is not None and (words := words_of(text)):
                different, remembered = dict.fromkeys(words), self._remembered
                line[:] = np.add.reduce(
                    [
                        self._of_word(word) if (own := remembered.get(word)) is None else own
                        for word in different
                    ]
                )
                pairs = [place for place in map(self._places.get, word_pairs(words)) if place is not None]
                line[:-1] += self.weights[pairs].sum(axis=0, dtype=np.float64)
                line[:-1] = self.intercept + line[:-1] / len(different) ** 0.5
                line[-1] /= len(different)
        return found

    def _of_word(self, word: str) -> np.ndarray:
        known = {self._places[gram]: size for gram, size in grams_of(word).items() if gram in self._places}
        found = np.append(np.array(list(known.values())) @ self.weights[list(known)], bool(known))
        if len(word) <= LONGEST_WORD:
            if len(self._remembered) >= _MOST_REMEMBERED:
                self._remembered.clear()
            self._remembered[word] = found
        return found
