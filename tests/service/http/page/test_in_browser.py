"""The page in headless Chromium against a real server: its start, its form and its connection."""

import re
import shutil
from contextlib import ExitStack

import pytest

from glasswood.describe import example_row
from tests.service.http.page.pages import (
    ODD,
    assert_shows,
    drawn,
    expect,
    field,
    numbers,
    settled,
    tab_to,
    texts,
    visit,
)
from tests.support.browser import watched_page
from tests.support.server import running_server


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


def test_a_change_moves_everything_and_outlasts_a_reload(page, site):
    model, row = visit(page, site)
    before = assert_shows(page, model, row)
    field(page, "contract choices").select_option(label="<script>")
    field(page, "tenure").fill("2")
    field(page, "charge").fill("")
    row |= {"contract": "<script>", "tenure": 2, "charge": None}
    after = assert_shows(page, model, row)
    assert abs(after.answer - before.answer).max() > 0.01
    assert numbers(page, "#probabilities .amount") == pytest.approx(100 * after.answer[0], abs=0.1)
    expect(page.locator("#why")).to_contain_text("contract is <script>")
    expect(page.locator("body script")).to_have_count(0)
    page.reload()
    assert_shows(page, model, row)


def test_names_stay_text_and_a_long_one_is_read_whole(any_page, site):
    page = any_page
    model, row = visit(page, site, ODD)
    assert texts(page, "#fields label") == list(model.columns)
    assert texts(page, "#answer-title") == ["</h2>"]
    assert texts(page, "#verdict b") == model.predict([row]).labels.tolist()
    assert texts(page, "#probabilities .name")[-1] == "7 others"
    reason = page.locator("#reasons .name").first
    expect(reason).to_contain_text(model.columns[0])
    assert reason.evaluate(
        "(name) => name.scrollWidth <= name.clientWidth && name.scrollHeight <= name.clientHeight"
    )
    field(page, "Class to explain").select_option(label="<i>3</i>")
    assert_shows(page, model, row, explained_class="<i>3</i>")
    expect(page.locator("#picture .title")).to_have_text("Chance of “<i>3</i>”")
    expect(page.locator("main img")).to_have_count(0)


def test_long_whole_labels_keep_their_digits(page, site):
    model, _ = visit(page, site, "codes")
    assert texts(page, "#probabilities .name") == list(map(str, model.classes))
    field(page, "Class to explain").select_option(label=str(2**53 + 1))
    expect(page.locator("#picture .title")).to_contain_text(str(2**53 + 1))


def test_numbers_dates_and_categories_are_set_by_keyboard_alone(phone, site):
    page = phone
    model, _ = visit(page, site, ODD)
    number, category, date = model.columns
    for name, key in (
        (f"{number} slider", "Home"),
        (f"{category} choices", "End"),
        (f"{date} slider", "End"),
    ):
        tab_to(page, field(page, name))
        page.keyboard.press(key)
    assert [field(page, name).input_value() for name in model.columns] == ["0", "", "2024-12-30"]
    assert_shows(page, model, {number: 0, category: None, date: "2024-12-30"})


def test_a_new_category_can_be_typed(phone, site):
    page = phone
    model, row = visit(page, site)
    tab_to(page, field(page, "contract"))
    page.keyboard.type("weekly")
    assert_shows(page, model, row | {"contract": "weekly"})
    expect(page.locator("#warnings")).to_contain_text("'weekly' was not seen in training")


def test_a_finger_that_starts_on_a_slider_scrolls_and_only_a_sideways_one_slides(browser, site):
    with watched_page(browser, site.server.url, 340, has_touch=True, is_mobile=True) as page:
        visit(page, site)
        screen, before = page.context.new_cdp_session(page), field(page, "tenure").input_value()

        def swipe(across, down):
            box = field(page, "tenure slider").bounding_box()
            x, y = box["x"] + 10, box["y"] + box["height"] / 2
            for step in range(11):
                touch = {"x": x + across * step / 10, "y": y + down * step / 10}
                kind = "touchMove" if step else "touchStart"
                screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [touch]})
            screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

        swipe(150, 3)
        expect(field(page, "tenure")).to_have_value("71")
        assert before != "71"
        swipe(4, -100)
        page.wait_for_function("() => scrollY > 0")
        expect(field(page, "tenure")).to_have_value("71")


def test_a_bad_cell_is_told_in_view_at_its_field_and_withdraws_the_answer_and_its_warnings(any_page, site):
    page = any_page
    model, row = visit(page, site)
    field(page, "tenure").fill("1e9")
    assert_shows(page, model, row | {"tenure": 1e9})
    expect(page.locator("#warnings")).to_contain_text("far outside the training range")
    page.set_viewport_size({"width": page.viewport_size["width"], "height": 300})
    field(page, "noise").focus()
    field(page, "noise").evaluate("(box) => box.scrollIntoView({block: 'end'})")
    page.keyboard.type("x")
    expect(field(page, "noise")).to_have_accessible_description(re.compile("^expected a number"))
    expect(page.locator(".remark:not(:empty)")).to_be_in_viewport(ratio=0.9)
    expect(page.locator("#verdict")).to_have_text("No answer: check noise")
    expect(page.locator("#warnings")).to_be_empty()


def test_a_row_with_every_field_empty_is_warned_of(page, site):
    model, _ = visit(page, site)
    for name in model.columns:
        expect(page.locator("#warnings")).to_be_empty()
        field(page, name).fill("")
        settled(page)
    expect(page.locator("#warnings")).to_contain_text("Every field is empty")


def test_a_server_that_stops_is_told_of_and_tried_again(browser, site, tmp_path):
    shutil.copytree(site.folder / "churn", tmp_path / "churn")
    model = site.model("churn")
    with ExitStack() as first:
        server = first.enter_context(running_server(tmp_path))
        with watched_page(browser, server.url) as page:
            page.goto(server.url)
            settled(page)
            first.close()
            field(page, "tenure").fill("2")
            expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
            with running_server(tmp_path, "--port", server.port):
                tab_to(page, page.get_by_role("button", name="Try again"), "Shift+Tab")
                page.keyboard.press("Enter")
                assert_shows(page, model, example_row(model.stored) | {"tenure": 2})
                expect(page.get_by_role("alert")).to_be_hidden()


def test_a_server_that_hangs_is_told_of_and_tried_again(page, site):
    held = []
    model, row = visit(page, site)
    page.clock.install()
    page.route("**/predict", lambda route: held.append(route), times=1)
    with page.expect_request("**/predict"):
        field(page, "tenure").fill("2")
    page.clock.fast_forward(10_000)
    expect(page.get_by_role("alert")).to_contain_text("taking long")
    page.get_by_role("button", name="Try again").click()
    assert_shows(page, model, row | {"tenure": 2})
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_slow_answer_that_a_change_has_overtaken_is_never_shown(page, site):
    model, row = visit(page, site)
    first, held = drawn(page), []
    page.route("**/predict", lambda route: held.append(route))
    for tenure in ("0", "40", "70"):
        field(page, "tenure").fill(tenure)
    page.wait_for_timeout(400)
    assert len(held) == 1
    with page.expect_request("**/predict") as following:
        held[0].continue_()
    assert following.value.post_data_json["rows"][0][0] == "70"
    assert drawn(page) == first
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
    held[0].continue_()
    model = site.model("mass")
    assert_shows(page, model, example_row(model.stored))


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
