"""Checkpoints under `--no-weights`. Large tensors are read from headers, and are never written."""

import copy
import importlib
import importlib.util
import json
import math
import os
import struct
import zipfile
from typing import Any

import torch

from opcheck.torch_tools import modes
from opcheck.torch_tools.tensors import is_inexact
from opcheck.tracer.card.inert import Inert
from opcheck.tracer.card.shapes import LARGE, is_large, like_meta
from opcheck.tracer.handover import hand_over
from opcheck.tracer.patches import Patches

_HEADER_SIZE = struct.Struct("<Q")
_DTYPES = {
    "F64": "float64",
    "F32": "float32",
    "F16": "float16",
    "BF16": "bfloat16",
    "BOOL": "bool",
    "C64": "complex64",
    "I64": "int64",
    "I32": "int32",
    "I16": "int16",
    "I8": "int8",
    "U8": "uint8",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "U16": "uint16",
    "U32": "uint32",
    "U64": "uint64",
}


def install(patches: Patches) -> None:
    def load(real: Any, f: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(f, str | os.PathLike) and zipfile.is_zipfile(f):
            f, kwargs = os.fspath(f), {**kwargs, "mmap": True}  # pages that nothing reads cost nothing
        return real(f, *args, **kwargs)

    def save(real: Any, obj: Any, f: Any, *args: Any, **kwargs: Any) -> None:
        is_a_file = isinstance(f, str | os.PathLike) or hasattr(f, "name")  # pickling saves each storage to memory
        if isinstance(f, str | os.PathLike) and os.path.isfile(f):
            os.unlink(os.path.realpath(f))  # tensors may still be mapped from it, and must not see it cut short
        real(_without_weights(obj) if is_a_file else obj, f, *args, **kwargs)

    patches.wrap(torch, "load", load)
    patches.wrap(torch, "save", save)
    if importlib.util.find_spec("safetensors"):
        package, for_torch = map(importlib.import_module, ("safetensors", "safetensors.torch"))
        patches.replace(package, "safe_open", HeaderReader, for_torch)
        patches.replace(for_torch, "save_file", _write_header)


def _without_weights(content: Any) -> Any:
    """Return the content with each large tensor as one repeated zero, which takes no room in a file."""
    if isinstance(content, torch.Tensor):
        with modes.without_function_modes():
            has_no_values = is_large(content)
        if has_no_values:
            return content.new_zeros(()).expand(content.shape)
        return content
    if isinstance(content, torch.nn.Module):
        return copy.deepcopy(
            content, {id(tensor): _without_weights(tensor) for tensor in (*content.parameters(), *content.buffers())}
        )
    if isinstance(content, dict):
        changed = content.copy()
        changed.update({key: _without_weights(value) for key, value in content.items()})
        return changed
    if type(content) in (list, tuple):
        return type(content)(map(_without_weights, content))
    return content


def _write_header(tensors: dict[str, torch.Tensor], filename: Any, metadata: Any = None) -> None:
    """Write a safetensors file that has its header and no data."""
    codes = {f"torch.{name}": code for code, name in _DTYPES.items()}
    header: dict[str, Any] = {"__metadata__": metadata or {}}
    end = 0
    for name, tensor in tensors.items():
        start = end
        end = end + tensor.numel() * tensor.element_size()
        header[name] = {"dtype": codes[str(tensor.dtype)], "shape": list(tensor.shape), "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    with hand_over(open, filename, "wb") as file:
        file.write(_HEADER_SIZE.pack(len(text)) + text)


class HeaderReader(Inert):
    """Stands for `safetensors.safe_open`. It reads small tensors and integers, if the file holds their data."""

    def __init__(self, filename: Any, framework: str = "pt", device: Any = "cpu", **_: Any) -> None:
        self._path = filename
        self._device = device or "cpu"
        with hand_over(open, filename, "rb") as file:
            (size,) = _HEADER_SIZE.unpack(file.read(_HEADER_SIZE.size))
            self._entries: dict[str, Any] = json.loads(file.read(size))
        self._start = _HEADER_SIZE.size + size
        self._metadata = self._entries.pop("__metadata__", None)

    def keys(self) -> list[str]:
        """Return the names of the file's tensors."""
        return sorted(self._entries)

    offset_keys = keys

    def metadata(self) -> Any:
        """Return the file's metadata."""
        return self._metadata

    def get_slice(self, name: str) -> "_Slice":
        """Return an object that gives parts of one tensor."""
        return _Slice(self, name, self._entries[name])

    def get_tensors(self) -> dict[str, torch.Tensor]:
        """Return every tensor by its name."""
        return {name: self.get_tensor(name) for name in self._entries}

    def get_tensor(self, name: str) -> torch.Tensor:
        """Return one tensor. A large float tensor has only its shape."""
        entry = self._entries[name]
        dtype = getattr(torch, _DTYPES[entry["dtype"]])
        (start, end) = entry["data_offsets"]
        data = bytearray()
        if math.prod(entry["shape"]) < LARGE or not is_inexact(dtype):
            with open(self._path, "rb") as file:
                file.seek(self._start + start)
                data += file.read(end - start)
        with modes.without_function_modes(), modes.without_kernel_modes():
            if data and len(data) == end - start:
                tensor = torch.frombuffer(data, dtype=dtype).reshape(entry["shape"]).clone()
            else:
                tensor = like_meta(torch.empty(entry["shape"], dtype=dtype, device="meta"))
        return tensor.to(self._device)


class _Slice:
    def __init__(self, reader: HeaderReader, name: str, entry: dict[str, Any]) -> None:
        self._reader = reader
        self._name = name
        self._entry = entry

    def get_shape(self) -> Any:
        return self._entry["shape"]

    def get_dtype(self) -> Any:
        return self._entry["dtype"]

    def __getitem__(self, index: Any) -> torch.Tensor:
        return self._reader.get_tensor(self._name)[index]
