"""The Policy object, which carries the settings that change decisions into the journal."""

from dataclasses import asdict

from moorage.model import policy as model
from moorage.wire.fields import Json
from moorage.wire.objects.common import MOORAGE, Document, document


class Policy(Document):
    spec: model.Policy

    def value(self) -> model.Policy:
        return self.spec


def dump_policy(policy: model.Policy) -> Json:
    return document(MOORAGE, policy, asdict(policy))
