"""What counts as the step, how slow findings are ranked, and where they are shown."""

import pytest
from helpers import gated, opcheck, opcheck_json, write

SET_UP = "import torch, torch_npu\nfrom torch import nn\nnet = nn.Linear(64, 64).npu()\nx = torch.randn(64, 64).npu()\n"


def slow_in(code):
    return [(f.op, f.line - SET_UP.count("\n")) for f in gated(SET_UP + code, speed=True).findings if f.kind == "speed"]


@pytest.mark.parametrize("step", ["net(x).sum().backward()", "net(x)", "x @ x"])
def test_set_up_is_no_finding_and_the_same_call_in_the_loop_is(step):
    assert slow_in(f"x.det()\nfor _ in range(3):\n    {step}\nx.sum().item()") == []
    assert slow_in(f"for _ in range(2):\n    x.det()\n    {step}") == [("linalg.det", 2)]


def test_loops_before_and_after_the_steps_and_a_cache_and_rare_logging_are_no_findings():
    code = """class Cached(nn.Module):
    table = None
    def forward(self, x):
        if self.table is None:
            self.table = x.det()
        return net(x) * self.table
for _ in range(50):
    x.det()
model = Cached()
for step in range(20):
    (loss := model(x).sum()).backward()
    if step % 5 == 0:
        loss.item()
for _ in range(50):
    x.cpu()
"""
    assert slow_in(code) == []


def test_a_fallback_in_the_hot_path_leads_and_a_tiny_sort_comes_last():
    code = """for _ in range(3):
    torch.arange(4).npu().argsort()
    y = net(x)
    y = y * y.pow(2).mean(-1, keepdim=True).add(1e-6).rsqrt()
    torch.hypot(y, y).sum().backward()
"""
    assert slow_in(code) == [("hypot", 5), ("rms_norm", 4), ("argsort", 2)]


@pytest.mark.parametrize("use", ["y.sum().backward()", "pass"])
def test_shapes_that_change_in_every_step_are_found_once(use):
    code = "torch.set_grad_enabled({})\nfor n in {}:\n    y = net(torch.ones(n, 64).npu())\n    y = net(y)\n    " + use
    try:
        assert slow_in(code.format(use != "pass", "range(2, 9)")) == [("changing_shapes", 3)]
        assert slow_in(code.format(use != "pass", "[8, 8, 8, 3, 8, 8, 8, 3, 5, 5]")) == []
    finally:
        import torch

        torch.set_grad_enabled(True)


def test_slow_is_one_status_in_the_gate_and_in_explain_and_blocks_only_on_request():
    write("m.py", SET_UP + "for _ in range(2):\n    torch.arange(4).npu().argsort()\n    net(x)")
    opcheck("trace", "m.py", "--target", "npu", "--output", "t.json")
    gate = ("gate", "t.json", "--target", "npu")
    assert opcheck_json(*gate)["findings"] == [] and "--speed lists 1 slow finding" in opcheck(*gate).stdout
    (finding,) = opcheck_json(*gate, "--speed")["findings"]
    (answer,) = opcheck_json("explain", "argsort", "--dtype", "int64", "--target", "npu")["answers"]
    assert (finding["kind"], finding["status"], finding["blocking"]) == ("speed", "slow", False)
    assert (answer["status"], answer["fix"]) == ("slow", finding["fix"])
    opcheck(*gate, "--fail-on", "slow", "--write-waivers", "-o", "v.sarif,v.xml,v.md,v.html")
    opcheck(*gate, "--fail-on", "slow", code=1)
    assert opcheck_json("gate", "t.json", "--target", "cuda", "--speed")["findings"] == []


PATCHED = """import sys, torch, torch_npu, transformers
from transformers.models.llama import modeling_llama as llama
from transformers.models.qwen3_moe import modeling_qwen3_moe as qwen
def rotate(q, k, cos, sin, *_, **__):
    return [torch_npu.npu_rotary_mul(x, cos[:, None], sin[:, None]) for x in (q, k)]
def experts(self, x, chosen, weights):
    tokens, order = torch_npu.npu_moe_token_permute(x, chosen.int())
    ends = (chosen.flatten()[:, None] <= torch.arange(4, device=x.device)).sum(0)
    multiply = lambda x, w: torch_npu.npu_grouped_matmul([x], [w.mT], group_list=ends, split_item=2, group_type=0)[0]
    tokens = multiply(torch_npu.npu_swiglu(multiply(tokens, self.gate_up_proj)), self.down_proj)
    return torch_npu.npu_moe_token_unpermute(tokens, order, probs=weights)
if sys.argv[1] == "patched":
    for norm in (llama.LlamaRMSNorm, qwen.Qwen3MoeRMSNorm):
        norm.forward = lambda self, x: torch_npu.npu_rms_norm(x, self.weight, self.variance_epsilon)[0]
    llama.apply_rotary_pos_emb = qwen.apply_rotary_pos_emb = rotate
    both = lambda m, x: torch.cat((m.gate_proj(x), m.up_proj(x)), -1)
    llama.LlamaMLP.forward = lambda m, x: m.down_proj(torch_npu.npu_swiglu(both(m, x)))
    qwen.Qwen3MoeExperts.forward = experts
small = dict(vocab_size=64, hidden_size=32, intermediate_size=32, num_hidden_layers=2, num_attention_heads=2)
moe = dict(num_experts=4, num_experts_per_tok=2, moe_intermediate_size=16, num_key_value_heads=2)
for config in (transformers.LlamaConfig(**small), transformers.Qwen3MoeConfig(**small, **moe)):
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).npu()
    for _ in range(2):
        model(torch.randint(64, (2, 8)).npu())
"""


@pytest.mark.slow
def test_stock_models_get_what_the_real_ports_patch_and_are_quiet_once_patched():
    pytest.importorskip("transformers")
    write("m.py", PATCHED)
    stock, patched = (
        opcheck_json("gate", "m.py", "--target", "npu", "--speed", "--", one) for one in ("stock", "patched")
    )
    assert {f["op"] for f in stock["findings"] if f["is_a_pattern"]} == {"rms_norm", "rotation", "swiglu", "experts"}
    assert [f for f in patched["findings"] if f["kind"] == "speed"] == []


def test_two_models_that_each_run_once_are_both_the_step():
    code = "for op in (torch.det, torch.i0):\n    type('M', (nn.Module,), {'forward': lambda _, x: op(x)})()(x)"
    assert {op for op, _ in slow_in(code)} == {"linalg.det", "i0"}


def test_a_program_with_no_loop_and_no_pass_is_its_own_step():
    assert slow_in("x.det()") == [("linalg.det", 1)]


def test_a_lazy_module_is_followed():
    assert slow_in("lazy = nn.LazyLinear(4).npu()\nfor _ in range(2):\n    lazy(x)") == []


@pytest.mark.parametrize(("dtype", "has_a_fused_form"), [("float32", True), ("bfloat16", False)])
def test_only_speed_notes_the_usual_settings_and_a_fused_optimizer_that_takes_the_dtype(dtype, has_a_fused_form):
    code = f"""{SET_UP}optimizer = torch.optim.AdamW(net.to(torch.{dtype}).parameters())
for _ in range(2):
    net(x.to(torch.{dtype})).sum().backward()
    optimizer.step()
"""
    notes, plain = (" ".join(gated(code, speed=speed).notes) for speed in (True, False))
    assert "TASK_QUEUE_ENABLE" in notes and ("NpuFusedAdamW" in notes) == has_a_fused_form
    assert "TASK_QUEUE_ENABLE" not in plain and "NpuFused" not in plain
