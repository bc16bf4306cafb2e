"""With `--no-weights`, weights need not exist."""

from pathlib import Path

import pytest
from helpers import opcheck, opcheck_json, write

START = """import pathlib, torch
def build():
    return torch.nn.Sequential(torch.nn.Linear(2048, 2048), torch.nn.BatchNorm1d(2048))
net = build()
optimizer = torch.optim.AdamW(net.parameters())
"""
END = "\nnet.cuda().eval()(torch.ones(2, 2048).cuda())"
LOADS = """net.load_state_dict(torch.load("a.pt", map_location="cuda"))
checkpoint = torch.load(pathlib.Path("runs/b.pth"), weights_only=True)
assert net.load_state_dict(checkpoint["model"], strict=False) == ([], [])
optimizer.load_state_dict(checkpoint["optimizer"])
assert checkpoint["epoch"] + 1 == 1
net.load_state_dict({key.removeprefix("module."): value for key, value in torch.load("c.ckpt").items()})
net.load_state_dict(checkpoint.get("state_dict", checkpoint))
with open("d.pth", "rb") as file:
    net.load_state_dict(torch.load(file))
net.load_state_dict(torch.load("pointer.pt"))
net.load_state_dict(torch.hub.load_state_dict_from_url("http://127.0.0.1:1/e.pth"))
with torch.device("meta"):
    net = build()
net.load_state_dict(torch.load("f.pt"), assign=True)
try:
    torch.load("resume.pt")
    raise SystemExit("it has resumed")
except FileNotFoundError:
    pass"""


@pytest.mark.every_torch
def test_an_absent_checkpoint_fits_the_model_that_loads_it():
    write("pointer.pt", "version https://git-lfs.github.com/spec/v1\n")
    verdict = opcheck_json("gate", write("m.py", START + LOADS + END), "-t", "cuda", "--no-weights")
    absent = [note.split()[0] for note in verdict["notes"] if "is not here" in note]
    assert absent == ["a.pt", "b.pth", "c.ckpt", "d.pth", "pointer.pt", "e.pth", "f.pt"]


def test_an_absent_file_of_safetensors_fits_too():
    pytest.importorskip("safetensors")
    loads = "from safetensors.torch import load_file\nnet.load_state_dict(load_file('a.safetensors', device='cpu'))"
    opcheck("gate", write("m.py", START + loads + END), "-t", "cuda", "--no-weights")


def test_without_the_option_an_absent_checkpoint_is_an_error_and_so_is_a_wrong_one():
    opcheck("gate", write("m.py", START + "torch.load('a.pt')" + END), "-t", "cuda", code=2)
    wrong = "torch.load('a.pt')\nnet.load_state_dict({'other': torch.ones(1)})"
    printed = opcheck("gate", write("m.py", START + wrong + END), "-t", "cuda", "--no-weights", code=2).stdout
    assert "Missing key" in " ".join(printed.split()) and "stub" not in printed


@pytest.mark.parametrize(
    ("reading", "words"),
    [
        ("open('data/train.txt')", "The job wants data/train.txt"),
        ("list(torch.utils.data.DataLoader(['b.jpg'], num_workers=1, collate_fn=lambda n: open(n[0])))", "wants b.jpg"),
        ("data = torch.load('data.pt')\ndata.float()", "a stub in place of data.pt"),
    ],
)
def test_absent_data_is_named(reading, words):
    verdict = opcheck_json("gate", write("m.py", START + reading), "-t", "cuda", "--no-weights", code=2)
    assert words in verdict["errors"][0]


PRETRAINED = """import torch, transformers as hf
sizes = {"hidden_size": 1024, "intermediate_size": 1024, "num_hidden_layers": 2, "num_attention_heads": 8}
hf.LlamaConfig(**sizes, vocab_size=99, dtype="bfloat16", tie_word_embeddings=True).save_pretrained("llama")
hf.GenerationConfig(max_new_tokens=3, min_new_tokens=3).save_pretrained("llama")
model = hf.AutoModelForCausalLM.from_pretrained("llama", device_map="cuda", dtype="auto")
assert (model.dtype, model.device.type, model.training, model.name_or_path) == (torch.bfloat16, "cuda", False, "llama")
assert model.lm_head.weight is model.model.embed_tokens.weight
assert model.generate(torch.ones(1, 2).long().cuda()).shape == (1, 5)
model = hf.LlamaForSequenceClassification.from_pretrained("llama", num_labels=5, dtype=torch.float16)
assert (model.score.weight.shape[0], model.dtype) == (5, torch.float16)
"""


@pytest.mark.slow
def test_transformers_needs_only_the_config():
    pytest.importorskip("accelerate")
    verdict = opcheck_json("gate", write("m.py", PRETRAINED), "-t", "cuda", "--no-weights")
    assert "the weights of llama are not here, so only its config was read" in verdict["notes"]


@pytest.mark.slow
def test_a_model_of_the_hub_gives_only_its_config(monkeypatch):
    pytest.importorskip("transformers")
    monkeypatch.setenv("HF_HOME", str(Path("hub").resolve()))
    code = """import torch, transformers
model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").cuda()
model(torch.ones(1, 2).long().cuda())"""
    opcheck("gate", write("m.py", code), "-t", "cuda", "--no-weights")
    assert {path.name for path in Path("hub").glob("**/snapshots/*/*")} == {"config.json", "generation_config.json"}


@pytest.mark.slow
def test_diffusers_needs_only_the_configs():
    diffusers = pytest.importorskip("diffusers")
    blocks = {"down_block_types": ["DownBlock2D"], "up_block_types": ["UpBlock2D"], "block_out_channels": [32]}
    unet = diffusers.UNet2DModel(sample_size=8, **blocks)
    diffusers.DDPMPipeline(unet, diffusers.DDPMScheduler()).save_pretrained("ddpm")
    next(Path("ddpm").rglob("*.safetensors")).unlink()
    code = """import diffusers, torch
unet = diffusers.UNet2DModel.from_pretrained("ddpm", subfolder="unet", torch_dtype=torch.float16)
assert unet.dtype == torch.float16
diffusers.DiffusionPipeline.from_pretrained("ddpm", variant="fp16").to("cuda")(output_type="np")"""
    verdict = opcheck_json("gate", write("m.py", code), "-t", "cuda", "--no-weights", "--steps", 2)
    assert "pipeline_ddpm.py" in verdict["cut_loops"][0]["file"]


def test_large_tensors_pass_the_usual_assertions_and_sparse_ones_stay_sparse():
    code = """import torch
x = torch.randn(2048, 2048).cuda()
assert (x == x.clone()).all() and x.isfinite().all() and not x.isnan().any() and not x.isinf().any()
assert torch.equal(x, x.clone()) and torch.allclose(x, x.clone())
indices = torch.arange(3000).repeat(2, 1)
for make in (torch.sparse_coo_tensor, torch.sparse.FloatTensor):
    graph = make(indices, torch.ones(3000), torch.Size([3000, 3000])).coalesce().cuda()
    assert graph.is_sparse and torch.sparse.mm(graph, torch.ones(3000, 400).cuda()).shape == (3000, 400)
assert torch.zeros(3000, 3000, layout=torch.sparse_coo).is_sparse"""
    assert opcheck_json("gate", write("m.py", code), "-t", "cuda", "--no-weights", code=None)["failure"] == ""
