"""`moorage doctor`."""

from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from moorage.cli.command import Exit, JsonFlag, command
from moorage.cli.live import open_api
from moorage.cli.output import print_json, say
from moorage.client.over_http import HttpTransport
from moorage.model.errors import MoorageError
from moorage.services.doctor.finding import Finding, Level
from moorage.services.doctor.nova_conf import check_nova_conf
from moorage.services.doctor.traffic import check_traffic
from moorage.services.runtime.logs import configure_logs
from moorage.settings.connection import ApiSettings, ScopeSettings, ServerSettings
from moorage.settings.http import LogSettings
from moorage.settings.nova import OpenStackSettings
from moorage.sources.nova_conf.reader import NovaConf
from moorage.sources.openstack import openstack_sources
from moorage.wire.fields import Json

_STYLES = {Level.OK: "green", Level.SKIPPED: "dim", Level.WARNING: "yellow", Level.PROBLEM: "red"}


@command
async def doctor(
    openstack: OpenStackSettings,
    servers: ServerSettings,
    api: ApiSettings,
    scope: ScopeSettings,
    nova_conf: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE", help="nova-scheduler's configuration. Repeat it for each file."
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> Exit:
    """Check Nova, Placement and Moorage before you enforce. Exits 3 on a problem."""
    configure_logs(LogSettings(log_level="error", log_format="text"))
    conf, levels = NovaConf(nova_conf) if nova_conf else None, set[Level]()
    async with open_api(servers, api, scope, quiet=True) as http:
        async for finding in _findings(http, openstack, conf):
            levels.add(finding.level)
            if as_json:
                print_json(finding._asdict())
            else:
                _show(finding)
    return Exit.BROKEN if Level.PROBLEM in levels else Exit.DONE


async def _findings(
    http: HttpTransport, openstack: OpenStackSettings, conf: NovaConf | None
) -> AsyncIterator[Finding]:
    clouds = openstack_sources(openstack)
    evidence: Json | None = None
    try:
        problems = (await http.request("GET", "status"))["problems"]
        evidence = await http.request("GET", "nova")
    except MoorageError as error:
        advice = "Start Moorage, or name it with --url. The checks that need it are left out."
        yield Finding("moorage", Level.PROBLEM, str(error), advice)
    else:
        for finding in _health(problems):
            yield finding

    if not clouds:
        text = "Credentials, host names, clocks and usage were not compared with OpenStack."
        yield Finding("openstack", Level.SKIPPED, text, "Pass --openstack-cloud or --openstack.")
    for source in clouds:
        from moorage.services.doctor.cloud import check_cloud  # The SDK is slow to import.

        try:
            ask = partial(http.request, "GET", "nova") if evidence else None
            async for finding in check_cloud(source, ask):
                yield finding
        finally:
            await source.close()

    for finding in check_traffic(evidence) if evidence else ():
        yield finding
    if conf is None:
        yield Finding("nova.conf", Level.SKIPPED, "It was not read.", "Pass --nova-conf FILE.")
        return
    hosts = evidence["hosts"] if evidence else []
    tenant_bound = [row["host"] for row in hosts if row["tenant_bound"]]
    for finding in check_nova_conf(conf, len(hosts), tenant_bound):
        yield finding


def _health(problems: list[str]) -> list[Finding]:
    advice = "Look it up in the runbook."
    findings = [Finding("moorage", Level.PROBLEM, problem, advice) for problem in problems]
    return findings or [Finding("moorage", Level.OK, "The scope is healthy.")]


def _show(finding: Finding) -> None:
    level = (f"{finding.level:<9}", f"bold {_STYLES[finding.level]}")
    say(level, (f"{finding.check:<15}", "bold"), finding.text)
    if finding.advice:
        say(" " * 24, finding.advice)
