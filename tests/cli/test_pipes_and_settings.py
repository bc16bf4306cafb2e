import os
import subprocess
from pathlib import Path

import pytest
from helpers import COMMAND, call, opcheck, trace, write

STRICT = 'fail-on = ["downcast"]\n'


@pytest.mark.parametrize(("dtype", "code"), [("float32", 0), ("float64", 1)])
def test_a_closed_pipe_costs_no_file_and_no_exit_code(dtype, code):
    trace(call("expm1", dtype)).save("t.json")
    reading, writing = os.pipe()
    os.close(reading)
    gate = [*COMMAND, "gate", "t.json", "--target", "npu", "-o", "a.json", "-o", "b.xml"]
    assert subprocess.run(gate, stdout=writing, stderr=writing).returncode == code
    os.close(writing)
    assert Path("a.json").exists() and "skipped" not in Path("b.xml").read_text().splitlines()[1]


@pytest.mark.parametrize(
    ("text", "code", "says"),
    [
        (f"[Tool.Opcheck]\n{STRICT}", 1, ""),
        (f"[tools.opcheck]\n{STRICT}", 2, "has [tools.opcheck]"),
        (f"[opcheck]\n{STRICT}", 2, "has [opcheck]"),
        (f"[tool.opcheck]\n{STRICT}".encode("utf-16"), 2, "in UTF-8"),
        ('tool = "opcheck"', 2, "tool must be a table"),
        ('[project]\nname = "opcheck"\n[project.scripts]\nopcheck = "x:y"', 0, ""),
    ],
)
def test_a_stricter_setting_is_never_lost_in_silence(text, code, says):
    trace(call("to.float64")).save("t.json")
    write("pyproject.toml", text)
    assert says in opcheck("gate", "t.json", "--target", "npu", code=code).stderr
