"""XGBoost's models."""

import json
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
import pyarrow as pa
import treelite
import xgboost

from glasswood.errors import InputError, quoted
from training.columns.survey import Survey
from training.importing.foreign import ForeignForest, parsing


class XGBoostForest(ForeignForest):
    library = "XGBoost"
    rounds_cells = True

    @parsing(library, pa.ArrowException)
    def __init__(self, booster: xgboost.Booster, missing: float | None = None) -> None:
        learner = (document := json.loads(booster.save_raw("json")))["learner"]
        kind = learner["gradient_booster"]
        if kind["name"] == "gblinear":
            raise self.unsupported("the booster gblinear")
        self.names, self.objective = booster.feature_names, learner["objective"]["name"]
        self.settings = {"objective": self.objective, "rounds": booster.num_boosted_rounds()}
        if tweedie := learner["objective"].get("tweedie_regression_param"):
            self.tweedie_power = float(tweedie["tweedie_variance_power"])
        self.missing = () if missing is None or np.isnan(missing) else (repr(float(missing)),)
        self._coded = [place for place, each in enumerate(booster.feature_types or ()) if each == "c"]
        named = booster.get_categories(export_to_arrow=True).to_arrow() or ()
        self._named = {
            place: (own.cast(pa.binary()) if pa.types.is_string(own.type) else own).to_pylist()
            for place, (_, own) in enumerate(named)
            if own is not None
        }

        # treelite refuses a model that names its categories. The trees hold only their codes.
        kind.get("gbtree", kind)["model"].pop("cats", None)
        if self.objective == "multi:softmax":  # the same trees, giving probabilities rather than a class
            learner["objective"]["name"] = "multi:softprob"
        text = json.dumps(document)
        self.trees = treelite.frontend.from_xgboost_json(text, allow_unknown_field=True)
        self._booster = xgboost.Booster(model_file=bytearray(text.encode()))

    @classmethod
    def of_file(cls, content: bytes) -> Self:
        """An estimator's file stops at its best round, as the estimator does. A booster's has every round."""
        with parsing(cls.library):
            booster = xgboost.Booster(model_file=bytearray(content))
            return cls(_up_to_best(booster) if booster.attr("scikit_learn") else booster)

    @classmethod
    def of_model(cls, model: xgboost.Booster | xgboost.XGBModel, table: Any) -> Self:
        """A model from before XGBoost 3.1 names no categories, and takes those of the frame it is given."""
        if isinstance(model, xgboost.Booster):
            forest = cls(model)
        else:
            forest = cls(_up_to_best(model.get_booster()), model.missing)
        for place in forest._coded if hasattr(table, "iloc") else ():
            kind = table.dtypes.get(forest.names[place] if forest.names else place)
            if hasattr(kind, "categories"):
                forest._named.setdefault(place, kind.categories.tolist())
        return forest

    def categories(self, surveys: Sequence[Survey]) -> Mapping[int, Sequence[object] | None]:
        named = {place: _mended(names, surveys[place]) for place, names in self._named.items()}
        return dict.fromkeys(self._coded) | named

    def predict(self, cells: np.ndarray) -> np.ndarray:
        return np.asarray(self._booster.inplace_predict(cells, validate_features=False))


def _up_to_best(booster: xgboost.Booster) -> xgboost.Booster:
    best = booster.attr("best_iteration")
    return booster if best is None else booster[: int(best) + 1]


def _mended(names: list[Any], survey: Survey) -> list[Any]:
    """From pandas, XGBoost 3.2 stores UTF-8 but counts characters, so that beyond ASCII the names are cut in
    the wrong places and the last ones lose their ends. The table's cells supply those.
    """
    wide = [name for name in names if isinstance(name, bytes) and not name.isascii()]
    if not wide or any(name.decode(errors="replace") in survey.counts for name in wide):
        return names
    text = b"".join(names).decode(errors="ignore")
    mended: list[str] = []
    for start, end in pairwise(accumulate(map(len, names), initial=0)):
        name = text[start:end]
        if len(name) < end - start:
            spare = sorted(survey.counts.keys() - set(mended))
            fitting = [cell for cell in spare if len(cell) == end - start and cell.startswith(name)]
            if mended == sorted(mended):  # as pandas has them by default, so the next is the first to fit
                fitting = [cell for cell in fitting if [cell] > mended[-1:]][:1]
            if len(fitting) != 1:
                raise InputError(
                    f"XGBoost cut short the last categories of {quoted(survey.name)}, as it does where some "
                    "are not ASCII, and these rows do not show what they were; give the training rows"
                )
            (name,) = fitting
        mended.append(name)
    return mended
