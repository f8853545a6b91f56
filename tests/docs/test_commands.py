"""Each page's commands run in a shell, in their order, and print what the page shows."""

import os
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tests.docs.test_manual import PAGES, ROOT
from tests.support.processes import TIMEOUT, Daemon, environment

# What a page takes for granted, unless it starts a server itself.
GETTING_STARTED = ["moorage up --fleet examples/cloud", "moorage submit examples/requests.jsonl"]
# These need a cloud, a cluster or the reader's own files, so only their flags are checked.
NOT_ON_THE_SAMPLE = re.compile(
    r"--openstack|--kubeconfig|--execute|undrain|shadow|deschedulings"
    r"|/etc/|--fleet export|pack\.yaml"
)
DOES_NOT_FIT = re.compile(r"examples/requests\.jsonl|traffic\.py|--memory 8Ti")
# Any other command, such as `kubectl`, could reach something that is not the test's.
OURS = re.compile(r"moorage |python examples/|mkdir |sed ")
SERVER = re.compile(r"moorage (up|worker|controllers|web)\b")
BLOCK = re.compile(
    r"(?ms)^ *```(?:sh|console)\n(.*?)^ *```|^ *```.*?^ *```|\n\n((?: {4}[^\n]+\n)+)"
)


def commands_in(page):
    """Each command with the output that is shown for it, from the blocks that use Moorage."""
    for block in map("".join, BLOCK.findall(page.read_text())):
        text = textwrap.dedent(block).replace("\\\n", "")
        if not re.search(r"(?m)^(\$ )?moorage ", text):
            continue
        for entry in text.split("$ ")[1:] if text.startswith("$ ") else text.splitlines():
            command, _, output = entry.partition("\n")
            command = re.sub(r" +(#.*|&)$| \[ID\.\.\.]", "", command)
            if OURS.match(command):
                yield command, output


def is_shown(output, shown):
    """`...` stands for any text, and columns may be of any width."""
    pieces = (re.escape(" ".join(piece.split())) for piece in shown.split("..."))
    return re.search(".*".join(pieces), " ".join(output.split())) is not None


class Shell:
    def __init__(self, stack):
        self.stack, self.up, self.settings = stack, None, {}
        for name in ("examples", "pipelines"):
            (stack.folder / name).symlink_to(ROOT / name)

    def start(self, command):
        words = shlex.split(re.sub(r" --port \d+", "", command))[1:]
        if words[0] != "up":
            self.settings = self.stack.settings
            self.stack.start(*words).ready()
            return
        if self.up:
            assert self.up.terminate() == 0
        self.up = self.stack.enter_context(Daemon(self.stack.folder, *words)).ready()
        self.settings = {"url": self.up.url}

    def run(self, command, shown=""):
        if SERVER.match(command):
            self.start(command)
            return
        command = command.replace("moorage tail", "moorage tail --after 0 --count 1")
        path = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            cwd=self.stack.folder,
            env=environment({} if "--fleet" in command else self.settings) | {"PATH": path},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=TIMEOUT,
            check=False,
        )
        assert done.returncode == bool(DOES_NOT_FIT.search(command)), f"{command}\n{done.stdout}"
        assert is_shown(done.stdout, shown), f"{command}\n{done.stdout}"


def pages_with(is_wanted):
    pages = [page for page in PAGES if any(is_wanted(one) for one, _ in commands_in(page))]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


@pages_with(lambda command: not NOT_ON_THE_SAMPLE.search(command))
def test_the_commands_work_on_the_sample(page, stack):
    shell = Shell(stack)
    for command, shown in commands_in(page):
        if NOT_ON_THE_SAMPLE.search(command):
            continue
        is_offline = re.search(r"--fleet|import-nova", command)
        if not (shell.settings or is_offline):
            for one in GETTING_STARTED:
                shell.run(one)
        shell.run(command, shown)


@pages_with(NOT_ON_THE_SAMPLE.search)
def test_the_other_commands_have_flags_that_exist(page, cli):
    for command, _ in commands_in(page):
        if NOT_ON_THE_SAMPLE.search(command):
            words = shlex.split(command)
            assert cli(*words[words.index("moorage") + 1 :], "--help").status == 0


def test_output_that_differs_is_noticed():
    assert is_shown("a   b\nc d e\n", "a b\n...\ne")
    assert not is_shown("a b\nc d e\n", "a b\nd e")
