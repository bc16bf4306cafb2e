"""The shortcut for calls that repeat must give the same trace and the same values as recording each call in full."""

import itertools
import random
import threading

import pytest
import torch
from helpers import traced, write
from torch.utils._pytree import tree_flatten, tree_map_only

import opcheck
from opcheck.tracer.route import functions, repeats

STEPS = (
    "x = x + y",
    "x = x * 0.5",
    "x = x.contiguous().view(-1).view(4, 4)",
    "x = x.transpose(0, 1)",
    "x = x.contiguous()",
    "x = x.reshape(16).reshape(4, 4)",
    "x = torch.cat(x.split(2))",
    "x = torch.cat(x.split(1, dim=1), dim=1)",
    "x = x.to(y.device)",
    "x = x.to(copy=True, dtype=torch.float32, device=y.device)",
    "x = x.to(dtype=torch.float16, device=y.device).to(dtype=torch.float32, device='cpu').to(device=y.device)",
    "x = x.double().float()",
    "x = x.cpu().cuda()",
    "x = torch.as_tensor(torch.asarray(x, device='cpu'), device='cuda')",
    "x = x + torch.ones(4, device='cuda')",
    "x = torch.nn.functional.layer_norm(x, (4,))",
    "x = layer(x)",
    "x = x.sort().values",
    "x = x.add_(1) if step % 2 else x.clone()",
    "x = x.to(torch.float16 if step % 3 else torch.float32).abs().float()",
    "x = x[torch.arange(4, device=x.device)]",
)


def program(seed):
    lines = random.Random(seed).choices(STEPS, k=14)
    return "\n".join(
        [
            "import torch",
            "torch.manual_seed(0)",
            "x, y = torch.rand(2, 4, 4).cuda()",
            "layer = torch.nn.TransformerEncoderLayer(4, 1, 4, dropout=0).cuda().requires_grad_(False)",
            "for step in range(20):",
            *(f"    {line}" for line in lines),
            "assert x.is_cuda",
            "print(x.tolist())",
        ]
    )


def facts(trace):
    return sorted(
        (call.op, call.dtype, call.user.line, str(call.library), call.count, call.kernels) for call in trace.calls
    )


@pytest.mark.parametrize("seed", range(6))
def test_the_shortcut_changes_nothing(seed, monkeypatch, capsys):
    trace_function, calls = functions.FunctionRoute._trace_function, []
    monkeypatch.setattr(
        functions.FunctionRoute, "_trace_function", lambda *args: calls.append(1) or trace_function(*args)
    )
    quick, quick_values, quick_calls = traced(program(seed), "npu"), capsys.readouterr().out, len(calls)
    monkeypatch.setattr(repeats.Repeats, "learn", lambda *_, **__: None)
    slow = traced(program(seed), "npu")
    assert facts(quick) == facts(slow)
    assert quick_values == capsys.readouterr().out
    assert quick_calls < 0.75 * (len(calls) - quick_calls)


def test_a_library_s_repeats_are_counted_at_each_line_of_the_user_s():
    library = write("site-packages/halves.py", "def halves(x):\n    x = x + 1\n    return x.split(2), x.t(), x * 2\n")
    code = f"""import runpy, torch
halves, x = runpy.run_path({str(library.resolve())!r})["halves"], torch.ones(4, 4, device="cuda")
for _ in range(30): halves(x)
for _ in range(20): halves(x)
"""
    counts = {(call.op, call.user.line): call.count for call in traced(code).calls if call.library}
    assert counts == {(op, line): n for op in ("add", "split", "t", "mul") for line, n in ((3, 30), (4, 20))}


def test_repeats_deep_in_a_library_are_counted_at_the_nearest_line_of_the_user_s():
    library = write(
        "site-packages/deep.py",
        """import torch
class Layer(torch.nn.Module):
    def forward(self, x, depth, callback):
        return self(x, depth - 1, callback) if depth else callback(leaf(x))
def leaf(x):
    return x.sin()
def each(x):
    while True:
        yield leaf(x)
""",
    )
    code = f"""import runpy, torch
deep, x = runpy.run_path({str(library.resolve())!r}), torch.ones(4, device="cuda")
layer, stream = deep["Layer"](), deep["each"](x)
def back(x): return deep["leaf"](x)
for depth in range(20):
    layer(x, depth, back)
    layer(x, depth, deep["leaf"])
    next(stream)
    next(stream), next(stream), next(stream)
"""
    counts = {call.user.line: call.count for call in traced(code).calls if call.op == "sin"}
    assert counts == {4: 20, 6: 20, 7: 40, 8: 20, 9: 60}


@pytest.mark.parametrize(
    ("line", "op"),
    [("y.contiguous()", "contiguous"), ("y.reshape(16)", "reshape"), ("F.dropout(y, training=late)", "dropout")],
)
def test_a_call_that_did_nothing_is_recorded_once_it_computes(line, op):
    code = f"""import torch, torch.nn.functional as F
x = torch.eye(4, device="cuda")
for late in [False] * 20 + [True] * 3:
    y = x.t() if late else x
    assert {line}.is_cuda
"""
    assert sum(call.count for call in traced(code, "npu").calls if call.op.endswith(op) and call.kernels) == 3


def test_other_sizes_after_a_few_repeats_give_a_line_another_case():
    code = "import torch\nfor size in [3] * 3 + [5]:\n    torch.ones(size, device='cuda').sin()"
    (call,) = (call for call in traced(code).calls if call.op == "sin")
    assert call.count == 4 and len(call.cases) == 2


def test_a_repeat_that_fails_is_recorded_and_later_kernels_are_still_seen():
    code = """import torch
x = torch.ones(4, device="cuda")
for size in [4] * 12 + [3]:
    try:
        x + torch.ones(size, device="cuda")
    except RuntimeError:
        pass
x.sin()
"""
    trace = traced(code)
    assert [call.kernels for call in trace.calls if call.op == "sin"] == [(("sin", "float32"),)]
    assert "RuntimeError" in str(trace.notes)


def test_a_repeat_that_fails_part_way_is_not_run_again(capsys):
    traced("""import torch
first, second = torch.zeros(2, 2, device="cuda")
for size in [2] * 20 + [3]:
    try:
        torch._foreach_add_([first, second], [torch.ones(2, device="cuda"), torch.ones(size, device="cuda")])
    except RuntimeError:
        print(int(first[0]), int(second[0]))
""")
    assert capsys.readouterr().out == "21 20\n"


def test_threads_take_the_shortcut_side_by_side():
    def work():
        x = torch.ones(64, 64, device="cuda")
        for _ in range(200):
            x = x @ x / 64
        x.sin()

    with opcheck.tracing() as recording:
        threads = [threading.Thread(target=work) for _ in range(3)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert [(call.count, call.kernels) for call in recording.trace.calls if call.op == "sin"] == [
        (3, (("sin", "float32"),))
    ]


@pytest.mark.parametrize(
    ("change", "line"),
    [
        ("torch.set_default_dtype(torch.float64 if late else torch.float32)", "torch.eye(4, device='cuda')"),
        ("torch.set_default_dtype(torch.float64 if late else torch.float32)", "labels / 2"),
        ("dtype = torch.int32 if late else torch.float32", "x.view(dtype=dtype)"),
        ("y = x.to_sparse() if late else x", "y.t()"),
        ("y = torch.nested.as_nested_tensor([x, x]) if late else x", "y.transpose(-1, -2)"),
        ("y = x if late else x[:1]", "torch.einsum('ij,ik->jk', y, y)"),
        ("y = x[:1] if late else x", "torch.tensordot(y, y, ([1], [1]))"),
        ("y = x if late else x[:1]", "torch.corrcoef(y)"),
        ("y = x.t() if late else x", "y.reshape(16).sin()"),
        ("y = x.t() if late else x", "y.contiguous()"),
        ("y = x[None, None].expand(2, 2, 4, 4).clone()", "y.contiguous(memory_format=formats[late])"),
        ("y = x.to_sparse() if late else x", "y.unsqueeze(0)"),
        ("y = x.half() if late else x", "y.view(16).expand(2, 16).permute(1, 0)"),
        ("y = x", "torch.nn.functional.dropout(y, 0.5, late)"),
        ("y = x", "torch.nn.functional.dropout(y, 0.5, training=late)"),
        ("order = 2 if late else 1", "torch.linalg.matrix_norm(x, order)"),
        ("order = -2.0 if late else float('inf')", "torch.linalg.cond(x, order)"),
        ("power = -7 if late else 5", "torch.linalg.matrix_power(x, power)"),
        ("share = 0.1 if late else 0.0", "torch.nn.functional.cross_entropy(x, labels, label_smoothing=share)"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*nested tensors")
def test_a_line_that_changes_late_is_recorded_again(change, line, monkeypatch, request):
    request.addfinalizer(lambda: torch.set_default_dtype(torch.float32))
    code = f"""import torch
x, labels = torch.eye(4, dtype=torch.float32).cuda(), torch.arange(4).cuda()
formats = torch.contiguous_format, torch.channels_last
for late in [False] * 20 + [True] * 10:
    {change}
    {line}
"""
    quick = traced(code, "npu")
    monkeypatch.setattr(repeats.Repeats, "learn", lambda *_, **__: None)
    assert facts(quick) == facts(traced(code, "npu"))


@pytest.mark.parametrize(
    ("line", "early", "late"),
    [
        ("torch.as_tensor(host, device='cuda')", "npu:0", "npu:1"),
        ("torch.asarray(host, device='cuda')", "npu:0", "npu:1"),
        ("torch.as_tensor(host.numpy(), device='cuda')", "npu:0", "npu:1"),
        ("torch.as_tensor(x, device='cpu')", "cpu", "cpu"),
        ("torch.asarray(x, device='cuda:1')", "npu:1", "npu:1"),
        ("torch.as_tensor(x, device='cuda')", "npu:0", "npu:1"),
        ("torch.sparse_coo_tensor([[0, 1, 2, 3]], host, device='cuda')", "npu:0", "npu:1"),
        ("torch.sparse_csr_tensor([0, 4], [0, 1, 2, 3], host, device='cuda')", "npu:0", "npu:1"),
        ("torch.sparse_coo_tensor([[0, 1, 2, 3]], x, device='cpu')", "cpu", "cpu"),
        ("torch.ops.aten.to.dtype_layout(host, device=torch.device('cuda'))", "npu:0", "npu:1"),
        ("x.cuda()", "npu:0", "npu:1"),
        ("x.to('cuda')", "npu:0", "npu:1"),
        ("torch.zeros_like(x, device='cuda')", "npu:0", "npu:1"),
        ("x + 1", "npu:0", "npu:0"),
    ],
)
@pytest.mark.filterwarnings("ignore:Sparse")
def test_a_repeated_call_s_result_is_on_the_right_device(line, early, late, capsys):
    traced(
        f"""import torch
host, x = torch.ones(4), torch.ones(4, device="cuda")
for card in [0] * 12 + [1] * 12:
    torch.cuda.set_device(card)
    print(({line}).device)
""",
        "npu",
    )
    assert capsys.readouterr().out.split() == [early] * 12 + [late] * 12


def test_a_repeated_call_follows_the_default_device(capsys, request):
    request.addfinalizer(lambda: torch.set_default_device(None))
    traced(
        """import torch
host = torch.ones(4)
for device in ["cuda"] * 12 + [None] * 12 + ["cuda"] * 12 + [None]:
    torch.set_default_device(device)
    print(torch.as_tensor(host, dtype=torch.float16).device)
"""
    )
    assert capsys.readouterr().out.split() == ["cuda:0"] * 12 + ["cpu"] * 12 + ["cuda:0"] * 12 + ["cpu"]


def test_a_late_call_on_what_as_tensor_moved_is_recorded():
    code = """import torch
host = torch.ones(4, dtype=torch.float64)
for step in range(12):
    x = torch.as_tensor(host, device="cuda")
    if step == 11:
        torch.as_tensor(x.cos(), device="cpu").sin()
"""
    assert {(call.op, call.dtype) for call in traced(code, "npu").calls} == {("to", "float64"), ("cos", "float64")}


def test_a_sparse_tensor_that_is_built_on_a_card_from_host_values_is_judged():
    code = """import torch
values = torch.ones(2, dtype=torch.float64, requires_grad=True)
x = torch.sparse_coo_tensor([[0, 1]], values, device="cuda", check_invariants=True)
x.to_dense().sin().sum().backward()
assert values.is_cpu and values.grad.is_cpu
"""
    assert ("sin", "float64") in {(call.op, call.dtype) for call in traced(code, "npu").calls}


def test_an_array_that_is_moved_to_a_card_keeps_its_own_values(capsys):
    traced("import numpy, torch\narray = numpy.ones(1)\ntorch.as_tensor(array, device='cuda').add_(1)\nprint(array)")
    assert capsys.readouterr().out == "[1.]\n"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_the_shortcut_loses_no_kernel_and_no_device_of_any_operator(monkeypatch):
    from torch.testing._internal.common_methods_invocations import op_db

    lines = []
    for op, dtype in itertools.product(op_db, (torch.float32, torch.int64)):
        # A jiterator needs CUDA, and a partial view needs the storage that a move leaves behind.
        if dtype in op.supported_dtypes("cpu") and not op.full_name.startswith(("jiterator", "as_strided.partial")):
            samples = list(itertools.islice(op.sample_inputs("cpu", dtype), 40))
            line = compile("op(first, *args, **kwargs)", f"{op.full_name}-{dtype}.py", "eval")
            lines += [(line, op.op, sample) for sample in samples[:: max(1, len(samples) // 5)][:5]]

    def seen():
        devices = []
        with opcheck.tracing("npu") as recording:
            for line, op, sample in lines:
                given = (sample.input, sample.args, sample.kwargs)
                first, args, kwargs = tree_map_only(torch.Tensor, lambda tensor: tensor.cuda(), given)
                kwargs = kwargs | {"device": "cuda"} if "device" in kwargs else kwargs
                for _ in range(10):
                    result = eval(line, {"op": op, "first": first, "args": args, "kwargs": kwargs})
                    devices += [str(leaf.device) for leaf in tree_flatten(result)[0] if torch.is_tensor(leaf)]
        calls = recording.trace.calls
        return devices, {(call.user.file, call.op, call.dtype, kernel) for call in calls for kernel in call.kernels}

    devices, kernels = seen()
    monkeypatch.setattr(repeats.Repeats, "learn", lambda *_, **__: None)
    assert (devices, kernels) == seen() and len(kernels) > len(op_db)
