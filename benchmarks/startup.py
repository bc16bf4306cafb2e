"""One operator, against the import that any answer needs."""

from measure import OPCHECK, PYTHON, compare

compare(
    {
        "import torch": [PYTHON, "-c", "import torch"],
        "opcheck run --op arange": [OPCHECK, "run", "--op", "arange"],
        "opcheck explain sdpa": [OPCHECK, "explain", "sdpa", "--dtype", "bf16", "--target", "910B"],
        "opcheck --help": [OPCHECK, "--help"],
    },
    rounds=9,
)
