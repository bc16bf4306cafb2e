"""Tells from the tests around a line whether an NPU takes the branch that holds it."""

import ast
import itertools
import re
from collections.abc import Iterator, Sequence
from enum import IntEnum

# transfer_to_npu makes some tests for CUDA true. These stay false, as do those for any other device or system.
_FALSE_ON_AN_NPU = re.compile(
    r"""(type|device\w*|backend\w*) (==|in) [\[(]?'(cuda|mps|xpu|hpu|xla|rocm)'|version\.(cuda|hip)$|TYPE_CHECKING$"""
    r"|(?<![a-z])(rocm|hip|xpu|mps|xla|hpu|mlu|musa|tpu|windows|win32|darwin)(?![a-z])|is_cuda_alike|CUDA_HOME|platform\.is_cuda",
    re.IGNORECASE,
)
_ASKS_FOR_AN_NPU = re.compile(r"(?<![a-z])(npu|ascend)(?![a-z])", re.IGNORECASE)
_ASKS_FOR_CUDA = re.compile(r"cuda|nccl|gpu", re.IGNORECASE)
_ASKS_IF_INSTALLED = re.compile(
    r"(?<![a-z])(have|has|available|installed|exists?|found|find_spec|can_use)(?![a-z])", re.I
)
_SKIPS = re.compile(r"skip(if|If|Unless)$")
_SHORT_NAMES = {"bitsandbytes": "bnb"}
_NOT_A_LETTER = re.compile("[^a-z]+")


class Taken(IntEnum):
    """When an NPU takes a branch. The higher of two decides."""

    ALWAYS = 0
    BY_CHOICE = 1  # it depends on something else, such as an option
    AS_CUDA = 2  # only after transfer_to_npu, which makes CUDA seem present
    NEVER = 3


def when_taken(path: Sequence[ast.AST], package: str = "") -> Taken:
    """Return when the last node is reached. `path` leads to it from the module, and `package` is what it imports."""
    return max((_meaning(test, outcome, package) for test, outcome in _tests_on(path)), default=Taken.ALWAYS)


def _tests_on(path: Sequence[ast.AST]) -> Iterator[tuple[ast.expr, bool]]:
    """Yield each test that leads to a node, with the outcome that does."""
    for parent, child in itertools.pairwise(path):
        if isinstance(parent, ast.If | ast.IfExp) and child is not parent.test:
            yield parent.test, child is parent.body or (isinstance(parent.body, list) and child in parent.body)
        elif isinstance(parent, ast.BoolOp):
            earlier = parent.values[: parent.values.index(child)]  # type: ignore[arg-type]
            yield from ((test, isinstance(parent.op, ast.And)) for test in earlier)
        for decorator in getattr(parent, "decorator_list", ()):
            if (
                isinstance(decorator, ast.Call)
                and decorator.args
                and (skip := _SKIPS.search(ast.unparse(decorator.func)))
            ):
                yield decorator.args[0], skip[0] == "skipUnless"
        for body in (getattr(parent, field, None) for field in ("body", "orelse")):
            for before in body[: body.index(child)] if isinstance(body, list) and child in body else ():
                if isinstance(before, ast.If) and _leaves(before.body[-1]):
                    yield before.test, False


def _leaves(statement: ast.stmt) -> bool:
    """Return whether a statement ends its function, its turn of a loop or its test, with no error."""
    call = statement.value if isinstance(statement, ast.Expr) else None
    is_a_skip = isinstance(call, ast.Call) and getattr(call.func, "attr", "") in ("skip", "skipTest")
    return is_a_skip or isinstance(statement, ast.Return | ast.Continue)


def _meaning(test: ast.expr, outcome: bool, package: str) -> Taken:
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return _meaning(test.operand, not outcome, package)
    if isinstance(test, ast.BoolOp):
        meanings = [_meaning(value, outcome, package) for value in test.values]
        return max(meanings) if isinstance(test.op, ast.And) == outcome else min(meanings)
    text = ast.unparse(test)
    if isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.NotEq | ast.NotIn | ast.Is | ast.IsNot):
        if isinstance(test.ops[0], ast.Is | ast.IsNot):  # `x is not None` asks what `x` does
            text, outcome = ast.unparse(test.left), outcome == isinstance(test.ops[0], ast.IsNot)
        else:
            text, outcome = text.replace(" != ", " == ").replace(" not in ", " in "), not outcome
    if "__main__" in text:
        return Taken.ALWAYS
    if _ASKS_FOR_AN_NPU.search(text):
        return Taken.BY_CHOICE if outcome else Taken.NEVER
    if outcome and ((_FALSE_ON_AN_NPU.search(text) and "'cpu'" not in text) or _asks_for(package, text)):
        return Taken.NEVER
    return Taken.AS_CUDA if outcome and _ASKS_FOR_CUDA.search(text) else Taken.BY_CHOICE


def _asks_for(package: str, text: str) -> bool:
    """Return whether a test asks if a package is installed, as `HAVE_TE` and `is_flash_attn_2_available()` do."""
    if not package or not _ASKS_IF_INSTALLED.search(text):
        return False
    parts, words = package.lower().split("_"), _NOT_A_LETTER.split(text.lower())
    initials = "".join(part[0] for part in parts if part)
    return parts[0][:5] in "".join(words) or _SHORT_NAMES.get(package, initials if len(parts) > 1 else None) in words
