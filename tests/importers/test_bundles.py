import json

import pytest
from helpers import opcheck, statuses
from opcheck.importers.corrections import corrected, corrections

from opcheck.core.report import read_report
from opcheck.knowledge.targets import bundled_files, file_name, find_bundled


@pytest.mark.parametrize(
    ("name", "op", "dtype", "status"),
    [
        ("atlas-a2", "matmul", "bfloat16", "supported"),
        ("atlas-a2", "silu", "bfloat16", "supported"),
        ("atlas-a2", "cross_entropy", "bfloat16", "unknown"),
        ("atlas-a2", "linalg.det", "float32", "fallback"),
        ("atlas-a2", "linalg.det", "int32", "unsupported"),
        ("atlas-a2", "arange", "uint16", "unsupported"),
        ("atlas-a2", "to.float32", "float64", "supported"),
        ("atlas-a2", "pixel_shuffle", "float32", "supported"),
        ("atlas-a2", "nn.functional.pad.circular", "complex64", "unknown"),
        ("atlas-a2", "scatter_reduce.sum", "float16", "fallback"),
        ("atlas-a2@2.7.1", "arange", "float64", "supported"),
        ("atlas-a3", "expm1", "float64", "unknown"),
        ("ascend-950", "matmul", "float16", "supported"),
        ("ascend-910", "add", "float32", "unknown"),
        ("ascend-310p", "view", "bfloat16", "unsupported"),
        ("ascend-310p", "nn.TransformerEncoderLayer", "bfloat16", "unsupported"),
        ("cuda", "bmm", "bfloat16", "supported"),
        ("cuda", "scaled_dot_product_attention", "float16", "supported"),
        ("cuda", "fft.fft", "float16", "partial"),
        ("cuda", "sin_", "int32", "unsupported"),
        ("mps", "view", "float64", "unsupported"),
        ("cpu", "matrix_exp", "float16", "wrong"),
    ],
)
def test_known_answers(name, op, dtype, status):
    assert find_bundled(name).cell(op, dtype).status == status


@pytest.mark.parametrize("path", [path for paths in bundled_files().values() for path in paths], ids=lambda p: p.stem)
def test_a_bundle_is_whole_credited_and_current(path):
    (target,) = read_report(path).targets
    assert path.name == file_name(target) and not target.absent and not target.shard
    assert "standin" not in str(target.environment)
    if target.evidence == "documented":
        assert target.credits
        assert corrected(target).ops == target.ops, "corrections.yaml has changed: import again"


def test_every_correction_has_a_link():
    assert all(correction.source.startswith("https://") for correction in corrections())
    assert {name for correction in corrections() for name in correction.targets} <= set(bundled_files())


def test_importing_opinfo_on_a_cpu_build():
    report = json.loads(opcheck("import", "opinfo").stdout)
    cuda, mps = statuses(report, 0), statuses(report, 1)
    assert (cuda["bmm", "bfloat16"], cuda["mm", "int32"]) == ("supported/supported", "unsupported")
    assert (mps["add", "float32"], mps["add", "float64"]) == ("supported/supported", "unsupported")
