"""Files as sources, read again when they change."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path

import structlog

from moorage.engine.pipeline import Registry
from moorage.model.objects import Object, SourceStatus, key_of
from moorage.model.observation import Observation, ObservedObject
from moorage.settings.scheduler import SchedulerSettings
from moorage.sources.exports.export import NO_RATIOS, Ratios
from moorage.sources.fleet_file import fleet_files, read_fleet
from moorage.sources.pipeline_files import all_pipelines, pipeline_files
from moorage.sources.source import Source
from moorage.wire.objects import observed

log = structlog.get_logger()

FLEET = SourceStatus("fleet")
CONFIGURATION = SourceStatus("configuration", inventory=False)

# For each file: its mtime, and the ctime, inode and size, which show that it was replaced.
Signature = dict[Path, tuple[float, int, int, int]]


class FileSource(Source):
    interval = 0.25

    def __init__(
        self,
        identity: SourceStatus,
        files: Callable[[], list[Path]],
        read: Callable[[], Mapping[str, ObservedObject]],
        *,
        dated_by_files: bool,
    ) -> None:
        """With `dated_by_files`, the first observation has the files' time, not the present."""
        self.identity = identity
        self._files = files
        self._read = read
        self._dated_by_files = dated_by_files
        self._last_read: Signature | None = None
        self._last_seen: Signature | None = None

    async def poll(self, now: float) -> Observation | None:
        signature = await asyncio.to_thread(self._signature)
        first, settled = self._last_read is None, signature == self._last_seen
        self._last_seen = signature
        # A file that is still being written can be valid and lack half its hosts.
        if not first and (signature == self._last_read or not settled):
            return None
        if first and self._dated_by_files and signature:
            # Subtract the files' age, because this machine's clock may differ from the database's.
            now -= max(time.time() - max(modified for modified, *_ in signature.values()), 0)
        self._last_read = signature
        objects = await asyncio.to_thread(self._read)
        if not first and await asyncio.to_thread(self._signature) != signature:
            return None
        return Observation(now, objects)

    def _signature(self) -> Signature:
        signature = {}
        with suppress(OSError):  # Reading the file reports the error.
            for file in self._files():
                stat = file.stat()
                signature[file] = (stat.st_mtime, stat.st_ctime_ns, stat.st_ino, stat.st_size)
        return signature


def ratios_of(settings: SchedulerSettings) -> Ratios:
    return Ratios(settings.cpu_allocation_ratio, settings.ram_allocation_ratio)


def fleet_source(path: Path, ratios: Ratios = NO_RATIOS, *, shared: bool) -> FileSource:
    """With a `shared` journal, an old copy of the file must not replace another worker's."""

    @lru_cache(maxsize=100)  # A file that is rewritten every minute would fill the log.
    def warn(text: str) -> None:
        log.warning("the fleet leaves something out", source=FLEET.name, detail=text)

    read = partial(read_fleet, path, ratios, warn)
    return FileSource(FLEET, lambda: fleet_files(path), read, dated_by_files=shared)


def read_configuration(
    scheduler_settings: SchedulerSettings, registry: Registry
) -> dict[str, ObservedObject]:
    pipelines = all_pipelines(scheduler_settings.pipelines, registry).values()
    objects: list[Object] = [scheduler_settings.policy()]
    objects += (one for one in pipelines if one.domain in scheduler_settings.domains)
    return {key_of(obj): observed(obj) for obj in objects}


def configuration_source(scheduler_settings: SchedulerSettings, registry: Registry) -> FileSource:
    return FileSource(
        CONFIGURATION,
        lambda: pipeline_files(scheduler_settings.pipelines),
        lambda: read_configuration(scheduler_settings, registry),
        dated_by_files=False,
    )
