"""What the tracer records of a call. These run in this process, through the Python API."""

import threading

import numpy
import pytest
import torch
from torch import nn

import opcheck


def traced(work):
    with opcheck.tracing() as recording:
        work()
    return recording.trace


def computing(work):
    return {(call.op, call.dtype) for call in traced(work).calls if not call.view}


def card(*shape, dtype=torch.float32):
    return torch.ones(*shape or (2, 2), dtype=dtype).cuda()


@pytest.mark.parametrize(
    ("work", "op", "dtype"),
    [
        (lambda: card() @ card(), "matmul", "float32"),
        (lambda: card() / 2, "div.no_rounding_mode", "float32"),
        (lambda: card().div_(2, rounding_mode="floor"), "div_.floor_rounding", "float32"),
        (lambda: card().max(0), "max.reduction_with_dim", "float32"),
        (lambda: torch.max(card(), card()), "max.binary", "float32"),
        (lambda: nn.GELU()(card()), "nn.functional.gelu", "float32"),
        (lambda: nn.LogSigmoid()(card()), "nn.functional.logsigmoid", "float32"),
        (lambda: nn.MaxPool2d(2)(card(1, 2, 2)), "nn.functional.max_pool2d", "float32"),
        (lambda: nn.functional.pad(card(1, 3), (1, 1), "reflect"), "nn.functional.pad.reflect", "float32"),
        (lambda: nn.functional.embedding(card(dtype=torch.long), card().half().cpu().cuda()), None, None),
        (lambda: torch.where(card(dtype=torch.bool), card(), 0), "where", "float32"),
        (lambda: torch.linalg.det(card()), "linalg.det", "float32"),
        (lambda: torch.ops.aten.sin.default(card()), "sin", "float32"),
        (lambda: card()[[0]], "__getitem__", "float32"),
        (lambda: card().__setitem__(card(dtype=torch.bool), 0), "index_put_", "float32"),
        (lambda: card().long(), "to.int64", "float32"),
        (lambda: torch.zeros_like(card(), dtype=torch.int8), "zeros_like", "int8"),
        (lambda: nn.init.kaiming_uniform_(card()), "uniform_", "float32"),
        (lambda: torch.histc(card(dtype=torch.int32)), "histc", "int32"),  # the CPU itself refuses it
    ],
)
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_a_call_gets_the_catalogue_s_name(work, op, dtype, mode):
    expected = {(op, dtype)} if op else {("nn.functional.embedding", "float16"), ("to.float16", "float32")}
    assert computing(mode()(work)) == expected


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_views_and_slices_compute_nothing(mode):
    assert computing(mode()(lambda: card().reshape(4)[1:, None].T.size())) == set()


def test_what_stays_on_the_host_is_left_out():
    def work():
        table = torch.arange(4, dtype=torch.float64).cos()
        table.to("cuda", torch.float32).sin().cpu().double().tan()

    assert {(c.op, c.dtype, c.holds) for c in traced(work).calls} == {("to", "float32", ()), ("sin", "float32", ())}


def test_without_a_device_all_calls_count_and_it_says_so():
    trace = traced(lambda: torch.ones(2).sin())
    assert {call.op for call in trace.calls} == {"ones", "sin"}
    assert "never used a device" in trace.notes[0]


def test_only_a_cast_on_the_device_is_widened():
    def work():
        card().double().sin().cos()
        card(dtype=torch.float64).tan()
        (card().double() * card(dtype=torch.float64)).exp()
        card().to("cuda", torch.float64).log()

    widened = {call.op: call.widened for call in traced(work).calls if call.dtype == "float64" and not call.view}
    assert widened == {"sin": True, "cos": True, "tan": False, "mul": False, "exp": False, "log": False}


def test_promotion_and_the_origin_of_a_stray_dtype():
    def work():
        stray = torch.from_numpy(numpy.ones(2))
        card() * (stray + 1).cuda()

    (product,) = (call for call in traced(work).calls if call.op == "mul")
    assert (product.dtype, product.also) == ("float32", ("float64",))
    assert product.origins["float64"].line == work.__code__.co_firstlineno + 1 == product.user.line - 1


@pytest.mark.parametrize("device", ["cuda", "cpu"])
def test_autocast_gives_the_dtype_that_the_kernel_gets(device):
    def work():
        layer = nn.Linear(2, 2).to(device)
        with torch.autocast(device, torch.bfloat16):
            for _ in range(2):
                layer(torch.ones(2, 2, device=device)).sum().backward()

    linear = {(c.dtype, c.phase, c.count) for c in traced(work).calls if c.op == "nn.functional.linear"}
    assert linear == {("bfloat16", "forward", 2), ("bfloat16", "backward", 2)}


def test_a_gradient_is_found_at_its_forward_line():
    class Custom(torch.autograd.Function):
        forward = staticmethod(lambda _, x: x.clone())
        backward = staticmethod(lambda _, grad: grad.erf())

    def work():
        y = card().requires_grad_().sin()
        Custom.apply(y).sum().backward()

    calls = {(call.op, call.phase): call for call in traced(work).calls}
    assert calls["sin", "backward"].user == calls["sin", "forward"].user
    assert (calls["sin", "backward"].gradient, calls["erf", "backward"].gradient) == (True, False)


def test_threads_are_followed():
    def work():
        thread = threading.Thread(target=lambda: card().sin())
        thread.start()
        thread.join()

    assert computing(work) == {("sin", "float32")}


def test_entries_follow_lines_not_steps():
    def work(steps):
        for step in range(steps):
            card(step + 2).sin()

    short, long = traced(lambda: work(10)), traced(lambda: work(100))
    assert [(c.op, c.count * 10, c.cases) for c in short.calls] == [(c.op, c.count, c.cases) for c in long.calls]


def test_a_trace_holds_no_data():
    def work():
        torch.tensor([0.123456, 0.654321], device="cuda").sin()
        torch.tensor([7, 98765, 100000], device="cuda").neg()
        torch.as_tensor(numpy.full(3, 0.123456), device="cuda")

    text = traced(work).to_json()
    assert [secret for secret in ("123456", "654321", "98765") if secret in text] == []
    assert '"low": 4, "high": 131071' in text


def test_torch_is_put_back_even_after_an_error():
    before = (torch.cuda.is_available, torch.Generator, torch.compile, threading.Thread.start, torch.Tensor.pin_memory)
    with pytest.raises(ZeroDivisionError), opcheck.tracing() as recording:
        card().sin() + 1 / 0
    assert (
        torch.cuda.is_available,
        torch.Generator,
        torch.compile,
        threading.Thread.start,
        torch.Tensor.pin_memory,
    ) == before
    assert opcheck.check(recording.trace, "npu").exit_code == 2


def test_a_checkpoint_s_storage_is_not_read_as_data():
    storage = torch.zeros(64, dtype=torch.uint8).untyped_storage()
    calls = traced(lambda: torch.asarray(storage, dtype=torch.uint8)).calls
    assert calls and not any(call.cases for call in calls)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_products_keep_their_dtype_and_their_values(dtype):
    def gradients(device, dtype):
        torch.manual_seed(0)
        x, weight = (torch.randn(shape).to(device, dtype).requires_grad_() for shape in ((2, 2, 8, 8), (2, 2, 1, 1)))
        y = nn.functional.conv2d(x, weight)
        out = nn.functional.scaled_dot_product_attention(y, y, x) @ x[0, 0]
        assert out.dtype == dtype
        out.float().sum().backward()
        return x.grad.cpu()

    found = []
    calls = traced(lambda: found.append(gradients("cuda", dtype))).calls
    expected = gradients("cpu", torch.float64)
    assert found[0].dtype == dtype and (found[0] - expected).abs().max() < 0.05 * expected.abs().max()
    assert {(call.dtype, *call.also) for call in calls if call.op == "matmul"} == {(str(dtype)[6:],)}
    with pytest.raises(RuntimeError, match=r"dtype|scalar type"):
        traced(lambda: card(dtype=dtype) @ card())


def test_gradients_by_function_are_traced():
    def work():
        x = card().requires_grad_()
        torch.autograd.grad(x.sin().sum(), x)
        torch.func.grad(lambda y: y.tan().sum())(card())

    assert {"sin", "tan"} <= {call.op for call in traced(work).calls if call.gradient}


@pytest.mark.filterwarnings("ignore:.*nested tensors")
def test_a_nested_tensor_runs_its_own_kernel_in_inference_mode():
    def work():
        with torch.inference_mode():
            rows = torch.nested.nested_tensor([torch.ones(2, 3), torch.ones(1, 3)], device="cuda")
            result = torch.nn.functional.linear(rows, torch.ones(4, 3, device="cuda"))
            assert [part.tolist() for part in result.unbind()] == [[[3.0] * 4] * 2, [[3.0] * 4]]

    assert "nn.functional.linear" in {op for op, _ in computing(work)}


def test_tensors_with_no_storage_of_their_own_stay_on_the_card():
    def work():
        torch.vmap(lambda x: x.cos().erf())(card())
        card().to_sparse().sqrt().neg()
        card().to_sparse_csr().tanh()

    assert {"cos", "erf", "sqrt", "neg", "tanh"} <= {op for op, _ in computing(work)}
