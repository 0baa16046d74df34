"""A public surface as flat facts, {what: value}, and the rules for which changes break a program."""

from tests.release.releases import read_json

_UPPER_BOUNDS = (" maximum", " exclusiveMaximum", " maxItems", " maxLength")
_LOWER_BOUNDS = (" minimum", " exclusiveMinimum", " minItems", " minLength")
_BOUNDS = _UPPER_BOUNDS + _LOWER_BOUNDS


def recorded_facts(release):
    return read_json(release / "surface.json") | openapi_facts(read_json(release / "openapi.json"))


def breaks(old, new):
    """What a program written against the facts `old` could trip over in `new`."""
    found = [f"{what}: gone" for what in old if what not in new and not what.endswith(_BOUNDS)]
    for what, value in new.items():
        if what in old and not _is_kept(what, old[what], value):
            found.append(f"{what}: was {old[what]!r}, and is {value!r}")
        elif what not in old and what.endswith(_BOUNDS) and what.rpartition(" ")[0] in old:
            found.append(f"{what}: a new limit, {value!r}")
    return found


def _is_kept(what, old, new):
    if what.endswith(" requires"):
        return set(new) <= set(old)
    if what.endswith(" accepts"):
        return set(new) >= set(old)
    if what.endswith(_BOUNDS):
        return new >= old if what.endswith(_UPPER_BOUNDS) else new <= old
    return new == old


def additions(old, new):
    return {what: value for what, value in new.items() if what not in old or old[what] != value}


def openapi_facts(document):
    """References are followed, so a fact is about what crosses the wire. Prose and examples are left out."""
    components = document["components"]["schemas"]
    facts, seen = {}, {}

    def alternatives(schema):
        if "anyOf" in schema:
            return [each for option in schema["anyOf"] for each in alternatives(option)]
        return [schema]

    def describe(where, schema, is_input):
        facts[where] = True
        kinds = []
        for option in alternatives(schema):
            if "$ref" in option:
                name = option["$ref"].rpartition("/")[2]
                kinds.append(name)
                if seen.setdefault((name, is_input), where) == where:
                    describe(f"http {'in' if is_input else 'out'} {name}", components[name], is_input)
            elif "enum" in option or "const" in option:
                kinds.append("one of")
                for value in option.get("enum") or [option["const"]]:
                    facts[f"{where} can be {value!r}"] = True
            else:
                kinds.append(option.get("type", "any"))
                describe_parts(where, option, is_input)
        facts[f"{where} {'accepts' if is_input else 'gives'}"] = sorted(set(kinds))
        if is_input and "default" in schema:
            facts[f"{where} default"] = schema["default"]

    def describe_parts(where, schema, is_input):
        for name, part in schema.get("properties", {}).items():
            describe(f"{where}.{name}", part, is_input)
        for key, mark in (("items", "[]"), ("additionalProperties", "{}")):
            if isinstance(schema.get(key), dict):
                describe(where + mark, schema[key], is_input)
        required = schema.get("required", [])
        if not is_input:
            facts.update({f"{where}.{name} is always there": True for name in required})
            return
        facts.update({where + bound: schema[bound[1:]] for bound in _BOUNDS if bound[1:] in schema})
        if "properties" in schema:
            facts[f"{where} requires"] = sorted(required)

    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            where, parameters = f"http {method.upper()} {path}", operation.get("parameters", [])
            facts[f"{where} id"] = operation["operationId"]  # generated clients name their methods by it
            facts[f"{where} requires"] = sorted(each["name"] for each in parameters if each.get("required"))
            for each in parameters:
                describe(f"{where} {each['in']} {each['name']}", each["schema"], True)
            bodies = {"body": operation.get("requestBody", {}), **operation["responses"]}
            for status, body in bodies.items():
                for media, content in body.get("content", {}).items():
                    describe(f"{where} {status} {media}", content["schema"], status == "body")
    return facts
