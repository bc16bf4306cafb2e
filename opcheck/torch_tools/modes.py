"""The private parts of torch that turn modes on and off, and that tell what autograd and autocast are doing."""

from __future__ import annotations

import contextlib
import sys
import traceback
import types
from typing import Any, Callable, ContextManager, Iterator

import torch
from torch.utils._device import _device_constructors
from torch.utils._python_dispatch import TorchDispatchMode

_C: Any = torch._C
HIDES_INDEXING = torch.__version__ < "2.2"  # from function modes, so that only its kernels are seen
SEE_HIGHER_ORDER_OPERATORS = hasattr(TorchDispatchMode, "supports_higher_order_operators")  # such as `cond`
COMPILER = "torch._dynamo"
FAKE_TENSORS = "torch._subclasses.fake_tensor"
_DEVICE = torch.device
_CALLS_A_MODULE = torch.nn.Module._call_impl.__code__
_is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", None) or torch._utils.is_compiling
any_autocast = _C._is_any_autocast_enabled
count_kernel_modes = _C._len_torch_dispatch_stack
without_kernel_modes = _C._DisableTorchDispatch
is_plain_attention_allowed = _C._get_math_sdp_enabled
is_in_a_transform = _C._are_functorch_transforms_active
_AUTOCAST_IS_BY_DEVICE = hasattr(torch, "get_autocast_dtype")  # before torch 2.4, every card uses CUDA's switch
_FAKE_MODE = getattr(getattr(_C, "_TorchDispatchModeKey", None), "FAKE", None)


def reusable_without_kernel_modes() -> Any:
    """Return a context like `without_kernel_modes()` that is quicker. One thread can reuse it, but not nest it."""
    keys = _C.DispatchKeySet(_C.DispatchKey.Python) | _C.DispatchKeySet(_C.DispatchKey.PythonTLSSnapshot)
    return _C._ExcludeDispatchKeyGuard(keys)


@contextlib.contextmanager
def plain_attention_allowed() -> Iterator[None]:
    """Return a context in which attention can run on the CPU, whatever kernels the program allows."""
    before = _C._get_math_sdp_enabled()
    _C._set_sdp_use_math(True)
    try:
        yield
    finally:
        _C._set_sdp_use_math(before)


def autocast_switch(device: str) -> str:
    """Return the type of device whose autocast an emulated card uses."""
    return device if _AUTOCAST_IS_BY_DEVICE else "cuda"


def is_autocast_on(device: str) -> bool:
    """Return whether autocast is on for a type of card."""
    if _AUTOCAST_IS_BY_DEVICE:
        return torch.is_autocast_enabled(device)
    return torch.is_autocast_enabled()


def are_saved_tensors_hooked() -> bool:
    """Return whether what autograd saves goes elsewhere, as under a checkpoint. An older torch does not tell."""
    top = getattr(_C._autograd, "_top_saved_tensors_default_hooks", None)
    return top is not None and top(False) is not None


def is_host_autocast_on() -> bool:
    """Return whether autocast is on for the CPU."""
    if _AUTOCAST_IS_BY_DEVICE:
        return torch.is_autocast_enabled("cpu")
    return torch.is_autocast_cpu_enabled()


def autocast_dtype(device: str) -> torch.dtype:
    """Return the narrow dtype that autocast casts to on a type of card."""
    if _AUTOCAST_IS_BY_DEVICE:
        return torch.get_autocast_dtype(device)
    return torch.get_autocast_gpu_dtype()


@contextlib.contextmanager
def without_autocast(device: str) -> Iterator[None]:
    """Return a context in which autocast, which is on for a type of card, is off."""
    switch: Any = torch.set_autocast_enabled
    named = [device] if _AUTOCAST_IS_BY_DEVICE else []
    switch(*named, False)
    try:
        yield
    finally:
        switch(*named, True)


def wrap_faking(wrap: Callable[[Any, str, Any], None], around: Callable[..., Any]) -> None:
    """Have `around(original, ...)` make each fake tensor that stands for a real one."""
    wrap(sys.modules[FAKE_TENSORS].FakeTensorConverter, "from_real_tensor", around)


def wrap_grouping(wrap: Callable[[Any, str, Any], None], around: Callable[..., Any]) -> None:
    """Have `around(original, lists, ...)` sort the tensors of an optimizer by their devices and dtypes."""
    wrap(_C, "_group_tensors_by_device_and_dtype", around)


def is_written_in_python(node: Any) -> bool:
    """Return whether an autograd node is that of a custom Function."""
    return isinstance(node, _C._FunctionBase)


def is_torch_control_flow(error: Exception) -> bool:
    """Return whether an error is only how a checkpoint ends its second pass early."""
    return type(error).__name__ == "_StopRecomputationError"


def is_factory(function: Any) -> bool:
    """Return whether a function makes its result on the default device."""
    return function in _device_constructors()


def wrap_accelerator_question(wrap: Callable[[Any, str, Any], None], around: Callable[..., Any]) -> None:
    """Have `around(original)` answer when torch asks C++ for the type of its accelerator."""
    wrap(_C, "_get_accelerator", around)


def host_generator() -> Any:
    """Return a new random generator on the CPU, with a fixed seed."""
    return _C.Generator("cpu").manual_seed(0)


def device_from(value: Any) -> torch.device:
    """Return `torch.device(value)`, unseen by any mode."""
    with without_function_modes():
        return _DEVICE(value)


def is_working_out_shapes() -> bool:
    """Return whether torch is running kernels on fake tensors, as DTensor does to learn a result's shape."""
    return _FAKE_MODE is not None and _C._get_dispatch_mode(_FAKE_MODE) is not None


def running_node() -> Any:
    """Return the autograd node whose backward is running on this thread, if any."""
    return _C._current_autograd_node()


def without_function_modes() -> ContextManager[Any]:
    """Return a context in which no function mode runs."""
    return _C.DisableTorchFunction()  # type: ignore[no-any-return]


class only_builtin_kernels:
    """A context for opcheck's own arithmetic. No mode sees it, and neither autograd nor autocast acts on it."""

    def __enter__(self) -> None:
        self._guards = _C.DisableTorchFunction(), _C._DisableTorchDispatch(), _C._DisableAutocast()
        for guard in self._guards:
            guard.__enter__()
        self._had_grad = _C.is_grad_enabled()
        _C._set_grad_enabled(False)

    def __exit__(self, *error: Any) -> None:
        _C._set_grad_enabled(self._had_grad)
        for guard in reversed(self._guards):
            guard.__exit__(*error)


def with_function_modes() -> ContextManager[Any]:
    """Return a context in which function modes run again."""
    return _C._EnableTorchFunction()  # type: ignore[no-any-return]


def function_mode(handler: Callable[..., Any]) -> Any:
    """Return a context in which `handler(mode, function, types, args, kwargs)` runs in place of each function."""
    return type("Mode", (torch.overrides.TorchFunctionMode,), {"is_ours": True, "__torch_function__": handler})()


def has_function_mode() -> bool:
    """Return whether opcheck's function mode is on in this thread."""
    stack = (_C._get_function_stack_at(index) for index in range(_C._len_torch_function_stack()))
    return any(getattr(mode, "is_ours", False) for mode in stack)


def default_device_for(function: Any) -> Any:
    """Return the device that `torch.set_default_device` would give this factory, if any."""
    module: Any = sys.modules.get("torch.utils._device")
    if module and module.CURRENT_DEVICE and function in module._device_constructors():
        return module.CURRENT_DEVICE
    return None


def wrap_autograd_engine(patch: Callable[[Any, str, Any], None], around: Callable[[Callable[[], Any]], Any]) -> None:
    """Have `around(run)` called for each backward pass."""
    variable: Any = torch.autograd.Variable
    engine = variable._execution_engine

    class Engine:
        def run_backward(self, *args: Any, **kwargs: Any) -> Any:
            return around(lambda: engine.run_backward(*args, **kwargs))

        def __getattr__(self, name: str) -> Any:
            return getattr(engine, name)

    patch(variable, "_execution_engine", Engine())


def keep_checkpoints_consistent(patch: Callable[[Any, str, Any], None]) -> None:
    """Have a checkpoint see real devices. It compares one seen inside a call with one seen outside."""
    from torch.utils import checkpoint

    def real_metadata(tensor: torch.Tensor) -> Any:
        with without_function_modes():
            return checkpoint._default_meta_extractor(tensor)

    checks = {**checkpoint._allowed_determinism_checks_to_fns, "default": real_metadata}
    patch(checkpoint, "_allowed_determinism_checks_to_fns", checks)


def have_checkpoints_keep_random_state(wrap: Callable[[Any, str, Any], None]) -> None:
    """Have a checkpoint save a card's random state. It does so only if the device's module says that it has started."""
    from torch.utils import checkpoint

    class Started:
        _initialized = True

        def __init__(self, module: Any) -> None:
            self._module = module

        def __getattr__(self, name: str) -> Any:
            return getattr(self._module, name)

    def module_of(real: Any, *args: Any, **kwargs: Any) -> Any:
        module = real(*args, **kwargs)
        if hasattr(module, "get_rng_state") and hasattr(module, "device"):
            return Started(module)
        return module

    wrap(checkpoint, "_get_device_module", module_of)


def accelerator() -> str | None:
    """Return the type of the accelerator that this process can really use."""
    for kind in ("cuda", _C._get_privateuse1_backend_name(), "xpu", "mps"):
        with contextlib.suppress(AttributeError, RuntimeError):
            if getattr(torch.backends if kind == "mps" else torch, kind).is_available():
                return str(kind)
    return None


def name_private_device(name: str) -> None:
    """Make `torch.device(name)` parse, with no backend behind it."""
    if _C._get_privateuse1_backend_name() != name:
        torch.utils.backend_registration.rename_privateuse1_backend(name)


def leave_private_device_absent(name: str) -> None:
    """Tell torch that a device which was named has no card. A name cannot be taken back, and optimizers ask for it."""
    if _C._get_privateuse1_backend_name() == name and not hasattr(torch, name):
        absent = types.SimpleNamespace(is_available=bool, is_initialized=bool, device_count=int, _is_in_bad_fork=bool)
        absent.manual_seed_all = lambda seed: None
        setattr(torch, name, absent)
    getattr(getattr(torch, "get_device_module", None), "cache_clear", lambda: None)()


def keep_builtin_foreach_devices(patch: Callable[[Any, str, Any], None]) -> None:
    """Undo a change that importing torch_npu makes. With it, each optimizer asks the real card for its name."""
    from torch.utils import _foreach_utils

    name = "_get_foreach_kernels_supported_devices"
    patch(sys.modules["torch.optim.optimizer"], name, getattr(_foreach_utils, name))


def is_compiling() -> bool:
    """Return whether torch is turning Python into a graph, so that a hook must do nothing."""
    return bool(_is_compiling())


def running_modules() -> int:
    """Return how many modules are being called on this thread, one inside another."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return sum(frame.f_code is _CALLS_A_MODULE for frame in frames)


def dtype_of_autocast(context: Any) -> torch.dtype | None:
    """Return the dtype that a context casts to, or None if it turns autocast off."""
    return context.fast_dtype if context._enabled else None
