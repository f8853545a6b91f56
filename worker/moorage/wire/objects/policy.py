"""The Policy object, which records in the journal the settings that affect decisions."""

from dataclasses import asdict
from typing import Any

from pydantic import ConfigDict, model_validator

from moorage.model import policy as model
from moorage.wire.fields import Json
from moorage.wire.objects.common import MOORAGE, Document, document

_OPTIONAL = (
    *("never_move_vms", "never_move_projects", "never_move_flavors"),
    *("failover_spread_label", "disable_group_policy_check_upcall"),
)


class Policy(Document):
    model_config = ConfigDict(validate_by_name=True)  # The spec is written in snake case.

    spec: model.Policy

    @model_validator(mode="before")
    @classmethod
    def _of_version_1_if_silent(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and isinstance(fields.get("spec"), dict):
            return fields | {"spec": {"format_version": 1, **fields["spec"]}}
        return fields

    def value(self) -> model.Policy:
        return self.spec


def dump_policy(policy: model.Policy) -> Json:
    spec = {key: value for key, value in asdict(policy).items() if value or key not in _OPTIONAL}
    return document(MOORAGE, policy, spec)
