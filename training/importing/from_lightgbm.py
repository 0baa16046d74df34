"""LightGBM's models."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Self

import lightgbm
import numpy as np
import treelite

from glasswood.errors import InputError, quoted
from training.columns.survey import Survey
from training.importing.foreign import ForeignForest, parsing
from training.importing.inputs import share_known


class LightGBMForest(ForeignForest):
    library = "LightGBM"

    @parsing(library, lightgbm.basic.LightGBMError)
    def __init__(self, text: str) -> None:
        """`text` is what `save_model` writes."""
        if "\nend of trees" not in text:
            raise InputError("the LightGBM model is cut short: it lacks the line 'end of trees'")
        # Given the trees' sizes, LightGBM parses them in threads, where a fault ends the process.
        self._booster = lightgbm.Booster(model_str=re.sub(r"(?m)^tree_sizes=.*\n", "", text, count=1))
        self.trees = treelite.frontend.from_lightgbm(self._booster)
        self.settings = self._booster.params
        for setting in ("linear_tree", "zero_as_missing"):  # treelite ignores both
            if self.settings.get(setting):
                raise self.unsupported(setting)
        self._facts = self._booster.dump_model(num_iteration=1)
        self.objective = self._facts.get("objective", "custom")
        self.tweedie_power = float(self.settings.get("tweedie_variance_power", self.tweedie_power))
        names = self._facts["feature_names"]
        self.names = None if names == [f"Column_{place}" for place in range(len(names))] else names

    @classmethod
    def of_file(cls, content: bytes) -> Self:
        return cls(content.decode(errors="replace").replace("\r\n", "\n"))

    @staticmethod
    def own_name(name: str) -> str:
        return name.replace(" ", "_")

    def predict(self, cells: np.ndarray) -> np.ndarray:
        return np.asarray(self._booster.predict(cells))

    def categories(self, surveys: Sequence[Survey]) -> Mapping[int, Sequence[object] | None]:
        """The model lists the categories of a data frame's columns in order, but not whose they are."""
        lists = self._booster.pandas_categorical or []
        ranges = [self._facts["feature_infos"].get(name, {}) for name in self._facts["feature_names"]]
        coded = [place for place, known in enumerate(ranges) if known.get("values")]
        if len(lists) == len(coded) and all(
            not surveys[place].counts or share_known(surveys[place], own)
            for place, own in zip(coded, lists, strict=True)
        ):
            return dict(zip(coded, lists, strict=True))
        # Some were ordered, and so split as numbers, or were too even to split, or were codes already.
        matched = partial(_matched, surveys, ranges)
        forward = matched(lists, range(len(surveys)))
        backward = matched(lists[::-1], reversed(range(len(surveys))))
        if forward != backward:
            names = [
                surveys[place].name for place in sorted(forward) if forward[place] != backward.get(place)
            ]
            raise InputError(
                f"the LightGBM model does not say which columns its categories belong to, and those taken "
                f"for {quoted(names or [surveys[min(backward)].name])} fit another column too"
            )
        return dict.fromkeys(coded) | forward


def _matched(
    surveys: Sequence[Survey], ranges: Sequence[dict], lists: Sequence[list], places: Iterable[int]
) -> dict[int, list]:
    """Each list with the next column that holds mostly its categories, and whose codes were within it."""

    def fits(place: int, categories: list) -> bool:
        survey, known = surveys[place], ranges[place]
        if known.get("max_value", 0) >= len(categories):
            return False
        return share_known(survey, categories) >= 0.5 if survey.counts else not known or bool(known["values"])

    found, rest = {}, iter(places)
    for categories in lists:
        place = next((place for place in rest if fits(place, categories)), None)
        if place is None:
            raise InputError(f"no column holds the model's categories {quoted(categories)}")
        found[place] = categories
    return found
