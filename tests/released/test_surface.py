"""Every public name of a release still exists, and takes what it took. One page lists them."""

import json
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import pytest

from moorage import client, plugins
from moorage.engine.step import Step
from tests.released.surface import breaks
from tests.support.processes import environment

PAGE = Path(__file__).parents[2] / "docs/reference/public-api.md"
SECTIONS = "python run commands settings steps messages channels chart shim routes metrics"
# Defaults that only set how soon a failure is noticed. The upgrade notes name them.
RETUNED = {"lease_seconds lost: defaults to 3", "heartbeat_seconds lost: defaults to 1"}


@pytest.fixture(scope="module")
def surfaces(release, tmp_path_factory, pytestconfig):
    """The release's and today's. A process of its own keeps other tests' imports out of it."""
    scratch = tmp_path_factory.mktemp("surface")
    command = [sys.executable, "-m", "tests.released.surface", release, scratch]
    printed = subprocess.check_output(command, cwd=pytestconfig.rootpath, env=environment({}))
    return json.loads((release / "surface.json").read_text()), json.loads(printed)


@pytest.mark.parametrize("section", SECTIONS.split())
def test_nothing_public_is_gone_or_changed(surfaces, section):
    released, today = surfaces
    assert list(today) == SECTIONS.split()
    assert released[section]
    assert set(breaks(released[section], today[section])) <= RETUNED


def under(heading):
    """The page's text from that heading to the next."""
    return PAGE.read_text().partition(f"# {heading}\n")[2].partition("\n#")[0]


def listed(heading):
    """Each name in the second column of a table, with the first cell of its row."""
    rows = re.findall(r"(?m)^\| (.+?) \| (.+) \|$", under(heading))
    return {(first.strip("`"), name) for first, names in rows for name in quoted(names)}


def quoted(text):
    return set(re.findall(r"`(.+?)`", text))


def test_the_page_lists_the_python_names(surfaces):
    on_page = listed("Python") | listed("Message models")
    released = {tuple(name.split(":")) for name in surfaces[0]["python"]}
    assert {(module, name) for module, name in released if "." not in name} <= on_page
    for module in (client, plugins):
        assert {name for one, name in on_page if one == module.__name__} == set(module.__all__)
    for module, name in on_page:
        pkgutil.resolve_name(f"{module}:{name}")


def test_the_page_lists_the_members_of_the_classes(surfaces):
    def members(cls):
        names = {*vars(cls), *cls.__annotations__}
        return {(cls.__name__, name) for name in names if not name.startswith("_")}

    on_page = listed("Methods and attributes")
    classes = (plugins.Run, plugins.Candidates, plugins.World)
    classes += (Step, plugins.Filter, plugins.Weigher, plugins.Detector)
    declared = {member for cls in classes for member in members(cls)}
    released = {
        (cls, name)
        for path in surfaces[0]["python"]
        for cls, name in re.findall(r":(\w+)\.([^_]\w*)$", path)
        if ("Step", name) not in declared
    }
    assert on_page == declared | released


def test_the_page_lists_the_commands(surfaces):
    commands = (
        re.fullmatch(r"moorage ([a-z]+([ -][a-z]+)*)", one) for one in surfaces[1]["commands"]
    )
    assert quoted(under("Commands")) - {"--help"} == {found[1] for found in commands if found}


def test_the_page_lists_the_routing_keys(surfaces):
    channels = surfaces[1]["channels"].items()
    assert listed("Routing keys") == {
        (facts[0].removeprefix("is on "), key) for key, facts in channels
    }


def test_the_page_lists_the_routes(surfaces):
    on_page = {route for _, route in listed("Routes")}
    patterns = {route: re.sub(r"\{\w+\}", "[^/]+", route) for route in on_page}
    served = {re.split(r"\?| in ", route)[0] for route in surfaces[1]["routes"]}
    pairs = {
        (route, one) for route in on_page for one in served if re.fullmatch(patterns[route], one)
    }
    assert {route for route, _ in pairs} == on_page
    assert {one for _, one in pairs} == served


def test_the_page_lists_the_metrics(surfaces):
    metrics = surfaces[1]["metrics"].items()
    served = {name + "_total" * ("is a counter" in facts) for name, facts in metrics}
    assert {f"moorage_{name}" for _, name in listed("Metrics")} == served
