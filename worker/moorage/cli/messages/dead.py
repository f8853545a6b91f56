"""`moorage dead`."""

from typing import Annotated

import typer

from moorage.cli.command import JsonFlag, command
from moorage.cli.live import open_api
from moorage.cli.output import print_json, print_table, say
from moorage.model.errors import InvalidInputError
from moorage.model.text import count_text, list_text
from moorage.settings.connection import ApiSettings, ScopeSettings, ServerSettings
from moorage.wire.fields import Json

dead = typer.Typer(rich_markup_mode=None)
Ids = Annotated[
    list[str] | None,
    typer.Argument(metavar="[ID]...", help="Ids or message ids; all of the scope's if none."),
]


@dead.command("list")
@command
async def list_dead(
    servers: ServerSettings, api: ApiSettings, scope: ScopeSettings, as_json: JsonFlag = False
) -> None:
    """List the scope's dead letters. With --json, each comes with its redacted body."""
    async with open_api(servers, api, scope, quiet=True) as http:
        letters = (await http.request("GET", "dead"))["items"]
    if as_json:
        for letter in letters:
            print_json(letter)
    elif letters:
        rows = ((one["id"], one["at"][:19], one["message_id"], one["reason"]) for one in letters)
        print_table(("Id", "At (UTC)", "Message id", "Reason"), rows)
    else:
        say("No dead letters.")


@dead.command()
@command
async def retry(
    servers: ServerSettings,
    api: ApiSettings,
    scope: ScopeSettings,
    ids: Ids = None,
    as_json: JsonFlag = False,
) -> None:
    """Send dead letters in again under new message ids. A request that is placed holds room."""
    async with open_api(servers, api, scope, quiet=True) as http:
        letters = (await http.request("POST", "dead/retry", id=ids or None))["items"]
    for letter in letters:
        if as_json:
            print_json(letter)
        elif letter["retried_as"]:
            say(f"Sent {letter['id']} in again as {letter['retried_as']}.")
        else:
            say(f"Kept {letter['id']}: it was not JSON, so there is no copy to send.")
    if not letters and not as_json:
        say("No dead letters were sent.")
    _check_all_found(ids, letters)


@dead.command()
@command
async def purge(
    servers: ServerSettings,
    api: ApiSettings,
    scope: ScopeSettings,
    ids: Ids = None,
    as_json: JsonFlag = False,
) -> None:
    """Delete dead letters. Their answers stay in the journal."""
    async with open_api(servers, api, scope, quiet=True) as http:
        letters = (await http.request("POST", "dead/purge", id=ids or None))["items"]
    if as_json:
        for letter in letters:
            print_json(letter)
    else:
        say(f"Purged {count_text(len(letters), 'dead letter')}.")
    _check_all_found(ids, letters)


def _check_all_found(ids: list[str] | None, letters: list[Json]) -> None:
    found = {letter[key] for letter in letters for key in ("id", "message_id")}
    if missing := set(ids or ()) - found:
        raise InvalidInputError(f"there is no dead letter {list_text(missing)}")
