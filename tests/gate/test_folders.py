"""`opcheck gate FOLDER`: source that is read and never run."""

import random
from pathlib import Path

import pytest
from helpers import alarms, marked, opcheck, opcheck_json, write

import opcheck as api
from opcheck.gate.scan import scan_folder

PORTED = """import torch, torch_npu
import torch.distributed as dist
from torch.cuda import synchronize as wait
from flash_attn import flash_attn_func  # package error
from . import apex
try:
    import triton  # package warning
except ImportError:
    triton = None
if TYPE_CHECKING:
    import cupy
raise SystemExit("this must never run")
def train(x, device="cuda"):  # api error
    dist.init_process_group(backend="nccl")  # api error
    x.cuda()  # api error
    x.to(f"cuda:{rank}")  # api error
    wait()  # api error
    torch.cuda.empty_cache()  # api warning
    with torch.autocast(device_type="cuda"):  # api warning
        torch.compile(x, mode="max-autotune")  # api warning
    print("cuda", "nccl is slow"), x.device.type == "cuda", torch.cuda.is_available()
    device = "cuda" if torch.cuda.is_available() else "npu"
    if x.is_cuda:
        torch.cuda.synchronize()
    else:
        x.cuda()  # api error
    if not torch.cuda.is_available():
        return
    x.cuda()
"""


def scanned():
    return api.check(scan_folder(Path()), "npu")


@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_a_ported_project_s_leftovers_are_found(saved):
    write("train.py", saved(PORTED))
    assert alarms(scanned()) == marked(PORTED)


def test_a_cuda_project_gets_a_checklist_and_says_that_no_operator_was_checked():
    write("train.py", "import torch\nx.cuda()\nif x.device.type == 'cuda':\n    pass\n")
    write(".venv/lib/x.py", "import flash_attn")
    write("env/pyvenv.cfg", ""), write("env/x.py", "import flash_attn"), write("old.py", "print 'python 2'")
    verdict = opcheck_json("gate", ".", "--target", "npu")
    assert (verdict["checked"], verdict["findings"]) == (0, [])
    assert [[place["line"] for place in step["places"]] for step in verdict["checklist"]] == [[], [3], [2]]
    assert verdict["notes"][:2] == [
        "1 file could not be read: old.py",
        "the source was read and not run, so no operator was checked",
    ]


@pytest.mark.parametrize(
    ("name", "text", "level"),
    [
        ("requirements.txt", "torch\nFlash-Attn>=2.5  # fast\n", "error"),
        ("requirements.txt", "torch\r\nflash_attn==2.5\r\n".encode("utf-16"), "error"),
        ("Requirements-GPU.TXT", "\ufeff# apex\ncupy-cuda12x; python_version > '3'\n", "error"),
        ("requirements/base.in", "numpy\ngit+https://example.org/Dao-AILab/flash-attention.git@v2\n", "error"),
        ("requirements-dev.txt", "tritonclient\nxformers\n", "warning"),
        ("environment.yml", "dependencies:\n  - conda-forge::cupy=13\n", "error"),
        ("pyproject.toml", '[project]\ndependencies = ["torch", "bitsandbytes[x]"]\nkeywords = ["apex"]\n', "error"),
        ("pyproject.toml", '[project.optional-dependencies]\nfast = ["triton"]\n', "warning"),
    ],
)
def test_requirements_as_people_write_them(name, text, level):
    write(name, text)
    assert alarms(scanned()) == {(2, "package", level)}


def test_cuda_sources_and_notebooks():
    write("csrc/kernel.cu", "__global__ void k() {}")
    cells = '[{"cell_type": "markdown", "source": []}, {"cell_type": "code", "source": ["!ls\\n", "import apex"]}]'
    write("demo.ipynb", f'{{"cells": {cells}}}')
    assert {(f.file, f.cell, f.line) for f in scanned().blocking} == {("csrc/kernel.cu", 0, 1), ("demo.ipynb", 2, 2)}


def test_a_folder_with_nothing_to_read_is_an_error():
    write("empty/notes.txt", "flash_attn")
    assert "nothing in empty can be checked" in opcheck("gate", "empty", "--target", "npu", code=2).stderr


def test_damaged_files_never_crash_the_scan():
    chance = random.Random(0)
    for _ in range(150):
        lines = PORTED.splitlines()
        for _ in range(chance.randrange(4)):
            at = chance.randrange(len(lines))
            lines[at] = chance.choice(["", lines[at][: chance.randrange(40)], lines[at].strip(), chance.choice(lines)])
        for name in ("a.py", "requirements.txt", "pyproject.toml"):
            write(name, "\n".join(lines))
        assert all(0 < use.user.line <= len(lines) for use in scan_folder(Path()).uses)


def test_the_rarer_ways_to_need_cuda():
    code = """import importlib, torch
from torch.utils.cpp_extension import CUDAExtension
extension = CUDAExtension("mine", ["a.cu"])
importlib.import_module("xformers")
major = torch.version.cuda.split(".")
@torch.compile
def f(): ...
device = "cuda"
"""
    write("m.py", code)
    found = {(use.user.line, use.name.rpartition(".")[2]) for use in scan_folder(Path()).uses}
    assert {(3, "CUDAExtension"), (4, "xformers"), (5, "cuda"), (6, "compile"), (8, "cuda")} <= found
