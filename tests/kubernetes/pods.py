"""A stand-in for the kubelet: it runs an installed Deployment's pods as local processes."""

import base64
import re
from pathlib import Path

import httpx

from tests.kubernetes.cluster import NAMESPACE, checked
from tests.servers import Process, free_port
from tests.servers.ports import LOOPBACK

CORE = f"/api/v1/namespaces/{NAMESPACE}"


class Pod(Process):
    """The arguments and variables are the Deployment's. Only paths and addresses are moved."""

    def __init__(self, cluster, deployment, folder: Path, image):
        self._cluster = cluster
        spec = deployment["spec"]["template"]["spec"]
        (self.container,) = spec["containers"]
        self.port = free_port()
        self.shipped = {one["name"]: self._value(one) for one in self.container["env"]}
        self._mount(spec, folder)
        variables = {
            name: re.sub(r"^(?=/)", str(folder), value) for name, value in self.shipped.items()
        }
        variables |= image.environment | {
            "MOORAGE_BIND": LOOPBACK,
            "MOORAGE_PORT": str(self.port),
            "MOORAGE_SERVICE_ACCOUNT_FOLDER": str(folder / "account"),
            "KUBERNETES_SERVICE_HOST": LOOPBACK,
            "KUBERNETES_SERVICE_PORT": str(cluster.port),
        }
        command = [*self.container.get("command", image.entrypoint), *self.container["args"]]
        super().__init__(command, folder / "pod.log", env=variables, cwd=image.workdir)

    def get(self, path):
        return httpx.get(
            f"http://{LOOPBACK}:{self.port}{path}", timeout=60, trust_env=False, verify=False
        )

    def passes(self, probe):
        target = self.container[probe]["httpGet"]
        ports = {port["name"]: port["containerPort"] for port in self.container["ports"]}
        assert str(ports[target["port"]]) == self.shipped["MOORAGE_PORT"]
        try:
            return self.get(target["path"]).is_success
        except httpx.TransportError:
            return False

    def wait_until_ready(self):
        probes = ("startupProbe", "livenessProbe", "readinessProbe")
        self.wait_until(lambda: all(map(self.passes, probes)))

    def _value(self, variable):
        if "value" in variable:
            return variable["value"]
        wanted = variable["valueFrom"]["secretKeyRef"]
        secret = checked(self._cluster.admin.get(f"{CORE}/secrets/{wanted['name']}"))
        return base64.b64decode(secret["data"][wanted["key"]]).decode()

    def _mount(self, spec, folder):
        volumes = {volume["name"]: volume for volume in spec["volumes"]}
        for mount in self.container["volumeMounts"]:
            files = {}
            if source := volumes[mount["name"]].get("configMap"):
                found = self._cluster.admin.get(f"{CORE}/configmaps/{source['name']}")
                files = checked(found).get("data", {})
            _project(folder / mount["mountPath"].lstrip("/"), files)
        if spec["automountServiceAccountToken"]:
            token = self._cluster.token_of(spec["serviceAccountName"].removeprefix("moorage-"))
            authority = self._cluster.ca_file.read_text()
            _project(
                folder / "account", {"token": token, "ca.crt": authority, "namespace": NAMESPACE}
            )


def _project(folder, files):
    """Links into a hidden folder, as the kubelet makes them."""
    (folder / "..2030_01_01").mkdir(parents=True)
    (folder / "..data").symlink_to("..2030_01_01")
    for name, text in files.items():
        (folder / "..data" / name).write_text(text)
        (folder / name).symlink_to(f"..data/{name}")
