import msgspec
import pytest

import glasswood
from service.http.schemas import ModelDescription
from tests.support.server import refusal


def test_the_list_has_the_folders_that_are_models(server, models):
    listed = server.client.get("/models").json()["models"]
    assert [model["name"] for model in listed] == sorted(path.name for path in models.glob("*/"))
    facts = {"version": 1, "versions": [1], "ready": True, "device": "cpu", "default": True, "error": None}
    assert {"name": "penguins", **facts} in listed
    assert sum(model["default"] for model in listed) == 1


@pytest.mark.parametrize("name", ["churn", "mass", "mixed", "student", "texts"])
def test_a_description_has_a_row_that_works(server, name):
    described = ModelDescription.model_validate(server.client.get(f"/models/{name}").json())
    row = {column.name: column.typical for column in described.columns}
    assert "warnings" not in server.predict([row], model=name)["predictions"][0]


def test_pages_of_nodes_add_up_to_all_nodes(server, models):
    model, paged = glasswood.load(models / "forest"), []
    while page := server.client.get(f"/models/forest/nodes?limit=7&offset={len(paged)}").json()["nodes"]:
        assert len(page) <= 7
        paged += page
    assert paged == msgspec.to_builtins([node for layer in (1, 2) for node in model.nodes(layer)])


def test_nodes_can_be_picked(server):
    answer = server.client.get("/models/penguins/nodes?layer=2&node=5&node=0").json()
    assert [(node["layer"], node["node"]) for node in answer["nodes"]] == [(2, 5), (2, 0)]
    assert (answer["layers"], answer["classes"]) == ([12, 12, 12], ["Adelie", "Chinstrap", "Gentoo"])


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("penguins/nodes?layer=4", (422, "unknown_layer")),
        ("penguins/nodes?layer=1&node=12", (422, "unknown_node")),
        ("penguins/nodes?node=1", (422, "bad_request")),
        ("penguins/nodes?limit=999999", (422, "bad_request")),
        ("penguins?version=2", (404, "unknown_version")),
        ("README.md", (404, "unknown_model")),
        ("%2e%2e", (404, "unknown_model")),
        ("penguins%2f..%2fchurn", (404, "unknown_route")),
    ],
)
def test_what_is_not_there_is_refused(server, path, expected):
    assert refusal(server.client.get(f"/models/{path}")) == expected


def test_a_name_is_never_a_path(server, models):
    for name in (str(models / "penguins"), f"../{models.name}/penguins", "penguins/1", "."):
        assert refusal(server.client.post("/predict", json={"model": name, "rows": []})) == (
            404,
            "unknown_model",
        )
