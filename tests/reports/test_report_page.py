"""The HTML report, as a browser renders it."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

MARKUP_NAME = "<img src=x onerror=alert(1)> $a_b$ & 5%"


@pytest.mark.skipif(not shutil.which("chromium"), reason="could not find chromium on the PATH")
@pytest.mark.slow
def test_report_renders_offline_in_browser_without_overflow(cli, svm, boaw, svr):
    shutil.copytree(boaw.directory, MARKUP_NAME)
    cli("report", svm.directory, MARKUP_NAME, svr["arousal"].directory, "--pdf", "plots")
    assert len(list(Path("plots").glob("*.pdf"))) == 6
    offline_flags = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-quic",
    ]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=offline_flags
        ).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(Path("report.html").resolve().as_uri())
        page.get_by_role("link", name=MARKUP_NAME).click()
        assert page.get_by_alt_text(f"Confusions of {MARKUP_NAME}").is_visible()
        assert (
            page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 6
        )
        for width in (1300, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert len([url for url in requests if not url.startswith("data:")]) == 1
