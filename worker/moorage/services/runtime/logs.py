"""Structured logs on standard error."""

import logging
import sys
from typing import Any

import orjson
import structlog

from moorage.settings.http import LogSettings

log: structlog.typing.FilteringBoundLogger = structlog.get_logger()

# These log whole AMQP frames or URLs, secrets included, and we report their faults ourselves.
_SILENCED = ("aiormq", "aio_pika", "httpx", "httpcore")


def configure_logs(settings: LogSettings) -> None:
    as_text = settings.log_format == "text" or (
        settings.log_format == "auto" and sys.stderr.isatty()
    )
    # Values go through repr, so that a name cannot drive the terminal, and tracebacks are plain,
    # so that they show no local variables.
    text = structlog.dev.ConsoleRenderer(
        colors=sys.stderr.isatty(),
        repr_native_str=True,
        sort_keys=False,
        exception_formatter=structlog.dev.plain_traceback,
    )
    processors: list[Any] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", utc=True),
        structlog.processors.format_exc_info,
        text if as_text else _as_json,
    ]
    structlog.configure(
        processors,
        wrapper_class=structlog.make_filtering_bound_logger(settings.log_level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(handlers=[_LibraryHandler()], level=logging.WARNING, force=True)
    for name in _SILENCED:
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)


def _as_json(_logger: object, _level: str, event: dict[str, Any]) -> str:
    return orjson.dumps(event, default=repr).decode()


class _LibraryHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        report = log.error if record.levelno >= logging.ERROR else log.warning
        report("library", name=record.name, text=record.getMessage(), exc_info=record.exc_info)
