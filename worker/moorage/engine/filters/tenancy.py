"""Hosts that are set aside for some projects or customers."""

from collections.abc import Mapping
from typing import Any, ClassVar

from moorage.engine.arrays import Mask
from moorage.engine.columns.facets import PROJECT_BOUND, TENANT_BOUND, Tag
from moorage.engine.context import SchedulingContext
from moorage.engine.step import Defaults, Filter, NovaCheckedFilter
from moorage.model.errors import InvalidInputError
from moorage.model.reason import NOT_IN_INVENTORY, Reason
from moorage.model.request import TENANTLESS

EXTERNAL_CUSTOMER_TRAIT = "CUSTOM_EXTERNAL_CUSTOMER_EXCLUSIVE"


class ExternalCustomer(Filter):
    name = "filter_external_customer"
    topic = "external customers"
    reads = ("domain_name", "intent")
    defaults: ClassVar[Defaults] = {"domainNamePrefixes": (), "ignoredDomainNames": ()}

    def __init__(self, params: Mapping[str, Any]) -> None:
        super().__init__(params)
        if not params["domainNamePrefixes"]:
            raise InvalidInputError("needs at least one entry", "domainNamePrefixes")

    def keep(self, run: SchedulingContext) -> Mask | None:
        domain = run.request.domain_name
        if (
            not domain
            or run.request.intent in TENANTLESS
            or domain in self.params["ignoredDomainNames"]
            or not domain.startswith(self.params["domainNamePrefixes"])
        ):
            return None
        return run.candidates.tagged(("trait", EXTERNAL_CUSTOMER_TRAIT))

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        if host not in run.world.hosts:
            return [NOT_IN_INVENTORY]
        return [Reason("missing_trait", traits={EXTERNAL_CUSTOMER_TRAIT})]

    def headline(self, run: SchedulingContext) -> str:
        domain = run.request.domain_name
        return f"Domain {domain} is an external customer's, and no suitable host is for those."


class AllowedProjects(Filter):
    name = "filter_allowed_projects"
    topic = "allowed projects"

    def keep(self, run: SchedulingContext) -> Mask | None:
        request = run.request
        if not request.project or request.intent in TENANTLESS:
            return None
        return _open_to(run, PROJECT_BOUND, ("allowed_project", request.project))

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        return [Reason("project_not_allowed", allowed=run.world.hosts[host].allowed_projects)]

    def headline(self, run: SchedulingContext) -> str:
        return f"No suitable host allows project {run.request.project}."


class AggregateMetadata(NovaCheckedFilter):
    name = "filter_aggregate_metadata"
    topic = "tenant aggregates"

    def keep(self, run: SchedulingContext) -> Mask | None:
        if run.request.intent in TENANTLESS:
            return None
        return _open_to(run, TENANT_BOUND, ("tenant", run.request.project))

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        return [Reason("other_tenants", tenants=run.world.hosts[host].tenants)]

    def headline(self, run: SchedulingContext) -> str:
        return "Every suitable host is in an aggregate that is kept for other projects."


def _open_to(run: SchedulingContext, bound: Tag, own: Tag) -> Mask:
    unbound = ~run.candidates.tagged(bound)
    return unbound | run.candidates.tagged(own) if run.world.fleet.facets.hosts(own) else unbound
