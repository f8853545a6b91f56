"""What leaves Nova, and where it goes."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.shim.moorage_site import MOORAGE_ORDER, until
from tests.shim.nova_process import new_id


def test_a_request_is_persistent_keyed_and_has_a_deadline(nova, site, start):
    start(timeout=60)
    server, before = new_id(), datetime.now(UTC)
    nova.schedule(server)

    (message,) = site.requests.mentioning(server)
    properties, body = message["properties"], message["body"]
    assert properties["delivery_mode"] == 2
    assert properties["message_id"] == properties["correlation_id"]
    asked_at = datetime.fromisoformat(properties["headers"]["deadline"]) - timedelta(seconds=60)
    assert before <= asked_at <= datetime.now(UTC)
    assert body["weights"] == {entry["host"]: 0 for entry in body["hosts"]}
    assert body["context"]["request_id"] in nova.log


@pytest.mark.parametrize("mode", ["enforce", "shadow"])
def test_no_secret_is_sent(nova, site, start, mode):
    start(mode=mode)
    server = new_id()
    nova.call("add_server", instance=server, host="kvm-d", task_state="migrating")
    nova.schedule(server, moving=True, policy="soft-affinity", hints={"note": ["CANARY"]})

    (message,) = until(lambda: site.requests.mentioning(server))
    spec = message["body"]["spec"]["nova_object.data"]
    assert spec["requested_destination"]
    assert spec["instance_group"]["nova_object.data"]["members"] == [server]
    assert "CANARY" not in str(message)


def test_a_tenants_hint_cannot_set_the_intent(nova, site, start):
    start()
    server = new_id()
    nova.schedule(server, hints={"_nova_check_type": ["evacuate"]})

    assert until(lambda: site.decisions(server))[0]["request"]["intent"] == "create"


def test_the_zone_picks_the_scope(nova, site, start):
    start(mode="shadow", zone_scopes="az-b:unserved")
    mapped, unmapped, anywhere = new_id(), new_id(), new_id()
    for server, zone in [(mapped, "az-b"), (unmapped, "az-a"), (anywhere, None)]:
        nova.schedule(server, zone=zone)

    until(lambda: site.requests.mentioning(anywhere))
    assert site.requests.mentioning(unmapped)
    assert site.unserved.mentioning(mapped)
    assert not site.requests.mentioning(mapped)


def test_tls_works_and_checks_the_brokers_certificate(nova, site, start):
    start(broker_urls=site.broker.tls_url, ssl_ca_file=site.broker.ca_file)
    assert [nova.schedule(), nova.schedule()] == [MOORAGE_ORDER] * 2

    start(broker_urls=site.broker.tls_url)
    assert nova.schedule() is None
    assert "CERTIFICATE_VERIFY_FAILED" in nova.log


def test_the_broker_user_needs_only_to_write_to_the_input_exchange(nova, site, start):
    api = site.broker.vhosts.api
    api("PUT", "users/nova", {"password": "p@ss/word,1", "tags": ""})
    api("PUT", "permissions/%2F/nova", {"configure": "^$", "write": r"^moorage\.in$", "read": "^$"})
    start(broker_urls=site.broker.url.replace("guest:guest", "nova:p%40ss%2Fword%2C1"))

    assert nova.schedule() == MOORAGE_ORDER
