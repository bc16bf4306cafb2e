import random

import pytest

from opcheck.core.cases import Case
from opcheck.knowledge.conditions import _MEASURES, _TESTS, Condition, are_met

IMAGE = {"tensor": [1, 4, 10, 10], "dtype": "float32"}


@pytest.mark.parametrize(
    ("condition", "args", "kwargs", "met"),
    [
        (Condition("*", "rank", ">", 3), [[IMAGE]], {}, True),
        (Condition("*", "rank", ">", 4), [IMAGE], {}, False),
        (Condition("dilation", "value", "!=", 1, 2, 1), [IMAGE, 2], {}, False),
        (Condition("dilation", "value", "!=", 1, 2, 1), [IMAGE, 2, [1, 2]], {}, True),
        (Condition("dilation", "value", "!=", 1, 2, 1), [IMAGE], {"dilation": 3}, True),
        (Condition("format", "value", "in", ("channels_last",)), [], {"format": {"torch": "channels_last"}}, True),
        (Condition("correction", "whole", "==", False, default=1), [IMAGE], {"correction": 0.5}, True),
        (Condition("size", "divides input", "==", False, 1), [IMAGE, 7], {}, True),
        (Condition("size", "divides input", "==", False, 1), [IMAGE, [5, None]], {}, False),
        (Condition("size", "divides input", "==", False, 1), [IMAGE, 20], {}, False),
        (Condition("weight", "elements", ">", 0, 1), [IMAGE, "text"], {}, None),
    ],
)
def test_a_condition(condition, args, kwargs, met):
    assert are_met([condition], Case("torch.pool2d", args, kwargs)) is met


def test_no_argument_makes_a_condition_raise():
    chance = random.Random(0)
    values = [
        None,
        0,
        -1,
        2.5,
        "x",
        "%",
        True,
        [],
        [0],
        [[1]],
        IMAGE,
        {"tensor": []},
        {"slice": [1, 2, 3]},
        {"number": "inf"},
    ]
    for _ in range(3000):
        measure, test = chance.choice(list(_MEASURES)), chance.choice(list(_TESTS))
        condition = Condition(
            chance.choice("*a"), measure, test, chance.choice([1, (1, 2)]), chance.choice([None, 0, 1])
        )
        case = Case("torch.f", chance.choices(values, k=chance.randrange(3)), {"a": chance.choice(values)})
        assert are_met([condition], case) in (True, False, None)
