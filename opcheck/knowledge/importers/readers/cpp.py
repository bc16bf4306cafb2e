"""Reads as much C++ as the kernels' argument checks need: functions, their statements, and simple comparisons."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from opcheck.knowledge.conditions import Scalar

CHECK = re.compile(r"\bTORCH_CHECK(?:_VALUE|_INDEX|_TYPE)?\s*\(")
_STRING = r'"(?:\\.|[^"\\\n])*"' + r"|'(?:\\.|[^'\\\n])'"
_COMMENT_OR_STRING = re.compile(rf"{_STRING}|(//[^\n]*|/\*.*?\*/|^[ \t]*#(?:\\\n|[^\n])*)", re.DOTALL | re.MULTILINE)
_PUNCTUATION = re.compile(rf"{_STRING}|[(){{}};]")
_BRACKET_OR_COMMA = re.compile(rf"{_STRING}|[(),]")
_SIGNATURE = re.compile(r"(\w+)\s*\(([^()]*)\)\s*(?:const\s*)?$")
_BRACKETED = re.compile(r"<[^<>]*>|\[[^][]*]")
_JOINED_STRINGS = re.compile(r'"\s+"')
_CONSTANT = re.compile(r"\bconst(?:expr)?\b[\w: ]*?\b(\w+)\s*=\s*(-?\d+)\s*;")
_LEAVES_EARLY = re.compile(r"\breturn\b")
_LOCAL = re.compile(r"(?:const\s+)?[\w:]+\s+(\w+)\s*=\s*(\w+\.\w+\(\))")
_COMPARISON = re.compile(r"(\w+(?:\.\w+\(\))?)\s*(==|!=|<=|>=|<|>)\s*(-?[\w:]+)")
_MEASURED = re.compile(r"(\w+)(?:\.(\w+)\(\))?")
_CheckedMeasure = Literal["value", "rank", "elements", "dtype"]
_MEASURES: dict[str | None, _CheckedMeasure] = {
    None: "value",
    "dim": "rank",
    "ndimension": "rank",
    "numel": "elements",
    "dtype": "dtype",
    "scalar_type": "dtype",
}
_SCALAR_TYPES = {
    "Bool": "bool",
    "Byte": "uint8",
    "Char": "int8",
    "Short": "int16",
    "Int": "int32",
    "Long": "int64",
    "UInt16": "uint16",
    "UInt32": "uint32",
    "UInt64": "uint64",
    "Half": "float16",
    "BFloat16": "bfloat16",
    "Float": "float32",
    "Double": "float64",
    "ComplexFloat": "complex64",
    "ComplexDouble": "complex128",
    "Float8_e4m3fn": "float8_e4m3fn",
    "Float8_e5m2": "float8_e5m2",
}


class Statement(NamedTuple):
    text: str
    line: int
    is_always_reached: bool  # it is in no block, and nothing before it can return
    guard: str  # the head of the innermost block that it is in


class Function(NamedTuple):
    name: str
    parameters: dict[str, bool]  # each name, and whether it takes tensors
    statements: list[Statement]
    constants: dict[str, int]  # the file's


class Requirement(NamedTuple):
    parameter: str
    measure: _CheckedMeasure
    test: str
    value: Scalar | tuple[Scalar, ...]

    def holds_for(self, dtype: str) -> bool:
        """Return whether a dtype meets this requirement."""
        allowed = self.value if isinstance(self.value, tuple) else (self.value,)
        return (dtype in allowed) != (self.test == "!=")


def dtype_of(constant: str) -> str | None:
    """Return the dtype that a constant such as `at::kHalf` names."""
    return _SCALAR_TYPES.get(constant.rpartition(":")[2].removeprefix("k"))


def without_comments(code: str) -> str:
    """Return the code without comments and preprocessor lines. Every other line keeps its number."""
    return _COMMENT_OR_STRING.sub(lambda found: "\n" * found[1].count("\n") if found[1] else found[0], code)


def functions(code: str) -> Iterator[Function]:
    """Yield each function that the code defines."""
    code = without_comments(code)
    constants = {name: int(value) for name, value in _CONSTANT.findall(code)}
    function: Function | None = None
    blocks: list[str] = []  # the heads of the open blocks inside `function`
    can_have_left = False
    for text, end, line in _pieces(code):
        if function is None:
            if end == "{" and (signature := _SIGNATURE.search(text)):
                function = Function(signature[1], parameters(signature[2]), [], constants)
                can_have_left = False
        elif end == "{":
            blocks.append(text)
        elif end == "}" and blocks:
            blocks.pop()
        elif end == "}":
            yield function
            function = None
        else:
            is_conditional = bool(blocks) or text.startswith(("if", "else", "for", "while", "DO_COMPATIBILITY"))
            reached = not is_conditional and not can_have_left
            function.statements.append(Statement(text, line, reached, blocks[-1] if blocks else ""))
            can_have_left = can_have_left or _LEAVES_EARLY.search(text) is not None


def _pieces(code: str) -> Iterator[tuple[str, str, int]]:
    """Yield the text before each brace or semicolon that is outside parentheses, that mark, and the text's line."""
    depth = start = 0
    line = 1
    for mark in _PUNCTUATION.finditer(code):
        depth = max(0, depth + (mark[0] == "(") - (mark[0] == ")"))
        if depth == 0 and mark[0] in ("{", "}", ";"):
            text = code[start : mark.start()]
            first_line = line + text.count("\n", 0, len(text) - len(text.lstrip()))
            yield " ".join(_JOINED_STRINGS.sub("", text).split()), mark[0], first_line
            line = line + text.count("\n")
            start = mark.end()


def parameters(text: str) -> dict[str, bool]:
    """Return the names in a C++ parameter list or an ATen schema's, and whether each takes tensors."""
    while _BRACKETED.search(text):
        text = _BRACKETED.sub(lambda found: " Tensor " if "Tensor" in found[0] else " ", text)
    declarations = (part.partition("=")[0] for part in text.split(","))
    return {words[-1]: "Tensor" in part for part in declarations if (words := re.findall(r"\w+", part))}


def requirement(statement: str, function: Function) -> Requirement | None:
    """Return what a `TORCH_CHECK` requires, if it is one simple comparison."""
    if not (check := CHECK.match(statement)):
        return None
    depth = 0
    for mark in _BRACKET_OR_COMMA.finditer(statement, check.end()):
        depth += (mark[0] == "(") - (mark[0] == ")")
        if depth < 0 or (depth == 0 and mark[0] == ","):
            return comparison(statement[check.end() : mark.start()], function)
    return None


def comparison(expression: str, function: Function) -> Requirement | None:
    """Return one parameter's comparison with a constant, or with several that `||` joins. Anything else is None."""
    expression = expression.strip().removeprefix("if").strip()
    is_negated = expression.startswith("!(") and "||" not in expression
    parts = [_single(part, function) for part in expression.removeprefix("!" if is_negated else "").split("||")]
    found = [part for part in parts if part]
    if len(found) < len(parts):
        return None
    if len(found) == 1:
        first = found[0]
        if not is_negated:
            return first
        if first.test == "==":
            return first._replace(test="!=")
        return None
    if {part[:3] for part in found} != {(*found[0][:2], "==")}:
        return None
    values: list[Any] = [part.value for part in found]
    return found[0]._replace(test="in", value=(*values,))


def _single(text: str, function: Function) -> Requirement | None:
    found = _COMPARISON.fullmatch(text.strip(" ()"))
    if not found:
        return None
    copies = {local[1]: local[2] for statement in function.statements if (local := _LOCAL.fullmatch(statement.text))}
    measured = _MEASURED.fullmatch(copies.get(found[1], found[1]))
    if not measured or measured[1] not in function.parameters or measured[2] not in _MEASURES:
        return None
    measure = _MEASURES[measured[2]]
    constant = found[3]
    value: Scalar = int(constant) if constant.lstrip("-").isdecimal() else function.constants.get(constant)
    if measure == "dtype":
        value = dtype_of(constant) if found[2] in ("==", "!=") else None
    if value is None:
        return None
    return Requirement(measured[1], measure, found[2], value)
