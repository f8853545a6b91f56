"""The frozen releases, and what their tests share."""

import gzip
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import httpx

from tests.support.processes import MOORAGE, TIMEOUT, environment, json_lines, moorage

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.json"))
DOMAINS = "nova,cinder,manila,pods,machines"
FLEETS = ("fleet.yaml", "exported.yaml", "exported.json", "examples/cloud")


def read_json(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def write_json(path, value):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(gzip.compress(json.dumps(value, ensure_ascii=False).encode(), mtime=0))


def copy_configuration(release, folder):
    shutil.copy(release / "settings.yaml", folder)
    shutil.copy(release / "fleet.yaml", folder)
    shutil.copytree(release / "pipelines", folder / "pipelines")


def install_plugin(source, entry_points, folder):
    """Build a wheel of one module and unpack it. Returns the environment that finds it."""
    project, site = folder / source.stem, folder / "site-packages"
    project.mkdir()
    shutil.copy(source, project)
    (project / "pyproject.toml").write_text(
        f'[project]\nname = "{source.stem}"\nversion = "1"\n'
        f'[tool.hatch.build]\ninclude = ["{source.name}"]\n{entry_points}'
    )
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel"]
    subprocess.run(build, cwd=project, check=True, capture_output=True)
    with zipfile.ZipFile(next(project.glob("dist/*.whl"))) as wheel:
        wheel.extractall(site)
    return {"PYTHONPATH": os.pathsep.join([str(site), *sys.path])}


def install_frozen_plugin(release, name, folder):
    source = release / "plugins" / f"{name}.py"
    return install_plugin(source, source.with_suffix(".toml").read_text(), folder)


def run_with(env, *words, stdin=None):
    """Run a `moorage` command with more in its environment."""
    return subprocess.run(
        [*MOORAGE, *map(str, words)],
        input=stdin,
        env=environment({}) | env,
        text=True,
        capture_output=True,
        timeout=TIMEOUT,
        check=False,
    )


def place_with_every_hook(release, folder):
    """The decisions of the plugin that uses every documented hook."""
    env = install_frozen_plugin(release, "every_hook", folder) | {"MOORAGE_DOMAINS": DOMAINS}
    files = ("--fleet", release / "fleet.yaml", "--pipelines", release / "plugins/every_hook.yaml")
    done = run_with(env, "place", "--json", *files, release / "plugins/every_hook.jsonl")
    assert done.stdout, done.stderr
    return json_lines(done.stdout)


def place_the_example(release):
    examples = release / "examples"
    files = ("--fleet", examples / "cloud", "--pipelines", release / "pipelines")
    done = moorage("place", "--json", *files, examples / "requests.jsonl")
    assert done.stdout, done.stderr
    return json_lines(done.stdout)


def read_fleet(path, scratch):
    """The objects that Moorage finds in a fleet file."""
    output = scratch / "read.json"
    done = moorage("fleet", "export", "--fleet", path, "--output", output, domains=DOMAINS)
    assert done.returncode == 0, done.stderr
    return by_key(json.loads(output.read_text())["items"])


def replay(capture):
    """The decisions and the summary. `--verify` fails if a decision is not the recorded one."""
    done = moorage("replay", capture, "--verify", "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    return json_lines(done.stdout)


def by_key(objects):
    return {f"{one['kind']}/{one['metadata']['name']}": one for one in objects}


def differences(released, today, *, ignore=(), path=""):
    """What `today` lost or changed of a JSON value. It may have more fields."""
    if isinstance(released, dict) and isinstance(today, dict):
        found = []
        for key in (key for key in released if key not in ignore):
            if key in today:
                found += differences(released[key], today[key], ignore=ignore, path=f"{path}.{key}")
            else:
                found.append(f"{path}.{key} is gone")
        return found
    if isinstance(released, list) and isinstance(today, list) and len(released) == len(today):
        return [
            difference
            for number, pair in enumerate(zip(released, today, strict=True))
            for difference in differences(*pair, ignore=ignore, path=f"{path}[{number}]")
        ]
    if isinstance(released, float) and isinstance(today, float) and abs(released - today) < 1e-9:
        return []  # Processors round the last digit of a score differently.
    return [] if released == today else [f"{path} was {released!r} and is {today!r}"]


def object_differences(released, today):
    """The same for two sets of objects. These may have more fields, but no further object."""
    released, today = by_key(released), by_key(today)
    return [*differences(released, today), *(f"{key} is new" for key in today.keys() - released)]


class Api:
    """The JSON routes of a daemon, once it is ready."""

    def __init__(self, daemon):
        self.url = daemon.ready().url

    def get(self, route, **parameters):
        return self._call("GET", route, params=parameters)

    def post(self, route, body, **parameters):
        return self._call("POST", route, json=body, params=parameters)

    def send(self, message):
        return self.post(message["route"], message["body"], **message["parameters"])

    def _call(self, method, route, **options):
        url = f"{self.url}/api/v1/{route}"
        response = httpx.request(method, url, timeout=TIMEOUT, verify=False, **options)
        assert response.status_code == 200, f"{response.url}: {response.text}"
        return response.json()
