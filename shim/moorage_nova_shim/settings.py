"""Reads and checks nova.conf once, when nova-scheduler starts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from oslo_config import cfg
from oslo_log import log

from moorage_nova_shim.endpoint import Endpoint, TlsFiles
from moorage_nova_shim.errors import SetupError
from moorage_nova_shim.options import GROUP, OPTIONS

LOG = log.getLogger(__name__)

_FILTER = "MoorageFilter"
_WEIGHER = "moorage_nova_shim.weigher.MoorageWeigher"


@dataclass(frozen=True)
class Settings:
    mode: Literal["shadow", "enforce"]
    endpoints: tuple[Endpoint, ...]
    fail_open: bool
    timeout: float
    pause_after_timeout: float
    zone_scopes: Mapping[str, str]
    default_scope: str
    pipeline: str | None
    weight_per_rank: float
    identify_moves: bool
    topology_interval: float

    def scope_of(self, zone: str | None) -> str:
        return self.zone_scopes.get(zone or "", self.default_scope)


def load_settings() -> Settings | None:
    """The settings, or None in mode off. That mode skips all checks, so it always starts."""
    cfg.CONF.register_opts(OPTIONS, GROUP)
    section = cfg.CONF[GROUP]
    if section.mode == "off":
        return None
    _check_plugged_in(cfg.CONF.filter_scheduler)
    if not section.broker_urls:
        raise SetupError("[moorage] broker_urls is required")
    if section.mode == "enforce" and not section.on_error:
        raise SetupError("[moorage] on_error must be set to open or closed in mode enforce")
    tls = _tls_files(section)
    return Settings(
        mode=section.mode,
        endpoints=tuple(Endpoint.parse(url, tls) for url in section.broker_urls),
        fail_open=section.on_error != "closed",
        timeout=section.timeout,
        pause_after_timeout=section.pause_after_timeout,
        zone_scopes=dict(section.zone_scopes),
        default_scope=section.default_scope,
        pipeline=section.pipeline,
        weight_per_rank=section.weight_per_rank,
        identify_moves=section.identify_moves,
        topology_interval=section.topology_interval,
    )


def log_settings(settings: Settings) -> None:
    brokers = ", ".join(endpoint.address for endpoint in settings.endpoints)
    LOG.info("Moorage is in mode %s, through %s", settings.mode, brokers)
    if settings.mode == "enforce" and cfg.CONF.filter_scheduler.host_subset_size > 1:
        LOG.warning(
            "[filter_scheduler] host_subset_size is above 1, so Nova will often pick another "
            "host than the one Moorage holds"
        )


def _check_plugged_in(scheduler: Any) -> None:
    # A later filter could remove the host that Moorage holds.
    if scheduler.enabled_filters[-1:] != [_FILTER]:
        raise SetupError(f"[filter_scheduler] enabled_filters must end with {_FILTER}")
    # Only the last weigher sees Nova's finished weights.
    if scheduler.weight_classes[-1:] != [_WEIGHER]:
        raise SetupError(f"[filter_scheduler] weight_classes must end with {_WEIGHER}")


def _tls_files(section: Any) -> TlsFiles:
    paths = {name: section[name] for name in ("ssl_ca_file", "ssl_cert_file", "ssl_key_file")}
    for name, path in paths.items():
        if path and not Path(path).is_file():
            raise SetupError(f"[moorage] {name}: {path} is not a file")
    return TlsFiles(*(path or None for path in paths.values()))
