"""The example programs and the plugins of a release, unchanged, on today's Moorage."""

import json
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.released.releases import (
    Api,
    differences,
    install_frozen_plugin,
    place_with_every_hook,
    read_json,
    run_with,
)
from tests.servers.polling import until
from tests.support import build
from tests.support.processes import TIMEOUT, environment, json_lines, moorage

# The descheduler needs Nova, so this calls the function that it runs detectors with.
DETECT = """
import json
from moorage.reservations.descheduling import detect
from moorage.sources.pipeline_files import load_registry
from tests.support import build
from tests.support.core import Core

detector = load_registry().steps["nova"]["databases"]
own = build.obj("Pipeline", "own", {"type": "detector", "detectors": [build.step("databases")]})
vms = [build.vm(name, "a", "small") for name in ("db-1", "web-1")]
core = Core(build.host("a"), build.flavor("small", 1, 1), *vms, own, steps=[detector])
print(json.dumps(detect(core.state, "own", 0)))
"""


@contextmanager
def running(program, url, folder):
    """Gives the process, and a function that reads the lines it has printed."""
    output = folder / f"{program.stem}.out"
    with output.open("w") as file:
        process = subprocess.Popen([sys.executable, program, url], env=environment({}), stdout=file)

    def lines():
        assert not process.poll(), f"{program.name} has failed"
        return output.read_text().split("\n")[:-1]

    try:
        yield process, lines
    finally:
        process.kill()
        process.wait()


@pytest.mark.parametrize("transport", ["amqp", "http"])
def test_the_example_programs_run(release, stack, transport):
    examples = release / "examples"
    up = stack.start("up", fleet=examples / "cloud")
    api = Api(up)
    url = stack.settings["broker_url"] if transport == "amqp" else up.url
    before = ledger(api)

    with running(examples / "subscriber.py", url, stack.folder) as (_, heard):
        # It hears only what is decided after it has subscribed.
        refused = build.request("too-large", 4096, 8)
        until(lambda: api.post("requests", refused) and heard(), "the subscriber")
        with running(examples / "producer.py", url, stack.folder) as (producer, lines):
            assert producer.wait(TIMEOUT) == 0
            assert [line.split()[0] for line in lines()] == ["placed", "applied", "applied"]
            instance = lines()[0].split()[2]
        until(lambda: any(f"{instance} placed" in line for line in heard()), "the decision")

    with running(examples / "traffic.py", url, stack.folder) as (traffic, lines):
        until(lambda: any(line.startswith("placed") for line in lines()), "a sample VM")
        assert ledger(api) > before
        traffic.terminate()
        assert traffic.wait(TIMEOUT) == 0
    assert ledger(api) == before


def ledger(api):
    kinds = {"VirtualMachine", "Reservation"}
    return {one["metadata"]["name"] for one in api.get("snapshot")["items"] if one["kind"] in kinds}


def test_the_tuning_example_runs(release):
    tuning = release / "examples/tuning"
    stream = subprocess.check_output([sys.executable, tuning / "traffic.py"], text=True)
    done = moorage("replay", "-", "--fleet", tuning / "hosts.csv", "--json", stdin=stream)
    summary = json_lines(done.stdout)[-1]["summary"]
    assert (summary["placed"] + summary["no_host"], summary["bad_lines"]) == (600, 0)


def test_the_documented_plugin_places_and_explains_in_a_worker(release, stack):
    env = install_frozen_plugin(release, "my_package", stack.folder)
    fleet = stack.fleet(build.host("plain"), build.host("certified", traits=["CUSTOM_CERTIFIED"]))
    pipelines = [
        build.pipeline("default", ["filter_has_trait"]),
        build.pipeline("fast", [build.step("filter_has_trait", trait="CUSTOM_FAST")]),
    ]
    pipelines = build.write_fleet(stack.folder / "pipelines.json", pipelines)
    stack.start("worker", env=env, fleet=fleet, pipelines=pipelines).ready()
    client = stack.client()
    assert client.call(build.request("a", pipeline="default"))["hosts"] == ["certified"]
    refused = client.call(build.request("b", pipeline="fast"))
    assert (refused["outcome"], refused["cause"]) == ("no_host", "filter_has_trait")
    assert "it lacks CUSTOM_FAST" in refused["explanation"]


def test_a_plugin_with_every_documented_hook_decides_alike(release, tmp_path):
    expected = read_json(release / "expected/placed.json.gz")["every_hook"]
    assert [one["outcome"] for one in expected] == [*["placed"] * 4, "no_host", "placed"]
    today = place_with_every_hook(release, tmp_path)
    assert differences(expected, today, ignore={"at", "id"}) == []


def test_a_plugin_refuses_a_parameter(release, tmp_path):
    env = install_frozen_plugin(release, "every_hook", tmp_path)
    pipeline = build.pipeline("bad", [build.step("filter_enough_cores", spare=-1)])
    done = run_with(env, "validate", build.write_fleet(tmp_path / "bad.json", [pipeline]))
    assert done.returncode == 2
    assert "must not be negative" in done.stdout + done.stderr


def test_a_plugin_detects(release, tmp_path):
    env = environment({}) | install_frozen_plugin(release, "every_hook", tmp_path)
    printed = subprocess.check_output([sys.executable, "-c", DETECT], env=env)
    assert json.loads(printed) == [{"db-1": ["db-1", "a", "it is a database"]}, []]
