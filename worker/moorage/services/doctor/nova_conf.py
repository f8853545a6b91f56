"""Checks nova.conf. Values are quoted only for the options named here, as others are secrets."""

from collections.abc import Iterator, Sequence

from moorage.engine.placement.vetoes import VETO_WEIGHT
from moorage.model.text import list_text
from moorage.services.doctor.finding import Finding, Level
from moorage.sources.nova_conf.reader import NovaConf

_CHECK = "nova.conf"
_SCHEDULER = "filter_scheduler"
_WEIGHER = "moorage_nova_shim.weigher.MoorageWeigher"


def check_nova_conf(conf: NovaConf, hosts: int, tenant_bound: Sequence[str]) -> list[Finding]:
    findings = [
        Finding(_CHECK, level, text, advice)
        for check in (_connection(conf), _order(conf), _others(conf, hosts, tenant_bound))
        for level, text, advice in check
    ]
    return findings or [Finding(_CHECK, Level.OK, "Its settings suit mode enforce.")]


_Found = Iterator[tuple[Level, str, str]]


def _has_shim(conf: NovaConf) -> bool:
    return "MoorageFilter" in conf.words(_SCHEDULER, "enabled_filters")


def _connection(conf: NovaConf) -> _Found:
    if not _has_shim(conf):
        if not conf.text(_SCHEDULER, "external_scheduler_api_url"):
            text = "It names neither the shim nor the hook."
            yield Level.PROBLEM, text, "Add the shim's settings, or pass the file that has them."
        return
    for option, last in (("enabled_filters", "MoorageFilter"), ("weight_classes", _WEIGHER)):
        if conf.words(_SCHEDULER, option)[-1:] != [last]:
            text = "nova-scheduler will not start unless the shim comes last."
            yield Level.PROBLEM, text, f"End [{_SCHEDULER}] {option} with {last}."
    if not conf.text("moorage", "broker_urls"):
        yield Level.PROBLEM, "The shim has no broker.", "Set [moorage] broker_urls."
    if conf.text("moorage", "on_error") not in {"open", "closed"}:
        text = "Mode enforce needs to know what to do while Moorage is down."
        yield Level.PROBLEM, text, "Set [moorage] on_error to open or closed."


def _order(conf: NovaConf) -> _Found:
    if conf.number(_SCHEDULER, "host_subset_size", 1) > 1:
        text = "Nova picks at random among the best hosts, and often not the one that is held."
        yield Level.PROBLEM, text, f"Set [{_SCHEDULER}] host_subset_size = 1."
    multipliers = {
        option: abs(conf.number(_SCHEDULER, option, 1))
        for option in conf.options(_SCHEDULER)
        if option.endswith("_weight_multiplier")
    }
    ordinary = {option: value for option, value in multipliers.items() if value < VETO_WEIGHT}
    needed = sum(ordinary.values()) + 10  # Nova's other weighers have a multiplier of 1.
    if _has_shim(conf) and conf.number("moorage", "weight_per_rank", 100) <= needed:
        text = f"Nova's weighers can outweigh Moorage's order ({list_text(ordinary, 3)})."
        yield Level.PROBLEM, text, f"Raise [moorage] weight_per_rank above {needed:,.0f}."


def _others(conf: NovaConf, hosts: int, tenant_bound: Sequence[str]) -> _Found:
    limit = conf.number("scheduler", "max_placement_results", 1_000)
    if limit < hosts:
        yield (
            Level.PROBLEM,
            f"Nova offers at most {limit:,.0f} of {hosts:,} hosts, and those may all be reserved.",
            f"Raise [scheduler] max_placement_results to {hosts:,} or more.",
        )
    versioned = conf.text("notifications", "notification_format") in {"versioned", "both"}
    if not versioned or "messaging" not in conf.text("oslo_messaging_notifications", "driver"):
        yield (
            Level.WARNING,
            "It sends no versioned notifications, so Moorage learns of failures later.",
            (
                "Set [notifications] notification_format = versioned and "
                "[oslo_messaging_notifications] driver = messagingv2, on the compute nodes too."
            ),
        )
    if not conf.switch("api", "list_records_by_skipping_down_cells", default=True):
        text = "One cell that is down will keep Moorage from listing the servers of the others."
        yield Level.WARNING, text, "Set [api] list_records_by_skipping_down_cells = true."
    isolates = "AggregateMultiTenancyIsolation" in conf.words(_SCHEDULER, "enabled_filters")
    if tenant_bound and not isolates:
        yield (
            Level.WARNING,
            (
                f"filter_tenant_id keeps {list_text(tenant_bound, 3)} for some projects, but Nova "
                "may offer them to others. Moorage then uses them as a last resort."
            ),
            (
                "Enable Nova's AggregateMultiTenancyIsolation, or set overruleNova on "
                "filter_aggregate_metadata."
            ),
        )
