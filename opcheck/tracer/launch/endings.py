"""Records how a process and its threads end. An error, or no end at all, leaves the trace incomplete."""

import atexit
import concurrent.futures
import functools
import multiprocessing.process
import os
import sys
import threading
import traceback
from collections.abc import Callable
from types import ModuleType
from typing import Any

from opcheck.core.commands import without_arguments
from opcheck.core.facts import Ended
from opcheck.tracer.handover import hand_over
from opcheck.tracer.places import PACKAGE_FOLDER
from opcheck.tracer.run import Run

_RUNS_A_REWRITTEN_SCRIPT = "_run_in_place_of_the_script"  # the frame before it is the original, which never began


def install(run: Run) -> None:
    log = run.log
    patches = run.patches
    unread: dict[int, BaseException] = {}  # errors of futures that nobody has asked for
    ends_the_process = functools.partial(run.blame.note_uncaught, ended="process")

    def end() -> None:
        for error in unread.values():
            run.blame.note_uncaught(error, "task")
        log.flush()
        log.write(Ended())

    def on_error(_: Any, error: BaseException, __: Any) -> None:
        ends_the_process(error)
        _print_without_opcheck_frames(error)

    def ending_first(real: Any, *args: Any, **kwargs: Any) -> Any:
        end()
        return real(*args, **kwargs)

    def run_child(real: Any, process: Any, *args: Any, **kwargs: Any) -> Any:
        """multiprocessing catches a child's error itself, and may end the child without Python's usual steps."""
        log.start(_command())
        process.run = _noting_errors(process.run, ends_the_process)
        try:
            return real(process, *args, **kwargs)
        finally:
            end()

    def run_rank(real: Any, fn: Any, i: int, *args: Any, **kwargs: Any) -> Any:
        """torch's `spawn` catches a rank's error too, and hands only its text to the parent."""
        if log.rank is None:
            log.rank = i
        return real(_noting_errors(fn, ends_the_process), i, *args, **kwargs)

    def watch_ranks(spawn: ModuleType) -> None:
        patches.wrap(spawn, "_wrap", run_rank)

    def set_exception(real: Any, future: Any, exception: BaseException) -> None:
        unread[id(future)] = exception
        real(future, exception)

    def read(real: Any, future: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return real(future, *args, **kwargs)
        finally:
            unread.pop(id(future), None)

    log.start(_command())
    atexit.register(end)
    log.on_fork.append(unread.clear)
    os.register_at_fork(after_in_child=log.forked)
    patches.replace(sys, "excepthook", on_error)
    watch_threads(run)
    patches.wrap(multiprocessing.process.BaseProcess, "_bootstrap", run_child)
    run.after_import("torch.multiprocessing.spawn", watch_ranks)
    patches.wrap(concurrent.futures.Future, "set_exception", set_exception)
    for name in ("result", "exception"):
        patches.wrap(concurrent.futures.Future, name, read)
    for name in ("_exit", "execv", "execve"):
        patches.wrap(os, name, ending_first)


def watch_threads(run: Run) -> None:
    """Note a thread's error as it leaves the thread, since programs replace `threading.excepthook`."""
    ends_the_thread = functools.partial(run.blame.note_uncaught, ended="thread")

    def start(real: Any, thread: Any) -> None:
        thread.run = _noting_errors(thread.run, ends_the_thread)
        real(thread)

    run.patches.wrap(threading.Thread, "start", start)
    run.patches.wrap(
        sys.modules["_thread"],
        "start_new_thread",
        lambda real, function, *given: real(_noting_errors(function, ends_the_thread), *given),
    )


def _noting_errors(function: Callable[..., Any], note: Callable[[BaseException], None]) -> Callable[..., Any]:
    """Return a function that acts as this one, and gives each error to `note` as it passes."""

    def watched(*args: Any, **kwargs: Any) -> Any:
        try:
            return hand_over(function, *args, **kwargs)
        except Exception as error:
            note(error)
            raise

    return watched


def _command() -> str:
    return without_arguments([sys.executable, *sys.orig_argv[1:]])


def _print_without_opcheck_frames(error: BaseException) -> None:
    shown: traceback.TracebackException | None = traceback.TracebackException.from_exception(error)
    whole = shown
    while shown:
        start = next((at for at, frame in enumerate(shown.stack) if frame.name == _RUNS_A_REWRITTEN_SCRIPT), 0)
        frames = shown.stack[start:]
        shown.stack[:] = [frame for frame in frames if not frame.filename.startswith((PACKAGE_FOLDER, "<frozen"))]
        shown = shown.__cause__ or shown.__context__
    print("".join(whole.format() if whole else ()), end="", file=sys.stderr)
