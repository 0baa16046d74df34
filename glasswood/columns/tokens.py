"""Free text: its words and n-grams, in any script."""

import re
import unicodedata
from itertools import pairwise

LONGEST_TEXT = 20_000
"""Characters. The rest of a cell is not read."""

GRAM_LENGTHS = (2, 3, 4)
LONGEST_WORD = 30
# Not \w, which would cut Indic and Thai words at every vowel sign.
MARKS = r"!-/:-@\[-`{-~¡-¿،؛؟।॥\u2010-\u2027\u3001-\u3011"
_WORD = re.compile(rf"[^\s{MARKS}]+(?:'[^\s{MARKS}]+)*|\S")


def normal_form(text: str) -> str:
    return unicodedata.normalize("NFKC", text[:LONGEST_TEXT]).casefold().replace("’", "'")


def words_of(text: str) -> list[str]:
    """In order, without letter case. A punctuation mark is a word of its own."""
    return _WORD.findall(normal_form(text))


def word_pairs(words: list[str]) -> list[str]:
    """Each once. The space inside tells a pair from a word's n-gram, which has spaces only at its ends."""
    return list(dict.fromkeys(map(" ".join, pairwise(words))))


def grams_of(word: str) -> dict[str, float]:
    """The word itself, and its character n-grams, which together weigh as much again.

    The n-grams carry unknown words, and scripts that are written without spaces.
    """
    padded = f" {word} "
    pieces = dict.fromkeys(padded[at : at + n] for n in GRAM_LENGTHS for at in range(len(padded) - n + 1))
    grams = dict.fromkeys(pieces, len(pieces) ** -0.5)
    return grams | {padded: 1.0} if len(word) <= LONGEST_WORD else grams
