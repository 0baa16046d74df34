import re
import subprocess
import sys

import jsonschema
import pytest


@pytest.fixture(scope="module")
def document(server):
    return server.client.get("/openapi.json").json()


def test_the_examples_work_when_pasted_and_their_answers_fit_the_schema(server, document):
    schema = {"$ref": "#/components/schemas/PredictResponse", "components": document["components"]}
    tried = 0
    for path in ("/predict", "/models/{name}/predict"):
        operation = document["paths"][path]["post"]
        url = path.format(name=operation["parameters"][0].get("example"))
        for example in operation["requestBody"]["content"]["application/json"]["examples"].values():
            assert server.client.post(url, json=example["value"]).status_code == 200
            (row,) = example["value"]["rows"]
            rows = [row, dict.fromkeys(row, 1e9), dict.fromkeys(row, ())]
            more = {"rows": rows, "explain": ["layers", "path", "contributions"], "on_error": "row"}
            jsonschema.validate(
                server.client.post(url, json=example["value"] | more).raise_for_status().json(), schema
            )
            tried += 1
    assert tried == len(server.client.get("/models").json()["models"]) + 1


@pytest.mark.parametrize("path", ["/v2/models/{name}/infer", "/v2/models/{name}/versions/{version}/infer"])
def test_the_open_inference_example_works_when_pasted(server, document, path):
    operation = document["paths"][path]["post"]
    url = path.format(**{parameter["name"]: parameter["example"] for parameter in operation["parameters"]})
    (example,) = operation["requestBody"]["content"]["application/json"]["examples"].values()
    assert server.client.post(url, json=example["value"]).status_code == 200


def test_the_docs_page_needs_nothing_from_elsewhere(server):
    links = re.findall(r'(?:src|href)="([^"]+)"', server.client.get("/docs").text)
    assert len(links) >= 2
    assert all(link.startswith("/docs/") and server.client.get(link).status_code == 200 for link in links)


def test_schemathesis_finds_no_crash_and_no_answer_outside_the_schema(server, tmp_path):
    (tmp_path / "schemathesis.toml").write_text(
        '[parameters]\n"path.name" = "penguins"\n"path.version" = "1"\n'
    )
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [
        sys.executable,
        "-m",
        "schemathesis.cli",
        "run",
        f"{server.url}/openapi.json",
        "--checks",
        checks,
    ]
    flags = ["--phases", "examples,fuzzing", "--max-examples", "15", "--generation-deterministic"]
    ended = subprocess.run(
        [*command, *flags, "--suppress-health-check", "all"], cwd=tmp_path, capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
    assert int(re.search(r"(\d+) generated", ended.stdout)[1]) > 100
