"""`--no-weights`, `--model` and `--memory`."""

import importlib.util
import json
import random
import struct
from pathlib import Path

import pytest
import torch
from helpers import call, gated, opcheck, opcheck_json, trace, traced, write

import opcheck as api
from opcheck.core.errors import OpcheckError
from opcheck.core.sizes import parse_size, size_in_words
from opcheck.core.trace import Line, Peak

GIB = 2**30
TRAINING = """import torch
from torch import nn
model = {model}.to(device := "{device}")
optimizer = torch.optim.AdamW(model.parameters(), foreach={foreach})
def steps():
    for _ in range(2):
        model(torch.ones({shape}, device=device)).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
"""
MODELS = {
    "weights lead": ("nn.Sequential(nn.Linear(512, 512), nn.GELU(), nn.Linear(512, 512))", (8, 512), True),
    "activations lead": (
        "nn.Sequential(*[m for _ in range(4) for m in (nn.Linear(64, 64), nn.LayerNorm(64), nn.Dropout())])",
        (4096, 64),
        False,
    ),
    "convolutions": (
        "nn.Sequential(nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2))",
        (8, 3, 64, 64),
        False,
    ),
}
HUGE = """import resource, torch
from torch import nn
resource.setrlimit(resource.RLIMIT_FSIZE, (2**24, 2**24))
model = nn.Sequential(*[nn.Linear(2**15, 2**15, bias=False) for _ in range(8)]).cuda()  # 32 GiB
torch.save(model.state_dict(), "old.pt")
torch.save(model.state_dict(), "new.pt")
torch.save(model, "whole.pt")
model.load_state_dict(torch.load("new.pt"))
assert torch.arange(4, device="cuda").sum() == 6 and torch.ones(3).cuda().sum() == 3
model(torch.ones(2, 2**15).cuda()).sum().backward()
torch.optim.SGD(model.parameters(), lr=1, momentum=0.9).step()
assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < 2 * 2**20
"""
needs_transformers = pytest.mark.skipif(not importlib.util.find_spec("transformers"), reason="it needs transformers")


@pytest.mark.parametrize("name", MODELS)
def test_the_peak_agrees_with_torch_s_own_tracker(name):
    tools = pytest.importorskip("torch.distributed._tools.mem_tracker")
    model, shape, foreach = MODELS[name]
    ours = traced(TRAINING.format(model=model, shape=shape, foreach=foreach, device="cuda") + "steps()").peak
    exec(TRAINING.format(model=model, shape=shape, foreach=foreach, device="cpu"), program := {})
    tracker = tools.MemTracker()
    tracker.track_external(program["model"], program["optimizer"])
    program["optimizer"].register_step_post_hook(lambda *_: tracker.reset_mod_stats())
    with tracker:
        program["steps"]()
    theirs = tracker.get_tracker_snapshot("peak")[torch.device("cpu")]["Total"]
    assert ours.bytes == pytest.approx(theirs, rel=0.03) and sum(ours.held_by.values()) == ours.bytes


def test_memory_that_is_freed_or_on_the_host_does_not_count():
    code = "import torch\nhost = torch.ones(2**22)\nfor _ in range(50):\n    x = torch.ones(2**18, device='cuda').sin()"
    assert gated(code, memory="4MB").findings == ()
    (finding,) = gated(code, memory="2MB").findings
    assert (finding.kind, finding.line, finding.blocking) == ("memory", 4, True) and "3.0 MiB" in finding.detail


@pytest.mark.parametrize("seed", range(8))
def test_the_peak_is_the_most_that_was_ever_alive_on_one_card(seed):
    chance, alive, most = random.Random(seed), {}, 0
    steps = [(chance.randrange(12), chance.randrange(2), 128 * chance.randint(1, 2000)) for _ in range(600)]
    for slot, card, size in steps:
        most = max(most, 4 * (size + sum(held for on, held in alive.values() if on == card)))
        alive[slot] = card, size
    code = f"""import torch
alive = {{}}
for slot, card, size in {steps}:
    alive[slot] = torch.empty(size, device=f"cuda:{{card}}")
"""
    assert 0.995 * most <= traced(code).peak.bytes <= most


def test_a_huge_model_runs_without_weights_and_never_replaces_a_checkpoint():
    write("old.pt", "real weights")
    verdict = opcheck_json(
        "gate", write("m.py", HUGE), "--target", "npu", "--no-weights", "--memory", "64GB", "--keep-writes", code=1
    )
    (finding,) = verdict["findings"]
    assert (finding["kind"], finding["line"]) == ("memory", 11) and "parameters 32.0 GiB" in finding["detail"]
    assert verdict["targets"][0]["peak_bytes"] == pytest.approx(96 * GIB, rel=0.01)
    assert Path("old.pt").read_text() == "real weights" and Path("new.pt").stat().st_size < 2**20
    assert all(any(words in note for note in verdict["notes"]) for words in ("no real values", "is an estimate"))


@pytest.mark.skipif(not importlib.util.find_spec("safetensors"), reason="it needs safetensors")
def test_a_checkpoint_is_read_from_its_header():
    small = {"dtype": "I32", "shape": [2], "data_offsets": [0, 8]}
    header = json.dumps({"ids": small, "w": {"dtype": "BF16", "shape": [2**16, 2**16], "data_offsets": [8, 8 + 2**33]}})
    write("w.safetensors", struct.pack("<Q", len(header)) + header.encode() + struct.pack("<2i", 7, 9))
    code = """from safetensors.torch import load_file
tensors = load_file("w.safetensors", device="cuda")
assert tensors["ids"].tolist() == [7, 9] and tensors["w"].sum(0).shape == (2**16,)
from safetensors import safe_open
from safetensors.torch import save_file
save_file(tensors, "copy.safetensors", {"format": "pt"})
with safe_open("copy.safetensors", "pt") as file:
    part = file.get_slice("w")
    assert (file.keys(), file.metadata(), part.get_dtype()) == (["ids", "w"], {"format": "pt"}, "BF16")
    assert part.get_shape() == [2**16] * 2 and part[:2].shape == (2, 2**16)
"""
    options = ("--target", "npu", "--no-weights", "--keep-writes", "--output", "verdict.md")
    verdict = opcheck_json("gate", write("m.py", code), *options)
    assert "kept, although the run had made-up values" in Path("verdict.md").read_text()
    assert verdict["targets"][0]["peak_bytes"] == pytest.approx(8 * GIB, rel=0.01)
    assert Path("copy.safetensors").stat().st_size < 1000


@needs_transformers
def test_a_model_is_gated_from_its_config():
    sizes = {"hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 2, "num_attention_heads": 32}
    write("model/config.json", json.dumps({"model_type": "llama", "dtype": "bfloat16", **sizes}))
    verdict = opcheck_json("gate", "--model", "model", "--target", "npu,ascend-910", code=1)
    assert [target["blocking"] > 0 for target in verdict["targets"]] == [False, True]  # the 910 has no bfloat16
    assert {finding["file"] for finding in verdict["findings"]} == {"model/config.json"}
    assert verdict["targets"][0]["checked"] > 60 and verdict["targets"][0]["peak_bytes"] > 6 * GIB


@pytest.mark.slow
@needs_transformers
def test_a_repository_s_code_is_not_run_unless_it_is_asked_for():
    write("model/config.json", '{"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}')
    write("model/own.py", "open('ran', 'w')")
    assert "--trust-remote-code" in opcheck("gate", "--model", "model", "--target", "npu", code=2).stdout
    assert not Path("ran").exists()


def test_sizes_as_people_type_them():
    assert {parse_size(text) for text in ("64GB", "64 GiB", " 64g ", "65536mb", "0.0625TB")} == {64 * GIB}
    chance = random.Random(0)
    for size in (chance.randrange(1, 2 ** chance.randrange(1, 48)) for _ in range(300)):
        assert parse_size(size_in_words(size).replace(",", "")) == pytest.approx(size, rel=0.05)
    for text in ("64", "GB", "-1GB", "0GB", "1e9GB", "64 Gbit"):
        with pytest.raises(OpcheckError, match="not a size"):
            parse_size(text)


@pytest.mark.parametrize("options", [(), ("--memory", "64GB")])
def test_a_mask_that_is_made_in_float32_does_not_fit_and_the_largest_card_is_the_default(options):
    """It follows verl-project/verl#7055."""
    code = "import torch, torch_npu\nmask = torch.ones(98304, 98304, device='npu'{}).tril()\n"
    gate = ("gate", "m.py", "--target", "910B,ascend-950", "--no-weights", *options)
    write("m.py", code.format(""))
    found = {(f["target"], f["kind"], f["line"]) for f in opcheck_json(*gate, code=1)["findings"] if f["blocking"]}
    assert found == {(name, "memory", 2) for name in ("atlas-a2", "ascend-950")[: 2 if options else 1]}
    write("m.py", code.format(", dtype=torch.float16"))
    assert all(f["kind"] != "memory" for f in opcheck_json(*gate)["findings"])


@pytest.mark.parametrize(
    ("is_model", "memory", "level"), [(False, None, "error"), (True, None, "warning"), (True, "64GB", "error")]
)
def test_a_model_that_is_too_large_to_train_on_one_card_only_warns(is_model, memory, level):
    large = trace(call("sin"), is_model=is_model, peak=Peak(bytes=65 * 2**30, user=Line("m.py", 1)))
    assert [finding.level for finding in api.check(large, "npu", memory=memory).findings] == [level]


@pytest.mark.parametrize(("mask", "stores_scores"), [("None", False), ("m.bool()", False), ("m", True)])
def test_attention_with_a_float_mask_stores_its_scores_on_an_npu(mask, stores_scores):
    code = f"""import torch
q, m = torch.ones(1, 16, 256, 8, device="cuda"), torch.ones(256, 256, device="cuda")
torch.nn.functional.scaled_dot_product_attention(q, q, q, {mask})
"""
    scores = 16 * 256 * 256 * 4
    assert [traced(code, name).peak.bytes > scores for name in ("npu", "cuda")] == [stores_scores, False]
