"""Run a whole Nova cloud on loopback, with Moorage in front of it in mode enforce."""

import argparse
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from tests.cloud.client import client_python
from tests.cloud.cloud import Cloud
from tests.cloud.layout import FLAVORS
from tests.servers import MissingProgramError, ServerError
from tests.servers.process import report_ends

_GUIDE = """
The cloud is up, with Moorage's visualiser at {url}. In another shell:

  . {folder}/openrc
  openstack server create --image empty --no-network --flavor small --wait web
  moorage why web

  openstack server create --image empty --no-network --flavor big-disk --min 3 --max 3 data
  moorage why data-3

  touch {folder}/c2/fail-spawn     # builds on c2 now fail
  moorage doctor --nova-conf {folder}/nova.conf --nova-conf {folder}/shim.conf

Flavors: {flavors}.
Logs and configuration are in {folder}.
Keystone, Glance, Neutron and the hypervisors are stand-ins, so no server really runs.
Ctrl-C stops everything and deletes its data."""


def write_openrc(cloud: Cloud) -> None:
    commands = cloud.folder / "bin"
    commands.mkdir()
    for python, name in ((client_python(), "openstack"), (Path(sys.executable), "moorage")):
        (commands / name).symlink_to(python.with_name(name))
    (cloud.folder / "openrc").write_text(
        "unset $(env | grep -oE '^(OS|MOORAGE)_[A-Z_]*')\n"
        f"export PATH={commands}:$PATH no_proxy=127.0.0.1\n"
        f"export OS_CLIENT_CONFIG_FILE={cloud.clouds_file} OS_CLOUD=local\n"
        f"export MOORAGE_URL={cloud.moorage_url} MOORAGE_OPENSTACK_CLOUD=local\n"
    )


def run(*, notifications: bool) -> None:
    with (
        tempfile.TemporaryDirectory(prefix="moorage-cloud-") as folder,
        Cloud(Path(folder), notifications=notifications) as cloud,
    ):
        cloud.start(lambda text: print(text, flush=True))
        write_openrc(cloud)
        guide = _GUIDE.format(url=cloud.moorage_url, folder=folder, flavors=", ".join(FLAVORS))
        print(guide, flush=True)
        # Keep running when a process ends. The user may kill a compute node to evacuate it.
        report_ends(cloud.processes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-notifications", action="store_true", help="Nova sends none")
    notifications = not parser.parse_args().no_notifications
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            run(notifications=notifications)
    except (MissingProgramError, ServerError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
