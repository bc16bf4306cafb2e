import subprocess
import sys

import pytest
import torch

import opcheck


def test_the_public_names():
    assert all(getattr(opcheck, name) for name in opcheck.__all__)
    assert set(opcheck.__all__) >= {
        *("run", "load", "tracing", "check", "OpcheckError"),
        *("Cell", "Finding", "Report", "Status", "Target", "Trace", "Verdict"),
    }


def test_probing_imports_no_torch():
    code = "import sys, opcheck; opcheck.run('ones', devices='cpu'); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_probe_save_load_and_look_up():
    opcheck.run("torch.arange", dtypes=["half", "bool"], devices="cpu").save("r.json")
    report = opcheck.load("r.json", "npu")
    assert report.target("cpu").cell("arange", "bool").status is opcheck.Status.UNSUPPORTED
    assert report.target("cpu").cell("arange", "int8").status is opcheck.Status.UNKNOWN
    assert report.target("npu").evidence == "documented"
    with pytest.raises(opcheck.OpcheckError, match="did you mean 'arange'"):
        report.target("npu").cell("arrange", "half")


def test_trace_a_block_and_gate_it():
    with opcheck.tracing() as recording:
        torch.ones(2, dtype=torch.float64, device="cuda").expm1()
    verdict = opcheck.check(recording.trace, ["npu", opcheck.load("cuda")])
    assert [(finding.op, finding.target) for finding in verdict.blocking] == [("expm1", "atlas-a2")]
    assert (verdict.exit_code, verdict.checked) == (1, 4)
    assert opcheck.check(recording.trace, "npu", fail_on="crash").exit_code == 0
