import gzip
import io
import json

import msgspec
import numpy as np
import pyarrow as pa
import pytest

import glasswood
from service.http.schemas import PredictResponse
from tests.support.models import PENGUINS_CSV, customers, penguins
from tests.support.server import json_rows, refusal

ARROW = "application/vnd.apache.arrow.stream"
CSV = {"content-type": "text/csv"}
PENGUINS = json_rows(penguins()[0])
CUSTOMERS = json_rows(customers()[0])
PENGUIN = PENGUINS[0]
ODD = {'100% "sure"': 0.5, "code": "3", "since": "2024-06-01"}


def post(server, rows, **fields):
    return server.client.post("/predict", content=json.dumps({"rows": rows, **fields}))


def one(server, row, **fields):
    response = post(server, [row], **fields)
    assert response.status_code == 200, response.text
    return response.json()["predictions"][0]


def column(predictions, *keys):
    for key in keys:
        predictions = [prediction[key] for prediction in predictions]
    return predictions


def close(given, expected):
    """Rows round a little differently in batches of other sizes."""
    np.testing.assert_allclose(np.array(given, float), expected, rtol=1e-4, atol=1e-5)


class TestAnswers:
    @pytest.mark.parametrize("count", [1, 5, 300])
    @pytest.mark.parametrize("name", ["penguins", "churn", "forest", "mass", "mixed", "student"])
    def test_they_are_those_of_python(self, server, models, name, count):
        model, rows = glasswood.load(models / name), (CUSTOMERS if name == "churn" else PENGUINS)[:count]
        explain = ["layers"] if count == 1 else ["layers", "contributions", "steps", "path"]
        explain += ["scores"] * (count > 1 and name in ("penguins", "churn", "student"))
        answer, result = (
            server.predict(rows, model=name, explain=explain),
            model.predict(rows, explain=explain),
        )
        PredictResponse.model_validate(answer, strict=True)
        assert (answer["model"], answer["version"], answer["classes"]) == (name, 1, list(model.classes))
        given = answer["predictions"]
        if model.classes:
            assert column(given, "label") == result.labels.tolist()
            assert column(given, "explained") == result.explained.tolist()
            close(column(given, "probabilities"), result.probabilities)
        else:
            close(column(given, "value"), result.values)
        assert len(given[0]["layers"]) == len(result.layers)
        for place, layer in enumerate(result.layers):
            assert column(given, "layers", place, "nodes") == layer.nodes.tolist()
            close(column(given, "layers", place, "membership"), layer.membership)
            close(column(given, "layers", place, "estimate"), layer.estimate)
        if result.contributions:
            close(column(given, "contributions", "base"), result.contributions.base)
            for place, own in enumerate(model.columns):
                close(column(given, "contributions", "values", own), result.contributions.values[:, place])
                close(column(given, "steps", 1, own), result.steps.values[:, 1, place])
            assert given[-1]["path"][0]["steps"][0]["node"] == result.path[-1][0].steps[0].node
            assert len(msgspec.convert(given[-1]["path"], list[type(result.path[0][0])])) == len(
                result.path[-1]
            )
        if result.scores:
            close([list(own.values()) for own in column(given, "scores", "answer")], result.scores.answer)
            close(
                [list(own.values()) for own in column(given, "scores", "layers", 1)],
                result.scores.layers[:, 1],
            )

    def test_floats_are_the_shortest_that_give_the_same_float32(self, server, models):
        expected = glasswood.load(models / "penguins").predict([PENGUIN]).probabilities[0]
        assert one(server, PENGUIN)["probabilities"] == [float(str(number)) for number in expected]

    def test_layers_are_the_default_and_can_be_left_out(self, server):
        assert [len(layer["nodes"]) for layer in one(server, PENGUIN)["layers"]] == [3, 3, 3]
        assert list(one(server, PENGUIN, explain=[])) == ["label", "probabilities", "explained"]

    @pytest.mark.parametrize("name", ["penguins", "forest", "mass", "mixed"])
    def test_all_nodes_with_membership_sum_to_one(self, server, name):
        rows = [*PENGUINS[:40], PENGUIN | {"bill_length_mm": 1e6}]
        for prediction in server.predict(rows, model=name, top_nodes=0)["predictions"]:
            for layer in prediction["layers"]:
                assert sum(layer["membership"]) == pytest.approx(1, abs=1e-5)
                assert min(layer["membership"]) > 0
                assert len(set(layer["nodes"])) == len(layer["membership"])

    def test_threshold_and_class_are_the_request_s_own(self, server):
        row = CUSTOMERS[0]
        assert [one(server, row, model="churn", threshold=at)["label"] for at in (0, 1, 0)] == [
            True,
            False,
            True,
        ]
        assert one(server, row, model="churn", **{"class": False})["explained"] is False
        assert one(server, PENGUIN, **{"class": "gentoo"})["explained"] == "Gentoo"

    def test_contributions_start_from_the_reference(self, server):
        start = one(server, PENGUINS[200])["probabilities"][0]
        given = one(server, PENGUIN, explain=["contributions"], reference=[PENGUINS[200]], effort=4)
        shares = given["contributions"]
        assert shares["base"] == pytest.approx(start, abs=1e-5)
        assert shares["base"] + sum(shares["values"].values()) == pytest.approx(
            given["probabilities"][0], abs=1e-4
        )

    def test_a_long_body_keeps_its_order_and_its_row_numbers(self, server, models):
        rows = PENGUINS * 30
        rows[9000], rows[9001] = PENGUIN | {"year": "late"}, PENGUIN | {"island": "Atlantis"}
        rows[9002] = {"island": "Dream"}
        assert len(json.dumps(rows)) > 1 << 20
        assert post(server, rows).json()["error"].startswith("row 9000, column 'year'")
        given = server.predict(rows, on_error="row")["predictions"]
        assert given[9000]["details"] == [{"code": "not_a_number", "row": 9000, "column": "year"}]
        assert given[9001]["warnings"][0]["message"].count("'Atlantis'") == 1
        assert given[9002]["error"].startswith("row 9002, column")
        assert [row for row, own in enumerate(given) if "error" in own or "warnings" in own] == [
            9000,
            9001,
            9002,
        ]
        expected = glasswood.load(models / "penguins").predict(rows[9003:]).probabilities
        close(column(given[9003:], "probabilities"), expected)

    def test_the_url_can_name_the_model(self, server):
        assert server.client.post("/models/forest/predict", json={"rows": []}).json()["model"] == "forest"
        response = server.client.post("/models/forest/predict", json={"rows": [], "model": "mass"})
        assert refusal(response) == (422, "bad_request")

    def test_options_in_the_query_string_count_with_json(self, server):
        response = server.client.post("/predict?model=forest&explain=", json={"rows": [PENGUIN]})
        assert response.json()["model"] == "forest"
        assert "layers" not in response.json()["predictions"][0]

    @pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
    @pytest.mark.parametrize(
        ("query", "stated", "status"),
        [
            ("top_nodes=1", {"top_nodes": 2}, 422),
            ("class=Adelie", {"class": "Gentoo"}, 422),
            ("on_error=row", {"on_error": "fail"}, 422),
            ("allow_absent=true", {"allow_absent": False}, 422),
            ("explain=", {"explain": ["layers"]}, 422),
            ("explain=layers", {"explain": ["layers"]}, 200),
            ("model=forest", {"model": None}, 200),
        ],
    )
    def test_the_query_string_cannot_overrule_the_body(self, server, encoding, query, stated, status):
        body = json.dumps({"rows": [PENGUIN]} | stated).encode(encoding)
        response = server.client.post(
            f"/predict?{query}", content=body, headers={"content-type": "application/json"}
        )
        assert response.status_code == status
        assert ("differs between" in response.text) == (status == 422)


class TestWhatACellMeans:
    def test_order_and_extra_columns_do_not_matter(self, server):
        turned = dict(reversed(PENGUIN.items())) | {"notes": {"seen": ["twice"]}}
        assert one(server, turned) == one(server, PENGUIN)
        assert one(server, list(turned.values()), columns=list(turned)) == one(server, PENGUIN)
        assert one(server, list(PENGUIN.values())) == one(server, PENGUIN)

    @pytest.mark.parametrize("name", ["body_mass_g", "sex"])
    def test_each_way_to_say_missing_is_the_same(self, server, name):
        missing = one(server, PENGUIN | {name: None})
        assert missing != one(server, PENGUIN)
        for cell in (float("nan"), "", "NA", "?"):
            assert one(server, PENGUIN | {name: cell}) == missing

    def test_an_absent_column_is_named_with_the_nearest(self, server):
        row = {name.replace("body_mass_g", "bodymass"): cell for name, cell in PENGUIN.items()}
        response = post(server, [row])
        assert refusal(response) == (422, "absent_column")
        assert "'body_mass_g'" in response.json()["error"]
        assert "'bodymass'" in response.json()["error"]
        assert one(server, row, allow_absent=True) == one(server, PENGUIN | {"body_mass_g": None})

    def test_a_number_may_be_text_and_a_category_a_number(self, server):
        assert one(server, PENGUIN | {"bill_length_mm": "39.1"}) == one(
            server, PENGUIN | {"bill_length_mm": 39.1}
        )
        answers = [one(server, ODD | {"code": code}, model="texts") for code in ("3", 3, 3.0)]
        assert answers == [answers[0]] * 3
        assert "warnings" not in answers[0]

    def test_an_exact_spelling_wins_and_labels_keep_theirs(self, server):
        rows = [ODD | {"code": code} for code in ("1", "01", "3")]
        answer = server.predict(rows, model="texts", explain=["contributions"])["predictions"]
        assert column(answer, "label") == ["01", "1", 'é"%b']
        assert list(answer[0]["contributions"]["values"]) == list(ODD)
        assert '"label":1099511627776,' in post(server, rows, model="numbers").text
        assert '"classes":[false,true]' in post(server, [], model="churn").text

    def test_case_and_outer_spaces_do_not_matter(self, server):
        row = {f" {name.upper()} ": cell for name, cell in (PENGUIN | {"island": " TORGERSEN "}).items()}
        assert one(server, row) == one(server, PENGUIN)
        assert refusal(post(server, [row | {"Island": "Dream"}])) == (422, "ambiguous_column")

    def test_unusual_cells_get_an_answer_and_a_warning(self, server):
        given = one(server, PENGUIN | {"island": "Atlantis", "body_mass_g": 3.7})
        assert sum(given["probabilities"]) == pytest.approx(1)
        found = [(warning["code"], warning["column"]) for warning in given["warnings"]]
        assert found == [("unseen_category", "island"), ("out_of_range", "body_mass_g")]

    @pytest.mark.parametrize(
        ("cell", "shown"), [('"heavy"', "'heavy'"), ("Infinity", "inf"), ("-1e999", "-inf")]
    )
    def test_text_or_infinity_names_row_column_and_value(self, server, cell, shown):
        body = json.dumps({"rows": [PENGUIN, PENGUIN, PENGUIN | {"body_mass_g": "CELL"}]})
        response = server.client.post("/predict", content=body.replace('"CELL"', cell))
        assert response.status_code == 422
        assert response.json()["error"].startswith("row 2, column 'body_mass_g': expected a")
        assert response.json()["error"].endswith(f"got {shown}")
        assert response.json()["details"] == [{"code": "not_a_number", "row": 2, "column": "body_mass_g"}]

    @pytest.mark.parametrize("name", ["penguins", "forest", "mass", "mixed"])
    def test_the_largest_numbers_still_get_numbers(self, server, name):
        rows = [
            PENGUIN | {"bill_length_mm": size, "bill_depth_mm": -size} for size in (1e308, -1e308, 1e-320)
        ]
        explain = ["layers", "path", "contributions", *["scores"] * (name == "penguins")]
        assert "null" not in post(server, rows, model=name, explain=explain).raise_for_status().text

    def test_a_bad_row_can_fail_alone(self, server):
        rows = [PENGUIN | {"body_mass_g": "heavy"}, PENGUIN, 5]
        bad, good, worse = server.predict(rows, on_error="row", top_nodes=0)["predictions"]
        assert bad == post(server, rows[:1]).json()
        assert worse["details"][0]["code"] == "not_a_row"
        close(good["probabilities"], one(server, PENGUIN)["probabilities"])

    @pytest.mark.parametrize("explain", [[], ["layers", "path", "contributions", "scores"]])
    def test_no_rows_get_no_predictions(self, server, explain):
        assert server.predict([], explain=explain)["predictions"] == []


class TestTables:
    def test_csv_arrow_and_json_get_the_same_answer(self, server):
        expected, text = server.predict(PENGUINS, top_nodes=2), PENGUINS_CSV.read_bytes()
        stream, table = io.BytesIO(), pa.Table.from_pandas(penguins()[0])
        with pa.ipc.new_stream(stream, table.schema) as writer:
            writer.write_table(table)
        for body, headers in [
            (text, CSV),
            (text.replace(b",", b";").replace(b".", b","), CSV),
            (gzip.compress(text), CSV | {"content-encoding": "gzip"}),
            (text.decode().encode("cp037"), {"content-type": "text/csv; charset=cp037"}),
            (stream.getvalue(), {"content-type": ARROW}),
            (json.dumps({"rows": PENGUINS}).encode("utf-16"), {}),
        ]:
            assert (
                server.client.post("/predict?top_nodes=2", content=body, headers=headers).json() == expected
            )

    def test_a_bad_line_keeps_its_place(self, server):
        header, first, *_ = PENGUINS_CSV.read_text().splitlines()
        body = "\n".join([header, first, f"{first},1,2", ",,,,,,,", first])
        assert refusal(server.client.post("/predict", content=body, headers=CSV)) == (422, "malformed_row")
        given = server.client.post("/predict?on_error=row", content=body, headers=CSV).json()["predictions"]
        assert ["error" in prediction for prediction in given] == [False, True, False, False]

    def test_the_reader_s_options_go_in_the_query_string(self, server):
        body = 'code,since,"100% ""sure"""\n3,01/06/2024,0.5\n'
        assert refusal(server.client.post("/predict?model=texts", content=body, headers=CSV))[0] == 422
        response = server.client.post("/predict?model=texts&date_order=dmy", content=body, headers=CSV)
        assert response.json()["predictions"] == [one(server, ODD, model="texts")]

    @pytest.mark.parametrize(
        ("name", "cell", "neighbour"),
        [
            ("number", "1.500", '"1,5"'),
            ("number", '"12,500"', '"1,5"'),
            ("number", '"12,500"', "1.5"),
            ("number", "1.500", "1.234.567"),
            ("date", "03/04/2024", "25/04/2024"),
            ("date", "03/04/2024", "04/25/2024"),
        ],
    )
    def test_a_row_s_answer_does_not_depend_on_its_neighbours(self, server, name, cell, neighbour):
        def first(*cells):
            line = "{},3,2024-06-01" if name == "number" else "0.5,3,{}"
            body = "\n".join(['"100% ""sure""",code,since', *map(line.format, cells)])
            url = "/predict?model=texts&on_error=row&explain=path"
            return server.client.post(url, content=body, headers=CSV).json()["predictions"][0]

        assert first(cell, neighbour, neighbour) == first(cell)

    def test_the_caller_can_say_whether_there_is_a_header(self, server):
        def answers(query, body):
            url = f"/predict?model=texts&on_error=row&columns=100%25 %22sure%22,code,since&{query}"
            return server.client.post(url, content=body, headers=CSV).json()["predictions"]

        row = "0.5,3,2024-06-01\n"
        assert len(answers("header=true", row * 3)) == 2
        bad, good = answers("header=false", "sure,code,since\n" + row)
        assert bad["details"][0]["code"] == "not_a_number" and good["label"] == 'é"%b'
        assert refusal(server.client.post("/predict?header=maybe", content=row, headers=CSV))[0] == 422

    @pytest.mark.parametrize("rows", [[], [PENGUIN, {}], PENGUINS * 13])
    def test_the_answer_is_arrow_when_asked(self, server, rows):
        body = {"rows": rows, "on_error": "row"}
        response = server.client.post("/predict", json=body, headers={"accept": ARROW})
        table, expected = (
            pa.ipc.open_stream(response.content).read_all(),
            server.predict(**body)["predictions"],
        )
        assert response.headers["content-type"] == ARROW
        assert table.schema.metadata == {b"glasswood.model": b"penguins", b"glasswood.model_version": b"1"}
        assert table["prediction"].to_pylist() == [prediction.get("label") for prediction in expected]
        first = [prediction.get("probabilities", [np.nan])[0] for prediction in expected]
        np.testing.assert_array_equal(table["probability_Adelie"].to_numpy(), np.float32(first))


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ("", 400, "it is empty"),
        ('{"rows": [', 400, "line 1 column 11"),
        (b'{"rows": [["\xff"]]}', 400, "not valid JSON"),
        ("[]", 422, "a JSON object with 'rows'"),
        ("{}", 422, "required field rows"),
        ('{"rows": {}}', 422, "rows: expected array"),
        ('{"rows": [], "explian": []}', 422, "did you mean 'explain'"),
        ('{"rows": [], "\\ud800": 1}', 422, "no field"),
        ('{"rows": [], "explain": ["layer"]}', 422, "did you mean 'layers'"),
        ('{"rows": [], "top_nodes": -1}', 422, "top_nodes"),
        ('{"rows": [], "threshold": 0.5}', 422, "two classes"),
        ('{"rows": [], "class": "Emperor"}', 422, "no class 'Emperor'"),
        ('{"rows": [], "reference": [{}]}', 422, "reference: column"),
        ('{"rows": [], "model": "forest", "explain": ["scores"]}', 422, "only to DTNs"),
        ('{"rows": [], "model": "mixed", "explain": ["scores"]}', 422, "only to DTNs"),
        ('{"rows": [], "model": "pengin"}', 404, "did you mean 'penguins'"),
        ('{"rows": [], "model": "\\ud800"}', 404, "no model"),
        ('{"rows": [], "version": 9}', 404, "no version 9; it has 1"),
        ('{"rows": [[1%s]]}' % ("0" * 5000), 400, "digits"),
        ('{"rows": %s}' % ("[" * 5000 + "]" * 5000), 422, "nested"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_told_why(server, body, status, words):
    response = server.client.post("/predict", content=body)
    assert refusal(response)[0] == status
    assert words in response.json()["error"]
