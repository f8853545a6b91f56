"""The chart, its alerts and the generated definitions."""

import json
import re
import subprocess

import pytest
import yaml

from moorage import __version__
from moorage.settings.base import all_groups
from moorage.wire.kubernetes.crds import crd_files
from tests.kubernetes.cluster import CHART, MONITORING, NAMESPACE, ROOT, checked, helm, render
from tests.servers import Program

PROMTOOL = Program("promtool", debian="prometheus", unpacked=True)
SMALL = {
    "kubernetes": {"watch": []},
    "fleet": {"configMap": "hosts"},
    "worker": {"replicas": 1},
    "controllers": {"enabled": False},
    "mirror": {"enabled": False},
    "web": {"noAuth": True},
    "scope": "123",
    "image": {"tag": "1.0", "pullSecrets": ["pull"]},
    "env": [{"name": "OS_CLOUD", "value": "east"}],
    "envFrom": [{"secretRef": {"name": "openstack"}}],
    "volumes": [{"name": "ca", "secret": {"secretName": "ca"}}],
    "volumeMounts": [{"name": "ca", "mountPath": "/etc/ca"}],
    "podLabels": {"team": "compute"},
    "podAnnotations": {"note": "yes"},
    "nodeSelector": {"pool": "control"},
    "tolerations": [{"operator": "Exists"}],
    "priorityClassName": "high",
}
# For each alert, series that must raise it, with one sample a minute.
TROUBLE = {
    "MoorageNoLockHolder": {"moorage_lock_held{}": "0x30"},
    "MoorageDecisionsFailing": {'moorage_decisions_total{outcome="failed",cause="x"}': "0+1x30"},
    "MoorageOverbookingRefused": {"moorage_overbookings_refused_total{}": "0x29 1"},
    "MoorageSourceFailing": {'moorage_source_failing{component="worker",source="s"}': "1x30"},
    "MoorageTelemetryFailing": {
        'moorage_source_failing{component="worker",source="prometheus:k"}': "1x30"
    },
    "MoorageQueueBacklog": {'moorage_queue_messages{queue="q"}': "5000x30"},
    "MoorageBrokerAlarm": {"moorage_broker_blocked{}": "1x30"},
    "MoorageNotReady": {'moorage_ready{component="worker"}': "0x30"},
    "MoorageWrongClock": {"moorage_future_events_total{}": "0+1x30"},
    "MoorageWebDown": {'up{component="web"}': "0x30"},
    "MoorageHookBypassed": {
        'moorage_hook_calls_total{mode="enforce",outcome="no_answer"}': "0+1x30"
    },
    "MoorageNoStandby": {'up{component="worker",pod="2"}': "0x30"},
    "MoorageLockFlapping": {"moorage_lock_epoch{}": "0+1x30"},
    "MoorageSlowAnswers": {'moorage_answer_seconds_bucket{le="0.01"}': "0x30"},
    "MoorageManyRefusals": {'moorage_decisions_total{outcome="no_host"}': "0+60x30"},
    "MoorageMalformedObjects": {'moorage_unreadable_objects{source="s"}': "1x30"},
    "MoorageDeadLetters": {'moorage_queue_messages{queue="moorage.dead"}': "7x15 8x15"},
    "MoorageResultsUnpublished": {"moorage_unpublished_results{}": "5000x30"},
    "MooragePartRestarting": {'moorage_faults_total{part="worker"}': "0+30x30"},
    "MoorageControllersDown": {'up{component="controllers"}': "0x30"},
    "MoorageHostOversubscribed": {
        'moorage_committed_resource_host_oversubscribed{host="a"}': "4x30"
    },
    "MoorageCapacityUnready": {'moorage_committed_resource_capacity_ready{az="a"}': "0x30"},
    "MoorageFailoverCoverLacking": {'moorage_failover_vms{cover="lacking"}': "2x30"},
    "MooragePlanStopped": {"moorage_plans_stopped{}": "1x30"},
    "MoorageLimesSyncFailing": {'moorage_faults_total{part="limes"}': "0+1x30"},
    "MoorageMirrorBehind": {'moorage_mirror_pending{kind="Decision"}': "500x30"},
}
HEALTHY = {
    "moorage_overbookings_refused_total{}": "2x30",
    "moorage_lock_held{}": "1x30",
    "moorage_lock_epoch{}": "1x15 2x15",
    'moorage_decisions_total{outcome="placed"}': "0+100x30",
    'moorage_decisions_total{outcome="no_host"}': "0+1x30",
    'moorage_queue_messages{queue="moorage.dead"}': "7x30",
    'moorage_answer_seconds_bucket{le="0.01"}': "0+100x30",
    'moorage_answer_seconds_bucket{le="5"}': "0+100x30",
    'moorage_answer_seconds_bucket{le="+Inf"}': "0+100x30",
    **{f'up{{component="worker",pod="{pod}"}}': "1x30" for pod in "12"},
    **{f'up{{component="{part}"}}': "1x30" for part in ("web", "controllers", "mirror")},
}


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    return render(tmp_path_factory.mktemp("helm"), MONITORING)


def of_kind(documents, kind):
    return {one["metadata"]["name"]: one for one in documents if one["kind"] == kind}


def alerts(documents):
    (rule,) = of_kind(documents, "PrometheusRule").values()
    return {alert["alert"]: alert for alert in rule["spec"]["groups"][0]["rules"]}


def promtool(folder, *words):
    done = subprocess.run(
        [PROMTOOL.find(), *words], cwd=folder, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_definitions_are_those_of_the_models():
    written = {path.name: path.read_text() for path in (CHART / "crds").iterdir()}
    assert written == crd_files(), "run `make schemas`"


def test_the_former_folder_of_the_definitions_links_to_each():
    """One link for the folder would not do, because `kubectl apply -f` does not follow it."""
    linked = {path.resolve() for path in (ROOT / "schemas/crds").iterdir()}
    assert linked == set((CHART / "crds").resolve().iterdir())


def test_the_chart_is_for_this_release():
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == __version__


@pytest.mark.parametrize("values", [{}, MONITORING, SMALL], ids=["default", "monitored", "small"])
def test_helm_lint_passes(tmp_path, values):
    done = helm(tmp_path, "lint", "--strict", CHART, values=values)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    "values",
    [
        {"workers": {"replicas": 3}},
        {"worker": {"replicas": "two"}},
        {"scope": "a.b"},
        {"kubernetes": {"watch": ["nodes"]}},
        {"settings": {"database_url": "postgresql://in-a-config-map"}},
    ],
    ids=str,
)
def test_the_schema_refuses_wrong_values(tmp_path, values):
    done = helm(tmp_path, "template", CHART, values=values)
    assert "specifications of the schema" in done.stderr


def test_no_secret_setting_can_end_up_in_the_config_map():
    schema = json.loads((CHART / "values.schema.json").read_text())
    refused = schema["properties"]["settings"]["properties"].keys()
    fields = {name: one for group in all_groups() for name, one in group.model_fields.items()}
    secret = {name for name, field in fields.items() if "SecretStr" in str(field.annotation)}
    assert "broker_url" in secret
    assert secret <= refused <= fields.keys()


def test_the_api_server_accepts_restricted_pods(installed, rendered, tmp_path):
    assert "PodSecurity" not in installed.installation.stderr
    query = {"dryRun": "All", "fieldValidation": "Strict"}
    for documents in (rendered, render(tmp_path, SMALL | {"priorityClassName": ""})):
        for deployment in of_kind(documents, "Deployment").values():
            pod = deployment["spec"]["template"]
            pod = pod | {"metadata": pod["metadata"] | {"name": "tried"}}
            checked(
                installed.admin.post(f"/api/v1/namespaces/{NAMESPACE}/pods", params=query, json=pod)
            )
            assert pod["spec"]["containers"][0]["securityContext"]["readOnlyRootFilesystem"]


@pytest.mark.parametrize(
    ("part", "allowed"),
    [
        ("worker", {"list", "watch", "patch pipelines/status"}),
        ("mirror", {"list", "create", "patch", "delete"}),
        ("web", set()),
        ("controllers", set()),
    ],
)
def test_each_part_has_only_the_rights_it_needs(installed, part, allowed):
    with installed.client(installed.token_of(part)) as client:
        path = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews"
        review = checked(client.post(path, json={"spec": {"namespace": NAMESPACE}}))
    rules = [r for r in review["status"]["resourceRules"] if "selfsubject" not in r["resources"][0]]
    rights = {
        f"{verb} {resource}" if resource == "pipelines/status" else verb
        for rule in rules
        for verb in rule["verbs"]
        for resource in rule["resources"]
    }
    assert rights == allowed
    groups = {group for rule in rules for group in rule["apiGroups"]}
    assert groups <= {"moorage.dev", *(("kvm.cloud.sap", "cortex.cloud") * (part == "worker"))}


def test_parts_that_are_off_leave_nothing_behind(tmp_path, rendered):
    assert set(of_kind(rendered, "PodDisruptionBudget")) == {"moorage-worker", "moorage-web"}
    small = render(tmp_path, SMALL | MONITORING)
    assert set(of_kind(small, "Deployment")) == {"moorage-worker", "moorage-web"}
    assert set(of_kind(small, "PodDisruptionBudget")) == {"moorage-web"}
    assert not [one for one in small if "Role" in one["kind"]]
    left_out = alerts(rendered).keys() - alerts(small).keys()
    assert left_out > {"MoorageNoStandby", "MoorageControllersDown", "MoorageMirrorBehind"}
    assert not left_out & {"MoorageNoLockHolder", "MoorageWebDown"}


def test_each_alert_has_its_paragraph(rendered):
    runbook = "docs/operate/runbook.md"
    headings = re.findall(r"(?m)^### (Moorage\w+)\n\n\S", (ROOT / runbook).read_text())
    assert sorted(headings) == sorted(alerts(rendered))
    for name, alert in alerts(rendered).items():
        assert alert["annotations"]["runbook_url"] == f"{runbook}#{name.lower()}"


def test_each_alert_fires_for_its_trouble_alone(rendered, tmp_path):
    assert TROUBLE.keys() == alerts(rendered).keys()
    (rule,) = of_kind(rendered, "PrometheusRule").values()
    (tmp_path / "rules.json").write_text(json.dumps(rule["spec"]))
    promtool(tmp_path, "check", "rules", "rules.json")

    def case(series, firing):
        ours = f'{{namespace="{NAMESPACE}",job="moorage-metrics",'
        inputs = [{"series": one.replace("{", ours), "values": run} for one, run in series.items()]
        samples = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in firing]
        query = 'group by (alertname) (ALERTS{alertstate="firing"})'
        expected = {"expr": query, "eval_time": "30m", "exp_samples": samples}
        return {"interval": "1m", "input_series": inputs, "promql_expr_test": [expected]}

    cases = [case(HEALTHY, []), *(case(HEALTHY | bad, [name]) for name, bad in TROUBLE.items())]
    (tmp_path / "cases.json").write_text(json.dumps({"rule_files": ["rules.json"], "tests": cases}))
    promtool(tmp_path, "test", "rules", "cases.json")


def test_every_panel_has_valid_queries(rendered, tmp_path):
    (text,) = of_kind(rendered, "ConfigMap")["moorage-dashboard"]["data"].values()
    panels = json.loads(text)["panels"]
    for panel in panels:
        assert len({target["refId"] for target in panel["targets"]}) == len(panel["targets"]) > 0
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    rules = [{"record": f"query{number}", "expr": one} for number, one in enumerate(queries)]
    (tmp_path / "rules.json").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
    promtool(tmp_path, "check", "rules", "rules.json")
