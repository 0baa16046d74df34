"""Observes the public names that OpenAPI does not cover, as facts for `promises`."""

import csv
import inspect
import json
import re

import click
from prometheus_client.parser import text_string_to_metric_families
from pyarrow import parquet
from sklearn.base import BaseEstimator

import glasswood
import training
from glasswood.cli.root import glasswood as root
from tests.release.releases import read_json
from tests.support.commands import run_glasswood
from tests.support.server import ROOT, eventually, running_server

# Any other attribute of these classes is internal.
_MEMBERS = {
    "Model": "name version classes positive threshold columns device",
    "Result": (
        "labels probabilities classes values explained layers contributions steps scores path "
        "reasons counterfactual lower upper keep warnings errors"
    ),
    "Result.layers[]": "nodes membership estimate",
    "Result.contributions": "columns base values",
    "Result.steps": "columns values",
    "Result.scores": "columns layers answer",
    "Result.path[][]": "member weight steps",
    "Result.reasons[][]": "column value contribution text",
    "Result.counterfactual[]": "changes label probability",
    "Result.warnings[][]": "code column message",
    "Result.errors[][]": "code row column message",
    "Model.nodes()[]": "layer node name value share membership columns class_mix mean",
    "InputError": "details",
}
_METHODS = {
    glasswood.Model: ("predict", "nodes"),
    glasswood.Result: ("to_arrow", "to_pandas"),
    BaseEstimator: ("__init__", "fit", "predict", "predict_proba"),
}


def observe(release, scratch):
    """The OpenAPI document and all other facts, seen with the models of `release`, which is the oldest."""
    models, rows = release / "models", read_json(release / "answers/dtn-s.json")["request"]["rows"]
    facts = _command_facts() | _python_facts() | _attribute_facts(models, rows) | _error_codes()
    facts |= _output_facts(models, rows, scratch)
    with running_server(models, "--log-predictions", scratch / "log") as server:
        facts |= _server_facts(server, rows)
        document = server.client.get("/openapi.json").json()
    facts |= _prediction_log_facts(scratch / "log")
    return document, dict(sorted(facts.items()))


def _command_facts():
    facts = {}
    for name in root.list_commands(context := click.Context(root)):
        parameters = root.get_command(context, name).params
        arguments = [each for each in parameters if isinstance(each, click.Argument)]
        required = []
        for each in parameters:
            info = each.to_info_dict()
            names = [f"argument {arguments.index(each) + 1}"] if each in arguments else each.opts
            where = f"command {name} {names[0]}"
            required += names[:1] * each.required
            for spelling in names + each.secondary_opts:
                takes = "nothing" if info.get("is_flag") else "a value"
                facts[f"command {name} {spelling}"] = takes + ", repeatable" * each.multiple
            facts[f"{where} default"] = json.loads(json.dumps(info["default"], default=str))
            if each.envvar:
                facts[f"{where} variable"] = each.envvar
            if "choices" in info["type"]:
                facts[f"{where} accepts"] = list(info["type"]["choices"])
            for key, bound in (("min", "minimum"), ("max", "maximum")):
                if info["type"].get(key) is not None:
                    facts[f"{where} {bound}"] = info["type"][key]
        facts[f"command {name} requires"] = required
    return facts


def _python_facts():
    facts = {}
    for package in (glasswood, training):
        for name in package.__all__:
            where, value = f"python {package.__name__}.{name}", getattr(package, name)
            facts[where] = True
            if not inspect.isclass(value):
                facts |= signature_facts(where, value)
            elif issubclass(value, Exception):
                facts |= {f"{where} is a {base.__name__}": True for base in value.__mro__[1:-2]}
            for owner, methods in _METHODS.items():
                for method in methods if inspect.isclass(value) and issubclass(value, owner) else ():
                    if hasattr(value, method):
                        # An estimator's defaults may be tuned.
                        function, has_defaults = getattr(value, method), method != "__init__"
                        facts |= signature_facts(f"{where}.{method}", function, has_defaults)
    return facts


def signature_facts(where, function, with_defaults=True):
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    facts = {f"{where} requires": [each.name for each in parameters if each.default is each.empty]}
    for place, each in enumerate(parameters):
        facts[f"{where}({each.name})"] = True
        if each.kind is each.POSITIONAL_OR_KEYWORD:
            facts[f"{where}({each.name}) place"] = place
        if with_defaults and each.default is not each.empty:
            facts[f"{where}({each.name}) default"] = repr(each.default)
    return facts


def _attribute_facts(models, rows):
    model = glasswood.load(models / "dtn-s", device="cpu")
    kinds = ["layers", "path", "contributions", "steps", "scores", "reasons", "counterfactual"]
    result = model.predict([*rows, rows[0] | {"tenure": "long"}], explain=kinds, on_error="row")
    examples = {
        "Model": model,
        "Result": result,
        "Result.layers[]": result.layers[0],
        "Result.contributions": result.contributions,
        "Result.steps": result.steps,
        "Result.scores": result.scores,
        "Result.path[][]": result.path[0][0],
        "Result.reasons[][]": next(filter(None, result.reasons))[0],
        "Result.counterfactual[]": next(filter(None, result.counterfactual)),
        "Result.warnings[][]": next(iter(result.warnings.values()))[0],
        "Result.errors[][]": result.errors[len(rows)][0],
        "Model.nodes()[]": model.nodes(1)[0],
        "InputError": glasswood.InputError(""),
    }
    return {
        f"python {owner}.{name}": getattr(getattr(examples[owner], name), "ndim", True)
        for owner, names in _MEMBERS.items()
        for name in names.split()
        if hasattr(examples[owner], name)
    }


def _shape(where, value):
    """A fact for each field, with each type that it was seen to hold."""
    kind = "number" if type(value) in (int, float) else type(value).__name__
    facts = {f"{where}: {kind}": True}
    if isinstance(value, dict) and not where.endswith(".settings"):  # which are the stored model's own
        for key, item in value.items():
            facts |= _shape(f"{where}.{key}", item)
    elif isinstance(value, list):
        for item in value:
            facts |= _shape(f"{where}[]", item)
    return facts


def _output_facts(models, rows, scratch):
    def printed(*arguments):
        ran = run_glasswood(*arguments)
        assert ran.status == 0, ran.err
        return ran.out

    facts, table, scored = {}, scratch / "rows.json", scratch / "scored.csv"
    labels = [
        {"left": place % 2 == 0, "grade": ("low", "high")[place % 2], "spend": place + 0.5}
        for place in range(len(rows))
    ]
    table.write_text(json.dumps([row | more for row, more in zip(rows, labels, strict=True)]))
    for name in ("by-command", "dtn-s", "gb-tao-regression"):
        described = printed("inspect", models / name, "--layer", 1, "--json")
        facts |= _shape("output inspect --json", json.loads(described))
        evaluated = printed("evaluate", models / name, table, "--json", "--device", "cpu")
        facts |= _shape("output evaluate --json", json.loads(evaluated))
    versions = models / "by-command/1", models / "by-command/2"
    compared = printed("compare", *versions, table, "--json", "--device", "cpu")
    facts |= _shape("output compare --json", json.loads(compared))
    kinds = "layers", "path", "scores", "contributions", "reasons", "counterfactual"
    explanations = [f"--explain {kind}" for kind in kinds]
    cases = ["", "--keep tenure", *explanations, "--explain contributions --reasons 0"]
    for name, flags in [("gb-tao-regression", ""), *(("dtn-s", flags) for flags in cases)]:
        printed("score", models / name, table, "--out", scored, "--device", "cpu", *flags.split())
        for place, column in enumerate(next(csv.reader(scored.read_text("utf-8").splitlines()))):
            facts[f"output score {name} {flags}: {column}"] = place

    table.write_text(json.dumps([rows[0], rows[0] | {"tenure": "long"}]))
    for case, name in (("a bad row", "dtn-s"), ("no model", "nothing")):
        ran = run_glasswood(
            "score", models / name, table, "--out", scratch / "out.parquet", "--device", "cpu"
        )
        facts[f"exit status of score with {case}"] = ran.status
    schema = parquet.read_schema(scratch / "out.parquet")
    facts |= {f"output score to Parquet: {field.name}": str(field.type) for field in schema}
    facts |= {f"output score to Parquet, metadata: {key.decode()}": True for key in schema.metadata}
    return facts


def _server_facts(server, rows):
    facts = {}
    good = {"model": "dtn-s", "rows": rows}
    refused = {
        "bad JSON": {"content": "{"},
        "no model": {"json": {"rows": rows}},
        "an unknown model": {"json": good | {"model": "nothing"}},
        "an unknown version": {"json": good | {"version": 99}},
        "an unknown field": {"json": good | {"thresold": 0.5}},
        "an unknown class": {"json": good | {"class": "nothing"}},
        "a threshold for three classes": {"json": good | {"threshold": 0.5}},
        "an absent column": {"json": good | {"rows": [{"tenure": 1}]}},
        "text for a number": {"json": good | {"rows": [rows[0] | {"tenure": "long"}]}},
        "text for a date": {"json": good | {"rows": [rows[0] | {"since": "then"}]}},
        "a short row": {"json": good | {"rows": [[1]]}},
        "scores of a forest": {"json": good | {"model": "fao", "explain": ["scores"]}},
        "an image": {"content": "GIF89a", "headers": {"content-type": "image/gif"}},
    }
    for case, request in refused.items():
        response = server.client.post("/predict", **request)
        detail = response.json()["details"][0]
        facts[f"refusal of {case}"] = [response.status_code, detail["code"]]
        facts |= _shape(f"refusal of {case}: detail", detail)
    for name in ("dtn-s", "gb-tao-regression", "blend"):
        for tensor in server.client.get(f"/v2/models/{name}").json()["outputs"]:
            facts[f"tensor {tensor['name']} of {name}"] = [tensor["datatype"], tensor["shape"]]

    server.predict(rows * 40, model="dtn-s")  # enough for drift to be judged
    eventually(lambda: "glasswood_layer_psi{" in server.client.get("/metrics").text)
    for family in text_string_to_metric_families(server.client.get("/metrics").text):
        for sample in family.samples:
            facts[f"metric {sample.name}"] = family.type
            facts |= {f"metric {sample.name} label {label}": True for label in sample.labels}
    eventually(lambda: any(line["status"] == 200 for line in server.events("request") if "rows" in line))
    for event in ("ready", "model_ready", "request"):
        facts |= {f"log {event}.{field}": True for line in server.events(event) for field in line}
    return facts


def _prediction_log_facts(folder):
    schema = parquet.read_schema(min(folder.glob("model=dtn-s/day=*/*.parquet")))
    return {f"output prediction log: {field.name}": str(field.type) for field in schema}


def _error_codes():
    """Most are hard to provoke, so these are the documented codes that the source still spells."""
    files = [path for package in ("glasswood", "service") for path in (ROOT / package).rglob("*.py")]
    spelt = set(re.findall(r'"(\w+)"', "".join(path.read_text("utf-8") for path in files)))
    lines = re.findall(r"^\| [45]\d\d[^|]*\|(.*)", (ROOT / "docs/http.md").read_text("utf-8"), re.MULTILINE)
    codes = re.findall(r"`([a-z_]+)`", "".join(lines))
    return {f"error {code}": True for code in codes if code in spelt}
