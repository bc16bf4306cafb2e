import json

import pytest
from helpers import opcheck, statuses


@pytest.mark.slow
def test_importing_opinfo_on_a_cpu_build():
    report = json.loads(opcheck("import", "opinfo").stdout)
    cuda, mps = statuses(report, 0), statuses(report, 1)
    assert (cuda["bmm", "bfloat16"], cuda["mm", "int32"]) == ("supported/supported", "unsupported")
    assert (mps["add", "float32"], mps["add", "float64"]) == ("supported/supported", "unsupported")
