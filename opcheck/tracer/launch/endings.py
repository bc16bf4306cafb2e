"""Records how a process and its threads end. An error, or no end at all, leaves the trace incomplete."""

import atexit
import concurrent.futures
import contextlib
import errno
import functools
import multiprocessing.process
import os
import re
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import Any

from opcheck.core.commands import without_arguments
from opcheck.tracer.ledger import Ledger
from opcheck.tracer.patches import Patches
from opcheck.tracer.places import OUR_FOLDER, Owner, Places
from opcheck.tracer.replacements import EmulationGap

exit_quietly = os._exit  # it records nothing
# What torch says when something reaches for the card that is only emulated.
_NO_REAL_CARD = re.compile(
    r"not compiled with CUDA|not linked with support|no NVIDIA driver|PrivateUse1HooksInterface|No CUDA GPUs"
    r"|has no attribute '_(cuda|npu|mps|accelerator)\w*'|Could not run '.*' backend"
    r"|(\"[\w.]+\" )?not implemented for '\w*'|(\S+ is not in the API that )?the emulated torch_npu( has)?"
    r"|Tried to instantiate dummy base class \w*"
)
# What an overlay says to a link between two mounts, to someone else's file, and to a disk that it cannot cover.
_REFUSED_BY_MOUNTS = tuple(map(os.strerror, (errno.EXDEV, errno.EOVERFLOW, errno.EROFS)))
_PYTHON_S_OWN = (os.path.dirname(os.__file__), "<frozen")
_TRACER = tuple(os.path.join(OUR_FOLDER, folder) for folder in ("tracer/emulate", "tracer/record", "torch_tools"))
_PASSES_ON = re.compile(r"\b(real|kernel|function|raise|_import|run|member|lambda c)\b")


def install(patches: Patches, ledger: Ledger, places: Places) -> None:
    unread: dict[int, BaseException] = {}  # errors of futures that nobody has asked for
    raised = functools.partial(_note_error, ledger, places)

    def end() -> None:
        for error in unread.values():
            raised(error, "task")
        ledger.flush()
        ledger.emit({"ended": True})

    def on_error(_: Any, error: BaseException, __: Any) -> None:
        raised(error, "process")
        _print_without_our_frames(error)

    def ending_first(real: Any, *args: Any, **kwargs: Any) -> Any:
        end()
        return real(*args, **kwargs)

    def run_child(real: Any, process: Any, *args: Any, **kwargs: Any) -> Any:
        """multiprocessing catches a child's error itself, and may end the child without Python's usual steps."""
        ledger.start(_command())
        process.run = _noting_errors(process.run, functools.partial(raised, where="process"))
        try:
            return real(process, *args, **kwargs)
        finally:
            end()

    def set_exception(real: Any, future: Any, exception: BaseException) -> None:
        unread[id(future)] = exception
        real(future, exception)

    def read(real: Any, future: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return real(future, *args, **kwargs)
        finally:
            unread.pop(id(future), None)

    ledger.start(_command())
    atexit.register(end)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=ledger.start_afresh)
        os.register_at_fork(after_in_child=unread.clear)
    patches.replace(sys, "excepthook", on_error)
    watch_threads(patches, ledger, places)
    patches.wrap(multiprocessing.process.BaseProcess, "_bootstrap", run_child)
    patches.wrap(concurrent.futures.Future, "set_exception", set_exception)
    for name in ("result", "exception"):
        patches.wrap(concurrent.futures.Future, name, read)
    for name in ("_exit", "execv", "execve"):
        patches.wrap(os, name, ending_first)


def watch_threads(patches: Patches, ledger: Ledger, places: Places) -> None:
    """Note a thread's error as it leaves the thread, since programs replace `threading.excepthook`."""

    def start(real: Any, thread: Any) -> None:
        thread.run = _noting_errors(thread.run, functools.partial(_note_error, ledger, places, where="thread"))
        real(thread)

    patches.wrap(threading.Thread, "start", start)


def _noting_errors(run: Callable[[], None], note: Callable[[BaseException], None]) -> Callable[[], None]:
    def watched_run() -> None:
        try:
            run()
        except Exception as error:
            note(error)
            raise

    return watched_run


def _note_error(ledger: Ledger, places: Places, error: BaseException, where: str) -> None:
    frames = traceback.extract_tb(error.__traceback__)
    if any(words in _message(one) for one in _chain(error) for words in _REFUSED_BY_MOUNTS):
        ledger.say("refused by mounts", True)
    owned = [(places.classify(frame.filename), frame.lineno or 0) for frame in frames]
    own = [(file, line) for (owner, file), line in owned if owner is Owner.USER]
    if where != "process" and not own and all(owner is not Owner.TORCH for (owner, _), _ in owned):
        return  # a library's own helper, such as a download in the background
    ledger.emit(
        {"raised": _described(error, frames) | {"in": where, "when": time.time(), "user": own[-1] if own else None}}
    )


def _command() -> str:
    return without_arguments([sys.executable, *sys.orig_argv[1:]])


def _chain(error: BaseException) -> list[BaseException]:
    """Return an error, and those that led to it."""
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    return chain


def _message(error: BaseException) -> str:
    with contextlib.suppress(Exception):
        return str(error).strip()
    return ""


def _described(error: BaseException, frames: traceback.StackSummary) -> dict[str, Any]:
    """Return an error's type, and whether the emulation is what failed. Its message may hold data, so it stays out."""
    gaps = [str(one) for one in _chain(error) if isinstance(one, EmulationGap)]
    gaps += [found[0] for one in _chain(error) if (found := _NO_REAL_CARD.search(_message(one)))]
    # An error of opcheck's own code is told from the program's by its line, which does not pass the call on.
    last = next(
        (
            frame
            for frame in reversed(frames)
            if not frame.filename.startswith(_PYTHON_S_OWN) or "-packages" in frame.filename
        ),
        None,
    )
    is_in_our_code = last is not None and last.filename.startswith(_TRACER) and not _PASSES_ON.search(last.line or "")
    return {
        "type": type(error).__name__,
        "says": gaps[0] if gaps else "",
        "by emulation": bool(gaps) or is_in_our_code,
        "lacks package": isinstance(error, ImportError) and f"{error.name} {error}"[:2000],
    }


def _print_without_our_frames(error: BaseException) -> None:
    shown: traceback.TracebackException | None = traceback.TracebackException.from_exception(error)
    whole = shown
    while shown:
        shown.stack[:] = [frame for frame in shown.stack if not frame.filename.startswith((OUR_FOLDER, "<frozen"))]
        shown = shown.__cause__ or shown.__context__
    print("".join(whole.format() if whole else ()), end="", file=sys.stderr)
