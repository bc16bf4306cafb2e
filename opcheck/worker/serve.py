"""A worker's life: open one device, then answer requests, one JSON line each way."""

from __future__ import annotations

import faulthandler
import gc
import importlib
import json
import mmap
import os
import sys
import warnings
from typing import Any, Callable

from opcheck.core.children import die_with_parent
from opcheck.core.code_files import LoadedCode
from opcheck.worker.backends import backend_for
from opcheck.worker.backends.base import Absent, Backend
from opcheck.worker.messages import root_cause, tidy


def main(device: str, folder: str, parent: str, preload: str) -> None:
    die_with_parent(int(parent))
    # Operators may print or read, so the conversation moves off the standard descriptors.
    requests = os.fdopen(os.dup(0))
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def reply(content: dict[str, Any]) -> None:
        replies.write(json.dumps(content) + "\n")
        replies.flush()

    backend = backend_for(device)
    try:
        environment = _open(backend)
    except Exception as error:
        missing = isinstance(error, ModuleNotFoundError) and error.name == "torch"
        reason = str(error) if isinstance(error, Absent) else root_cause(error)
        reply({"absent": "torch is not installed in this environment" if missing else reason})
    else:
        reply({"environment": environment})
        answer = _answerer(backend, folder)
        if preload:
            answer({"do": "catalogue"})
        for line in requests:
            reply(answer(json.loads(line)))
    os._exit(0)  # a device's own shutdown can hang


def _open(backend: Backend) -> dict[str, str]:
    backend.set_environment()
    warnings.simplefilter("ignore")
    gc.disable()  # collecting during an import only costs time
    import torch

    torch.set_num_threads(1)  # workers run side by side, and sums must not depend on the core count
    backend.open()
    gc.freeze()
    gc.enable()
    unhealthy = backend.why_unhealthy()
    if unhealthy:
        raise Absent(f"it cannot add two tensors: {tidy(unhealthy)}")
    return backend.describe()


def _answerer(backend: Backend, folder: str) -> Callable[[dict[str, Any]], dict[str, Any]]:
    from opcheck.worker.actions import Actions
    from opcheck.worker.samples.base import NoCases

    faulthandler.disable()  # its traceback would bury the backend's last words
    with open(os.path.join(folder, "case"), "r+b") as file:
        running = mmap.mmap(file.fileno(), 0)

    def mark(index: int | None) -> None:
        running[:] = b"%8s" % (b"" if index is None else b"%d" % index)

    actions = Actions(backend, os.path.join(folder, "log"), mark)

    code = LoadedCode()

    def answer(request: dict[str, Any]) -> dict[str, Any]:
        wants_stamps = request.pop("stamps", False)
        content = act(request)
        if wants_stamps:
            return {**content, "stamps": code.fresh_stamps()}
        return content

    def act(request: dict[str, Any]) -> dict[str, Any]:
        action = request.pop("do")
        if action == "absent":
            return {"reason": backend_for(request["device"]).why_absent()}
        # Imports change the filters. On a device, Python's warnings join the backend's own in the log.
        warnings.resetwarnings()
        warnings.simplefilter("ignore" if backend.is_host else "always")
        try:
            subject = importlib.import_module("opcheck.worker.survey") if action.startswith("survey_") else actions
            return getattr(subject, action)(**request)  # type: ignore[no-any-return]
        except NoCases as error:
            return {"unknown": str(error)}
        except Exception as error:
            return {
                "unknown": f"opcheck could not build or check its cases: {root_cause(error)}",
                "retire": not backend.is_host,
            }
        finally:
            mark(None)
            sys.stderr.flush()

    return answer
