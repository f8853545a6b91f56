"""Copying the release's examples, shim and plugins, and noting what the release makes of them."""

import json
import re
import shutil
import subprocess
from pathlib import Path

from tests.released.releases import (
    FLEETS,
    place_the_example,
    place_with_every_hook,
    read_fleet,
    write_json,
)
from tests.released.surface.declared import CHECKOUT
from tests.support import build, cluster

MANUAL = CHECKOUT / "docs/pipelines.md"
BYTECODE = shutil.ignore_patterns("__pycache__")
HOOK_CLASSES = ("EnoughCores", "NotTheProject", "LoadedMemory", "Databases")


def freeze_programs(release, scratch):
    shutil.copytree(CHECKOUT / "examples", release / "examples", ignore=BYTECODE)
    shim = ["archive", "--output", release / "shim.tar.gz", "HEAD", "shim/moorage_nova_shim"]
    subprocess.run(["git", "-C", CHECKOUT, *shim], check=True)
    plugins = release / "plugins"
    plugins.mkdir()
    for language, suffix in (("python", "py"), ("toml", "toml"), ("yaml", "yaml")):
        [block] = re.findall(rf"```{language}\n(.*?)```", MANUAL.read_text(), re.DOTALL)
        (plugins / f"my_package.{suffix}").write_text(block)
    _write_every_hook(plugins)
    placed = {
        "example": place_the_example(release),
        "every_hook": place_with_every_hook(release, scratch),
    }
    write_json(release / "expected/placed.json.gz", placed)
    fleets = {name: read_fleet(release / name, scratch) for name in FLEETS}
    write_json(release / "expected/fleets.json.gz", fleets)


def _write_every_hook(plugins):
    shutil.copy(Path(__file__).with_name("every_hook.py"), plugins)
    entries = "".join(f'{name} = "every_hook:{name}"\n' for name in HOOK_CLASSES)
    (plugins / "every_hook.toml").write_text(f'[project.entry-points."moorage.steps"]\n{entries}')
    filters = ["filter_not_the_project", build.step("filter_enough_cores", spare=50)]
    for_pods = build.pipeline("for-pods", ["filter_not_the_project"])
    for_pods["spec"]["schedulingDomain"] = "pods"
    pipelines = [
        build.pipeline("hooks", filters, [build.step("loaded_memory", bonus={"h03": 0.5})]),
        for_pods,
    ]
    build.write_fleet(plugins / "every_hook.yaml", pipelines)
    options = {"pipeline": "hooks", "options": {"detail": True}}
    requests = [
        build.request("weighed", 4, 8, **options),
        # The same shape with two projects shows a remembered filter that ignores `reads`.
        build.request("not-h03", 4, 8, project="h03", **options),
        build.request("not-h12", 4, 8, project="h12", **options),
        build.request("unweighed", 4, 8, project="unweighed", **options),
        build.request("refused", 100, 8, **options),
        cluster.for_pod("pod") | options | {"pipeline": "for-pods"},
    ]
    del requests[-1]["pod"]["spec"]["containers"][0]["env"]  # It has the tests' made-up password.
    (plugins / "every_hook.jsonl").write_text("".join(f"{json.dumps(one)}\n" for one in requests))
