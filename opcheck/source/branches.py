"""Tells from the tests around a line whether an NPU takes the branch that holds it."""

import ast
import itertools
import re
from collections.abc import Iterator, Sequence
from enum import IntEnum

NAMES_AN_NPU = re.compile(r"(?<![a-z])(npu|hccl|ascend)(?![a-z])", re.IGNORECASE)
# transfer_to_npu makes some tests for CUDA true. These stay false, as do those for any other device or system.
_COMPARES_WITH_CUDA = re.compile(r"(type|device\w*|backend\w*) (==|in) [\[(]?'cuda'", re.IGNORECASE)
_ASKS_FOR_SOMETHING_ELSE = re.compile(
    r"version\.(cuda|hip)$|TYPE_CHECKING$|is_cuda_alike|CUDA_HOME|platform\.is_cuda"
    r"|(?<![a-z])(rocm|hip|xpu|mps|xla|hpu|mlu|musa|tpu|windows|win32|darwin)(?![a-z])",
    re.IGNORECASE,
)
_ASKS_FOR_CUDA = re.compile(r"cuda|nccl|gpu", re.IGNORECASE)
_ASKS_IF_INSTALLED = re.compile(
    r"(?<![a-z])(have|has|available|installed|exists?|found|find_spec|can_use)(?![a-z])", re.IGNORECASE
)
_SKIP_DECORATOR = re.compile(r"skip(if|If|Unless)$")
_SHORT_NAMES = {"bitsandbytes": "bnb"}
_NOT_A_LETTER = re.compile("[^a-z]+")


class Reach(IntEnum):
    """When an NPU reaches a line. Of two tests, the higher decides."""

    ALWAYS = 0
    BY_CHOICE = 1  # it depends on something else, such as an option
    AFTER_TRANSFER = 2  # only after transfer_to_npu, which makes CUDA seem present
    AFTER_A_PATCH = 3  # only once a comparison with "cuda" has been changed
    NEVER = 4


def reach_of(path: Sequence[ast.AST], package: str = "") -> Reach:
    """Return when the last node is reached. `path` leads to it from the module, and `package` is what it imports."""
    reaches = (_reach_behind(test, outcome, package) for test, outcome in _tests_on(path))
    return max(reaches, default=Reach.ALWAYS)


def _tests_on(path: Sequence[ast.AST]) -> Iterator[tuple[ast.expr, bool]]:
    """Yield each test that leads to a node, with the outcome that does."""
    for parent, child in itertools.pairwise(path):
        yield from _tests_of_a_choice(parent, child)
        yield from _tests_that_skip(parent)
        yield from _tests_that_leave_before(parent, child)


def _tests_of_a_choice(parent: ast.AST, child: ast.AST) -> Iterator[tuple[ast.expr, bool]]:
    if isinstance(parent, ast.If) and child is not parent.test:
        yield parent.test, child in parent.body
    elif isinstance(parent, ast.IfExp) and child is not parent.test:
        yield parent.test, child is parent.body
    elif isinstance(parent, ast.BoolOp):
        for test in itertools.takewhile(lambda value: value is not child, parent.values):
            yield test, isinstance(parent.op, ast.And)


def _tests_that_skip(definition: ast.AST) -> Iterator[tuple[ast.expr, bool]]:
    for decorator in getattr(definition, "decorator_list", ()):
        if isinstance(decorator, ast.Call) and decorator.args:
            skip = _SKIP_DECORATOR.search(ast.unparse(decorator.func))
            if skip:
                yield decorator.args[0], skip[0] == "skipUnless"


def _tests_that_leave_before(parent: ast.AST, child: ast.AST) -> Iterator[tuple[ast.expr, bool]]:
    for field in ("body", "orelse"):
        block = getattr(parent, field, None)
        if not isinstance(block, list) or child not in block:
            continue
        for earlier in block[: block.index(child)]:
            if isinstance(earlier, ast.If) and _leaves(earlier.body[-1]):
                yield earlier.test, False


def _leaves(statement: ast.stmt) -> bool:
    """Return whether a statement ends its function, its turn of a loop or its test, with no error."""
    match statement:
        case ast.Return() | ast.Continue() | ast.Expr(ast.Call(ast.Attribute(attr="skip" | "skipTest"))):
            return True
    return False


def _reach_behind(test: ast.expr, outcome: bool, package: str) -> Reach:
    """Return when a test has this outcome on an NPU."""
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            return _reach_behind(operand, not outcome, package)
        case ast.BoolOp(operator, values):
            reaches = [_reach_behind(value, outcome, package) for value in values]
            needs_all = isinstance(operator, ast.And) == outcome
            return max(reaches) if needs_all else min(reaches)
        case ast.Compare(left, [ast.IsNot(), *_]):  # `x is not None` asks what `x` does
            return _reach_by_words(ast.unparse(left), outcome, package)
        case ast.Compare(left, [ast.Is(), *_]):
            return _reach_by_words(ast.unparse(left), not outcome, package)
        case ast.Compare(_, [ast.NotEq() | ast.NotIn(), *_]):
            opposite = ast.unparse(test).replace(" != ", " == ").replace(" not in ", " in ")
            return _reach_by_words(opposite, not outcome, package)
    return _reach_by_words(ast.unparse(test), outcome, package)


def _reach_by_words(test: str, outcome: bool, package: str) -> Reach:
    if "__main__" in test:
        return Reach.ALWAYS
    if NAMES_AN_NPU.search(test):
        return Reach.BY_CHOICE if outcome else Reach.NEVER
    if not outcome:
        return Reach.BY_CHOICE
    if _asks_for(package, test):
        return Reach.NEVER
    if "'cpu'" not in test and _COMPARES_WITH_CUDA.search(test):
        return Reach.AFTER_A_PATCH
    if "'cpu'" not in test and _ASKS_FOR_SOMETHING_ELSE.search(test):
        return Reach.NEVER
    if _ASKS_FOR_CUDA.search(test):
        return Reach.AFTER_TRANSFER
    return Reach.BY_CHOICE


def _asks_for(package: str, test: str) -> bool:
    """Return whether a test asks if a package is installed, as `HAVE_TE` and `is_flash_attn_2_available()` do."""
    if not package or not _ASKS_IF_INSTALLED.search(test):
        return False
    parts = package.lower().split("_")
    words = _NOT_A_LETTER.split(test.lower())
    if parts[0][:5] in "".join(words) or _SHORT_NAMES.get(package) in words:
        return True
    initials = "".join(part[:1] for part in parts)
    return len(parts) > 1 and initials in words
