from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.support.processes import TIMEOUT
from tests.support.stack import stack  # noqa: F401 - A fixture.
from tests.web.browser import chromium
from tests.web.site import furnished, serving

expect.set_options(timeout=TIMEOUT * 1_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    """Fails its test for a script's error, a breach of the CSP, or a call to another site."""
    faults = []
    page = browser.new_page()
    page.set_default_timeout(TIMEOUT * 1_000)
    page.on("pageerror", faults.append)
    page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    page.on("request", lambda sent: "//127.0.0.1:" in sent.url or faults.append(sent.url))
    yield page
    page.close()
    assert not faults


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Its tests only look. One that changes something uses `up`."""
    with furnished(tmp_path_factory.mktemp("site")) as running:
        yield running


@pytest.fixture
def up(tmp_path):
    """Starts `moorage up` on these objects."""
    with ExitStack() as started:
        yield lambda *objects, **settings: started.enter_context(
            serving(tmp_path, *objects, **settings)
        )
