"""`opcheck gate FOLDER`: source that is read and never run."""

import json
import random
import subprocess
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
    write("env/pyvenv.cfg", ""), write("env/x.py", "import flash_attn")
    verdict = opcheck_json("gate", ".", "--target", "npu")
    assert (verdict["checked"], verdict["findings"]) == (0, [])
    assert [[place["line"] for place in step["places"]] for step in verdict["checklist"]] == [[], [3], [2]]
    assert verdict["notes"][0] == "the source was read and not run, so no operator was checked"


@pytest.mark.parametrize("excluded", ["old.py", "legacy", "./src/legacy/", "src\\legacy", "*/old*", "x,*.py2,legacy/*"])
def test_a_file_that_cannot_be_read_gives_exit_2_unless_it_is_excluded(excluded):
    write("src/train.py", "import os"), write("src/legacy/old.py", "import os\nprint 'python 2'")
    if excluded == "old.py":
        (error,) = opcheck_json("gate", "src", "--target", "npu", code=2)["errors"]
        assert error.startswith("1 file could not be read: src/legacy/old.py (line 2: Missing parentheses")
    opcheck("gate", "src", "--target", "npu", "--exclude", excluded)


@pytest.mark.parametrize(
    "newer",
    [
        'f"{d["k"]}" "b" f"""{\n1:{w}}\n"""',
        "type Pair[\n    T\n] = tuple[T, T]",
        "def f[T: int,\n      *Ts](x: T, *args: *Ts) -> a[*Ts]: ...\nclass A[T = int](B): ...",
        "try:\n    pass\n# a comment\nexcept* (A, B) as group:\n    pass\nelse:\n    pass",
        "try:\n    pass\nexcept A, B:\n    pass",
        't"a {b!r}"',
        "lazy import json\nlazy from os import (\n    path,\n)\n[*a for a in b], {**a for a in b}, list(*a for a in b)",
    ],
)
def test_syntax_of_a_later_python_is_read_and_its_lines_stay(newer):
    code = f'import torch_npu\n{newer}\nimport apex  # package error\nx.to(f"cuda:{{ranks["a"]}}")  # api error\n'
    write("m.py", code)
    assert alarms(verdict := scanned()) == marked(code) and verdict.errors == ()


@pytest.mark.parametrize(
    "cell",
    [
        "pip install numpy\ncd /data\nls -l data",
        "torch.ones?\n??torch\nfiles = !ls\nx = (1\n     % 2\n     != 3)",
        "!python x.py \\\n    --rate 1\nfor _ in x:\n    ! echo $x\n    %time f()",
        "\n%%sh\nls -l data\npip list",
        "%%writefile notes.txt\nhello world",
        "  await f()\n  x = 1",
        "%%time\nx = 1\n# pip install apex",
        "%%writefile train.py\nimport apex  # package error",
        "x = 1\n!pip install -q 'numpy<2' flash-attn==2.5  # package error",
        "%%bash\npython -m pip install xformers  # package error",
    ],
)
def test_ordinary_cells_of_a_notebook_are_read(cell):
    write("a.ipynb", json.dumps({"cells": [{"cell_type": "code", "source": cell}]}))
    assert alarms(verdict := scanned()) == marked(cell) and verdict.errors == ()


def test_a_broken_cell_is_named_and_the_others_are_still_read():
    write("a.ipynb", json.dumps({"cells": [{"cell_type": "code", "source": one} for one in ("x = (", "import apex")]}))
    assert "a.ipynb (cell 1, line 1: " in (verdict := scanned()).errors[0] and verdict.blocking[0].cell == 2


@pytest.mark.parametrize(
    ("name", "text", "level"),
    [
        ("requirements.txt", "torch\nFlash-Attn>=2.5  # fast\n", "error"),
        ("requirements.txt", "torch\r\nflash_attn==2.5\r\n".encode("utf-16"), "error"),
        ("Requirements-GPU.TXT", "\ufeff# apex\ncupy-cuda12x; python_version > '3'\n", "error"),
        ("requirements/base.in", "numpy\ngit+https://example.org/Dao-AILab/flash-attention.git@v2\n", "error"),
        ("requirements-dev.txt", "tritonclient\nxformers\n", "warning"),
        ("environment.yml", "dependencies:\n  - conda-forge::cupy=13\n", "error"),
        ("pyproject.toml", '[project]\ndependencies = ["torch", "xformers[x]"]\nkeywords = ["apex"]\n', "error"),
        ("environment.yml", "name: apex\ndependencies: [python, xformers]\n", "error"),
        ("pyproject.toml", '[project]\ndependencies = ["a[b]", "apex"\n]\nkeywords = ["triton"]\n', "error"),
        ("setup.cfg", "[options]\ninstall_requires = apex\n[metadata]\nkeywords =\n    triton\n", "error"),
        ("setup.py", "setup(name='triton',\n      install_requires=['torch', 'flash-attn>=2'])", "error"),
        ("setup.py", "needs = ['torch']\nneeds += ['apex']\nsetup(install_requires=needs)", "error"),
        ("setup.py", "more = {'apex': []}\nmore['fast'] = ['triton']\nsetup(extras_require=more)", "warning"),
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


BRANCHES = """import torch
if x.device.type == "cuda":
    import flash_attn
if is_xformers_available():
    import xformers
if HAVE_TE and fast:
    import transformer_engine
if is_torch_npu_available():
    pass
else:
    import apex
if torch.version.cuda is not None:
    import cupy
if sys.platform == "win32" or is_rocm():
    import pynvml
if torch.cuda.is_available():
    torch.cuda.nvtx.mark("transfer_to_npu makes the test true")  # api error
if args.fast:
    import mamba_ssm  # package warning
if is_torch_available():
    import gsplat  # package warning
try:
    import triton  # package warning
    import triton.language
except ImportError:
    pass
@pytest.mark.skipif(not HAVE_TE, reason="")
def test_fp8():
    import transformer_engine
def f(x):
    if x.device.type != "cuda":
        return x
    torch.cuda.nvtx.mark("")
def g(x):
    if x.device.type not in ("cuda", "npu"):
        return x
    torch.cuda.nvtx.mark("")  # api error
def h(x):
    if x.device.type != "cuda":
        raise ValueError
    import deep_gemm  # package error
"""


def test_a_branch_that_an_npu_never_takes_is_no_finding():
    write("m.py", BRANCHES)
    assert alarms(scanned()) == marked(BRANCHES)


def test_core_code_comes_before_tests_docs_and_extras():
    for name, package in {"tests/a": "cupy", "docs/a": "apex", "examples/a": "pynvml", "z/model": "xformers"}.items():
        write(f"{name}.py", f"import {package}\n" * (1 if "z/" in name else 3))
    write("z/a_test.py", "import xformers")
    assert [cause.file for cause in scanned().causes] == ["z/model.py", "examples/a.py", "tests/a.py", "docs/a.py"]


def test_what_git_ignores_is_left_out_unless_it_is_tracked_or_named():
    names = [
        "a.py",
        "gen_a.py",
        "gen_kept.py",
        "build/a.py",
        "build/forced.py",
        "src/build.py",
        "src/old/a.py",
        "old/a.py",
    ]
    for name in names:
        write(name, "import apex")
    write(".gitignore", "\ufeff# ours\r\nbuild/\r\n\r\ngen_*.py\r\n!gen_kept.py\r\n!\r\nodd\\\r\n")
    write("src/.gitignore", "/old"), write("src/gen_b.py", "import apex")
    read = {"a.py", "gen_kept.py", "src/build.py", "old/a.py"}
    assert {finding.file for finding in scanned().findings} == read
    subprocess.run("git init -q && git add -f build/forced.py", shell=True, check=True)
    assert {finding.file for finding in scanned().findings} == {*read, "build/forced.py"}
    assert {use.user.file for use in scan_folder(Path("src")).uses} == {"src/build.py"}
    assert len(scan_folder(Path("build")).uses) == 2


def test_many_files_give_the_same_in_several_processes():
    for number in range(250):
        write(f"m{number}.py", "import os" if number % 50 else PORTED)
    write("old.py", "print 'python 2'")
    verdict = opcheck_json("gate", ".", "--target", "npu", code=2)
    assert len(verdict["findings"]) == 5 * len(marked(PORTED)) and "old.py (line 1" in verdict["errors"][0]
