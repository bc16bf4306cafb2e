"""Turns tracing on for a thread and all that it starts, and off again."""

import contextlib
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch

from opcheck.tracer import distributed, shims
from opcheck.tracer.calls import Bookkeeper
from opcheck.tracer.devices import Devices
from opcheck.tracer.ledger import Emit, Ledger
from opcheck.tracer.places import Places
from opcheck.tracer.recorder import Recorder
from opcheck.tracer.shims import Patch
from opcheck.tracer.tags import Tags
from opcheck.worker import internals

_ABSENT = object()
# Seeing CUDA, Hugging Face's libraries would download kernels that the CPU cannot run.
_NO_CUDA_KERNELS = {"USE_HUB_KERNELS": "0", "DISABLE_KERNEL_MAPPING": "1"}


class Session(NamedTuple):
    ledger: Ledger
    places: Places


@contextlib.contextmanager
def recorded(
    emit: Emit,
    places: Places | None = None,
    tick: Callable[[bool], None] = lambda _: None,
    follows_processes: bool = False,
) -> Iterator[Session]:
    ledger, tags, places = Ledger(emit), Tags(), places or Places(os.getcwd())
    devices = Devices(tags)
    recorder = Recorder(Bookkeeper(ledger, places, tags, devices, tick), devices)
    ledger.say("torch", str(torch.__version__))
    with contextlib.ExitStack() as stack:

        def patch(owner: Any, name: str, value: Any) -> None:
            old = vars(owner).get(name, _ABSENT)
            setattr(owner, name, value)
            stack.callback(lambda: delattr(owner, name) if old is _ABSENT else setattr(owner, name, old))

        stack.callback(ledger.flush)
        stack.callback(_forget_played_npu, "torch_npu" in sys.modules)
        shims.install(patch, devices, tags, places)
        if devices.real is None:
            distributed.install(patch)
        if "cuda" in devices.played:
            _set_by_default(stack, _NO_CUDA_KERNELS)
        _follow_threads(patch, recorder, places)
        _follow_backward(patch, recorder, places)
        _keep_fused_paths(patch)
        _compile_eagerly(patch, stack, ledger)
        _note_subprocesses(patch, ledger, places, follows_processes)
        with recorder.kernel_mode(), recorder.function_mode():
            yield Session(ledger, places)


def _set_by_default(stack: contextlib.ExitStack, variables: dict[str, str]) -> None:
    for name in variables.keys() - os.environ.keys():
        os.environ[name] = variables[name]
        stack.callback(os.environ.pop, name, None)


def _forget_played_npu(was_real: bool) -> None:
    for name in [name for name in sys.modules if name.partition(".")[0] == "torch_npu" and not was_real]:
        del sys.modules[name]


def _follow_threads(patch: Patch, recorder: Recorder, places: Places) -> None:
    """Modes are per thread."""
    start = threading.Thread.start

    def traced_start(thread: Any) -> None:
        run, line = thread.run, places.here()[0]

        def traced_run() -> None:
            places.thread_started_at(line)
            with recorder.kernel_mode(), recorder.function_mode():
                run()

        thread.run = traced_run
        start(thread)

    patch(threading.Thread, "start", traced_start)


def _follow_backward(patch: Patch, recorder: Recorder, places: Places) -> None:
    """`backward` is itself a torch function, so the mode is off inside it, where hooks and checkpoints need it."""

    def around(run: Callable[[], Any]) -> Any:
        places.fallback = places.here()[0]  # a device's autograd thread has no frames of the user's
        with contextlib.nullcontext() if internals.has_function_mode() else recorder.function_mode():
            return run()

    internals.wrap_autograd_engine(patch, around)
    internals.keep_checkpoints_consistent(patch)


def _keep_fused_paths(patch: Patch) -> None:
    """Attention layers leave their fused path under any function mode, and that path is what falls back on an NPU."""
    plain = (torch.Tensor, torch.nn.Parameter, type(None))
    has_torch_function = torch.overrides.has_torch_function
    patch(
        torch.overrides,
        "has_torch_function",
        lambda values: has_torch_function(values) and not all(type(value) in plain for value in values),
    )


def _compile_eagerly(patch: Patch, stack: contextlib.ExitStack, ledger: Ledger) -> None:
    real_compile = torch.compile

    def eager(model: Any = None, **_: Any) -> Any:
        ledger.say("note", "torch.compile was turned off, so the calls are those of eager mode")
        if model is None:
            return eager
        if not hasattr(torch.compiler, "set_stance"):
            return model
        stack.enter_context(torch.compiler.set_stance("force_eager"))
        return real_compile(model, backend="eager")

    patch(torch, "compile", eager)


def _note_subprocesses(patch: Patch, ledger: Ledger, places: Places, follows_processes: bool) -> None:
    def noting(function: Any, at: int, what: str = "a subprocess") -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            # Libraries also ask the system things, such as uname. Those run no torch.
            command = str(args[at] if len(args) > at else kwargs.get("args"))
            if places.caller_is_user() or any(word in command for word in ("python", "torchrun", "Process")):
                ledger.say("note", "{} started at {}:{} was not traced".format(what, *places.here()[0]))
            return function(*args, **kwargs)

        return call

    patch(subprocess.Popen, "__init__", noting(subprocess.Popen.__init__, 1))
    for name in ("system", "execv", "execve"):
        patch(os, name, noting(getattr(os, name), 0))
    if not follows_processes:
        from multiprocessing.process import BaseProcess

        patch(BaseProcess, "start", noting(BaseProcess.start, 0, "a worker process"))
