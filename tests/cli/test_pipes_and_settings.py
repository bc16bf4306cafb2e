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


@pytest.mark.parametrize(
    "command", ["diff npu 910C --op add", "render npu --op add", "ops softmax", "run --op ones --device cpu"]
)
def test_no_other_command_minds_a_closed_pipe(command):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*COMMAND, *command.split(), "-o", "a.json", "-o", "b.md"], stdout=writing, stderr=writing)
    os.close(writing)
    assert done.returncode == 0 and Path("a.json").exists() and Path("b.md").exists()


@pytest.mark.parametrize(
    "setting",
    [
        'fail-on = "Nonsense"',
        'fail-on = "supported"',
        "cards = 0",
        'memory = "lots"',
        'format = "pdf"',
        'waivers = "w"',
    ],
)
def test_a_bad_setting_names_its_file(setting):
    trace(call("sin")).save("t.json")
    write("pyproject.toml", f'[tool.opcheck]\ntarget = "npu"\n{setting}')
    said = opcheck("gate", "t.json", code=2).stderr
    assert str(Path("pyproject.toml").resolve()) in said and setting.split()[0] in said and "`target`" not in said
