"""A real API server with the chart installed, and objects in it as their owners write them."""

import json
import subprocess
from pathlib import Path

import yaml

from moorage.wire.kubernetes import resources
from moorage.wire.kubernetes.resources import Resource
from tests.servers import KubeApiServer, Program
from tests.servers.polling import until

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm"
NAMESPACE = "placement"
HELM = Program("helm", conda="kubernetes-helm")
MONITORING = {
    "monitoring": {part: {"enabled": True} for part in ("serviceMonitor", "alerts", "dashboard")}
}
CORTEX_LEDGER = (
    resources.CORTEX_RESERVATIONS,
    resources.CORTEX_COMMITMENTS,
    resources.CORTEX_QUOTAS,
)
OTHERS = (resources.HYPERVISORS, resources.KNOWLEDGE, resources.CORTEX_PIPELINES, *CORTEX_LEDGER)
OURS = (resources.PIPELINES, resources.DECISIONS, resources.RESERVATIONS, resources.CAPACITIES)
_OPERATOR = (
    Resource("monitoring.coreos.com/v1", "ServiceMonitor", "servicemonitors"),
    Resource("monitoring.coreos.com/v1", "PrometheusRule", "prometheusrules"),
)
GROUP_V1 = {"quota:hw_version": "v1", "capabilities:hypervisor_type": "QEMU"}
DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


def helm(folder, *words, values=None, kubeconfig=None):
    """It knows of no cluster but the one that it is given."""
    (folder / "values.json").write_text(json.dumps(values or {}))
    return subprocess.run(
        [HELM.find(), *words, "--namespace", NAMESPACE, "--values", folder / "values.json"],
        env={"HOME": str(folder), "KUBECONFIG": str(kubeconfig or folder / "no-cluster")},
        capture_output=True,
        text=True,
        check=False,
    )


def render(folder, values=None):
    done = helm(folder, "template", "moorage", CHART, values=values)
    assert done.returncode == 0, done.stderr
    return [document for document in yaml.safe_load_all(done.stdout) if document]


def checked(response):
    assert response.is_success, response.text
    return response.json()


class Cluster(KubeApiServer):
    def install(self, values=None):
        """Other projects' kinds are defined without a schema, so they take malformed objects."""
        for resource in OTHERS:
            self.define(resource)
        for resource in _OPERATOR:
            self.define(resource, scope="Namespaced")
        labels = {
            f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")
        }
        namespace = {"metadata": {"name": NAMESPACE, "labels": labels}}
        checked(self.admin.post("/api/v1/namespaces", json=namespace))
        self.installation = self.helm("install", "moorage", CHART, values=values)
        assert self.installation.returncode == 0, self.installation.stderr
        self.wait_until_served(*OTHERS, *OURS)

    def helm(self, *words, values=None):
        return helm(
            self.folder, *words, values=values, kubeconfig=self.kubeconfig(self.admin_token)
        )

    def define(self, resource, scope="Cluster"):
        group, _, version = resource.api_version.partition("/")
        schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        served = {"name": version, "served": True, "storage": True}
        spec = {
            "group": group,
            "scope": scope,
            "names": {"kind": resource.kind, "plural": resource.plural},
            "versions": [served | {"schema": {"openAPIV3Schema": schema}}],
        }
        definition = {"metadata": {"name": resource.name}, "spec": spec}
        checked(self.admin.post(DEFINITIONS, json=definition))

    def wait_until_served(self, *kinds):
        until(lambda: all(self.admin.get(one.path(NAMESPACE)).is_success for one in kinds))

    def token_of(self, part):
        """Of the chart's own service account, which has the chart's rules and no others."""
        path = f"/api/v1/namespaces/{NAMESPACE}/serviceaccounts/moorage-{part}/token"
        return checked(self.admin.post(path, json={"spec": {}}))["status"]["token"]

    def kubeconfig_of(self, part):
        return self.kubeconfig(self.token_of(part), NAMESPACE)

    def put(self, resource, document):
        """Create or replace."""
        name = document["metadata"]["name"]
        document = document | {"apiVersion": resource.api_version, "kind": resource.kind}
        if existing := self.get(resource, name):
            version = {"resourceVersion": existing["metadata"]["resourceVersion"]}
            document["metadata"] = document["metadata"] | version
            return checked(self.admin.put(f"{resource.path(NAMESPACE)}/{name}", json=document))
        return checked(self.admin.post(resource.path(NAMESPACE), json=document))

    def get(self, resource, name):
        response = self.admin.get(f"{resource.path(NAMESPACE)}/{name}")
        return None if response.status_code == 404 else checked(response)

    def all(self, resource):
        items = checked(self.admin.get(resource.path(NAMESPACE)))["items"]
        return {item["metadata"]["name"]: item for item in items}

    def table(self, resource, **params):
        """The rows that `kubectl get -o wide` prints."""
        accept = {"accept": "application/json;as=Table;g=meta.k8s.io;v=v1"}
        table = checked(self.admin.get(resource.path(NAMESPACE), headers=accept, params=params))
        names = [column["name"] for column in table["columnDefinitions"]]
        return [dict(zip(names, row["cells"], strict=True)) for row in table["rows"]]

    def delete(self, resource, name=""):
        checked(self.admin.delete(f"{resource.path(NAMESPACE)}/{name}".rstrip("/")))


def ready_condition(document):
    conditions = (document or {}).get("status", {}).get("conditions", ())
    return next((one for one in conditions if one["type"] == "Ready"), {})
