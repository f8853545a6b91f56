"""Calling the hook as SAP's fork of Nova does, and reading the reply as strictly."""

import jsonschema
import requests

from tests.support.processes import TIMEOUT

PATH = "/scheduler/nova/external"
REPLY = {
    "type": "object",
    "properties": {"hosts": {"type": "array", "items": {"type": "string"}}},
    "required": ["hosts"],
    "additionalProperties": False,
}


def post(url, body, query=""):
    return requests.post(url + PATH + query, json=body, timeout=TIMEOUT)


def hosts_from(url, body, query=""):
    response = post(url, body, query)
    assert response.status_code == 200, response.text
    jsonschema.validate(response.json(), REPLY)
    hosts = response.json()["hosts"]
    assert set(hosts) <= {entry["host"] for entry in body["hosts"]}
    return hosts
