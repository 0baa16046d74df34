"""Tells free text, and categories whose names are phrases, from codes."""

import re
from collections import Counter
from itertools import islice

LONGEST_CATEGORY = 1000
"""Characters. A column with a longer cell is free text."""

_SAMPLE = 2000
_FEWEST_ROWS, _MANY_NAMES, _MANY_SENTENCES = 10, 32, 128
_WORD = re.compile(r"(?<!\S)[^\s\w]*[^\W\d_]")  # one that starts with a letter: `SKU 12` is a code
# Thai, Lao, Myanmar, Khmer, Japanese and Chinese put no spaces between words.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")


def is_free_text(counts: Counter[str]) -> bool:
    if not counts:
        return False
    different, rows, words = len(counts), counts.total(), _mean_words(counts)
    if max(map(len, counts)) > LONGEST_CATEGORY or (words >= 10 and different > _MANY_SENTENCES):
        return True
    return words >= 2 and (different == rows >= _FEWEST_ROWS or different > max(2 * _FEWEST_ROWS, 0.6 * rows))


def are_phrases(counts: Counter[str]) -> bool:
    """Whether many categories have names of several words, as job titles do."""
    return len(counts) > _MANY_NAMES and _mean_words(counts) >= 1.5


def _mean_words(counts: Counter[str]) -> float:
    names = list(islice(counts, 0, None, len(counts) // _SAMPLE + 1))
    return sum(max(len(_WORD.findall(name)), len(_UNSPACED.findall(name)) / 3) for name in names) / len(names)
