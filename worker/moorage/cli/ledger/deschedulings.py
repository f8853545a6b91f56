"""`moorage deschedulings`."""

from moorage.cli.command import JsonFlag, command
from moorage.cli.live import open_api
from moorage.cli.output import print_json, print_table, say
from moorage.model.text import duration_text, named
from moorage.settings.connection import ApiSettings, ScopeSettings, ServerSettings
from moorage.wire.fields import validated
from moorage.wire.objects.descheduling import Descheduling


@command
async def deschedulings(
    servers: ServerSettings, api: ApiSettings, scope: ScopeSettings, as_json: JsonFlag = False
) -> None:
    """List the VMs that the descheduler found in the last day, and what became of each."""
    async with open_api(servers, api, scope, needs_broker=False) as http:
        found = await http.request("GET", "deschedulings")
    if as_json:
        for item in found["items"]:
            print_json(item)
    elif not found["items"]:
        say("No deschedulings.")
    else:
        records = (validated(Descheduling, item).value() for item in found["items"])
        rows = (
            (
                named(one.name, found.get("names", {})),
                one.host,
                duration_text(found["now"] - one.created),
                one.code or one.phase,
                one.reason,
                one.message,
            )
            for one in records
        )
        print_table(("VM", "Host", "Age", "State", "Why", "Status"), rows)
