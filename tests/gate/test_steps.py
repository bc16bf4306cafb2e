"""`--steps N` cuts the loops of steps, and no other loop."""

import ast
import json
import re
from pathlib import Path

import pytest
from helpers import ROOT, opcheck, opcheck_json, write

from opcheck.tracer.launch.steps import loop_rewrite

START = """import itertools, json, types, torch
net = torch.nn.Linear(2, 2).cuda()
layers = torch.nn.ModuleList(torch.nn.Linear(2, 2) for _ in range(20)).cuda().eval()
optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
x = torch.ones(2).cuda()
loader = torch.utils.data.DataLoader(range(1000), batch_size=None)
def step(turn):
    net(x).sum().backward()
    optimizer.step()
    seen.append(turn)
def infer(turn, model=net):
    with torch.no_grad():
        model(x)
    seen.append(turn)
class Experts(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.shared = torch.nn.Linear(2, 2).cuda()
    def forward(self, x):
        for i in range(20):
            infer(i, self.shared)
results = {}
"""
ALL = list(range(20))
# Each loop, with the turns that it has under --steps 2.
LOOPS = {
    "range": ("for i in range(10**6): step(i)", [0, 1, 999_999]),
    "huge range": ("for i in range(5, 10**15, 5): step(i)", [5, 10, 10**15 - 5]),
    "short range": ("for i in range(3): step(i)", [0, 1, 2]),
    "range in a variable": ("turns = range(1, 101)\nfor i in turns: step(i)", [1, 2, 100]),
    "enumerate": ("for at, i in enumerate(range(100)): step(i)", [0, 1, 99]),
    "list": ("for i in list(range(100)): step(i)", [0, 1, 99]),
    "loader": ("for i in loader: step(i)", [0, 1]),
    "count": ("for i in itertools.count(): step(i)", [0, 1]),
    "zip": ("for i, _ in zip(range(100), itertools.cycle(loader)): step(i)", [0, 1]),
    "epochs": ("for e in range(90):\n  for i in loader: step(10 * e + i)", [0, 1, 10, 11, 890, 891]),
    "next": ("batches = iter(loader)\nfor _ in range(100): step(next(batches))", [0, 1, 2]),
    "generator": (
        "def forever():\n  while True:\n    for i in loader: yield i\nit = forever()\n"
        "for _ in range(99): step(next(it))",
        [0, 1, 2],
    ),
    "while": ("i = 0\nwhile i < 10**6:\n  step(i)\n  i += 1", [0, 1, 999_999]),
    "while with break": ("i = 0\nwhile True:\n  step(i)\n  i += 1\n  if i > 500: break", [0, 1, 499, 500]),
    "while with no limit": (
        "c = types.SimpleNamespace(i=0, most=None)\nwhile True:\n  step(c.i)\n  c.i += 1\n"
        "  if c.most is not None and c.i >= c.most: break",
        [0, 1, 2],
    ),
    "endless while": ("while True: step(0)", [0, 0]),
    "else": ("for i in range(100): step(i)\nelse: seen.append(-1)", [0, 1, 99, -1]),
    "inference": ("for i in range(100): infer(i)", [0, 1, 99]),
    "a model out of its wrapper": (
        "inner = torch.nn.Linear(2, 2).cuda()\ntorch.nn.Sequential(inner)(x)\nfor i in range(100): infer(i, inner)",
        [0, 1, 99],
    ),
    "forward passes": ("for i in range(10**6): net.train()(x); seen.append(i)", [0, 1, 999_999]),
    "forward passes of batches": ("for i in loader: net.train()(x); seen.append(i)", [0, 1]),
    "comprehension": ("[infer(i) for i in loader]", [0, 1]),
    "accumulation": (
        "for i in loader:\n  net(x).sum().backward()\n  if i % 8 == 7: optimizer.step(); seen.append(i)",
        [7, 15],
    ),
    "inner accumulation": (
        "for _ in range(1):\n  for i in range(40):\n    net(x).sum().backward(); seen.append(i)\n  optimizer.step()",
        [0, 1, 39],
    ),
    "layers": ("for i, layer in enumerate(layers): infer(i, layer)", ALL),
    "layers by index": ("for i in range(20): infer(i, layers[i])", ALL),
    "layers and a shared one": ("for i in range(20): net.eval()(x); infer(i, layers[i])", ALL),
    "experts": ("Experts().eval()(x)", ALL),
    "unrolled": ("for i in range(20): net.train()(x); seen.append(i)", ALL),
    "an optimizer a layer": (
        "for i in range(20):\n  layers[i](x).sum().backward(); seen.append(i)\n"
        "  torch.optim.SGD(layers[i].parameters(), lr=1).step()",
        ALL,
    ),
    "choices": ("for i in [0, 1, 2, 3, 4]: step(i)", [0, 1, 2, 3, 4]),
    "no steps": ("for i in range(20): seen.append(int(x.sum()) * 0 + i)", ALL),
    "loader with no steps": ("seen.append(sum(1 for _ in loader))", [1000]),
}


def turns_of(loops, steps):
    parts = [f"seen = results[{name!r}] = []\n{code}\n" for name, code in loops.items()]
    write("m.py", START + "".join(parts) + "print('RESULTS', json.dumps(results))")
    done = opcheck("gate", "m.py", "-t", "cuda", "--steps", steps)
    return json.loads(done.stderr.partition("RESULTS")[2].splitlines()[0])


@pytest.mark.every_torch
def test_each_kind_of_loop_has_its_turns():
    turns = turns_of({name: code for name, (code, _) in LOOPS.items()}, 2)
    assert turns == {name: expected for name, (_, expected) in LOOPS.items()}


def test_a_progress_bar_changes_no_turn():
    pytest.importorskip("tqdm")
    loops = {
        "trange": "import tqdm\nfor i in tqdm.trange(10**6): step(i)",
        "bar": "bar = tqdm.tqdm(range(100))\nfor _, i in enumerate(bar): step(i); bar.set_description('a')",
        "loader": "for i, _ in tqdm.tqdm(enumerate(loader)): step(i)",
    }
    assert list(turns_of(loops, 2).values()) == [[0, 1, 999_999], [0, 1, 99], [0, 1]]


def test_only_a_loop_that_lost_turns_is_said_to_be_cut():
    loops = "for i in range(3): step(i)\ni = 0\nwhile i < 3: step(i); i += 1\nwhile i < 99: step(i); i += 1"
    verdict = opcheck_json("gate", write("m.py", f"{START}seen = []\n{loops}"), "-t", "cuda", "--steps", 2)
    assert [loop["line"] for loop in verdict["cut_loops"]] == [START.count("\n") + 5]


def test_one_step_still_cuts_no_layers():
    names = ("range", "loader", "layers", "layers by index")
    turns = turns_of({name: LOOPS[name][0] for name in names}, 1)
    assert list(turns.values()) == [[0, 999_999], [0], ALL, ALL]


TRAINING = """import torch
net = torch.nn.Linear(2, 2).cuda()
optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
def train():
    for step in range(1, 1_000_001):
        net(torch.ones(2).cuda()).sum().backward()
        optimizer.step()
        if step % 5000 == 0:
            torch.ones(2, dtype=torch.float64).cuda().expm1()
    torch.save(net.state_dict(), "model.pt")
"""


def test_a_long_job_reaches_its_evaluation_and_its_half_trained_model_replaces_no_file():
    write("lib.py", TRAINING)
    write("m.py", "import lib\nlib.train()")
    write("model.pt", "the real one")
    verdict = opcheck_json("gate", "m.py", "-t", "910B", "--steps", 2, "--keep-writes", code=1)
    assert [(finding["op"], finding["line"]) for finding in verdict["findings"] if finding["blocking"]] == [
        ("expm1", 9)
    ]
    assert verdict["cut_loops"] == [{"file": "lib.py", "line": 5}]
    assert "--steps has cut 1 loop, at lib.py:5" in verdict["notes"]
    assert Path("model.pt").read_text() == "the real one"
    assert not any(b"_opcheck" in cached.read_bytes() for cached in Path().rglob("*.pyc"))


@pytest.mark.parametrize("batches", ["range(30)", "iter(range(30))", "torch.utils.data.DataLoader(range(30))"])
def test_a_job_that_fails_after_a_cut_evaluation_runs_it_whole(batches):
    code = f"{START}seen = []\nfor i in range(10**6): step(i)\nseen = []\nfor i in {batches}: infer(i)\n"
    verdict = opcheck_json("gate", write("m.py", code + "assert len(seen) == 30"), "-t", "cuda", "--steps", 2)
    assert len(verdict["cut_loops"]) == 1


@pytest.mark.cold
def test_a_rewritten_script_starts_and_fails_as_it_would():
    code = """import sys, torch
print("NAMES", __name__, __file__.endswith("m.py"), sys.argv, __spec__)
for i in range(2):
    print(torch.ones(2).cuda() + 1)
raise ValueError("the end")"""
    done = opcheck("gate", write("m.py", code), "-t", "cuda", "--steps", 1, "--", "a", code=2)
    assert done.stderr.count("NAMES __main__ True ['m.py', 'a'] None") == 1
    assert done.stderr.count('m.py", line') == 1
    assert "failed with ValueError at m.py:5" in done.stdout


@pytest.mark.slow
def test_the_loops_of_the_trainer_and_of_generation_are_cut():
    pytest.importorskip("accelerate")
    code = """import torch, transformers as hf
config = hf.LlamaConfig(hidden_size=16, intermediate_size=16, num_hidden_layers=4, num_attention_heads=2, vocab_size=9)
model = hf.LlamaForCausalLM(config)
data = [{"input_ids": [1, 2], "labels": [1, 2]}] * 400
options = hf.TrainingArguments("out", max_steps=10**6, report_to=[], optim="adamw_torch", gradient_accumulation_steps=2)
hf.Trainer(model, options, train_dataset=data).train()
prompt = torch.ones(1, 1).long().cuda()
print("LENGTH", model.eval().generate(prompt, min_new_tokens=999, max_new_tokens=999).numel())"""
    done = opcheck("gate", write("m.py", code), "-t", "cuda", "--steps", 2)
    assert re.search(r"LENGTH \d\n", done.stderr) and "transformers/trainer.py" in done.stdout


def test_every_file_of_the_package_still_compiles_after_the_rewrite():
    changed = 0
    for path in ROOT.glob("opcheck/gate/**/*.py"):
        tree = ast.parse(path.read_bytes())
        changed += loop_rewrite.rewrite(tree, str(path))
        compile(tree, str(path), "exec")
    assert changed > 20


def test_a_function_that_numba_would_compile_is_left_alone():
    assert not loop_rewrite.rewrite(ast.parse("@nb.njit\ndef f():\n  for i in range(3): g()"), "m.py")
