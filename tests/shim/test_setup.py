"""A wrong nova.conf stops the scheduler at start, and says what is wrong."""

import re
import tomllib

import pytest

from tests.servers.programs import CHECKOUT
from tests.shim.moorage_site import NODES
from tests.shim.nova_environment import REQUIREMENTS
from tests.shim.nova_process import FILTERS, NovaError


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"broker_urls": None}, "broker_urls is required"),
        ({"broker_urls": "rabbit://nova:CANARY@127.0.0.1/"}, "each must read amqp"),
        ({"broker_urls": "amqp://nova:CANARY/x@127.0.0.1/"}, "percent-encoded"),
        ({"broker_urls": "amqp://nova:12#CANARY@127.0.0.1/"}, "percent-encoded"),
        ({"mode": "enforce"}, "on_error must be set"),
        ({"ssl_ca_file": "missing.pem"}, "ssl_ca_file: missing.pem is not a file"),
        ({"filters": f"{FILTERS},AllHostsFilter"}, "enabled_filters must end with"),
        ({"filters": "ComputeFilter"}, "enabled_filters must end with"),
        ({"weighers": "nova.scheduler.weights.all_weighers"}, "weight_classes must end with"),
    ],
)
def test_a_mistake_is_named_without_the_password(schedulers, dead_broker, settings, complaint):
    with pytest.raises(NovaError, match=complaint) as raised:
        schedulers["threads"].start(NODES, **{"broker_urls": dead_broker} | settings)
    assert "CANARY" not in str(raised.value)


def test_the_shim_requires_only_what_nova_brings():
    project = tomllib.loads((CHECKOUT / "shim/pyproject.toml").read_text())["project"]
    brought = re.findall(r"^(\S+)==", REQUIREMENTS.read_text(), re.MULTILINE)

    assert set(project["dependencies"]) <= set(brought)
