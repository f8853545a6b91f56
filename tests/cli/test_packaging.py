"""The wheel, away from the checkout, with a step from another package."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.support.build import host, pipeline, request, step, write_fleet, write_stream
from tests.support.processes import environment

ROOT = Path(__file__).parents[2]
PLUGIN = """
from moorage.engine.step import Filter

class NameEnds(Filter):
    name = "filter_name_ends"
    defaults = {"suffix": ""}

    def keep(self, run):
        names = run.candidates.names
        return run.candidates.named([one for one in names if one.endswith(self.params["suffix"])])
"""


def test_the_wheel_places_and_serves_with_another_packages_step(tmp_path, stack):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    site = tmp_path / "site"
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(site)
    (site / "extra_steps.py").write_text(PLUGIN)
    (info := site / "extra_steps-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: extra-steps\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[moorage.steps]\nname_ends = extra_steps:NameEnds\n")
    own = write_fleet(
        tmp_path / "p.json", [pipeline("odd", [step("filter_name_ends", suffix="1")])]
    )
    stack.fleet(host("h0"), host("h1"))
    stream = write_stream(tmp_path / "s.jsonl", [request(), request(pipeline="odd")])

    def run(*words):
        env = environment({}) | {"PYTHONPATH": str(site)}
        return subprocess.check_output([sys.executable, *words], cwd=tmp_path, env=env, text=True)

    where = "from moorage.sources.pipeline_files import SHIPPED; print(SHIPPED)"
    assert run("-c", where).strip() == str(site / "moorage/pipelines")
    placed = run(
        "-m", "moorage", "place", "--json", "--fleet", stack.fleet_file, "--pipelines", own, stream
    )
    assert [json.loads(line)["hosts"] for line in placed.splitlines()] == [["h0", "h1"], ["h1"]]
    stack.worker(pipelines=own, env={"PYTHONPATH": str(site)}).ready()
    assert stack.client().call(request(pipeline="odd"))["hosts"] == ["h1"]
