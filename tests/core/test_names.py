import random

import pytest

from opcheck.core.device_names import parse_devices
from opcheck.core.dtypes import COMMON, DTYPES, SPELLINGS, parse_dtypes
from opcheck.core.errors import OpcheckError
from opcheck.core.names import bundled_catalogue, is_replayable
from opcheck.devices.npu.chips import reported_family
from opcheck.knowledge.targets import find_bundled

GELU = ["nn.functional.gelu"]


@pytest.mark.parametrize(
    ("typed", "rows"),
    [
        ("torch.arange", ["arange"]),
        (" ARANGE ", ["arange"]),
        ("Tensor.view", ["view"]),
        *((name, GELU) for name in ("F.gelu", "gelu", "aten::gelu", "nn.GELU", "torch.nn.functional.gelu")),
        ("aten::add.Tensor", ["add"]),
        ("aten::linalg_inv", ["linalg.inv"]),
        ("nn.LayerNorm", ["nn.functional.layer_norm"]),
        ("nn.CrossEntropyLoss", ["nn.functional.cross_entropy"]),
        ("div", ["div.floor_rounding", "div.no_rounding_mode", "div.trunc_rounding"]),
        ("abs_", ["abs_"]),
        ("linalg.inv*", ["linalg.inv", "linalg.inv_ex"]),
        ("abs*", ["abs"]),
    ],
)
def test_an_operator_is_found_by_any_spelling(typed, rows):
    assert bundled_catalogue().select([typed]) == rows


def test_every_row_selects_itself():
    catalogue = bundled_catalogue()
    assert [name for name in catalogue.base if name not in catalogue.rows(name)] == []


@pytest.mark.parametrize(
    ("parse", "typed", "nearest"),
    [
        (bundled_catalogue().select, "arrange", "'arange'"),
        (parse_dtypes, "flaot16", "'float16'"),
        (parse_devices, "cdua", "'cuda'"),
        (parse_devices, "gpu", "'cuda'"),
    ],
)
def test_an_unknown_name_gets_the_nearest(parse, typed, nearest):
    with pytest.raises(OpcheckError, match=f"did you mean {nearest}"):
        parse([typed])


def test_dtype_spellings_in_any_case():
    chance = random.Random(0)
    for spelling, name in SPELLINGS.items():
        typed = "".join(chance.choice((c, c.upper())) for c in chance.choice(("", "torch.")) + spelling)
        assert parse_dtypes([typed]) == (name,)
    assert parse_dtypes(["half", "torch.long", "torch.HalfTensor", "BF16"]) == ("float16", "int64", "bfloat16")
    assert (len(COMMON), parse_dtypes(["all"])) == (12, tuple(DTYPES))


def test_dtype_facts_are_torch_s():
    import torch

    for facts in DTYPES.values():
        if facts.kind in ("integer", "floating") and hasattr(torch, facts.name):
            info = (torch.iinfo if facts.kind == "integer" else torch.finfo)(getattr(torch, facts.name))
            assert (facts.low, facts.high, facts.size) == (info.min, info.max, info.bits / 8), facts.name


def test_devices():
    assert parse_devices(["CUDA", "npu:0-2", "cpu:0", "cuda"]) == ("cuda", "npu:0", "npu:1", "npu:2", "cpu")
    with pytest.raises(OpcheckError, match="bad device"):
        parse_devices(["npu:3-1"])


@pytest.mark.parametrize(
    ("chip", "family"),
    [
        ("Ascend910B3", "atlas-a2"),
        ("Ascend910B4-1", "atlas-a2"),
        ("Ascend910B", "ascend-910"),
        ("Ascend910ProB", "ascend-910"),
        ("Ascend910_9382", "atlas-a3"),
        ("Ascend950DT", "ascend-950"),
        ("Ascend310P3", "ascend-310p"),
        ("Ascend310B1", "ascend-310b"),
        ("Atlas 200I A2", "ascend-310b"),
        ("Ascend999", None),
    ],
)
def test_a_chip_picks_its_family(chip, family):
    assert reported_family(chip) == family


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        *(
            (typed, "atlas-a2")
            for typed in ("910B", "910b", "Ascend910B", "ascend-910b", "Ascend 910B", "昇腾910B", "910-B")
        ),
        *((typed, "atlas-a2") for typed in ("NPU", "A2", "Atlas 800T A2", "atlas_a2", "910B4-1")),
        *((typed, "atlas-a3") for typed in ("910C", "Ascend910_9391", "ascend 910c")),
        *((typed, "ascend-910") for typed in ("910", "910A", "ascend-910", "Ascend910ProB")),
    ],
)
def test_a_target_as_people_type_it(typed, name):
    assert find_bundled(typed).name == name


def test_bundled_releases():
    assert find_bundled("NPU").release == "torch_npu 2.13.0"
    assert find_bundled("Ascend910B3@2.7.1").release == "torch_npu 2.7.1"
    with pytest.raises(OpcheckError, match=r"it has 2\.7\.1, 2\.7\.1\.post2, .*, 2\.13\.0, 2\.14\.0"):
        find_bundled("atlas-a2@1.0")


@pytest.mark.parametrize(
    "name", ["os.system", "torch.load", "torch.save", "torch.from_file", "torch.hub.load", "torch.ops.aten.from_file"]
)
def test_only_operators_can_be_replayed(name):
    assert not is_replayable(name)
    assert is_replayable("torch.nn.functional.gelu")


def test_a_glob_selects_foreach_forms_only_when_it_names_them():
    catalogue = bundled_catalogue().with_rows(["_foreach_abs"])
    assert (catalogue.rows("*abs"), catalogue.rows("_foreach_*")) == (["abs"], ["_foreach_abs"])
