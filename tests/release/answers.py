"""What a released model must answer, and how a later answer is held against that."""

import math
from itertools import combinations

import numpy as np

# Wording may improve, and the rest describes the server or the machine rather than the model.
_NOT_PROMISED = {"message", "text", "summary", "device", "default"}
_LABELS = {"label", "explained", "classes", "positive"}
# Float32 sums, taken in another order by another compiler or processor, and magnified by a calibrator.
_TOLERANCE = 1e-4


def ask(server, name, request):
    """All that the server says of a model, in the form in which it is recorded."""

    def get(route, **query):
        return server.client.get(f"/models/{name}{route}", params=query).raise_for_status().json()

    response = server.predict(**request, model=name)
    for prediction in response["predictions"]:
        for layer in prediction["layers"]:  # by id, since rounding can reorder nearly equal nodes
            by_node = sorted(zip(layer.pop("nodes"), layer["membership"], strict=True))
            layer["membership"] = {str(node): share for node, share in by_node if share > _TOLERANCE}
    return _promised({"response": response, "description": get(""), "nodes": get("/nodes", layer=1)})


def _promised(value):
    if isinstance(value, dict):
        return {key: _promised(item) for key, item in value.items() if key not in _NOT_PROMISED}
    return list(map(_promised, value)) if isinstance(value, list) else value


def differences(expected, found, where=""):
    """Each place where `found` lacks or changes something of `expected`. It may have more fields."""
    if isinstance(expected, dict) and isinstance(found, dict):
        for key, item in expected.items():
            if key not in found:
                yield f"{where}.{key} is gone"
            elif key in _LABELS and repr(item) != repr(found[key]):  # 1, 1.0 and true are different labels
                yield f"{where}.{key} was {item!r}, and is {found[key]!r}"
            else:
                yield from differences(item, found[key], f"{where}.{key}")
    elif isinstance(expected, list) and isinstance(found, list) and len(expected) == len(found):
        for place, pair in enumerate(zip(expected, found, strict=True)):
            yield from differences(*pair, f"{where}[{place}]")
    elif not _is_same(expected, found):
        yield f"{where} was {expected!r}, and is {found!r}"


def _is_same(expected, found):
    if isinstance(expected, float) and isinstance(found, int | float):
        return math.isclose(expected, found, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE)
    return expected == found


def estimators_predictions(estimator, as_input, rows, reference, explained):
    """Answers and exact Shapley values, from the estimator alone. `explained` has a label for each row."""
    is_classifier = hasattr(estimator, "classes_")
    columns = list(as_input(rows).columns)

    def answer(some):
        table = as_input(some)
        return estimator.predict_proba(table) if is_classifier else estimator.predict(table)[:, None]

    predictions = []
    for row, outputs, label in zip(rows, answer(rows).tolist(), explained, strict=True):
        if is_classifier:
            classes = estimator.classes_.tolist()
            prediction = {"label": classes[np.argmax(outputs)], "probabilities": outputs}
            place = classes.index(label)
        else:
            prediction, place = {"value": outputs[0]}, 0
        predictions.append(prediction | {"contributions": _shapley(answer, place, columns, row, reference)})
    return predictions


def _shapley(answer, place, columns, row, reference):
    n = len(columns)
    subsets = [frozenset(some) for size in range(n + 1) for some in combinations(columns, size)]
    mixed = [start | {name: row[name] for name in subset} for subset in subsets for start in reference]
    means = answer(mixed)[:, place].reshape(len(subsets), -1).mean(axis=1, dtype=float)
    worth = dict(zip(subsets, means.tolist(), strict=True))
    values = {
        name: sum(
            (worth[subset | {name}] - worth[subset]) / (n * math.comb(n - 1, len(subset)))
            for subset in subsets
            if name not in subset
        )
        for name in columns
    }
    return {"base": worth[frozenset()], "values": values}
