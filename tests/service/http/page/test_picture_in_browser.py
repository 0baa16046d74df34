"""The picture, its words, the counterfactual and the interval, against the Python API."""

import re

import numpy as np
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


def test_every_kind_of_model_is_drawn_truly_and_shows_no_formula(phone, site):
    page = phone
    visit(page, site)
    for name in ["blend", "tree", "mass", "student", "pupil", ODD]:
        field(page, "Model").select_option(name)
        model = site.model(name)
        assert_shows(page, model, example_row(model.stored))
        assert not re.search("[·≤≥]", page.inner_text("main"))


def test_a_students_nodes_stand_at_their_values_as_large_as_the_rows_membership(any_page, site):
    model, row = visit(any_page, site, "pupil")
    result = assert_shows(any_page, model, row)
    nodes, areas = drawn(any_page)["nodes"], []
    for number, layer in enumerate(result.layers, 1):
        for profile, held in zip(model.nodes(number, layer.nodes[0]), layer.membership[0], strict=True):
            if held > 0.05:
                (node,) = (
                    node for node in nodes if node["label"].startswith(f"Layer {number}, {profile.name};")
                )
                assert node["value"] == pytest.approx(profile.value[result.explained_numbers[0]], abs=1e-3)
                areas.append(node["radius"] ** 2 / held)
    assert len(areas) > len(result.layers)
    assert areas == pytest.approx([areas[0]] * len(areas), rel=0.01)


def test_each_layer_says_what_moved_it_and_that_adds_up_to_its_move(page, site):
    model, row = visit(page, site, "pupil")
    result = assert_shows(page, model, row)
    estimates = numbers(page, "#story .estimate")
    for place, steps in enumerate(100 * result.steps.values[0]):
        entry = f"#story li:nth-child({place + 2})"
        amounts = numbers(page, f"{entry} .step b")
        assert sum(amounts) == pytest.approx(estimates[place + 1] - estimates[place], abs=0.31)
        for words, amount in zip(texts(page, f"{entry} .step:not(.rest)"), amounts, strict=False):
            assert amount == pytest.approx(steps[model.columns.index(words.split(" is ")[0])], abs=0.06)
    strongest = model.columns[np.abs(result.steps.values[0, 0]).argmax()]
    expect(page.locator("#story li").nth(1)).to_contain_text(f"{strongest} is ")


def test_a_click_pins_a_node_which_stays_while_the_row_changes(page, site):
    model, row = visit(page, site, "pupil")
    (profile,) = model.nodes(1, model.predict([row], explain=["layers"]).layers[0].nodes[0, :1])
    node = page.get_by_role("button", name=f"Layer 1, {profile.name};")
    node.hover()
    expect(page.locator("#tip")).to_have_text(profile.name)
    node.click()
    expect(page.locator("#profile h3")).to_have_text(f"Layer 1: {profile.name}")
    assert texts(page, "#profile li") == [mark.text for mark in profile.columns]

    name = next(name for name, cell in row.items() if isinstance(cell, float))
    field(page, name).fill("")
    layer = assert_shows(page, model, row | {name: None}).layers[0]
    held = layer.membership[0, layer.nodes[0] == profile.node].item()
    assert numbers(page, "#profile .facts b")[:2] == pytest.approx(
        [100 * held, 100 * profile.share], abs=0.11
    )
    expect(node).to_have_attribute("aria-pressed", "true")
    page.get_by_role("button", name="Unpin").click()
    expect(page.locator("#profile")).to_be_empty()


def test_the_keyboard_reaches_and_pins_any_node(page, site):
    model, row = visit(page, site, "pupil")
    explained = model.predict([row]).explained_numbers[0]
    tab_to(page, page.locator("#picture"))
    for key in ("ArrowRight", "End", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    second_lowest = sorted(model.nodes(2), key=lambda profile: profile.value[explained])[1]
    expect(page.locator("#profile h3")).to_have_text(f"Layer 2: {second_lowest.name}")
    page.keyboard.press("Escape")
    expect(page.locator("#profile")).to_be_empty()


def test_a_trees_tests_are_shown_when_they_are_asked_for(page, site):
    model, row = visit(page, site, "tree")
    (route,) = model.predict([row], explain=["path"]).path[0]
    page.get_by_label(re.compile(r"^Layer 2, .*holds 100")).press("Enter")
    expect(page.locator("#profile summary")).to_be_visible()
    assert route.steps[0].split.text not in page.inner_text("main")
    page.locator("#profile summary").press("Enter")
    expect(page.locator("#profile ol li")).to_have_text([step.split.text for step in route.steps[:2]])


def test_a_wide_layer_is_grouped_and_a_group_lists_its_nodes(page, site):
    model, row = visit(page, site, "blend")
    last = len(model.stored.blend.layer_sizes)
    groups = [node for node in drawn(page)["nodes"] if node["label"].startswith(f"Layer {last},")]
    assert (
        len(groups) <= 12 < model.predict([row], explain=["layers"], top_nodes=0).layers[last - 1].nodes.size
    )
    page.get_by_label(re.compile(rf"^Layer {last}, \d+ nodes at about")).first.press("Enter")
    expect(page.locator("#profile li").nth(1)).to_be_visible()
    names = tuple(profile.name for profile in model.nodes(last))
    assert all(text.startswith(names) for text in texts(page, "#profile li"))


def test_the_counterfactual_is_applied_undone_and_narrowed_by_keyboard(phone, site):
    page = phone
    model, row = visit(page, site)
    (found,) = model.predict([row], explain=["counterfactual"]).counterfactual
    tab_to(page, page.get_by_role("button", name="Apply"))
    page.keyboard.press("Enter")
    assert_shows(page, model, row | found.changes)
    assert texts(page, "#verdict b") == [str(found.label).lower()]
    page.keyboard.press("Enter")  # on Undo
    assert_shows(page, model, row)

    kept = next(iter(found.changes))
    tab_to(page, page.get_by_role("button", name=f"Keep {kept} as it is"))
    page.keyboard.press("Enter")
    settled(page)
    (other,) = model.predict([row], explain=["counterfactual"], frozen=[kept]).counterfactual
    assert set(texts(page, "#changes b:first-child")) == set(other.changes)


def test_a_regression_has_its_interval_at_any_level(phone, site):
    model, row = visit(phone, site, "bounded")
    for level in (0.9, 0.5):
        field(phone, "Level of the interval").select_option(str(level))
        result = assert_shows(phone, model, row, interval=level)
        assert numbers(phone, "#interval b") == pytest.approx([*result.lower, *result.upper], rel=1e-3)
    expect(phone.locator("#picture .interval")).to_have_count(1)
