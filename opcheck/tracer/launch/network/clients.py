"""Checks each request of Python's HTTP clients by its method. The firewall refuses a client that is not here.

urllib, requests, urllib3 and boto3 are built on `http.client`, and httpx is built on httpcore.
"""

import contextlib
import contextvars
import errno
import functools
import re
import sys
import urllib.parse
from collections.abc import Callable
from typing import Any, NamedTuple

from opcheck.core.firewall_messages import ChangingRequest, tell
from opcheck.tracer.launch.network.sockets import checked_classes, checked_request
from opcheck.tracer.patches import argument
from opcheck.tracer.run import Run

_READING_METHODS = ("GET", "HEAD", "OPTIONS")
# The model hubs take a POST for these, which change nothing: facts of files, a check of a model card, and a sign-in.
_HUB_READ = re.compile(
    r".*/api/((models|datasets|spaces|kernels|buckets)/[^?]+/paths-info(/[^?]*)?|validate-yaml|v1/login)(\?.*)?"
)
_DEFAULT_PORTS = {"http": 80, "ws": 80, "https": 443, "wss": 443}
# If this is set, it is called in place of raising the client's own error.
on_refusal: contextvars.ContextVar[Callable[[], None] | None] = contextvars.ContextVar("on_refusal", default=None)


class Request(NamedTuple):
    method: str
    host: str
    port: int
    path: str
    is_proxied: bool

    @property
    def is_read(self) -> bool:
        return self.method in _READING_METHODS or (self.method == "POST" and bool(_HUB_READ.fullmatch(self.path)))


def install(run: Run) -> None:
    wrap = run.patches.wrap

    def patch_http_client(client: Any) -> None:
        wrap(client.HTTPConnection, "putrequest", _start_request)
        checked_classes.append(client.HTTPConnection)

    def patch_httpcore(httpcore: Any) -> None:
        wrap(httpcore.ConnectionPool, "handle_request", functools.partial(_send_with_httpcore, httpcore))
        wrap(httpcore.AsyncConnectionPool, "handle_async_request", functools.partial(_await_httpcore, httpcore))

    run.after_import("http.client", patch_http_client)
    run.after_import("aiohttp.connector", lambda module: wrap(module.BaseConnector, "connect", _connect_aiohttp))
    for name in ("httpcore", "httpcore2"):
        run.after_import(name, patch_httpcore)


def request_to(method: str, url: str, is_proxied: bool) -> Request:
    """Return a request for a whole URL."""
    parts = urllib.parse.urlsplit(url)
    port = parts.port or _DEFAULT_PORTS.get(parts.scheme, 0)
    return Request(method, parts.hostname or "", port, parts.path, is_proxied)


def may_send(request: Request) -> bool:
    """Return whether a request is a read, or the firewall allows it. The firewall notes one that it refuses."""
    if request.is_read:
        return True
    addresses = [] if request.is_proxied else _addresses_of(request.host)
    return tell(ChangingRequest(request.method, request.host, request.port, addresses))


def _addresses_of(host: str) -> list[str]:
    import socket  # a process that sends no request need not load it

    with contextlib.suppress(OSError, UnicodeError):
        return sorted({str(found[4][0]) for found in socket.getaddrinfo(host, None)})
    return []


def _check(request: Request, error_with: Callable[[str], Exception]) -> None:
    if may_send(request):
        return
    if action := on_refusal.get():
        action()
    server = f"{request.host}:{request.port}"
    raise error_with(f"opcheck's rehearsal refused a {request.method} request; --allow {server} lets it through")


def _start_request(real: Any, connection: Any, *args: Any, **kwargs: Any) -> Any:
    method = str(argument(args, kwargs, 0, "method")).upper()
    url = str(argument(args, kwargs, 1, "url"))
    if connection._tunnel_host:
        request = Request(method, connection._tunnel_host, connection._tunnel_port, url, is_proxied=True)
    elif url.startswith(("http://", "https://")):  # only a proxy is given a whole URL
        request = request_to(method, url, is_proxied=True)
    else:
        request = Request(method, connection.host, connection.port, url, is_proxied=False)
    _check(request, functools.partial(PermissionError, errno.EACCES))
    return real(connection, *args, **kwargs)


def _check_httpcore(httpcore: Any, pool: Any, request: Any) -> None:
    if pool._uds:  # the firewall decides on a Unix socket
        return
    is_upgrade = any(name.lower() == b"upgrade" for name, _ in request.headers)
    method = "WEBSOCKET" if is_upgrade else request.method.decode().upper()
    is_proxied = bool(getattr(pool, "_proxy", None) or getattr(pool, "_proxy_url", None))
    origin = request.url.origin
    path = request.url.target.decode(errors="replace")
    _check(Request(method, origin.host.decode(), origin.port, path, is_proxied), httpcore.ConnectError)


def _send_with_httpcore(httpcore: Any, real: Any, pool: Any, request: Any) -> Any:
    _check_httpcore(httpcore, pool, request)
    with checked_request():
        return real(pool, request)


async def _await_httpcore(httpcore: Any, real: Any, pool: Any, request: Any) -> Any:
    _check_httpcore(httpcore, pool, request)
    with checked_request():
        return await real(pool, request)


async def _connect_aiohttp(real: Any, connector: Any, req: Any, *args: Any, **kwargs: Any) -> Any:
    """aiohttp asks for a connection before each request, also if it uses an open one again."""
    aiohttp = sys.modules["aiohttp"]
    if not isinstance(connector, aiohttp.UnixConnector):
        method = "WEBSOCKET" if "Upgrade" in req.headers else req.method
        request = request_to(method, str(req.url), is_proxied=req.proxy is not None)
        _check(request, functools.partial(aiohttp.ClientOSError, errno.EACCES))
    with checked_request():
        return await real(connector, req, *args, **kwargs)
