"""Real Chromium, for tests and benchmarks."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.servers import Program

CHROMIUM = Program("chromium", debian="chromium")
# Chromium calls home unless it is told not to.
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM.find(), args=_FLAGS)
        try:
            yield browser
        finally:
            browser.close()
