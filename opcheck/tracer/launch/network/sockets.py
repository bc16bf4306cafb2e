"""Tells the rehearsal's firewall which sockets belong to an HTTP client, and which names the job looks up."""

import contextlib
import contextvars
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

from opcheck.core.firewall_messages import HostLookedUp, HttpSocket, tell
from opcheck.tracer.patches import argument
from opcheck.tracer.run import Run

_is_in_checked_request = contextvars.ContextVar("is_in_checked_request", default=False)
checked_classes: list[type] = []  # those of connections that check each request, whenever they connect
_LOOPBACK = ("127.", "::1")


def install(run: Run) -> None:
    def patch(socket: Any) -> None:
        for name in ("connect", "connect_ex"):
            run.patches.wrap(socket.socket, name, _connect)
        run.patches.wrap(socket, "getaddrinfo", _look_up)

    run.after_import("socket", patch)


@contextlib.contextmanager
def checked_request() -> Iterator[None]:
    """Let this block connect anywhere, with the tasks that it starts. Its request has passed the check."""
    token = _is_in_checked_request.set(True)
    try:
        yield
    finally:
        _is_in_checked_request.reset(token)


def _connect(real: Any, socket: Any, *args: Any) -> Any:
    if _is_in_checked_request.get() or _is_called_by_http_client():
        tell(HttpSocket(socket.fileno()))
    return real(socket, *args)


def _is_called_by_http_client() -> bool:
    """Return whether an `HTTPConnection` is connecting. urllib3 does that before it names the method."""
    frame: FrameType | None = sys._getframe()
    while frame and checked_classes:
        if frame.f_code.co_name == "connect" and isinstance(frame.f_locals.get("self"), tuple(checked_classes)):
            return True
        frame = frame.f_back
    return False


def _look_up(real: Any, *args: Any, **kwargs: Any) -> Any:
    found = real(*args, **kwargs)
    host = argument(args, kwargs, 0, "host") or ""
    name = host.decode(errors="replace") if isinstance(host, bytes) else str(host)
    addresses = sorted({address for *_, (address, *_) in found if not str(address).startswith(_LOOPBACK)})
    if name and addresses and name not in addresses:
        tell(HostLookedUp(name, addresses))
    return found
