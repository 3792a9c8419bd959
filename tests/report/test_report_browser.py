import shutil

import pytest
from playwright.sync_api import sync_playwright
from reporting import ODD_NAMES, odd_names_run

CHROMIUM = shutil.which("chromium")


@pytest.mark.skipif(CHROMIUM is None, reason="needs chromium")
def test_the_page_loads_offline_without_errors_and_fits_a_phone(tmp_path):
    address = (odd_names_run(tmp_path) / "report.html").as_uri()
    requests, complaints = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        tab = browser.new_page(viewport={"width": 380, "height": 800})
        tab.on("request", lambda request: requests.append(request.url))
        for event in ("console", "pageerror"):
            tab.on(event, lambda complaint: complaints.append(str(complaint)))
        tab.goto(address)
        assert sorted(tab.locator(".chips li").all_inner_texts()) == sorted(ODD_NAMES)
        assert tab.locator("figure:has(svg .series path)").count() == 13
        assert tab.evaluate("document.documentElement.scrollWidth") <= 380
    assert requests == [address]
    assert complaints == []
