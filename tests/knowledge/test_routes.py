import subprocess
import sys

import pytest
from helpers import TESTS


@pytest.mark.slow
def test_no_fallback_comes_from_being_observed():
    program = TESTS / "knowledge" / "programs" / "unobserved.py"
    lines = subprocess.run([sys.executable, program], capture_output=True, text=True, check=True).stdout.splitlines()
    # Unobserved, eigvals reaches _linalg_eigvals in place of linalg_eig. The NPU lacks both, so it does fall back.
    assert len(lines) > 50 and [line for line in lines if " " in line] == ["linalg.eigvals linalg_eig"]
