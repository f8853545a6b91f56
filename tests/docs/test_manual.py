"""The manual's links and paths exist, and its lists of commands and settings are current."""

import re
from pathlib import Path

import pytest

from moorage.cli.main import COMMANDS
from scripts import life_cycle_page, settings_page

ROOT = Path(__file__).parents[2]
MANUAL = sorted(ROOT.glob("docs/**/*.md"))
PAGES = [ROOT / "README.md", ROOT / "shim/README.md", *ROOT.glob("examples/**/*.md"), *MANUAL]
FOLDERS = ["benchmarks", "examples", "helm", "pipelines", "schemas", "scripts", "shim", "worker"]

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text())


def anchors(page):
    """The anchors that GitHub gives to the page's headings."""
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    return re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))


def exists(folder, target):
    path, _, anchor = target.partition("#")
    return (folder / path).exists() and (not anchor or anchor in anchors(folder / path))


@each_page
def test_every_link_and_anchor_exists(page):
    targets = [page.name + link if link.startswith("#") else link for link in links(page)]
    assert [target for target in targets if not exists(page.parent, target)] == []


@each_page
def test_every_quoted_path_exists(page):
    package = ROOT / "worker/moorage"
    folders = dict.fromkeys(("docs", "tests", *FOLDERS), ROOT)
    folders |= {one.parent.name: package for one in package.glob("*/__init__.py")}
    quoted = re.findall(r"`((\w+)/[\w./-]+)`", prose(page))
    paths = [folders[first] / path for path, first in quoted if first in folders]
    assert [path for path in paths if not path.exists()] == []


def test_every_page_that_the_code_names_exists():
    suffixes = {".py", ".yaml", ".html", ".json", ".txt", ".tpl"}
    files = [one for name in FOLDERS for one in (ROOT / name).rglob("*") if one.suffix in suffixes]
    named = {
        (target, file)
        for file in files
        for target in re.findall(r"\bdocs/[\w/-]+\.md(?:#[\w-]+)?", file.read_text(errors="ignore"))
    }
    assert ("docs/operate/runbook.md", ROOT / "helm/values.yaml") in named
    assert [(target, file) for target, file in named if not exists(ROOT, target)] == []


def test_the_readme_links_to_every_page():
    linked = {ROOT / link for link in links(ROOT / "README.md")}
    assert [page for page in MANUAL if page not in linked] == []


def test_getting_started_names_every_command():
    text = (ROOT / "docs/start/getting-started.md").read_text()
    assert [name for name in COMMANDS if f"`moorage {name}" not in text] == []


def test_the_life_cycle_in_the_manual_is_current():
    page = life_cycle_page.PAGE.read_text()
    assert "Held --> Landed: arrived" in page
    assert life_cycle_page.regenerate(page) == page, "run `make schemas`"


def test_the_settings_page_is_current():
    page = settings_page.PAGE.read_text()
    assert page == settings_page.regenerate(page), "Run `make schemas`."


def test_a_group_of_settings_without_a_table_is_an_error():
    page = settings_page.PAGE.read_text().replace(" LogSettings", "")
    with pytest.raises(ValueError, match=r"no table for .*LogSettings"):
        settings_page.regenerate(page)


def test_the_settings_page_has_every_option_of_the_shim():
    # The shim imports oslo.config, which only Nova's environment has, so this reads its source.
    source = (ROOT / "shim/moorage_nova_shim/options.py").read_text()
    section = settings_page.PAGE.read_text().partition("## The shim")[2].partition("\n## ")[0]
    options = re.findall(r'cfg\.\w+Opt\(\s*"(\w+)"', source)
    assert "broker_urls" in options
    assert re.findall(r"(?m)^\| `(\w+)`", section) == options
