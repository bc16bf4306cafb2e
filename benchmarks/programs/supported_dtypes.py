"""The peer: it stops at a cell's first failure, compares nothing, and has no isolation."""

import contextlib
import warnings

from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.opinfo.utils import get_supported_dtypes

warnings.simplefilter("ignore")
for op in op_db:
    with contextlib.suppress(Exception):
        get_supported_dtypes(op, op.sample_inputs_func, "cpu")
