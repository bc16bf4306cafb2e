import random

from opcheck.knowledge.importers.fused_operators import dtypes_by_chip

PRODUCTS = {
    "atlas-a2": "Atlas A2 训练系列产品",
    "ascend-950": "Ascend 950DT",
    "ascend-310b": "Atlas 200I/500 A2 推理产品",
}


def test_each_ticked_chip_gets_the_list_of_the_first_input():
    chance = random.Random(0)
    for _ in range(100):
        ticked = [chip for chip in PRODUCTS if chance.random() < 0.6]
        dtypes = [name for name in ("int8", "float16", "bfloat16") if chance.random() < 0.5] + ["float32"]
        rows = "".join(
            f"| <term>{name}</term> | {'√' if chip in ticked else 'x'} |\n" for chip, name in PRODUCTS.items()
        )
        listed = chance.choice(["、", "，", "或"]).join(f"`{name}`" for name in chance.sample(dtypes, len(dtypes)))
        page = (
            f"# a\n## 产品支持情况\n{rows}\n## 参数说明\n- **x**：数据类型支持{listed}。\n- **y**：数据类型支持`bool`。"
        )
        assert dtypes_by_chip(page) == ({(*dtypes,): (*ticked,)} if ticked else {})
