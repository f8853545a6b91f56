"""One nova.conf and one fleet, given to Nova and to Moorage."""

import json
import subprocess
from pathlib import Path

from moorage.sources.nova_conf.pipeline import import_pipeline
from moorage.sources.nova_conf.reader import NovaConf
from tests.shim.nova_environment import nova_python
from tests.support.core import Core


def ask_nova(conf, fleet, requests):
    given = json.dumps({"conf": str(conf), "fleet": fleet, "requests": requests})
    command = [nova_python(), "-P", Path(__file__).with_name("inside_nova.py")]
    done = subprocess.run(command, input=given, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def moorage_with(conf, fleet):
    return Core(*fleet, import_pipeline(NovaConf([conf])).pipeline)
