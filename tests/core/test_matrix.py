import random

import pytest
from helpers import SAMPLES, write

from opcheck.core.errors import OpcheckError
from opcheck.core.matrix import load_matrix, shipped_matrices
from opcheck.core.names import bundled_catalogue

CLEAN = "ops: [arange, abs]\ndtypes: [float16, int64]\ndevices: [cpu]\n"


def grid(text):
    matrix = load_matrix(write("m.yaml", text))
    return matrix.select(bundled_catalogue()), matrix.dtypes, matrix.devices


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.encode("utf-16"),
        "\n\n# mine\nOps: torch.arange, Tensor.abs\nDTYPE:\n  - Half\n  - torch.long\n\ndevice: CPU",
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(text):
    assert grid(text) == (["arange", "abs"], ("float16", "int64"), ("cpu",))


def test_every_fault_is_named_at_once():
    with pytest.raises(OpcheckError) as error:
        grid("ops: [arrange]\ndtypes: [flaot16]\ndevcies: cpu\nops: [arrange]\n")
    assert str(error.value).splitlines() == [
        "m.yaml has 4 faults:",
        "  - line 4: the key 'ops' is repeated (first on line 1)",
        "  - unknown key 'devcies'; did you mean 'devices'?",
        "  - dtypes: unknown dtype 'flaot16'; did you mean 'float16'?",
        "  - ops: unknown operator 'arrange'; did you mean 'arange'?",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("ops: *", "in quotes"),
        ("ops: abs\ndevices:\xa0cpu\n", "no-break space"),
        ("ops: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("format: 2\nops: abs", "upgrade opcheck"),
        ("ops: " + "[" * 100 + "]" * 100, "nested deeper"),
        ("ops: &a [*a]", "aliases expanded"),
        ("a0: &a0 x\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(9)), "aliases expanded"),
        ("ops: abs\n#" + "x" * 2**20, "larger than the limit"),
        ("declare: {f: {call: os.system, cases: [{args: [ls]}]}}", "standard library"),
        ("declare: {f: {call: 'torch.abs(1)', cases: [{args: []}]}}", "nothing is evaluated"),
        ("declare: {f: {call: torch.abs, cases: [{args: [{tensor: [99999, 99999]}]}]}}", "elements"),
        ("declare: {f: {call: torch.abs, cases: [{args: [{tensor: [2], low: 2, high: 1}]}]}}", "above high"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_input_is_refused_with_its_cause(text, cause):
    with pytest.raises(OpcheckError, match=cause):
        grid(text)


def test_a_damaged_matrix_never_raises_anything_else():
    chance, text, refused = random.Random(0), (SAMPLES / "matrix.yaml").read_text(), 0
    for _ in range(300):
        at = chance.randrange(len(text))
        try:
            grid(text[:at] + chance.choice(["", ":", "[", "{", "}", "-", "\n", "~", "1", "&", "\t"]) + text[at + 1 :])
        except OpcheckError:
            refused += 1
    assert 50 < refused < 300


def test_flags_override_the_file():
    matrix = load_matrix("arange").overridden(dtypes=["bf16"])
    assert (matrix.ops, matrix.dtypes, matrix.devices) == (("arange", "range"), ("bfloat16",), ("cpu", "cuda", "npu"))


@pytest.mark.parametrize("name", ["arange", "basics", "casts", "transformer", "vision", "all"])
def test_shipped_matrices_name_real_operators(name):
    assert name in shipped_matrices()
    assert len(load_matrix(name).select(bundled_catalogue())) > 1
