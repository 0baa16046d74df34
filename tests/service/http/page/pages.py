"""What the browser tests do on the page, and read from it."""

from urllib.parse import urlencode

import pytest

from glasswood.describe import example_row

expect = pytest.importorskip("playwright.sync_api", reason="needs playwright, from the dev extra").expect

ODD = "odd #1 & <b>"
_DRAWN = r"""() => {
    const picture = document.getElementById("picture");
    const ticks = [...picture.querySelectorAll(".tick")];
    const [low, high] = [ticks[0], ticks.at(-1)].map((tick) => {
        const [, digits, unit] = tick.nextSibling.textContent.replaceAll(",", "").match(/([-\d.]+)(.?)/);
        return {y: tick.getBBox().y, value: digits * {"": 1, "%": 0.01, K: 1000}[unit]};
    });
    const slope = (high.value - low.value) / (high.y - low.y);
    const value = ({cy}) => low.value + slope * (cy.baseVal.value - low.y);
    return {
        span: high.value - low.value,
        line: [...picture.querySelectorAll(".line circle")].map(value),
        nodes: [...picture.querySelectorAll(".node")].map((node) => ({
            label: node.ariaLabel, value: value(node), radius: node.r.baseVal.value,
        })),
    };
}"""


def settled(page):
    page.wait_for_selector("#work[aria-busy=false]")


def visit(page, site, name="churn", query=""):
    """Opens the page at this model, and gives the model and the row that the form starts with."""
    page.goto(f"{site.server.url}/{query}#{urlencode({'model': name})}")
    page.get_by_label("API key").fill(site.key)
    page.keyboard.press("Enter")
    settled(page)
    model = site.model(name)
    return model, example_row(model.stored)


def field(page, name):
    return page.get_by_label(name, exact=True)


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def numbers(page, selector):
    return [float(text.strip("%<>").replace("−", "-").replace(",", "")) for text in texts(page, selector)]


def drawn(page):
    """The line's points and the nodes, with their heights read off the picture's own axis."""
    return page.evaluate(_DRAWN)


def tab_to(page, target, key="Tab"):
    for _ in range(60):
        if target.evaluate("(element) => element.contains(document.activeElement)"):
            return
        page.keyboard.press(key)
    pytest.fail(f"the keyboard does not reach {target}")


def assert_shows(page, model, row, **options):
    """The reasons, the contributions and the picture's line are those of this row."""
    settled(page)
    result = model.predict(
        [row], explain=["layers", "contributions", "steps", "reasons"], top_nodes=0, **options
    )
    unit, rounding = (100, 0.1) if model.classes else (1, 0.6)
    base, answer = result.contributions.base[0], result.answer[0, result.explained_numbers[0]]
    picture = drawn(page)
    line = [base, *(layer.estimate[0] for layer in result.layers), answer]
    assert picture["line"] == pytest.approx(line, abs=picture["span"] / 1000)
    assert texts(page, "#reasons .name") == [reason.text for reason in result.reasons[0]]
    shown = dict(zip(texts(page, "#why .name b"), numbers(page, "#why .amount"), strict=True))
    assert sum(shown.values()) == pytest.approx(unit * (answer - base), abs=rounding * len(shown))
    shown.pop("", None)  # the sum of those that are folded away
    values = dict(zip(model.columns, unit * result.contributions.values[0], strict=True))
    assert shown == pytest.approx({name: values[name] for name in shown}, abs=rounding)
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    return result
