"""What docs/architecture.md promises to whoever extends opcheck."""

import ast
import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from helpers import ROOT, call, opcheck, trace, write

NEW_FILES = {
    "render/tables/names.py": "def render(report, view):\n    return ' '.join(report.ops)",
    "render/verdicts/count.py": "def render(verdict, view):\n    return f'{len(verdict.findings)} findings'",
    "gate/checks/no_sine.py": """from opcheck.core.status import Status
from opcheck.gate.findings import finding_at
def check(subject):
    for call in subject.calls:
        yield finding_at(call.user, subject.resolver.target, op=call.op, status=Status.WRONG, detail="no sine")
""",
    "knowledge/importers/own.py": """from opcheck.core.status import Status
from opcheck.knowledge.claims import CellClaim, Kind
from opcheck.knowledge.sources import Header, Source
def read(given):
    claim = CellClaim("sin", Kind.CORRECTION, status=Status.FALLBACK, says="our own test", url="https://example.org")
    return Source(Header(name="own", chips=("atlas-a2",)), (claim,))
""",
    "devices/hpu/__init__.py": """from opcheck.devices.description import Device
DEVICE = Device(type="hpu", title="an HPU", url="https://example.org", chips={})
""",
    "tracer/profiles/hpu/__init__.py": """import dataclasses
from opcheck.tracer.profiles import mps
PROFILE = dataclasses.replace(mps.PROFILE, device="hpu", install=lambda _: None, dispatch_key="HPU")
""",
}


@pytest.mark.cold
def test_a_format_a_check_a_source_and_a_profile_are_one_new_file_each():
    shutil.copytree(ROOT / "opcheck", "opcheck")  # `python -m` finds this copy first
    for name, code in NEW_FILES.items():
        write(f"opcheck/{name}", code)
    assert opcheck("render", "npu", "--op", "sin,cos", "--format", "names").stdout == "cos sin"
    trace(call("sin")).save("t.json")
    opcheck("gate", "t.json", "--target", "npu", "--output", "a.count", code=1)
    assert Path("a.count").read_text() == "1 findings"
    opcheck("import", "claims", "own", "--output", "opcheck/knowledge/data")
    assert "our own test" in opcheck("explain", "sin", "--dtype", "float32").stdout
    hpu = {"name": "hpu", "device": "hpu", "evidence": "measured", "origin": "probed", "environment": {}, "ops": {}}
    write("hpu.json", json.dumps({"format": 1, "targets": [hpu]}))
    script = write("m.py", "import torch\nassert (x := torch.ones(2).cuda()).device.type == 'hpu'\nx + torch.ones(2)")
    opcheck("trace", script, "--target", "hpu.json", "--output", "t.json")
    assert "is on hpu:0, but" in json.loads(Path("t.json").read_text())["breaches"][0]["says"]


def test_no_two_classes_share_a_name():
    modules = [ast.parse(path.read_bytes()) for path in ROOT.glob("opcheck/**/*.py")]
    names = Counter(node.name.lstrip("_") for one in modules for node in one.body if isinstance(node, ast.ClassDef))
    assert len(names) > 100 and [name for name, count in names.items() if count > 1] == []


def test_no_part_of_the_tracer_but_the_profiles_names_a_device():
    tracer, device = ROOT / "opcheck" / "tracer", re.compile(r"cuda|(?<![a-z])npu|(?<![a-z])(mps|xpu)|[nh]ccl", re.I)
    files = [path for path in tracer.rglob("*.py") if not path.is_relative_to(tracer / "profiles")]
    named = {path.name for path in files if device.search(path.read_text())}
    # One is a program, which asks for a card as any other does. The other lists names that older releases lack.
    assert len(files) > 50 and named == {"model.py", "releases.py"}
