"""Identifies which kind of move a request is.

Upstream Nova sends the same request spec for a resize, a live migration and an evacuation. But its
API gives the server a different task state for each, before it asks the scheduler.
"""

from typing import Any

from nova import context, objects
from oslo_log import log

from moorage_nova_shim.body import field_of

LOG = log.getLogger(__name__)

# Matched by prefix, because in shadow mode the task may have advanced, say to resize_migrating. An
# unshelve is not listed: the server uses no capacity, so it is placed like a new one.
_INTENT_BY_TASK = {"resize": "resize", "migrating": "live_migrate", "rebuild": "evacuate"}


def cell_of_move(spec: Any) -> Any:
    """The cell of an existing server, or None for a new one."""
    return field_of(field_of(spec, "requested_destination"), "cell")


def move_hints(cell: Any, instance: str) -> dict[str, str]:
    """The hints that name the move and its source host. Empty if the move is unknown."""
    try:
        with context.target_cell(context.get_admin_context(), cell) as in_cell:
            server = objects.Instance.get_by_uuid(in_cell, instance, expected_attrs=[])
    except Exception as error:  # noqa: BLE001 - the server can be placed without this
        # Log only the type, because a database error may quote its connection string.
        LOG.warning(
            "Could not read server %s (%s), so Moorage takes its move for a create",
            instance,
            type(error).__name__,
        )
        return {}
    for task, intent in _INTENT_BY_TASK.items():
        if server.host and (server.task_state or "").startswith(task):
            return {"_nova_check_type": intent, "source_host": server.host}
    return {}
