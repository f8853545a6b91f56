"""Where telemetry comes from."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr

from moorage.settings.base import Pairs, Seconds, Settings


def _http(url: SecretStr) -> SecretStr:
    try:
        parts = urlsplit(url.get_secret_value())
        valid = parts.hostname and parts.port != 0 and "@" not in parts.path + parts.fragment
    except ValueError:
        valid = False
    if not valid or parts.scheme not in {"http", "https"}:
        raise ValueError("must be an http:// or https:// URL, with any password percent-encoded")
    return url


class PrometheusSettings(Settings):
    prometheus_url: Annotated[SecretStr, AfterValidator(_http)] | None = Field(
        None, description="Fill Knowledge from this Prometheus. It may hold user:password@."
    )
    prometheus_queries: Pairs = Field(
        default_factory=dict,
        description="PromQL in place of the shipped queries, as a JSON object by query name.",
    )
    prometheus_short_seconds: Seconds = Field(
        60, description="How often the records of the short window are read."
    )
    prometheus_long_seconds: Seconds = Field(
        3_600, description="How often the records of the long window are read."
    )
