"""What a Python process of a job tells the rehearsal's firewall, which sees only system calls.

A message is a datagram to an address that nobody has. The firewall stops that call, and gives the answer as its result.
"""

import _socket  # programs replace the classes in `socket`
import json
from collections.abc import Sequence
from dataclasses import dataclass

FIREWALL_ADDRESS = "\0opcheck-firewall"


@dataclass(frozen=True)
class Message:
    pass


@dataclass(frozen=True)
class Ping(Message):
    """Does the firewall answer?"""


@dataclass(frozen=True)
class HostLookedUp(Message):
    """A host's name stands for these IP addresses."""

    host: str
    addresses: Sequence[str]


@dataclass(frozen=True)
class HttpSocket(Message):
    """This socket may connect anywhere, since each request on it will be checked."""

    descriptor: int


@dataclass(frozen=True)
class ChangingRequest(Message):
    """May the job send this request, which is no read?"""

    method: str
    host: str
    port: int
    addresses: Sequence[str]  # those of the host; there are none behind a proxy


@dataclass(frozen=True)
class NativeDownload(Message):
    """This thread starts or ends a download by a hub's native code."""

    is_running: bool


def tell(message: Message) -> bool:
    """Send a message, and return whether the firewall agrees."""
    data = json.dumps([type(message).__name__, vars(message)]).encode()
    sender = _socket.socket(_socket.AF_UNIX, _socket.SOCK_DGRAM)
    try:
        sender.sendto(data, FIREWALL_ADDRESS)
    except OSError:
        return False
    finally:
        sender.close()
    return True


def decode(data: bytes) -> Message:
    """Return the message that `tell` has sent."""
    name, fields = json.loads(data)
    kinds = {kind.__name__: kind for kind in Message.__subclasses__()}
    return kinds[name](**fields)
