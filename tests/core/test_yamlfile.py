"""Seeded properties of the YAML reader."""

import random

import pytest
import yaml
from helpers import write

from opcheck.core.errors import OpcheckError
from opcheck.core.yamlfile import MAX_DEPTH, MAX_VALUES, YamlFile

SCALARS = [0, -3, 0.5, True, None, "", "no", "a: b", "*", "算子", "x\ny", "#", "$dtype"]


def any_value(chance, depth=0):
    kind = chance.choice(["scalar", "list", "mapping"][: 1 + 2 * (depth < 4)])
    if kind == "scalar":
        return chance.choice(SCALARS)
    items = [any_value(chance, depth + 1) for _ in range(chance.randrange(4))]
    return items if kind == "list" else {f"key{at}": item for at, item in enumerate(items)}


def test_any_content_is_read_back_however_it_is_saved():
    chance = random.Random(0)
    for _ in range(200):
        shared = any_value(chance)
        content = {"a": any_value(chance), "b": shared, "c": [shared]}
        style = {"default_flow_style": chance.choice([True, False, None]), "line_break": chance.choice(["\n", "\r\n"])}
        text = yaml.safe_dump(content, allow_unicode=True, **style)
        file = YamlFile(write("f.yaml", text.encode(chance.choice(["utf-8", "utf-8-sig", "utf-16"]))))
        assert (file.content, file.faults) == (content, [])


def test_a_repeated_key_is_found_at_any_depth():
    chance = random.Random(0)
    for _ in range(100):
        content = {"once": any_value(chance), "twice": any_value(chance)}
        for _ in range(chance.randrange(5)):
            content = chance.choice([[any_value(chance), content], {"once": content}])
        text = yaml.safe_dump(content, default_flow_style=chance.choice([True, False])).replace("twice", "once")
        (fault,) = YamlFile(write("f.yaml", text)).faults
        assert "the key 'once' is repeated" in fault


def test_damage_gives_content_or_a_message():
    chance, refused = random.Random(0), 0
    damage = [*":[]{}-&*!|>%@`\"'\t\0", "<<: ", "? ", "!!int ", "!!bool ", "!!timestamp ", "!!float ", "2026-13-45"]
    for _ in range(600):
        letters = list(yaml.safe_dump({"a": any_value(chance), "b": [1, "x"]}))
        for _ in range(2):
            letters[chance.randrange(len(letters))] = chance.choice(damage)
        try:
            YamlFile(write("f.yaml", "".join(letters)))
        except OpcheckError:
            refused += 1
    assert 100 < refused < 600


@pytest.mark.parametrize("text", ["a: !!bool x", "a: !!timestamp x", "a: !!int ''", "a: !!python/name:os.system"])
def test_a_bad_tag_gives_a_message(text):
    with pytest.raises(OpcheckError, match="not valid YAML"):
        YamlFile(write("f.yaml", text))


def test_aliases_count_towards_the_limits_as_if_they_were_written_out():
    chance = random.Random(0)
    for _ in range(60):
        width, levels = chance.randrange(1, 6), chance.randrange(1, 40)
        lines = ["- &a0 [x]", *(f"- &a{at + 1} [{', '.join([f'*a{at}'] * width)}]" for at in range(levels))]
        sizes = [2]
        for _ in range(levels):
            sizes.append(1 + width * sizes[-1])
        path = write("f.yaml", "\n".join(lines))
        if 1 + sum(sizes) > MAX_VALUES or levels + 2 > MAX_DEPTH:
            with pytest.raises(OpcheckError, match="limit"):
                YamlFile(path)
        else:
            assert len(YamlFile(path).content) == levels + 1
