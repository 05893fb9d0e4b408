"""Each report in headless Chromium: its controls work, it asks for nothing, and a user's markup stays text."""

import base64
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

pytestmark = pytest.mark.integration

HOSTILE = "</script><b>"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    assert program, "these tests need Chromium: apt-get install chromium"
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def open_report(reports, browser, tmp_path):
    """The page is opened away from its figures. Whatever the test does, nothing may load or complain."""
    page, trouble = browser.new_page(offline=True), []
    copy = tmp_path / "alone.html"
    page.set_default_timeout(60_000)
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", trouble.append)
    page.on("request", lambda ask: ask.url.startswith((copy.as_uri(), "data:")) or trouble.append(ask.url))

    def open_kind(kind):
        report = Path(reports[kind]["report"])
        shutil.copy(report, copy)
        page.goto(copy.as_uri())
        return page, json.loads(report.with_name("results.json").read_text())

    yield open_kind
    assert page.locator("svg b, option b, td:first-child b, .sentence b, .shaded b").count() == 0
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
    page.close()
    assert trouble == []


def test_the_syntax_report_steps_through_its_sentences(open_report):
    page, results = open_report("syntax")
    shown = page.locator(".slide:visible")
    expect(shown).to_contain_text("script")
    page.get_by_label("Next").click()
    expect(shown.locator(".wide text")).to_have_text(["Read from the model", "a", "dog"])
    page.get_by_label("Previous").click()
    expect(shown).to_contain_text("script")
    hostile = next(index for index, example in enumerate(results["examples"]) if HOSTILE in example["words"])
    page.get_by_label("Sentence", exact=True).select_option(index=hostile)
    expect(shown.locator(".wide")).to_contain_text(HOSTILE)
    expect(shown).to_contain_text("In the treebank")


def test_the_attention_report_draws_the_chosen_head(open_report):
    page, results = open_report("attention")
    expect(page.locator(".lines")).to_contain_text("<<//")
    page.get_by_label("Next").click()
    page.get_by_title("Layer 2, head 1").click()
    expect(page.locator("[name=layer]")).to_have_value("2")
    page.locator("[name=head]").select_option("2")
    expect(page.get_by_title("Layer 2, head 2")).to_have_attribute("aria-pressed", "true")

    page.get_by_label("Hide [CLS] and [SEP]").check()
    expect(page.locator(".lines text")).to_have_text(["a", "a", "dog", "dog"])
    paid = np.frombuffer(base64.b64decode(results["views"][1]["attention"]), np.uint8).reshape(2, -1, 4, 4)
    drawn = page.locator(".lines line").evaluate_all("(lines) => lines.map((line) => +line.getAttribute('opacity'))")
    assert drawn == pytest.approx(paid[1, 1, 1:3, 1:3].ravel() / 255)
    page.locator(".lines text").first.hover()
    expect(page.locator(".lines g").last).to_have_css("opacity", "0.06")


def test_the_map_shows_a_sentence_on_hover_and_moves_with_the_layer(open_report):
    page, results = open_report("senses")
    page.get_by_label("Word").select_option("dog")
    shown = page.locator(".slide:visible")
    hostile = next(index for index, use in enumerate(results["maps"][1]["uses"]) if HOSTILE in use["after"])
    dot = shown.locator(".use").nth(hostile)
    dot.hover()
    expect(shown.locator(".sentence")).to_have_text(f"The dog is a {HOSTILE}.")
    shown.get_by_label("Find sentences").fill("</SCRIPT>")
    expect(shown.locator(".use:not(.faded)")).to_have_count(1)
    places = "(dots) => dots.map((dot) => dot.style.transform)"
    before = shown.locator(".use").evaluate_all(places)
    shown.get_by_role("button", name="Layer 0").click()
    assert shown.locator(".use").evaluate_all(places) != before


def test_the_explanation_keeps_the_text_and_shows_its_numbers(open_report):
    page, results = open_report("explain")
    expect(page.locator(".shaded").first).to_contain_text(f"the {HOSTILE} cat")
    word, under = page.locator(".shaded span").first, "(word) => getComputedStyle(word, '::after').content"
    assert word.evaluate(under) == "none"
    page.get_by_label("Show the numbers").check()
    assert word.evaluate(under) == f'"{results["examples"][0]["words"][0]["attribution"]:+.2f}"'
