"""Free text: its words and n-grams, in any script, and a linear model over them."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

LONGEST_TEXT = 20_000
"""Characters. The rest of a cell is not read."""

_GRAM_LENGTHS = (2, 3, 4)
_LONGEST_WORD = 30
_MOST_REMEMBERED = 100_000
# Not \w, which would cut Indic and Thai words at every vowel sign.
_MARKS = r"!-/:-@\[-`{-~¡-¿،؛؟।॥\u2010-\u2027\u3001-\u3011"
_WORD = re.compile(rf"[^\s{_MARKS}]+(?:'[^\s{_MARKS}]+)*|\S")


def words_of(text: str) -> list[str]:
    """In order, without letter case. A punctuation mark is a word of its own."""
    return _WORD.findall(unicodedata.normalize("NFKC", text[:LONGEST_TEXT]).casefold().replace("’", "'"))


def word_pairs(words: list[str]) -> list[str]:
    """Each once. The space inside tells a pair from a word's n-gram, which has spaces only at its ends."""
    return list(dict.fromkeys(map(" ".join, pairwise(words))))


def grams_of(word: str) -> dict[str, float]:
    """The word itself, and its character n-grams, which together weigh as much again.

    The n-grams carry unknown words, and scripts that are written without spaces.
    """
    padded = f" {word} "
    pieces = dict.fromkeys(padded[at : at + n] for n in _GRAM_LENGTHS for at in range(len(padded) - n + 1))
    grams = dict.fromkeys(pieces, len(pieces) ** -0.5)
    return grams | {padded: 1.0} if len(word) <= _LONGEST_WORD else grams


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

    def features(self, texts: Sequence[str | None]) -> np.ndarray:
        """float64 [texts, scores + 1], with the coverage last; NaN for None."""
        places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
        found = np.full((len(places), len(self.intercept) + 1), np.nan)
        for line, text in zip(found, places, strict=True):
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
        return found[[places[text] for text in texts]]

    def _of_word(self, word: str) -> np.ndarray:
        known = {self._places[gram]: size for gram, size in grams_of(word).items() if gram in self._places}
        found = np.append(np.array(list(known.values())) @ self.weights[list(known)], bool(known))
        if len(word) <= _LONGEST_WORD:
            if len(self._remembered) >= _MOST_REMEMBERED:
                self._remembered.clear()
            self._remembered[word] = found
        return found
