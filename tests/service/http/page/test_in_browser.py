"""The page in headless Chromium against a real server. What it shows is compared with the Python API."""

from urllib.parse import urlencode

import numpy as np
import pytest

from glasswood.describe import example_row
from tests.support.browser import chromium, watched_page
from tests.support.models import customers

expect = pytest.importorskip("playwright.sync_api", reason="needs playwright, from the dev extra").expect

ODD = "odd #1 & <b>"
_NODES = r"""() => [...document.querySelectorAll(".layer .band")].map((band) =>
    [...band.children].map((node) => [
        Number(node.ariaLabel.match(/node (\d+)/)[1]),
        node.getBoundingClientRect().width / band.getBoundingClientRect().width,
    ]))"""
_DRAGGED = """(text) => {
    const dragged = new DataTransfer();
    dragged.items.add(new File([text], "next.csv"));
    return dragged;
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, site):
    with watched_page(browser, site.server.url) as page:
        yield page


def settled(page):
    page.wait_for_selector("#work[aria-busy=false]")


def visit(page, site, name="churn"):
    """Opens the page at this model, and gives the model and the row that the form starts with."""
    page.goto(f"{site.server.url}/#{urlencode({'model': name})}")
    page.get_by_label("API key").fill(site.key)
    page.keyboard.press("Enter")
    settled(page)
    model = site.model(name)
    return model, example_row(model.stored)


def field(page, name):
    return page.get_by_label(name, exact=True)


def numbers(page, selector):
    return [float(text.strip("%<>").replace("−", "-").replace(",", "")) for text in texts(page, selector)]


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def assert_shows(page, model, row):
    """The answer, the contributions and every node's width are those of this row."""
    settled(page)
    result = model.predict([row], explain=["layers", "contributions"], top_nodes=0)
    unit, rounding = (100, 0.1) if model.classes else (1, 0.6)
    assert numbers(page, "#sum") == pytest.approx(
        [unit * result.answer[0, result.explained_numbers[0]]], abs=rounding
    )
    shown = dict(
        zip(texts(page, "#contributions .name span"), numbers(page, "#contributions .amount"), strict=True)
    )
    values = dict(zip(model.columns, unit * result.contributions.values[0], strict=True))
    assert shown == pytest.approx(values, abs=rounding)
    for drawn, layer in zip(map(dict, page.evaluate(_NODES)), result.layers, strict=True):
        held = dict(zip(layer.nodes[0].tolist(), layer.membership[0].tolist(), strict=True))
        assert drawn.keys() <= held.keys()
        assert {node: drawn.get(node, 0) for node in held} == pytest.approx(held, abs=0.0025)
    return result


def test_the_key_is_asked_for_checked_and_kept_for_the_tab(page, site):
    page.goto(site.server.url)
    page.get_by_label("API key").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("The server did not accept that key.")
    page.get_by_label("API key").fill(site.key)
    page.keyboard.press("Enter")
    settled(page)
    page.reload()
    settled(page)
    expect(field(page, "Model")).to_have_value("churn")
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_change_moves_everything_and_a_category_named_script_stays_text(page, site):
    model, row = visit(page, site)
    before = assert_shows(page, model, row)
    field(page, "contract").select_option(label="<script>")
    field(page, "tenure").fill("2")
    field(page, "charge").fill("")
    after = assert_shows(page, model, row | {"contract": "<script>", "tenure": 2, "charge": None})
    assert abs(after.answer - before.answer).max() > 0.01
    assert numbers(page, "#probabilities .amount") == pytest.approx(100 * after.answer[0], abs=0.1)
    assert {"<script>", "missing"} <= set(texts(page, "#contributions small"))
    expect(page.locator("body script")).to_have_count(0)


@pytest.mark.parametrize("name", ["blend", "tree", "mass", "student", ODD])
def test_every_kind_of_model_is_drawn_truly_and_fits_a_phone(page, site, name):
    visit(page, site)
    field(page, "Model").select_option(name)
    model = site.model(name)
    assert_shows(page, model, example_row(model.stored))
    page.set_viewport_size({"width": 340, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 340


def test_names_of_models_columns_and_classes_stay_text(page, site):
    model, row = visit(page, site, ODD)
    assert texts(page, "#fields label") == list(model.columns)
    assert texts(page, "#answer-title") == ["</h2>"]
    assert texts(page, "#verdict b") == model.predict([row]).labels.tolist()
    assert texts(page, "#probabilities .name")[-1] == "7 others"
    field(page, "Class to explain").select_option(label="<i>3</i>")
    expect(page.locator("#why-note")).to_contain_text("“<i>3</i>”")
    expect(page.locator("main img")).to_have_count(0)


def test_long_whole_labels_keep_their_digits(page, site):
    model, _ = visit(page, site, "codes")
    assert texts(page, "#probabilities .name") == list(map(str, model.classes))
    field(page, "Class to explain").select_option(label=str(2**53 + 1))
    expect(page.locator("#why-note")).to_contain_text(str(2**53 + 1))


def test_each_member_of_a_blend_has_its_own_nodes_in_its_lane(page, site):
    model, row = visit(page, site, "blend")
    routes = model.predict([row], explain=["path"]).path[0]
    assert len(routes) == 9
    for route in routes:
        field(page, "Members to show").select_option(str(route.member))
        settled(page)
        layers = [dict(layer) for layer in page.evaluate(_NODES)]
        assert [sum(layer.values()) for layer in layers] == pytest.approx([1] * len(layers), abs=0.015)
        assert all(step.node in layers[step.layer - 1] for step in route.steps)
    assert texts(page, ".node")[: len(route.steps)] == [step.split.text for step in route.steps]


def test_a_node_tells_its_profile_to_the_pointer_and_to_the_keyboard(page, site):
    model, row = visit(page, site)

    def assert_profile(layer, node):
        (profile,) = model.nodes(layer, [node])
        expect(page.locator("#profile h3")).to_contain_text(f"Layer {layer}, node {node} ")
        assert texts(page, "#profile li") == [mark.text for mark in profile.columns]
        shown = numbers(page, "#profile .facts b")[1:]
        assert shown == pytest.approx([100 * profile.share, 100 * profile.class_mix[1]], abs=0.51)

    strongest = int(model.predict([row], explain=["layers"]).layers[1].nodes[0, 0])
    page.get_by_label(f"Layer 2, node {strongest}:").hover()
    assert_profile(2, strongest)

    field(page, "Members to show").focus()
    for key in ("Tab", "ArrowUp", "Home", "ArrowRight"):
        page.keyboard.press(key)
    assert_profile(1, page.evaluate(_NODES)[0][1][0])


def test_a_slider_works_by_keyboard(page, site):
    model, row = visit(page, site)
    field(page, "tenure").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("End")
    expect(field(page, "tenure")).to_have_value("71")
    assert_shows(page, model, row | {"tenure": 71})


def test_a_bad_cell_withdraws_the_answer_and_an_unusual_one_warns(page, site):
    model, row = visit(page, site)
    field(page, "tenure").fill("long")
    expect(field(page, "tenure")).to_have_accessible_description("expected a number, got 'long'")
    expect(page.locator("#verdict")).to_have_text("No answer: check tenure")
    field(page, "tenure").fill("1e9")
    assert_shows(page, model, row | {"tenure": 1e9})
    expect(page.locator("#warnings")).to_contain_text("far outside the training range")


def test_a_slow_answer_that_a_change_has_overtaken_is_never_shown(page, site):
    model, row = visit(page, site)
    first, held = texts(page, "#sum"), []
    page.route("**/predict", lambda route: held.append(route))
    for tenure in ("0", "40", "70"):
        field(page, "tenure").fill(tenure)
    page.wait_for_timeout(400)
    assert len(held) == 1
    with page.expect_request("**/predict") as following:
        held[0].continue_()
    assert following.value.post_data_json["rows"][0][0] == "70"
    assert texts(page, "#sum") == first
    while len(held) < 2:
        page.wait_for_timeout(10)
    held[1].continue_()
    assert_shows(page, model, row | {"tenure": 70})


def test_an_answer_for_a_model_that_was_left_is_dropped(page, site):
    visit(page, site)
    held = []
    page.route("**/predict", lambda route: held.append(route), times=1)
    field(page, "tenure").fill("0")
    field(page, "Model").select_option("mass")
    expect(page.locator("#answer-title")).to_have_text("body_mass_g")
    with page.expect_request_finished():
        held[0].continue_()
    model = site.model("mass")
    assert_shows(page, model, example_row(model.stored))


def test_a_dropped_file_is_scored_ranked_and_opened_in_the_form(page, site):
    model, _ = visit(page, site)
    frame, _ = customers(30, seed=1)
    frame.loc[0, "contract"] = "weekly"
    text = frame.to_csv(sep=";", decimal=",", index=False) + "never;1,5;yearly;True;0,1\n"
    page.dispatch_event("main", "drop", {"dataTransfer": page.evaluate_handle(_DRAGGED, text)})
    expect(page.locator("#upload-note")).to_contain_text("1 cannot be scored (row 31: column 'tenure'")
    rows = frame.to_dict("records")
    assert_shows(page, model, rows[0])
    expect(page.locator("#warnings")).to_contain_text("'weekly' was not seen in training")

    page.get_by_label("Highest first").check()
    riskiest, second, *_ = np.argsort(-model.predict(frame).answer[:, model.manifest.positive])
    assert_shows(page, model, rows[riskiest])
    field(page, "Rows of the file").press("ArrowDown")
    assert_shows(page, model, rows[second])


def test_a_file_of_another_table_is_refused_by_name(page, site):
    visit(page, site)
    page.set_input_files("#file", {"name": "pets.csv", "mimeType": "text/csv", "buffer": b"pet,age\ncat,3\n"})
    expect(page.get_by_role("alert")).to_contain_text("pets.csv: column 'tenure' is absent")


def test_the_pages_query_string_says_how_a_file_is_written(page, site):
    model, _ = visit(page, site, ODD)
    text = f"{','.join(model.columns)}\n1,plain,03/04/2024\n"
    file = {"name": "next.csv", "mimeType": "text/csv", "buffer": text.encode()}
    page.set_input_files("#file", file)
    expect(page.get_by_role("alert")).to_contain_text("date_order=dmy")
    page.goto(page.url.replace("#", "?date_order=dmy&other=1#"))
    settled(page)
    page.set_input_files("#file", file)
    expect(field(page, "signup")).to_have_value("2024-04-03")


def test_it_works_under_a_proxys_prefix(browser, site):
    prefixed = f"{site.server.url}/prefix/"

    def forward(route):
        route.continue_(url=route.request.url.replace("/prefix/", "/", 1))

    with watched_page(browser, prefixed) as page:
        page.route("**/*", forward)
        page.goto(prefixed)
        page.get_by_label("API key").fill(site.key)
        page.keyboard.press("Enter")
        assert_shows(page, model := site.model("churn"), example_row(model.stored))
        assert page.url == prefixed


def test_a_link_to_an_unknown_model_does_not_show_another(page, site):
    visit(page, site)
    page.goto(f"{site.server.url}/#model=gone")
    expect(page.get_by_role("alert")).to_contain_text("no model named “gone”")
    expect(page.locator("#work")).to_be_hidden()
