"""The Policy object, which records in the journal the settings that affect decisions."""

from dataclasses import asdict

from pydantic import ConfigDict

from moorage.model import policy as model
from moorage.wire.fields import Json
from moorage.wire.objects.common import MOORAGE, Document, document


class Policy(Document):
    model_config = ConfigDict(validate_by_name=True)  # The spec is written in snake case.

    spec: model.Policy

    def value(self) -> model.Policy:
        return self.spec


def dump_policy(policy: model.Policy) -> Json:
    return document(MOORAGE, policy, asdict(policy))
