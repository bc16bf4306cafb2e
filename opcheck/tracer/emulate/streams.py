"""Streams, events and captured graphs. On the CPU, everything has happened by the time that it is asked."""

import itertools
import time
import types
from typing import Any

import torch

from opcheck.tracer.emulate.inert import Inert, do_nothing, returning
from opcheck.tracer.emulate.machine import Machine

_HOOKS = ("capture_start", "capture_end", "post_instantiate", "replay_start", "replay_end")


def stream_api(machine: Machine) -> dict[str, Any]:
    """Return the members of a device's module that deal with streams and events."""
    numbers = itertools.count(1)

    def card_of(device: Any) -> torch.device:
        return machine.card(device) if isinstance(device, int | None) else machine.parse(device)

    class Event:
        device: torch.device | None = None
        event_id = cuda_event = 0

        def __init__(self, *_: Any, **__: Any) -> None:
            self._at = time.perf_counter()

        def record(self, stream: Any = None) -> None:
            self._at, self.device = time.perf_counter(), getattr(stream, "device", None) or machine.card()

        def elapsed_time(self, end_event: "Event") -> float:
            """Return the milliseconds between two events on the CPU."""
            return max(1000 * (end_event._at - self._at), 1e-3)

        @classmethod
        def from_ipc_handle(cls, device: Any, handle: bytes) -> "Event":
            return cls()

        wait = synchronize = do_nothing
        query, ipc_handle = returning(True), returning(bytes(64))

    class Stream(Inert):
        device: torch.device = None  # type: ignore[assignment]
        stream_id = priority = 0
        cuda_stream = npu_stream = native_handle = property(lambda self: self.stream_id)
        device_index = property(lambda self: self.device.index)
        device_type = property(lambda _: machine.profile.type_number)

        def __init__(self, device: Any = None, priority: int = 0, *_: Any, **parts: Any) -> None:
            self.device, self.priority = card_of(parts.get("device_index", device)), priority
            self.stream_id = parts["stream_id"] if "stream_id" in parts else next(numbers)

        def __eq__(self, other: object) -> bool:
            return isinstance(other, Stream) and (self.device, self.stream_id) == (other.device, other.stream_id)

        def __hash__(self) -> int:
            return hash((self.device, self.stream_id))

        def record_event(self, event: Any = None) -> Any:
            event = event or Event()
            event.record(self)
            return event

        wait_event = wait_stream = synchronize = do_nothing
        query, is_capturing, priority_range = returning(True), returning(False), staticmethod(returning((0, -3)))

    class ExternalStream(Stream):
        def __init__(self, stream_ptr: int, device: Any = None, **_: Any) -> None:
            super().__init__(device, stream_id=stream_ptr)

    def default_stream(device: Any = None) -> Stream:
        return Stream(device, stream_id=0)

    return {
        "Stream": Stream,
        "Event": Event,
        "ExternalStream": ExternalStream,
        "get_stream_from_external": lambda data_ptr, device=None: ExternalStream(data_ptr, device),
        **dict.fromkeys(("current_stream", "default_stream"), default_stream),
        **dict.fromkeys(("stream", "StreamContext"), Inert),
        "set_stream": do_nothing,
    }


def graph_api(machine: Machine) -> dict[str, Any]:
    """Return the members of a device's module that deal with graphs, and the class of a graph as `Graph`."""

    class Graph(Inert):
        """Its calls are traced as they are captured, so a replay has none to add."""

        def replay(self) -> None:
            machine.make_up("a captured graph was not run again by `replay`, so the values after it are made up")

        capture_begin = capture_end = capture_end_pre = capture_end_post = reset = instantiate = update = do_nothing
        enable_debug_mode = debug_dump = register_generator_state = retain_object = do_nothing
        pool, pools = returning((0, 1)), returning([(0, 1)])

    for name in (*(f"register_{moment}_hook" for moment in _HOOKS), "register_destroy_callback"):
        setattr(Graph, name, returning(types.SimpleNamespace(remove=do_nothing)))

    class Pool(Inert):
        id, allocator = (0, 1), None
        use_count, snapshot = returning(1), returning([])

    return {
        "Graph": Graph,
        "MemPool": Pool,
        **dict.fromkeys(("graph", "use_mem_pool"), Inert),
        "graph_pool_handle": returning((0, 1)),
        "is_current_stream_capturing": returning(False),
        "make_graphed_callables": lambda callables, *_, **__: callables,
    }
