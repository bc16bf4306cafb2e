"""What a backend's errors and warnings mean. Exception types say nothing, so this reads the text."""

from __future__ import annotations

import re
from enum import Enum


class Meaning(Enum):
    DTYPE = "dtype unsupported"
    MISSING = "op missing on the backend"
    FALLBACK = "cpu fallback"
    DOWNCAST = "silent downcast"
    MEMORY = "out of memory"
    POISON = "device fault that poisons the process"
    BROKEN = "broken install"
    BAD_VALUES = "the case's values do not suit the dtype"
    DTYPE_OR_BROKEN = "a float32 control on the device must decide"
    HARMLESS = "a slow path on the chip, or narrowed tolerances"
    UNCLEAR = "a control must decide"


_POISON = (
    r"The Inner error is reported as above|error code is 507\d\d\d|Cannot re-initialize \w+ in forked|EH9999|LLVM ERROR"
    r"|device-side assert|illegal (memory access|instruction)|misaligned address|launch failure|DEVICE_LOST"
)
# The first match wins: a broken install can say "not supported", and a dtype gap can say "not found".
_PATTERNS = (
    (
        Meaning.MEMORY,
        r"out of memory|OUT_OF_\w+_MEMORY|can't allocate memory|EL0004|Failed to allocate|bad_alloc|ALLOC_FAILED",
    ),
    (
        Meaning.BROKEN,
        r"cann package is installed|ASCEND_\w+_PATH|Two accelerators cannot|Failed to load the backend extension"
        r"|Unsupported soc version|Parse dynamic kernel config fail|binary_info_config\.json|AclSetCompileopt"
        r"|at start of device string|no kernel image is available|Torch not compiled with|cannot open shared object"
        r"|Could not run 'aten::empty\.memory_format' with arguments from the '(?!Quantized|Sparse)",
    ),
    (Meaning.HARMLESS, r"running on AiCpu|High Accuracy but Low Performance|double dtype of rtol and atol"),
    (
        Meaning.FALLBACK,
        r"will fall ?back to (run on the )?CPU|kernel is running on CPU|CPU fallback is (allowed|disabled)"
        r"|fallback from \w+ to CPU|falling back from \w+ to run on CPU",
    ),
    (
        Meaning.DOWNCAST,
        r"dtype cast rep(la|al)ce with float|no support for int64.*casting"
        r"|Dtype Double will be replaced with Float|input will be cast to int32",
    ),
    (
        Meaning.DTYPE,
        r"not implemented for (DT_|'|complex)|dtype or format is not supported|data type DT_\w+ of .* is not supported"
        r"|is not surpported|has not been supported|cuFFT (only supports|doesn't support)|doesn't support float64"
        r"|Required aspect fp\d+|MPS does not support"
        # torch's own checks, for operators where no other dtype gives a control that passes
        r"|Expected a floating point or complex tensor|Low precision dtypes not supported"
        r"|requires a complex-valued input|not supported on quantized tensors",
    ),
    (Meaning.POISON, _POISON),
    (Meaning.DTYPE_OR_BROKEN, r"error code is 561103"),
    (
        Meaning.MISSING,
        r"is not currently (supported on|implemented for)|not in libopapi|only support aclnn operators"
        r"|Acl op is disabled|is not found in this op store"
        r"|Could not run '.*' with arguments from|_copy_from_and_resize now only"
        r"|only supported contiguous memory format|Only contiguous_format or preserve_format|can not cast format when"
        r"|only supported on CUDA",
    ),
    (
        Meaning.BAD_VALUES,
        r"^ZeroDivisionError|cannot be converted to type .* without overflow|specified up to multiplication by"
        r"|(from|to - 1) is out of bounds for|Dimension out of range",
    ),
)
_COMPILED = [(meaning, re.compile(pattern)) for meaning, pattern in _PATTERNS]
_VOLATILE = re.compile(
    r"\[(ERROR|W)[^\]]*\]\s*|\(PID: ?\d+[^)]*\)\s*|\[PID: ?\d+\]\s*|\d{4}-\d\d-\d\d[-T ]\d\d:\d\d:\d\d[.\d]*\s*"
    r"|(?<![\w.:/])(/[\w.+-]+)+/(?=[\w.+-]+)|(?<= at )0x[0-9a-f]{6,}"
)
_BOILERPLATE = re.compile(r"(This could be because the operator|Exception raised from|\(function [^ ]+\)$).*", re.S)
_RANK_LIMIT = re.compile(r"cannot be larger than (\d{1,2}) dimensions")
MAX_LENGTH = 600


def meaning_of(message: str) -> Meaning:
    """Return what an error or a warning means."""
    return next((meaning for meaning, pattern in _COMPILED if pattern.search(message)), Meaning.UNCLEAR)


def most_dimensions(message: str) -> int | None:
    """Return the highest rank that the backend takes, if the message says that a tensor was above it."""
    found = _RANK_LIMIT.search(message)
    return int(found[1]) if found else None


def poisons(message: str) -> bool:
    """Return whether the device is unusable after this error. Any error from the NPU's queue counts."""
    return re.search(_POISON, message) is not None


def tidy(message: str) -> str:
    """Return a message as one line without times, process ids and folders, so that two runs agree."""
    text = " ".join(_VOLATILE.sub("", _BOILERPLATE.sub("", message)).split())
    if len(text) <= MAX_LENGTH:
        return text
    return text[: MAX_LENGTH - 3] + "..."


def error_text(error: BaseException) -> str:
    """Return an error's message, or its type if it has none."""
    return str(error).strip() or type(error).__name__


def root_cause(error: BaseException) -> str:
    """Return an error's real cause as text. torch wraps a plug-in's failure to load in another error."""
    while error.__cause__ is not None and "Failed to load the backend extension" in str(error):
        error = error.__cause__
    return tidy(f"{type(error).__name__}: {error}")
