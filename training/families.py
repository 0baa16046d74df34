"""What `--model` names, and how `--set` fills in its estimator."""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from glasswood.errors import InputError, nearest_hint, quoted
from glasswood.jsontext import JsonError, decode_json

if TYPE_CHECKING:
    from training.base.estimator import TableEstimator

_TREES = "training.trees.estimators"
_DTN = "training.networks.dtn:DTN"
_FAMILIES = {
    "dtn-s": _DTN,
    "dtn-d": _DTN,
    "sdt": "training.networks.soft_tree:SoftTree",
    "cart": f"{_TREES}:CART",
    "tao": f"{_TREES}:TAO",
    "bagged-tao": f"{_TREES}:BaggedTAO",
    "adaboost-tao": f"{_TREES}:AdaBoostTAO",
    "gb-tao": f"{_TREES}:GradientBoostedTAO",
    "hist-gb": f"{_TREES}:HistogramBoosted",
    "fao": f"{_TREES}:FAO",
    "auto": "training.auto.estimator:Auto",
}
_FIXED_SETTINGS = {"dtn-d": {"edges": "dense"}}
MODEL_NAMES = tuple(_FAMILIES)
SINGLE_MODELS = tuple(name for name in MODEL_NAMES if name != "auto")
FORM = ("monotonic_cst", "loss", "tweedie_power")
"""The parameters that say what the answer must be like. They are never ignored."""
_MONOTONE_MODELS = "auto, hist-gb or dtn-s"
_LOG_LINK_MODELS = "auto, hist-gb, gb-tao, fao, dtn-s or dtn-d"
_WORDS = {"true": True, "false": False, "none": None}


def parse_settings(assignments: Sequence[str]) -> dict[str, Any]:
    """KEY=VALUE pairs. A value is JSON where it can be read as that, and text otherwise."""
    settings = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, got {quoted(assignment)}")
        try:
            value = decode_json(text)
        except JsonError:
            value = _number_or_word(text.strip())
        settings[key.strip().replace("-", "_")] = value
    return settings


def _number_or_word(text: str) -> Any:
    try:
        return float(text)  # JSON has no `.5`
    except ValueError:
        return _WORDS.get(text.lower(), text)


def make_estimator(model: str, task: str, settings: dict[str, Any], **flags: Any) -> "TableEstimator":
    """`flags` are the command's own options, for the estimators that have such a parameter."""
    if model == "sdt" and task == "regression":
        raise InputError(
            f"{model} only classifies, and this target was read as a number to predict; "
            "leave --model out, or use --task classification"
        )
    path = _FAMILIES[model] + ("Regressor" if task == "regression" else "Classifier")
    estimator = resolve_name(path)(**_FIXED_SETTINGS.get(model, {}))
    known = estimator.get_params(deep=False)
    flags = {name: value for name, value in flags.items() if value is not None or name not in FORM}
    if flags.get("monotonic_cst") and ("monotonic_cst" not in known or model == "dtn-d"):
        raise InputError(f"{model} cannot guarantee a monotone answer; use {_MONOTONE_MODELS}")
    if flags.get("loss", "squared") != "squared" and task != "regression":
        raise InputError(
            f"the {flags['loss']} loss is for a regression, and this target was read as classes; "
            "if it is a count or an amount, use --task regression"
        )
    if flags.get("loss", "squared") != "squared" and "loss" not in known:
        raise InputError(f"{model} has no {flags['loss']} loss; use {_LOG_LINK_MODELS}")
    for key in settings.keys() - known.keys():
        hint = nearest_hint(key, known) or f"; it has {', '.join(known)}"
        if model == "auto":
            hint += "; to set a family's parameters, name the family with --model"
        raise InputError(f"{model} has no setting {quoted(key)}{hint}")
    if flags.get("device") == "cuda" and "device" not in known:
        raise InputError(
            f"{model} trains on the CPU only; leave --device out. It can still be served on a GPU"
        )
    estimator.set_params(**{name: value for name, value in flags.items() if name in known} | settings)
    estimator.check_parameters()
    return estimator
