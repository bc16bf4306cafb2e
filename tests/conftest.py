import os
import sys

import pytest
from helpers import TESTS


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    """Each test runs outside the checkout, with an 80-column terminal and a cache of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)  # for this torch's torchrun
    monkeypatch.setenv("COLUMNS", "80")
    for name in ("FORCE_COLOR", "PYTEST_ADDOPTS", "PYTEST_PLUGINS"):  # some jobs are runs of pytest too
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def _cold_or_warm(request, monkeypatch):
    if request.node.get_closest_marker("cold") or request.node.get_closest_marker("every_torch"):
        monkeypatch.setenv("OPCHECK_TESTS_ARE_COLD", "1")


@pytest.fixture
def no_card(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", "")


@pytest.fixture
def stand_in(monkeypatch):
    """Makes the stand-in NPU importable in child processes. Call it with the faults to plant."""
    from torch.utils import backend_registration

    if not hasattr(backend_registration, "_setup_privateuseone_for_python_backend"):
        pytest.skip("this torch cannot hold a device written in Python")
    monkeypatch.setenv("PYTHONPATH", str(TESTS / "stand_in"), prepend=os.pathsep)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.delenv("ASCEND_RT_VISIBLE_DEVICES", raising=False)
    return lambda *faults: monkeypatch.setenv("STAND_IN_FAULTS", ",".join(faults))
