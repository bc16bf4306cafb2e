"""A checkpoint that does not exist. It fits whichever model or optimizer loads it."""

import builtins
import io
import os
import re
import sys
from typing import Any
from urllib.parse import urlparse

import torch

from opcheck.torch_tools import modes
from opcheck.tracer.card.shapes import like_meta
from opcheck.tracer.guards import is_call_guarded
from opcheck.tracer.handover import hand_over
from opcheck.tracer.patches import argument
from opcheck.tracer.run import Run
from opcheck.tracer.stand_ins import StandIn

_SUFFIXES = (".pt", ".pth", ".ckpt", ".safetensors", ".pth.tar")
_A_NUMBER = re.compile(r"epoch|step|iter|best|loss|acc|score", re.IGNORECASE)  # the key of one
_GIT_LFS_POINTER = b"version https://git-lfs"


class AbsentCheckpoint(dict[Any, Any], StandIn):
    """It is empty, and any key gives another one, as `checkpoint["model"]` must. A count is 0."""

    def __init__(self, path: str) -> None:
        self.stands_for = path

    def __missing__(self, key: Any) -> Any:
        if _A_NUMBER.search(str(key)):
            return 0
        return self.setdefault(key, AbsentCheckpoint(self.stands_for))

    def __delitem__(self, key: Any) -> None:
        super().pop(key, None)

    def __bool__(self) -> bool:
        return True

    def pop(self, key: Any, *default: Any) -> Any:
        return super().pop(key, *default or [AbsentCheckpoint(self.stands_for)])


class _AbsentFile(io.BytesIO):
    def __init__(self, name: str) -> None:
        self.name = name


def has_no_weights(path: str | os.PathLike[str]) -> bool:
    """Return whether a file is absent, or is only the pointer that a clone without Git LFS has."""
    if not os.path.isfile(path):
        return not os.path.exists(path)
    with io.FileIO(path) as file:
        return file.read(len(_GIT_LFS_POINTER)) == _GIT_LFS_POINTER


def install(run: Run) -> None:
    absent = _AbsentCheckpoints(run)
    run.patches.wrap(torch, "load", absent.load)
    run.patches.add(builtins, "open", absent.open)  # a function would become a method where a class holds it
    run.patches.wrap(torch.hub, "load_state_dict_from_url", absent.download)
    run.patches.wrap(torch.nn.Module, "load_state_dict", absent.load_into_module)
    run.patches.wrap(torch.optim.Optimizer, "load_state_dict", absent.load_into_optimizer)
    scaler = getattr(torch.amp, "GradScaler", None)
    if scaler:
        run.patches.wrap(scaler, "load_state_dict", absent.load_into_optimizer)
    if for_torch := sys.modules.get("safetensors.torch"):
        run.patches.wrap(for_torch, "load_file", absent.load)


class _AbsentCheckpoints:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._open = builtins.open
        self._has_made_one = False

    def load(self, real: Any, *args: Any, **kwargs: Any) -> Any:
        file = argument(args, kwargs, 0, "f") or kwargs.get("filename")
        if isinstance(file, _AbsentFile):
            return self._checkpoint(file.name)
        if isinstance(file, str | os.PathLike) and self._is_needed_and_absent(file):
            return self._checkpoint(os.fspath(file))
        return real(*args, **kwargs)

    def open(self, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        is_a_checkpoint = mode == "rb" and isinstance(file, str | os.PathLike) and str(file).endswith(_SUFFIXES)
        if is_a_checkpoint and self._run.places.caller_is_user() and self._is_needed_and_absent(file):
            return _AbsentFile(os.fspath(file))
        return hand_over(self._open, file, mode, *args, **kwargs)

    def download(self, real: Any, url: str, model_dir: str | None = None, *args: Any, **kwargs: Any) -> Any:
        name = kwargs.get("file_name") or os.path.basename(urlparse(url).path)
        if os.path.exists(os.path.join(model_dir or os.path.join(torch.hub.get_dir(), "checkpoints"), name)):
            return real(url, model_dir, *args, **kwargs)
        return self._checkpoint(name)

    def load_into_module(self, real: Any, module: Any, state_dict: Any, *args: Any, **kwargs: Any) -> Any:
        """The module keeps its own values. One on the meta device gets made-up ones, if it would be assigned any."""
        if not self._is_absent(state_dict):
            return real(module, state_dict, *args, **kwargs)
        if argument(args, kwargs, 1, "assign"):
            return real(module, made_up_state(module), *args, **kwargs)
        return torch.nn.modules.module._IncompatibleKeys([], [])

    def load_into_optimizer(self, real: Any, owner: Any, state_dict: Any) -> None:
        if not self._is_absent(state_dict):
            real(owner, state_dict)

    def _is_needed_and_absent(self, path: Any) -> bool:
        """A program that expects the file to be absent, as on its first run, is told so."""
        return has_no_weights(path) and not is_call_guarded(self._run.places, FileNotFoundError)

    def _is_absent(self, state: Any) -> bool:
        """A program that renames the keys of an absent checkpoint has an empty dict."""
        is_empty = isinstance(state, dict) and all(isinstance(value, AbsentCheckpoint) for value in state.values())
        return self._has_made_one and (is_empty or isinstance(state, AbsentCheckpoint))

    def _checkpoint(self, path: str) -> AbsentCheckpoint:
        name = os.path.basename(path)
        self._has_made_one = True
        self._run.log.note(f"{name} is not here, so it was taken for a checkpoint that fits the model")
        self._run.blame.stand_ins.note_result(name)
        self._run.blame.stand_ins.note_name(AbsentCheckpoint.__name__, name)
        return AbsentCheckpoint(name)


def made_up_state(module: torch.nn.Module) -> dict[str, Any]:
    """Return a module's state, with made-up values on the host in place of each tensor on the meta device."""
    state = module.state_dict()
    with modes.without_function_modes(), modes.without_kernel_modes():
        return {name: like_meta(value) if getattr(value, "is_meta", False) else value for name, value in state.items()}
