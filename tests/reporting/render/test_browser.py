"""Every kind of report, in a real browser."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

import labshift

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on the path")

SCRIPT = "<script>console.error('ran')</script><img src=x>"
LABS = {"outcome": "disease", "site": "lab", "quiet": True}
STUDY = labshift.Study({"mu": [0.5, 1], "tau2": [0, 1]}, ["lasso", "ridge"])


def labs():
    table = labshift.example("labs").rename(columns={"marker_01": SCRIPT})
    return table.replace({"lab": {table["lab"].iloc[0]: SCRIPT}})


REPORTS = {
    "check": lambda: labshift.check(labs(), **LABS),
    "validate": lambda: labshift.validate(labs(), **LABS),
    "forecast": lambda: labshift.forecast(labs(), target="sensitivity>=0.7", **LABS),
    "fit": lambda: labshift.fit(labs(), **LABS),
    "predict": lambda: labshift.predict(REPORTS["fit"](), labs(), quiet=True),
    "recalibrate": lambda: labshift.recalibrate(REPORTS["fit"](), labs(), quiet=True),
    "plan": lambda: labshift.plan(labs(), labs="3,4", patients="40", replications=10, **LABS),
    "benefit": lambda: labshift.benefit(
        labshift.example("trial"), outcome="event", treatment="arm", site="site", bootstrap=100
    ),
    "simulate": lambda: labshift.simulate(STUDY, replications=10, quiet=True),
    "thesis": lambda: labshift.simulate("lindblad2017", replications=10, quiet=True),
}

CLIPPED_LABELS = """[...document.querySelectorAll('svg text')].filter(text => {
    const label = text.getBoundingClientRect();
    const figure = text.ownerSVGElement.getBoundingClientRect();
    return label.left < figure.left - 2 || label.right > figure.right + 2;
}).map(text => text.textContent)"""
SMALLEST_LETTERS = """Math.min(...[...document.querySelectorAll('figure')].flatMap(figure => {
    const sizes = [...figure.querySelectorAll('text')].map(text => parseFloat(text.style.fontSize));
    const pieces = [...figure.querySelectorAll('.piece svg')];
    return (pieces.length ? pieces : [figure.querySelector('svg')]).map(
        svg => Math.min(...sizes) * svg.getBoundingClientRect().width / svg.viewBox.baseVal.width);
}))"""
TOO_WIDE = "document.documentElement.scrollWidth - window.innerWidth"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.mark.parametrize("name", REPORTS)
def test_a_report_loads_alone_and_fits_the_screen_and_the_page(browser, name, tmp_path):
    address = (REPORTS[name]().save(tmp_path) / "report.html").as_uri()
    page, requests, complaints = browser.new_page(offline=True), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.goto(address)
    assert (requests, complaints) == ([address], [])
    assert page.locator("script, img").count() == 0
    assert page.locator(".verdict").inner_text().strip()
    assert page.evaluate(CLIPPED_LABELS) == []
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    for medium, width in (("screen", 1280), ("screen", 375), ("print", 718)):
        page.emulate_media(media=medium)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(TOO_WIDE) <= 0, (medium, width)
    page.emulate_media(media="screen")
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate(SMALLEST_LETTERS) >= 7
    page.close()
