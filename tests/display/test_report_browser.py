"""Reports in headless Chromium."""

import base64
import os
import shutil
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

import pytest

import priorly

pytestmark = pytest.mark.browser

EXAMPLES = Path(__file__).parents[2] / "examples"
PHONE, PAPER, DESKTOP = 320, 658, 1280
"""In pixels. That of paper is A4 within the margins."""
LABEL = "<script>$x$"
LONG = "a_column_with_a_long_name"
FITS = {
    "conjugate": ("rate ~ Gamma(2, 200); hours ~ Exponential(rate)", EXAMPLES / "aircondit.csv", None),
    "hierarchical": (EXAMPLES / "eight-schools.txt", EXAMPLES / "eight-schools.csv", None),
    "regression": (
        f"a, b, c ~ Flat(); s ~ LogFlat(); y ~ Normal(a + b * {LONG} + c * {LONG}^2, s)",
        {LONG: [1.5, 2, 3, 4, 5, 6, 7, 8], "y": [2.1, 3, 5.2, 6, 9.9, 11, 15.3, 18]},
        None,
    ),
    "sampled": (
        "a, b ~ Normal(0, 2); y ~ Binomial(10, logistic(a + b * x))",
        {"x": [-2, -1, 0, 1, 2], "y": [1, 2, 6, 7, 9]},
        "importance",
    ),
}
# How far anything reaches past the right edge, unless it is in a box that scrolls.
OVERFLOW = """() => {
    const scrolls = e => e && (getComputedStyle(e).overflowX == "auto" || scrolls(e.parentElement));
    const free = [...document.querySelectorAll("body *")].filter(e => !scrolls(e.parentElement));
    const rights = free.map(e => Math.floor(e.getBoundingClientRect().right));
    return Math.max(document.documentElement.scrollWidth, ...rights) - document.documentElement.clientWidth;
}"""


@pytest.fixture(scope="module")
def browser():
    if not (find_spec("playwright") and (chromium := shutil.which("chromium"))):
        give_up = pytest.fail if os.environ.get("PRIORLY_TEST_SERVERS") == "required" else pytest.skip
        give_up("Playwright or Chromium is missing: install the dev extra, and put chromium on PATH")
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)


@contextmanager
def opened(browser, path):
    """The page, and a list of its faults."""
    page, faults = browser.new_page(), []
    page.on("console", lambda message: message.type in ("error", "warning") and faults.append("console"))
    page.on("pageerror", lambda _: faults.append("script"))
    page.on("request", lambda r: r.url == path.as_uri() or r.url.startswith("data:") or faults.append("request"))
    page.goto(path.as_uri())
    for media, width in (("print", PAPER), ("screen", PHONE), ("screen", DESKTOP)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        faults += [f"overflow at {width}"] * (page.evaluate(OVERFLOW) > 0)
    yield page, faults
    page.close()


@pytest.mark.parametrize("kind", FITS)
def test_a_report_stands_alone_and_fits_the_screen(browser, tmp_path, kind):
    model, table, method = FITS[kind]
    priorly.fit(model, table, method=method).report(tmp_path / "fit.html")
    with opened(browser, tmp_path / "fit.html") as (page, faults):
        assert faults == []
        headings = ["Plots", "Model and derivation", "Checks", "Method and error", "How to reproduce"]
        assert page.locator("h2").all_inner_texts() == headings
        assert "with a probability of 95%" in page.inner_text("#result li")
        assert set(page.locator("img").evaluate_all("all => all.map(e => e.naturalWidth > 0 && !!e.alt)")) == {True}
        assert set(page.locator("math").evaluate_all("all => all.map(e => e instanceof MathMLElement)")) == {True}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ('<img src="missing.png">', {"request", "console"}),
        ("<script>undefined.x</script>", {"script"}),
        ('<p style="width: 700px">wide</p>', {f"overflow at {PHONE}", f"overflow at {PAPER}"}),
        ('<div style="overflow: hidden"><p style="width: 400px">cut off</p></div>', {f"overflow at {PHONE}"}),
    ],
)
def test_the_faults_of_a_bad_page_are_found(browser, tmp_path, body, expected):
    (tmp_path / "bad.html").write_text(f"<!DOCTYPE html>{body}")
    with opened(browser, tmp_path / "bad.html") as (_, faults):
        assert set(faults) == expected


@pytest.fixture(scope="module")
def labelled():
    table = {"g": [LABEL, LABEL, "w" * 200, "x</style><b>"], LABEL: [1, 0, 1, 1]}
    return priorly.fit(f"p[g] ~ Beta(1, 1); `{LABEL}` ~ Bernoulli(p[g])", table)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, labelled):
    """It holds the report of the labelled fit."""
    folder = tmp_path_factory.mktemp("report")
    labelled.report(folder / "fit.html", asks=[f'P(p["{LABEL}"] > 0.5)'])
    return folder


def test_a_label_is_plain_text_everywhere(browser, folder):
    with opened(browser, folder / "fit.html") as (page, faults):
        assert faults == []
        assert page.locator("script, b").count() == 0
        for place in ("#result li", "#result th", "math", "#checks", "#method", "#command", "#python"):
            assert LABEL in "".join(page.locator(place).all_text_contents()), place
        images = page.locator("img").evaluate_all("all => all.map(e => [e.src.split(',')[1], e.alt])")
        drawings = [ElementTree.fromstring(base64.b64decode(source)) for source, _ in images]
        assert any(LABEL in alt for _, alt in images)
        assert any(LABEL in "".join(drawing.itertext()) for drawing in drawings)


def test_the_policy_forbids_a_request(browser, folder):
    (folder / "dot.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>')
    (folder / "open.html").write_text("<!DOCTYPE html>")
    load = "() => Object.assign(new Image(), {src: 'dot.svg'}).decode().then(() => true, () => false)"
    for name, loads in (("open.html", True), ("fit.html", False)):
        with opened(browser, folder / name) as (page, _):
            assert page.evaluate(load) == loads


def test_a_notebook_keeps_its_own_style_and_colours(browser, tmp_path, labelled):
    host = '<!DOCTYPE html><meta charset="utf-8"><body style="background: #111; color: rgb(238, 238, 238)">'
    host += "<div id=host><h3>a</h3><p class=small>b</p><pre><code>c</code></pre><table><tr><td>d</table></div>"
    styles = """all => all.map(e => [...getComputedStyle(e)].map(key => getComputedStyle(e).getPropertyValue(key)))"""
    seen = []
    for output in ("", labelled._repr_html_().replace("<details>", "<details open>")):
        (tmp_path / "notebook.html").write_text(host + output, encoding="utf-8")
        with opened(browser, tmp_path / "notebook.html") as (page, faults):
            assert faults == []
            seen.append(page.locator("#host *").evaluate_all(styles))
            colours = page.locator("body *").evaluate_all("all => all.map(e => getComputedStyle(e).color)")
            assert set(colours) == {"rgb(238, 238, 238)"}
            assert (LABEL in page.inner_text("body")) == bool(output)
    assert seen[0] == seen[1]
