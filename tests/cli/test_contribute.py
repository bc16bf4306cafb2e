import getpass
import re
import socket
from pathlib import Path

from helpers import opcheck

from opcheck.core.report import read_report

FEW_CELLS = ("contribute", "--device", "npu", "--op", "sin,exp", "--dtype", "float32")


def test_it_checks_sweeps_compares_and_leaves_a_report_with_no_names(stand_in, monkeypatch):
    monkeypatch.setenv("LOGNAME", "li_wei")
    monkeypatch.setenv("ACL_OP_INIT_MODE", "/home/li_wei/mode")
    monkeypatch.setenv("STAND_IN_VERSION", "2.12.0")
    stand_in("i0:*:fallback", "sin:float32:refuse_naming_the_host")
    printed = opcheck(*FEW_CELLS).stdout
    assert "atlas-a2@2.12.0 (documented, bundled) to atlas-a2 (measured, probed)" in printed
    assert "sin float32: supported -> unsupported" in printed
    (path,) = (path for path in Path().iterdir() if path.is_file())
    (target,) = read_report(path).targets
    assert (path.name, target.name) == ("atlas-a2@2.12.0.measured.json", "atlas-a2")
    assert target.cell("sin", "float32").detail == "sin failed for <hidden> on <hidden> (<hidden>)"
    assert target.cell("exp", "float32").backward.status == "supported"
    assert not re.search(rf"\b({getpass.getuser()}|{socket.gethostname()})\b", path.read_text())


def test_a_backend_that_opcheck_misreads_is_not_swept(stand_in):
    stand_in("mm:float32:wrong")
    said = opcheck(*FEW_CELLS, code=1).stderr
    assert "mm in float32 should be supported, but it is wrong" in said and "was seen to fall back" in said
    assert not list(Path().glob("*.json"))


def test_it_needs_one_device_that_is_here(no_card):
    assert "name one type of device" in opcheck("contribute", code=2).stderr
    assert "npu cannot be probed here" in opcheck(*FEW_CELLS, code=2).stderr
