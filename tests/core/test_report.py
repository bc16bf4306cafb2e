import json
import os
import random
from pathlib import Path

import pytest
from helpers import SAMPLES, report, target, write
from msgspec.structs import replace

from opcheck.core import files
from opcheck.core.dtypes import DTYPES
from opcheck.core.errors import OpcheckError
from opcheck.core.report import Cell, Shard, read_report
from opcheck.core.shards import in_shard, join_shards
from opcheck.core.status import Status
from opcheck.knowledge.rule_ids import RuleId

GOOD = report(target({"abs": {"float32": "supported"}})).to_json()


def random_cells(chance):
    def cell():
        return Cell(
            chance.choice([one for one in Status if one != "slow"]),
            chance.choice(["", 'é"\n']),
            cases=chance.randrange(3),
        )

    return {f"op{i}": {d: cell() for d in chance.sample(list(DTYPES), 3)} for i in chance.sample(range(99), 20)}


def test_a_report_survives_its_file_in_a_stable_order():
    for seed in range(20):
        cells = random_cells(random.Random(seed))
        saved = report(target(cells))
        assert read_report(write("r.json", saved.to_json())) == saved
        assert report(target(dict(reversed(cells.items())))).to_json() == saved.to_json()


@pytest.mark.parametrize("data", [GOOD.replace("\n", "\r\n"), "\ufeff" + GOOD, GOOD.encode("utf-16")])
def test_a_report_as_windows_saves_it(data):
    assert read_report(write("r.json", data)).to_json() == GOOD


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        (GOOD[: len(GOOD) // 2], "cut short"),
        ("[]", "not an opcheck report"),
        ("[" * 100_000, "nested too deeply"),
        (GOOD.replace('"format": 1', '"format": 2'), "upgrade opcheck"),
        (GOOD.replace('"supported"', '"fine"'), "Invalid enum value 'fine'"),
        (GOOD.replace("float32", "flaot32"), "did you mean 'float32'"),
        (GOOD.replace('"device"', '"name"'), "'name' is repeated"),
    ],
    ids=range(8),
)
def test_a_damaged_report_names_the_cause(text, cause):
    with pytest.raises(OpcheckError, match=cause):
        read_report(write("r.json", text))


def test_the_size_limit(monkeypatch):
    monkeypatch.setattr(files, "MAX_JSON_BYTES", 100)
    with pytest.raises(OpcheckError, match="larger than the limit"):
        read_report(write("r.json", GOOD))


def test_a_failed_write_keeps_the_old_file(monkeypatch, tmp_path):
    def full(_):
        raise OSError(28, "No space left on device")

    path = write("r.json", "old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OpcheckError, match="No space left"):
        files.write_atomically(path, "new")
    assert (path.read_text(), os.listdir(tmp_path)) == ("old", ["r.json"])


def test_shards_join_in_any_order_and_grouping():
    for seed in range(30):
        chance = random.Random(seed)
        whole, count = target(random_cells(chance)), chance.randint(2, 6)
        shards = [Shard(index + 1, count) for index in range(count)]
        parts = [replace(whole, shard=s, ops={o: r for o, r in whole.ops.items() if in_shard(o, s)}) for s in shards]
        chance.shuffle(parts)
        (most,) = join_shards(parts[1:])
        assert most.missing_shards == (parts[0].shard.index,)
        assert join_shards(parts) == join_shards([parts[0], most]) == [whole]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"shard": Shard(2, 3)}, "different numbers"),
        ({"shard": Shard(2, 2, "other")}, "different grids"),
        ({"environment": {"torch": "2.1"}}, "differ in torch"),
        ({"ops": {"abs": {"bool": Cell(Status.CRASH)}}}, "disagree on abs"),
    ],
)
def test_conflicting_shards_are_refused(change, cause):
    first = target({"abs": {"bool": "supported"}}, shard=Shard(1, 2))
    with pytest.raises(OpcheckError, match=cause):
        join_shards([first, replace(first, **{"shard": Shard(2, 2)} | change)])


def test_format_1_files_open_whole():
    from opcheck.core.matrix import load_matrix
    from opcheck.core.trace import read_trace
    from opcheck.gate.waivers import read_waivers

    def but_for_migrated(keys):
        return {key: keys[key] for key in keys.keys() - {"rule", "most_dimensions", "no_channels_last"}}

    for name, read in (("report.json", read_report), ("trace.json", read_trace)):
        opened = json.loads(read(SAMPLES / name).to_json(), object_hook=but_for_migrated)
        assert opened == json.loads((SAMPLES / name).read_text())
    matrix = load_matrix(SAMPLES / "matrix.yaml")
    assert (matrix.ops, len(matrix.declared["my.lerp"])) == (("arange", "my.lerp"), 2)
    assert list(map(str, read_waivers(SAMPLES / "waivers.yaml"))) == [
        "expm1 in float64 on atlas-a2 at model.py",
        "linalg.* in floating",
    ]


def test_the_limits_and_the_rule_that_an_earlier_report_has_in_words_become_data():
    words = ["a tensor of more than 8 dimensions is refused", "the `channels_last` memory formats are refused"]
    limited = {"status": "supported", "limited_by": words}
    unlisted = {"status": "unknown", "detail": "the dtype is not in the vendor's list", "evidence": "documented"}
    ops = {"sin": {"float32": {**limited, "backward": limited}, "int8": unlisted}}
    saved = {"name": "npu", "device": "npu", "evidence": "measured", "origin": "probed", "environment": {}, "ops": ops}
    path = Path(write("old.json", json.dumps({"format": 1, "targets": [saved]})))
    for _ in ("as it was saved", "saved again"):
        row = read_report(path).targets[0].ops["sin"]
        for cell in (row["float32"], row["float32"].backward):
            assert (cell.most_dimensions, cell.no_channels_last, [*cell.limited_by]) == (8, True, words)
        assert row["int8"].rule == RuleId.UNLISTED.key
        read_report(path).save(path)
