"""Files and folders as users really have them."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from helpers import COMMAND, opcheck, opcheck_json, write

FAULTY = "import torch\ntorch.ones(2, dtype=torch.float64).cuda().expm1()\n"
MARKED = "<!-- opcheck:start -->\n<!-- opcheck:end -->\n"


def test_a_script_whose_name_is_in_gbk():
    script = write(os.fsdecode("训练.py".encode("gbk")), FAULTY)
    outputs = ",".join(f"out.{extension}" for extension in ("json", "md", "xml", "sarif"))
    opcheck("gate", script, "--target", "npu", "--output", outputs, "--write-waivers")
    assert ".py:2" in Path("out.xml").read_text() and "1 waived" in Path("out.md").read_text()


def test_a_project_whose_folder_has_packages_in_its_name():
    write("my-packages/helper.py", FAULTY)
    (finding,) = opcheck_json("gate", write("my-packages/m.py", "import helper\n"), "-t", "npu", code=1)["findings"]
    assert (finding["file"], finding["line"]) == ("my-packages/helper.py", 2)


@pytest.mark.parametrize("name", ["closed/old.json", "closed/new.json"])
def test_an_output_in_a_read_only_folder_is_refused_before_the_sweep(name):
    write("closed/old.json", "old").parent.chmod(0o555)
    as_a_user = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] * (os.geteuid() == 0)
    if as_a_user and not (shutil.which("setpriv") and subprocess.run([*as_a_user, "true"]).returncode == 0):
        pytest.skip("root cannot give up its right to write anywhere")
    run = ["run", "--op", "ones", "--python", "no-such-python", "--output", name]
    done = subprocess.run([*as_a_user, *COMMAND, *run], capture_output=True, text=True)
    Path("closed").chmod(0o755)
    assert done.returncode == 2 and "its folder takes no new file" in done.stderr


def test_inject_leaves_a_read_only_file():
    write("a.md", MARKED).chmod(0o444)
    assert "read-only" in opcheck("render", "cpu", "--op", "abs", "--inject", "a.md", code=2).stderr
    assert Path("a.md").read_text() == MARKED


def test_inject_takes_lines_that_a_quadratic_search_would_never_finish():
    long_lines = "".join(f"{line}\n" for line in ("<!-- opcheck:start" + " " * 2**21, "~" * 2**21 + "`", " " * 2**21))
    opcheck("render", "cpu", "--op", "abs", "--inject", write("a.md", long_lines + MARKED))
    assert Path("a.md").read_text().startswith(long_lines) and "`abs`" in Path("a.md").read_text()
