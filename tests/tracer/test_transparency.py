"""The tracer must not show to a program, or to the program's own overrides and tools."""

from unittest import mock

import pytest
import torch
from helpers import traced

import opcheck

USES = "x.shape, x.size(), x.size(0), x.view(4), x.transpose(0, 1), x.reshape(4), x.contiguous(), x.unsqueeze(0), x**2"
NET = """import torch
class Net(torch.nn.Module):
    def forward(self, x):
        return x.transpose(0, 1).contiguous().view(x.size(1), x.shape[0]).unsqueeze(0).sin()
x = torch.rand(2, 3)
"""


def seen_by_a_subclass():
    seen = []

    class Logged(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            seen.append(function)
            return super().__torch_function__(function, types, args, kwargs)

    eval(USES, {"x": torch.ones(2, 2).as_subclass(Logged)})
    return seen


def seen_by_a_mode():
    seen, x = [], torch.ones(2, 2)

    class Logging(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            seen.append(function)
            return function(*args, **kwargs or {})

    with Logging():
        eval(USES, {"x": x})
    return seen


@pytest.mark.parametrize("look", [seen_by_a_subclass, seen_by_a_mode])
def test_overrides_are_given_torch_s_own_functions(look):
    plain = look()
    with opcheck.tracing():
        seen = iter(look())
    # The tracer's own questions about a tensor come between the program's calls.
    assert torch.Tensor.view in plain and all(function in seen for function in plain)


def test_nothing_is_left_on_the_class():
    before = dict(vars(torch.Tensor))
    with opcheck.tracing(), mock.patch.object(torch.Tensor, "view", lambda *_: "mine"):
        assert torch.ones(1).view(1) == "mine"
    assert dict(vars(torch.Tensor)) == before


def test_a_method_that_the_program_replaced_is_followed():
    def view(tensor, late):
        return tensor.double().sin() if late > 20 else tensor.t()

    code = "import torch\nx = torch.ones(2, 2).cuda()\nfor step in range(30):\n    x.view(step)"
    with mock.patch.object(torch.Tensor, "view", view):
        assert ("sin", "float64", 9) in {(call.op, call.dtype, call.count) for call in traced(code).calls}


def test_an_operand_can_still_answer_for_itself():
    class Other:
        def __rpow__(self, base):
            return "answered"

    with opcheck.tracing():
        assert [torch.ones(1).cuda() ** Other() for _ in range(12)] == ["answered"] * 12


def test_wrong_uses_fail_as_they_do_in_torch():
    def messages():
        found = []
        for use in ("x.view(3)", "x.size(5)", "x.size('a', 1)", "x.transpose()", "x.shape = 1"):
            with pytest.raises((RuntimeError, IndexError, TypeError, AttributeError)) as caught:
                exec(use, {"x": torch.ones(2, 2)})
            found.append((caught.type, str(caught.value)))
        return found

    plain = messages()
    with opcheck.tracing():
        assert messages() == plain


@pytest.mark.parametrize(
    "capture",
    [
        "torch.jit.trace(Net(), x)",
        "torch.jit.script(Net())",
        "torch.fx.symbolic_trace(Net())",
        "torch.export.export(Net(), (x,), dynamic_shapes=[{0: torch.export.Dim('rows')}]).module()",
        "torch.export.export(Net(), (x,), dynamic_shapes=[{0: torch.export.Dim('rows')}], strict=True).module()",
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_a_captured_graph_keeps_its_sizes_open(capture, capsys):
    traced(NET + f"y = torch.rand(5, 3)\nprint(torch.equal({capture}(y), Net()(y)))")
    assert capsys.readouterr().out == "True\n"


def test_common_methods_work_inside_a_call_that_is_being_watched(capsys):
    code = """import torch
x = torch.ones(2, 2, device="cuda", requires_grad=True)
x.register_hook(lambda gradient: gradient.view(4).cos().view(gradient.shape))
(gradient,) = torch.autograd.grad(x.sum(), x)
@torch.library.custom_op("transparency::flat", mutates_args=())
def flat(x: torch.Tensor) -> torch.Tensor:
    return x.transpose(0, 1).reshape(x.size(0) * 2).sin()
print(flat(gradient).device)
"""
    assert {"cos", "sin"} <= {call.op for call in traced(code).calls}
    assert capsys.readouterr().out == "cuda:0\n"


def test_a_debugger_s_hook_on_a_library_s_frame_is_left_alone():
    library = "import sys\ndef run(x):\n    x.sin(), x.sin()\n    return sys._getframe().f_trace\n"
    members = {}
    exec(compile(library, "/lib/site-packages/library.py", "exec"), members)
    hook = members["run"](torch.ones(1))
    with opcheck.tracing():
        assert type(members["run"](torch.ones(1).cuda())) is type(hook)
        assert "shape" not in vars(torch.Tensor)
