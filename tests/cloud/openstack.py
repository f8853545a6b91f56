"""An operator's calls to Nova and Placement. None of this uses Moorage's code."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import requests

from tests.cloud.layout import COMPUTES
from tests.cloud.stubs import IMAGE
from tests.servers import polling

HOST, TASK = "OS-EXT-SRV-ATTR:host", "OS-EXT-STS:task_state"


class ApiError(Exception):
    def __init__(self, response):
        super().__init__(f"{response.status_code} from {response.url}: {response.text[:500]}")
        self.status = response.status_code


# Nova's API is slow, so it gets longer and is asked less often.
until = partial(polling.until, seconds=120, pause=0.2)


def at_once(work, times):
    with ThreadPoolExecutor(times) as threads:
        return list(threads.map(lambda _: work(), range(times)))


def call(method, url, **arguments):
    with requests.Session() as session:
        session.trust_env = False
        response = session.request(method, url, timeout=120, **arguments)
    if not response.ok:
        raise ApiError(response)
    return response.json() if response.content else None


class OpenStack:
    def __init__(self, endpoints):
        self._endpoints = endpoints

    def nova(self, method, path, body=None, project="admin"):
        headers = {"x-auth-token": project, "openstack-api-version": "compute 2.94"}
        return call(method, self._endpoints["compute"] + path, json=body, headers=headers)

    def placement(self, method, path, body=None):
        headers = {"x-auth-token": "admin", "openstack-api-version": "placement 1.39"}
        return call(method, self._endpoints["placement"] + path, json=body, headers=headers)

    def add_flavor(self, name, vcpus, gib, disk=10, specs=None):
        flavor = {"id": name, "name": name, "vcpus": vcpus, "ram": gib * 1024, "disk": disk}
        self.nova("POST", "/flavors", {"flavor": flavor})
        if specs:
            self.nova("POST", f"/flavors/{name}/os-extra_specs", {"extra_specs": specs})

    def add_group(self, policy, project="admin"):
        group = {"server_group": {"name": policy, "policy": policy}}
        return self.nova("POST", "/os-server-groups", group, project)["server_group"]["id"]

    def add_aggregate(self, name, hosts, **metadata):
        made = self.nova("POST", "/os-aggregates", {"aggregate": {"name": name}})
        self.change_aggregate(name, set_metadata={"metadata": metadata})
        for host in hosts:
            self.change_aggregate(name, add_host={"host": host})
        return made["aggregate"]

    def remove_aggregate(self, name):
        aggregate = self.aggregates()[name]
        for host in aggregate["hosts"]:
            self.change_aggregate(name, remove_host={"host": host})
        self.nova("DELETE", f"/os-aggregates/{aggregate['id']}")

    def aggregates(self):
        return {one["name"]: one for one in self.nova("GET", "/os-aggregates")["aggregates"]}

    def change_aggregate(self, name, **action):
        self.nova("POST", f"/os-aggregates/{self.aggregates()[name]['id']}/action", action)

    def set_zone(self, host, zone):
        """Nova allows this only for a host without servers."""
        for name, one in self.aggregates().items():
            if one["availability_zone"] and host in one["hosts"]:
                self.change_aggregate(name, remove_host={"host": host})
        if zone:
            self.change_aggregate(zone, add_host={"host": host})

    def set_service(self, host, **change):
        [service] = self.nova("GET", f"/os-services?host={host}")["services"]
        self.nova("PUT", f"/os-services/{service['id']}", change)

    def set_traits(self, host, change):
        path = f"/resource_providers/{COMPUTES[host].uuid}/traits"
        now = self.placement("GET", path)
        self.placement("PUT", path, now | {"traits": sorted(change(set(now["traits"])))})

    def allocations(self, host):
        """What each consumer has of the host's root provider."""
        path = f"/resource_providers/{COMPUTES[host].uuid}/allocations"
        found = self.placement("GET", path)["allocations"]
        return {consumer: one["resources"] for consumer, one in found.items()}

    @contextmanager
    def foreign_allocation(self, host, **resources):
        """Meanwhile something that is no server has these resources."""
        path = f"/allocations/{uuid.uuid4()}"
        owner = {"project_id": "other", "user_id": "other", "consumer_type": "OTHER"}
        claim = {COMPUTES[host].uuid: {"resources": resources}}
        self.placement("PUT", path, owner | {"allocations": claim, "consumer_generation": None})
        try:
            yield
        finally:
            self.placement("DELETE", path)

    def boot(self, flavor="small", *, group=None, project="admin", **fields):
        server = {"name": flavor, "flavorRef": flavor, "imageRef": IMAGE, "networks": "none"}
        body = {"server": server | fields, "os:scheduler_hints": {"group": group} if group else {}}
        answer = self.nova("POST", "/servers", body, project)
        return answer.get("reservation_id") or answer["server"]["id"]

    def booted(self, flavor="small", **fields):
        server = self.boot(flavor, **fields)
        status, _ = self.wait(server)
        assert status == "ACTIVE", self.server(server).get("fault")
        return server

    def boot_batch(self, count, flavor="small", **fields):
        batch = self.boot(
            flavor, min_count=count, max_count=count, return_reservation_id=True, **fields
        )
        return [server["id"] for server in self.servers(f"&reservation_id={batch}")]

    def servers(self, query=""):
        return self.nova("GET", f"/servers/detail?all_tenants=1{query}")["servers"]

    def server(self, instance):
        """None once it is deleted."""
        try:
            return self.nova("GET", f"/servers/{instance}")["server"]
        except ApiError as error:
            if error.status != 404:
                raise
        return None

    def wait(self, instance):
        """The server's status and host, once Nova has no task for it."""

        def at_rest():
            server = self.server(instance)
            if server is None:
                return "DELETED", None
            is_busy = server["status"] == "BUILD" or server[TASK]
            return None if is_busy else (server["status"], server[HOST])

        # Each look costs nova-api as much as a tenth of a boot.
        return until(at_rest, f"server {instance}", pause=0.5)

    def act(self, instance, action, body=None, project="admin"):
        self.nova("POST", f"/servers/{instance}/action", {action: body}, project)

    def delete(self, *instances):
        """Returns when they are gone."""
        for instance in instances:
            try:
                self.nova("DELETE", f"/servers/{instance}")
            except ApiError as error:
                # Nova writes to the wrong database if the server enters its cell during the call.
                if "DBReferenceError" not in str(error):
                    raise
                self.nova("DELETE", f"/servers/{instance}")
        for instance in instances:
            until(lambda one=instance: self.server(one) is None, "a deletion", pause=0.4)
