import re

import pytest

from tests.support.server import eventually


def test_the_page_and_all_that_it_names_load_without_the_key(site):
    client = site.server.client
    page = client.get("/")
    assert page.headers["content-type"] == "text/html; charset=utf-8"
    waiting, loaded = re.findall(r'"page/files/([\w.]+)"', page.text), {}
    while waiting:
        if (name := waiting.pop()) not in loaded:
            loaded[name] = client.get(f"/page/files/{name}")
            waiting += re.findall(r'from "\./([\w.]+)"', loaded[name].text)
    assert {"main.js", "picture.js", "page.css"} <= loaded.keys()
    for response in (page, *loaded.values()):
        assert response.status_code == 200
        policy = response.headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy
    assert client.head("/").status_code == 200


def test_whatever_holds_data_still_needs_the_key(site):
    assert site.server.client.get("/models").status_code == 401
    for path in ("/page/rows/0", "/page/predict", "/page/picture"):
        assert site.server.client.post(path, content="a\n1\n").status_code == 401


def test_rows_tried_on_the_page_do_not_count_in_drift(site):
    client, key = site.server.client, {"X-API-Key": site.key.encode()}
    body = {"model": "tree", "rows": [{}] * 3, "allow_absent": True}
    counted = []
    for path in ("/page/predict", "/predict"):
        client.post(path, json=body, headers=key).raise_for_status()
        counted.append(client.get("/models/tree/drift", headers=key).json()["rows"])
    assert counted == [0, 3]
    eventually(lambda: "/page/predict" in {line["route"] for line in site.server.events("request")})


@pytest.mark.parametrize("name", ["routes.py", "..%2Froutes.py", "absent.js"])
def test_no_other_file_is_served(site, name):
    response = site.server.client.get(f"/page/files/{name}", headers={"X-API-Key": site.key.encode()})
    assert response.status_code == 404
