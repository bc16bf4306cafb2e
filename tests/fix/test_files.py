"""What `fix` does to files, and what it must never do."""

import codecs
import os
import random
import subprocess
from pathlib import Path

import pytest
from helpers import HOSTILE, opcheck, opcheck_json, snapshot, write

from opcheck.core.errors import OpcheckError
from opcheck.fix.port import port_of_folder
from opcheck.render.port import for_a_terminal, summary

CODE = '''"""训练。"""
import torch  # 框架

def step( x ):
\ty = x.cuda()   # 搬到 cuda
\treturn torch.ones(2, device = 'cuda') + y
'''
PORTED = '''"""训练。"""
import torch  # 框架

DEVICE_TYPE = "npu" if hasattr(torch, "npu") and torch.npu.is_available() else "cuda"

def step( x ):
\ty = x.to(DEVICE_TYPE)   # 搬到 cuda
\treturn torch.ones(2, device = DEVICE_TYPE) + y
'''
SAVED_AS = {
    "plain": str.encode,
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "a BOM": lambda text: codecs.BOM_UTF8 + text.encode(),
    "GBK": lambda text: f"# coding: gbk\n{text}".encode("gbk"),
    "no last line end": lambda text: text.rstrip().encode(),
    "mixed line ends": lambda text: text.replace("+ y\n", "+ y\r\n").encode(),
}


def patch_of(folder="."):
    return port_of_folder(Path(folder), False, []).patch


@pytest.mark.parametrize("saved", SAVED_AS.values(), ids=SAVED_AS)
def test_comments_layout_encoding_and_line_ends_stay_and_the_diff_applies(saved):
    file = write("my code/训练.py", saved(CODE))
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=patch_of().diff(), check=True)
    assert file.read_bytes() == saved(PORTED)
    file.write_bytes(saved(CODE))
    file.chmod(0o750)
    patch_of().write()
    assert (file.read_bytes(), file.stat().st_mode & 0o777, patch_of().changed) == (saved(PORTED), 0o750, {})


def test_only_write_changes_a_file_and_a_folder_s_patch_is_marked():
    file, before = write("project/a.py", CODE), snapshot("project")
    done = opcheck("fix", "project", "-t", "910B")
    assert done.stdout.startswith("# opcheck: not proved") and "Nothing was written" in done.stderr
    assert snapshot("project") == before
    result = opcheck_json("fix", "project", "-t", "910B", "--write")
    assert (result["files"], result["written"], result["proved"]) == (["project/a.py"], True, False)
    assert file.read_text() == PORTED and os.listdir("project") == ["a.py"]


def test_installed_ignored_and_linked_files_are_not_the_user_s():
    for name in ("p/a.py", "p/env/lib/python3.11/site-packages/b.py", "p/made/c.py", "elsewhere/d.py"):
        write(name, CODE)
    write("p/.gitignore", "made/")
    Path("p/d.py").symlink_to("../elsewhere/d.py")
    Path("p/alias.py").symlink_to("a.py")
    (patch := patch_of("p")).write()
    assert list(patch.changed) == ["p/a.py"] and Path("p/alias.py").is_symlink()


def test_nothing_is_written_if_a_file_has_changed_meanwhile():
    first, second = write("a.py", CODE), write("b.py", CODE)
    patch = patch_of()
    second.write_text("# newer work")
    with pytest.raises(OpcheckError, match="has changed since it was read"):
        patch.write()
    assert (first.read_text(), second.read_text()) == (CODE, "# newer work")


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (CODE.encode("gbk"), "not Python in the encoding"),
        (b"x.cuda(", "not Python"),
        (b"x.cuda()\n" + b"#" * 2**21, "larger than the limit"),
        (b"x" + b".cuda()" * 5000, "nested too deeply"),
        (b"x.cuda()\ny = " + b"(" * 9000 + b")" * 9000, "nested too deeply"),
    ],
    ids=["undeclared GBK", "broken", "large", "a long chain", "deep brackets"],
)
def test_a_file_that_cannot_be_read_is_named_and_is_no_pass(content, why):
    write("a.py", content)
    port = port_of_folder(Path(), False, [])
    assert why in " ".join(summary(port, False)) and (port.exit_code, port.patch.changed) == (2, {})


def test_a_name_that_the_file_already_has_is_left_to_it():
    write("a.py", "import torch\nDEVICE_TYPE = 3\nx.cuda()\n")
    assert b"DEVICE_TYPE = 3\nx.to(DEVICE_TYPE_)" in patch_of().after["a.py"]


def test_definitions_come_after_the_choice_of_cards_and_after_future_imports():
    write("a.py", 'from __future__ import annotations\nimport os\nos.environ["CUDA_VISIBLE_DEVICES"] = "1"\nx.cuda()\n')
    lines = [line[:6] for line in patch_of().after["a.py"].decode().splitlines() if line]
    assert lines == ["from _", "import", "os.env", "import", "DEVICE", "x.to(D"]


def test_a_terminal_is_shown_text():
    write("a.py", f"x.cuda()  # {HOSTILE.splitlines()[0]}\n")
    assert b"\x1b" in patch_of().diff() and "\x1b" not in for_a_terminal(patch_of().diff())


@pytest.mark.parametrize("seed", range(10))
def test_random_programs_stay_python_keep_their_comments_and_are_ported_once(seed):
    chance = random.Random(seed)
    atoms = ["x.cuda()", "x.is_cuda", "torch.cuda.device_count()", "torch.device('cuda', 0)", "x"]
    forms = ["({})", "f({}, device='cuda')", "not {}", "{}.cuda(n)", "[{} for _ in x]", "(\n{}  # a\n)"]
    lines = []
    for _ in range(8):
        code = chance.choice(atoms)
        for form in chance.choices(forms, k=chance.randrange(4)):
            code = form.format(f"({code})" if code.startswith("not") else code)
        lines.append(chance.choice(["y = {}  # b", "y = {} or 1", "def g():\n  return {}", "{}; z = 1"]).format(code))
    file = write("a.py", "import torch\n" + "\n".join(lines))
    comments = file.read_text().count("#")
    patch_of().write()
    compile(text := file.read_text(), "a.py", "exec")
    assert (text.count("#"), ".cuda" in text, patch_of().changed) == (comments, False, {})


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([".", "-t", "mps"], "name one Ascend --target"),
        (["absent.py", "-t", "910B"], "absent.py"),
        ([".", "-t", "910B", "-o", "a.py"], "a.py"),
        ([".", "-t", "910B", "-o", "a.py", "--format", "diff"], "a.py"),
    ],
)
def test_bad_input_gets_a_message(words, message):
    file = write("a.py", CODE)
    assert message in opcheck("fix", *words, code=2).stderr and file.read_text() == CODE
