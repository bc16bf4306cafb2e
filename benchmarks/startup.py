"""One operator, against the import that any answer needs."""

from measure import OPCHECK, PYTHON, compare

compare(
    {
        "import torch": [PYTHON, "-c", "import torch"],
        "opcheck run --op arange": [OPCHECK, "run", "--op", "arange"],
        "opcheck --help": [OPCHECK, "--help"],
    },
    rounds=9,
)
