"""A filter that prints the public attributes of its `run`."""

import json
from contextlib import suppress
from operator import attrgetter

from moorage.engine.step import Filter
from tests.released.surface.python import facts_of

PUBLIC = {
    "": "request now candidates capacity load world",
    "candidates.": "names named tagged spread",
    "request.": "instance flavor project zone intent request_id group destination source_host "
    "image_hypervisor_type domain_name resource_group ignore_hosts force_hosts forced hosts "
    "weights pipeline options domain notes",
    "request.flavor.": "name vcpus memory_mb extra_specs",
    "request.group.": "id policy members hosts limit",
    "world.": "hosts vms reservations flavors commitments quotas knowledge pods deschedulings",
}


class Observer(Filter):
    name = "observer"

    def keep(self, run):
        found = {}
        for path in (owner + name for owner, names in PUBLIC.items() for name in names.split()):
            with suppress(AttributeError):  # `breaks` reports the attribute as gone.
                found[f"run.{path}"] = facts_of(attrgetter(path)(run))
        print(json.dumps(found), flush=True)
