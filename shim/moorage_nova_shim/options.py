"""The [moorage] section of nova.conf."""

from typing import Any

from oslo_config import cfg

GROUP = "moorage"

OPTIONS = [
    cfg.StrOpt(
        "mode",
        default="shadow",
        choices=[
            ("off", "Moorage hears nothing."),
            ("shadow", "Moorage decides and records; Nova keeps its own order and never waits."),
            ("enforce", "Nova follows Moorage's order and its refusals."),
        ],
        help="How much say Moorage has.",
    ),
    cfg.ListOpt(
        "broker_urls",
        default=[],
        secret=True,
        help="amqp(s):// URLs of Moorage's RabbitMQ, one for each node of a cluster.",
    ),
    cfg.StrOpt(
        "on_error",
        choices=[
            ("open", "Nova places the server by its own order."),
            ("closed", "The request fails with NoValidHost."),
        ],
        help="What happens when Moorage gives no decision. Required in mode enforce.",
    ),
    cfg.FloatOpt(
        "timeout",
        default=10.0,
        min=0.1,
        max=3600,
        help="Seconds to wait for one decision, connecting included.",
    ),
    cfg.FloatOpt(
        "pause_after_timeout",
        default=30.0,
        min=0,
        help="With on_error = open, seconds for which a scope that timed out is not asked again.",
    ),
    cfg.DictOpt(
        "zone_scopes",
        default={},
        help="The Moorage scope of each availability zone, as ZONE:SCOPE pairs.",
    ),
    cfg.StrOpt(
        "default_scope",
        default="default",
        help="The scope for other zones, and for requests that name no zone.",
    ),
    cfg.StrOpt("pipeline", help="The pipeline to run. Unset, Moorage infers it from the flavor."),
    cfg.FloatOpt(
        "weight_per_rank",
        default=100.0,
        min=0,
        help="The weight between neighbours in Moorage's order. The default outweighs Nova's "
        "ordinary weighers. Moorage's order already obeys Nova's vetoes.",
    ),
    cfg.BoolOpt(
        "identify_moves",
        default=True,
        help="Read a moving server's row in its cell, to tell Moorage which kind of move it is.",
    ),
    cfg.FloatOpt(
        "topology_interval",
        default=10.0,
        min=0,
        help="Seconds between reads of the hosts' NUMA cells and PCI pools for Moorage. 0 is off.",
    ),
    cfg.StrOpt("ssl_ca_file", help="Authorities for amqps://. Unset, the system's are trusted."),
    cfg.StrOpt("ssl_cert_file", help="A client certificate, if the broker asks for one."),
    cfg.StrOpt("ssl_key_file", help="The key of that certificate."),
]


def list_opts() -> list[tuple[str, list[Any]]]:
    """For oslo-config-generator and oslo-config-validator."""
    return [(GROUP, OPTIONS)]
