"""The one module that touches torch._C and torch.utils._*.

Which ATen kernels a call reaches, what the dispatcher holds for them, and which autograd node is running
have no public API.
"""

from __future__ import annotations

import contextlib
import operator
import sys
from typing import Any, Callable, ContextManager, Iterator

import torch
from torch.multiprocessing.reductions import StorageWeakRef

Handler = Callable[[Any, Any, Any], Any]
_C: Any = torch._C
_DEVICE = torch.device
# The tracer calls these for every tensor, so they are torch's own functions, with nothing around them.
dense_storage = _C._TensorBase.untyped_storage
address_of = operator.attrgetter("_cdata")  # of an untyped storage
pin_address = torch.UntypedStorage._weak_ref  # it keeps the address, and not the memory, until it is unpinned
unpin_address: Any = torch.UntypedStorage._free_weak_ref
is_freed = torch.UntypedStorage._expired  # by a pinned address
live_storage = torch.UntypedStorage._new_with_weak_ptr  # by a pinned address; it gives None if that is freed
any_autocast = _C._is_any_autocast_enabled
count_kernel_modes = _C._len_torch_dispatch_stack
without_kernel_modes = _C._DisableTorchDispatch
_FAKE_MODE = getattr(getattr(_C, "_TorchDispatchModeKey", None), "FAKE", None)
ORDINARY = (torch.Tensor, torch.nn.Parameter)


def kernel_mode(handler: Handler, unwraps: bool = False) -> Any:
    """Return a context in which `handler(kernel, args, kwargs)` runs in place of each ATen call.

    With `unwraps`, a tensor that wraps others (a DTensor) acts first, and the handler gets the calls on its parts.
    """
    from torch.utils._python_dispatch import TorchDispatchMode

    class Mode(TorchDispatchMode):
        supports_higher_order_operators = True

        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            return False  # True would import the compiler, which takes seconds

        def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            if types and unwraps and any(hasattr(kind, "__tensor_flatten__") for kind in types):
                return NotImplemented
            return handler(func, args, kwargs or {})

    return Mode()  # type: ignore[no-untyped-call]


def kernel_name(kernel: Any) -> str:
    """`add.Tensor`, or `abs` for a default overload; outside ATen, `torchvision::nms`."""
    schema = getattr(kernel, "_schema", None)
    if schema is None:
        return f"higher_order::{kernel.__name__}"
    return f"{schema.name}.{schema.overload_name}".replace("aten::", "", 1).rstrip(".")


def is_view(kernel: Any) -> bool:
    return bool(getattr(kernel, "is_view", False))


def aten_overloads() -> list[str]:
    return sorted(name[len("aten::") :] for name in _C._dispatch_get_all_op_names() if name.startswith("aten::"))


def has_kernel(name: str, key: str) -> bool:
    return bool(_C._dispatch_has_kernel_for_dispatch_key(f"aten::{name}", key))


def is_only_composite(name: str, key: str = "CompositeImplicitAutograd") -> bool:
    return (
        "::" not in name
        and _C._dispatch_has_kernel(f"aten::{name}")
        and has_kernel(name, key)
        and not has_kernel(name, "CPU")
    )


def signature(kernel: Any) -> list[tuple[str, str]]:
    """The arguments without `out`, which a functional overload and its `.out` form have in common."""
    return [(argument.name, str(argument.type)) for argument in kernel._schema.arguments if not argument.is_out]


def has_out(kernel: Any) -> bool:
    return any(argument.is_out for argument in kernel._schema.arguments)


def computes(kernel: Any) -> bool:
    """It makes or changes a tensor, unlike `size` or a view."""
    schema = kernel._schema
    if schema.name.endswith(("_grad", "_grad_", "::set_", "detach_", "record_stream")):
        return False
    return schema.is_mutable or (not is_view(kernel) and any("Tensor" in str(result.type) for result in schema.returns))


def call_composite(kernel: Any, key: str, args: Any, kwargs: Any) -> Any:
    return kernel._op_dk(getattr(_C.DispatchKey, key), *args, **kwargs)


def call_for_backend(kernel: Any, key: str, args: Any, kwargs: Any) -> Any:
    """Call the kernel that a backend would run, whatever modes are on. They stay on inside it."""
    backend = getattr(_C.DispatchKey, "CPU" if key.startswith("Composite") else key)
    return kernel.redispatch(_C.DispatchKeySet(backend), *args, **kwargs)


def is_jit_tracing() -> bool:
    return bool(_C._is_tracing())


def without_jit_fusion() -> ContextManager[Any]:
    from torch.jit._fuser import optimized_execution

    return optimized_execution(False)


def wrap_script_saving(wrap: Callable[[Any, str, Any], None], around: Callable[..., Any]) -> None:
    """Have `around(original, module, *args, _extra_files=...)` run as a TorchScript module is saved."""
    for name in ("save", "save_to_buffer"):
        wrap(_C.ScriptModule, name, around)


def tensors_of_script(module: Any) -> list[torch.Tensor]:
    """Return the parameters and buffers of a TorchScript module, as C++ holds it."""
    wrapped = torch.jit._recursive.wrap_cpp_module(module)
    return [*wrapped.parameters(), *wrapped.buffers()]


def backends_of(kernel: Any) -> tuple[str, ...]:
    """Return the dispatch keys for which an operator has a kernel of its own, among those that matter here."""
    keys = ("CPU", "CUDA", "MPS", "PrivateUse1", "CompositeExplicitAutograd", "CompositeImplicitAutograd")
    return tuple(key for key in keys if _C._dispatch_has_kernel_for_dispatch_key(kernel.name(), key))


def is_written_in_python(kernel: Any, key: str) -> bool:
    namespace, _, name = kernel.name().partition("::")
    return f"{namespace}/{name}/{key}" in torch.library._impls


def schema_of(kernel: Any) -> Any:
    return kernel._schema


def parse_schema(text: str) -> Any:
    return _C.parse_schema(text)


@contextlib.contextmanager
def plain_attention_allowed() -> Iterator[None]:
    """Let attention run on the CPU, although the program allows only kernels that a card has."""
    before = _C._get_math_sdp_enabled()
    _C._set_sdp_use_math(True)
    try:
        yield
    finally:
        _C._set_sdp_use_math(before)


def reduce_op_of(boxed: Any) -> str:
    """Return the name of the reduce operation that a collective's kernel was given, such as SUM."""
    return str(torch.distributed.ReduceOp.RedOpType(boxed.op()).name) if hasattr(boxed, "op") else "SUM"


def boxed_sum() -> Any:
    return torch.classes.c10d.ReduceOp()


def group_size(boxed: Any) -> int:
    return int(_C._distributed_c10d.ProcessGroup.unbox(boxed).size())


def wait_for(boxed_work: Any) -> None:
    _C._distributed_c10d.Work.unbox(boxed_work).wait()


def wrap_script_calls(wrap: Callable[[Any, str, Any], None], around: Callable[..., Any]) -> None:
    """Have `around(original, function, *args, **kwargs)` run for each call of TorchScript."""
    for kind in (_C.ScriptFunction, _C.ScriptMethod):
        wrap(kind, "__call__", around)


def finished_work(tensors: list[torch.Tensor]) -> Any:
    """Return what a collective's kernel returns once it is done."""
    future: Any = torch.futures.Future()
    future.set_result(tensors)
    return _C._distributed_c10d._create_work_from_future(future).boxed()


def wrap_accelerator_question(wrap: Callable[[Any, str, Any], None], around: Callable[..., Any]) -> None:
    """Have `around(original)` answer when torch asks C++ for the type of its accelerator."""
    wrap(_C, "_get_accelerator", around)


def wrap_dlpack_import(wrap: Callable[[Any, str, Any], None], around: Callable[..., Any]) -> None:
    """Have `around(original, capsule)` called for each tensor that comes in through DLPack."""
    wrap(_C, "_from_dlpack", around)
    wrap(torch.utils.dlpack, "_from_dlpack", around)  # older releases import it by name


def is_plain(tensor: torch.Tensor) -> bool:
    """Dense, with a storage that strides index."""
    return tensor.layout == torch.strided and not tensor.is_quantized and not tensor.is_nested


def storage_id(tensor: torch.Tensor) -> int:
    return int((tensor.untyped_storage() if hasattr(tensor, "untyped_storage") else tensor.storage())._cdata)


def storage_of(tensor: torch.Tensor) -> Any:
    """Return a tensor's storage, or None. A tensor that wraps others, or a sparse one, gives that of its values."""
    if type(tensor) not in ORDINARY and hasattr(tensor, "__tensor_flatten__"):
        with contextlib.suppress(AttributeError):  # it is still being built
            return storage_of(getattr(tensor, tensor.__tensor_flatten__()[0][0]))
    try:
        return _C._TensorBase.untyped_storage(tensor)
    except RuntimeError:
        if _C._functorch.is_functorch_wrapped_tensor(tensor):
            return storage_of(_C._functorch.get_unwrapped(tensor))
    with contextlib.suppress(RuntimeError), without_function_modes(), without_kernel_modes(), torch.no_grad():
        return _C._TensorBase.untyped_storage(tensor._values() if tensor.is_sparse else tensor.values())
    return None


def storage_address(tensor: torch.Tensor) -> int:
    storage = storage_of(tensor)
    return 0 if storage is None else int(storage._cdata)


def new_storages(outputs: list[torch.Tensor], inputs: list[torch.Tensor]) -> list[Any]:
    """Return weak references to the outputs' storages that no input shares."""
    old = set(map(storage_address, inputs))
    storages = (storage_of(output) for output in outputs)
    return [weak_storage(storage) for storage in storages if storage is not None and storage._cdata not in old]


def untyped(storage: Any) -> Any:
    return getattr(storage, "_untyped_storage", storage)


def host_generator() -> Any:
    return _C.Generator("cpu").manual_seed(0)


def device_from(value: Any) -> torch.device:
    with without_function_modes():
        return _DEVICE(value)


def is_working_out_shapes() -> bool:
    """Return whether torch is running kernels on fake tensors, as DTensor does to learn a result's shape."""
    return _FAKE_MODE is not None and _C._get_dispatch_mode(_FAKE_MODE) is not None


def weak_storage(storage: Any) -> Any:
    """It has the storage's address as `cdata`, and `expired()`."""
    return StorageWeakRef(getattr(storage, "_untyped_storage", storage))


def running_node() -> Any:
    """The autograd node whose backward is running on this thread, if any."""
    return _C._current_autograd_node()


def without_function_modes() -> ContextManager[Any]:
    return _C.DisableTorchFunction()  # type: ignore[no-any-return]


def with_function_modes() -> ContextManager[Any]:
    return _C._EnableTorchFunction()  # type: ignore[no-any-return]


def function_mode(handler: Callable[..., Any]) -> Any:
    """Return a context in which `handler(mode, function, types, args, kwargs)` runs in place of each torch function."""
    return type("Mode", (torch.overrides.TorchFunctionMode,), {"is_ours": True, "__torch_function__": handler})()


def has_function_mode() -> bool:
    stack = (_C._get_function_stack_at(index) for index in range(_C._len_torch_function_stack()))
    return any(getattr(mode, "is_ours", False) for mode in stack)


def default_device_for(function: Any) -> Any:
    """The device that `torch.set_default_device` would give this factory, if any."""
    module: Any = sys.modules.get("torch.utils._device")
    return (
        module.CURRENT_DEVICE
        if module and module.CURRENT_DEVICE and function in module._device_constructors()
        else None
    )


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
    """A checkpoint notes a tensor's device once inside a call, where no function mode is on, and once outside."""
    from torch.utils import checkpoint

    def real_metadata(tensor: torch.Tensor) -> Any:
        with without_function_modes():
            return checkpoint._default_meta_extractor(tensor)

    checks = {**checkpoint._allowed_determinism_checks_to_fns, "default": real_metadata}
    patch(checkpoint, "_allowed_determinism_checks_to_fns", checks)


def accelerator() -> str | None:
    """The type of the accelerator that this process can really use."""
    for kind in ("cuda", _C._get_privateuse1_backend_name(), "xpu", "mps"):
        with contextlib.suppress(AttributeError, RuntimeError):
            if getattr(torch.backends if kind == "mps" else torch, kind).is_available():
                return str(kind)
    return None


def name_private_device(name: str) -> None:
    """Make `torch.device(name)` parse, with no backend behind it."""
    if _C._get_privateuse1_backend_name() != name:
        torch.utils.backend_registration.rename_privateuse1_backend(name)
