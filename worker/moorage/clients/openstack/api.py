"""Calling OpenStack's APIs. The SDK finds endpoints, renews tokens and repeats failed calls."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar
from urllib.parse import quote

import openstack.config
import orjson
from keystoneauth1 import exceptions as keystone
from keystoneauth1.adapter import Adapter
from openstack.exceptions import SDKException
from pydantic import TypeAdapter, ValidationError

from moorage import __version__
from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.wire.fields import invalid_input

T = TypeVar("T")

# Both versions date from Rocky. Nova's newer versions leave out the CPU architecture.
MICROVERSIONS = {"compute": "2.61", "placement": "1.19"}
# Later versions of these lists have a server's standard image properties (2.98) and hints (2.100),
# and its pinned zone (2.96), a group's rules, and the cause of an action's failure.
_BETTER_VERSIONS = {
    "/servers/detail": ((2, 100), (2, 98), (2, 96)),
    "/os-server-groups": ((2, 64),),
    "/os-instance-actions/": ((2, 84),),
}
_NAMES = {"compute": "Nova", "placement": "Placement", "image": "Glance", "identity": "Keystone"}
_MAJOR_VERSIONS = {"compute": "2", "image": "2", "identity": "3"}  # Placement's paths have none.
_TIMEOUT_SECONDS = 90  # Nova waits 60 s for a cell, and then answers without it.
_PAGE = 1_000
_MAX_REPEATS = 5
_REPEAT_PAUSE_SECONDS = 0.5
_MAX_BAD_MARKERS = 5
# The retries come after 0.5, 1 and 2 seconds.
_RETRIES = {
    "connect_retries": 3,
    "status_code_retries": 3,
    "retriable_status_codes": [429, 500, 502, 503, 504],
}


class GoneError(UnavailableError):
    """A 404. For a single object from a list, it means that the object was just deleted."""


class RefusedError(UnavailableError):
    """Any other 4xx. The server received the call and did nothing."""


class BadRequestError(RefusedError):
    """A 400."""


class Reply(NamedTuple, Generic[T]):
    value: T
    at: float  # By the server's clock.


class Api:
    def __init__(self, cloud: str | None, concurrency: int) -> None:
        """Read the configuration. No server is contacted yet."""
        self.concurrency = concurrency
        self._region = _region(cloud)
        self._session = self._region.get_session()
        self._session.timeout = self._session.timeout or _TIMEOUT_SECONDS
        for adapter in self._session.session.adapters.values():
            adapter.init_poolmanager(len(_NAMES) + 1, 4 * concurrency)
        self._clients = {service: self._client(service) for service in _NAMES}

    async def get(
        self, service: str, path: str, key: str, shape: TypeAdapter[T], **query: object
    ) -> Reply[T]:
        """Send a GET, and return the value under `key` in the reply. Without a key, all of it."""
        return await in_thread(partial(self._get, service, path, key, shape, query, _RETRIES))

    async def get_once(self, service: str, path: str, key: str, shape: TypeAdapter[T]) -> T:
        """Like `get`, without retries, for a caller that cannot wait."""
        return (await in_thread(partial(self._get, service, path, key, shape, {}, {}))).value

    async def pages(
        self,
        path: str,
        key: str,
        shape: TypeAdapter[list[T]],
        marker: Callable[[T], str] | None,
        **query: object,
    ) -> AsyncIterator[Reply[list[T]]]:
        """Read one of Nova's lists, paging by marker or else by offset.

        Nova drops rows after paging, and a short page has no `next` link. So only an empty page
        ends a list. We never follow the links, because behind a proxy they name the wrong host.
        """
        get = partial(self.get, "compute", path, key, shape, limit=_PAGE, **query)
        page, count, repeats = await get(), 0, 0
        yield page
        while rows := page.value:
            if marker is None:
                count += 0 if repeats else len(rows)
                page = await get(offset=count)
            elif following := await _after(get, rows, marker):
                page = following
            else:
                return
            if page.value != rows:
                repeats = 0
                yield page
            elif (repeats := repeats + 1) < _MAX_REPEATS:
                # A new server is listed twice while Nova moves it into its cell.
                await asyncio.sleep(_REPEAT_PAUSE_SECONDS)
            else:
                raise UnavailableError(f"Nova gives the same page of {path} again and again")

    async def act(self, server: str, action: Mapping[str, object]) -> None:
        await self.change("POST", f"{server_path(server)}/action", action)

    async def change(
        self, method: str, path: str, body: object = None, version: str = MICROVERSIONS["compute"]
    ) -> None:
        """Call Nova without retries, because a retry could perform an action twice."""
        call = partial(self._clients["compute"].request, path, method, json=body)
        try:
            await in_thread(partial(call, microversion=version, raise_exc=True))
        except (keystone.ClientException, SDKException, OSError) as error:
            failure = _unavailable(f"call Nova's {path}", error)
            if isinstance(failure, RefusedError) and (words := _novas_words(error)):
                raise type(failure)(f"{failure}: {words}") from None
            raise failure from None

    def close(self) -> None:
        self._session.session.close()

    def _get(
        self,
        service: str,
        path: str,
        key: str,
        shape: TypeAdapter[T],
        query: Mapping[str, object],
        retries: Mapping[str, object],
    ) -> Reply[T]:
        what = f"{_NAMES[service]}'s {path}"
        try:
            version = self._version(service, path)
            response = self._clients[service].get(
                path, params=query, microversion=version, raise_exc=True, **retries
            )
        except (keystone.ClientException, SDKException, OSError) as error:
            raise _unavailable(f"read {what}", error) from None
        try:
            fields = orjson.loads(response.content)
            value = shape.validate_python(fields[key] if key else fields)
        except ValidationError as error:
            problem = invalid_input(error).under(key).problems[0]
            raise UnavailableError(f"{what} is not understood: {problem}") from None
        except (ValueError, KeyError, TypeError):
            raise UnavailableError(f"{what} is not JSON with `{key}`") from None
        return Reply(value, _time_of(response.headers))

    def _version(self, service: str, path: str) -> str | None:
        if better := next((some for part, some in _BETTER_VERSIONS.items() if part in path), None):
            endpoint = self._clients[service].get_endpoint_data()  # The session caches this.
            for version in better:
                if endpoint and version <= (endpoint.max_microversion or ()):
                    return ".".join(map(str, version))
        return MICROVERSIONS.get(service)

    def _client(self, service: str) -> Adapter:
        """Use a plain adapter. The SDK's proxies are slow: they build an object for every row."""
        region = self._region
        return Adapter(
            self._session,
            service_type=region.get_service_type(service),
            service_name=region.get_service_name(service),
            interface=region.get_interface(service),
            region_name=region.get_region_name(service),
            endpoint_override=region.get_endpoint(service),
            version=_MAJOR_VERSIONS.get(service),
        )


def server_path(server: str) -> str:
    return f"/servers/{quote(server, safe='')}"


def _novas_words(error: Exception) -> str:
    """Nova puts its message under a key that depends on the status."""
    with suppress(AttributeError, KeyError, TypeError, ValueError):
        [fault] = error.response.json().values()  # type: ignore[attr-defined]
        return str(fault["message"]).rstrip(".")[:500]
    return ""


async def _after(
    get: Callable[..., Awaitable[Reply[list[T]]]], rows: list[T], marker: Callable[[T], str]
) -> Reply[list[T]] | None:
    """The next page. Nova refuses a row that it has just deleted as a marker, so step back."""
    for tried, row in enumerate(reversed(rows), start=1):
        try:
            return await get(marker=marker(row))
        except BadRequestError:
            if tried == _MAX_BAD_MARKERS:
                raise
    return None


async def in_thread(work: Callable[[], T]) -> T:
    """Run `work` in a daemon thread. asyncio's own threads would keep the process from ending."""
    future: Future[T] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except Exception as error:  # noqa: BLE001 - The caller gets it.
                future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)


def _region(cloud: str | None) -> Any:
    try:
        region = openstack.config.get_cloud_region(
            cloud=cloud, app_name="moorage", app_version=__version__
        )
        region.get_session()
    except (keystone.ClientException, SDKException, OSError, TypeError, ValueError) as error:
        raise InvalidInputError(
            f"cannot use OpenStack: {str(error).rstrip('.')}. Give --openstack-cloud a name from "
            "clouds.yaml, or set OS_AUTH_URL and the other OS_ variables"
        ) from None
    return region


def _unavailable(doing: str, error: Exception) -> UnavailableError:
    """The text leaves out the request id, because each new text adds an entry to the journal."""
    if not isinstance(error, keystone.HttpError):
        return UnavailableError(f"cannot {doing}: {_root_cause(error)}")
    advice = {
        401: "; Keystone does not accept the credentials",
        403: "; the user needs the role admin",
        406: "; Rocky or a later release is needed",
    }.get(error.http_status, "")
    kind = RefusedError if 400 <= error.http_status < 500 else UnavailableError
    kind = {400: BadRequestError, 404: GoneError}.get(error.http_status, kind)
    address = str(error.url).partition("?")[0]
    return kind(f"cannot {doing}: {address} answered {error.http_status}{advice}")


def _root_cause(error: BaseException) -> str:
    text = str(error).partition(": HTTP")[0].partition("?")[0]
    while cause := error.__cause__ or error.__context__:
        error = cause
    return f"{text} ({error.strerror})" if isinstance(error, OSError) and error.strerror else text


def _time_of(headers: Mapping[str, str]) -> float:
    try:
        return parsedate_to_datetime(headers["date"]).timestamp()
    except (KeyError, ValueError):
        return time.time()
