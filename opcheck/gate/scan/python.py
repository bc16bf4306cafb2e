"""Finds the uses of CUDA's APIs and packages in one Python file, by its syntax alone."""

import ast
import bisect
import functools
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from opcheck.core.guards import guards_call, guards_import
from opcheck.core.job import COMPUTED_WITH, UNTRANSLATED
from opcheck.core.trace import Line, Use
from opcheck.gate.scan.branches import Taken, when_taken
from opcheck.knowledge.adaptors import framework_names
from opcheck.knowledge.uses import at_top_level, cuda_packages

TRANSFER, COMPARISON = "transfer_to_npu", "device.type"
_CUDA_DEVICE = re.compile(r"cuda(:.*)?")
_DEVICE_WORD = re.compile(r"dev|map_location|gpu", re.IGNORECASE)
_QUESTIONS = ("is_available", "device_count", "is_initialized", "OutOfMemoryError", "amp.custom_fwd", "amp.custom_bwd")
_OTHER_NAMES = {
    "torch.cuda.amp.autocast": "torch.autocast",
    "torch.amp.autocast": "torch.autocast",
    "torch.cuda.amp.GradScaler": "torch.amp.GradScaler",
    "torch.nn.parallel.DataParallel": "torch.nn.DataParallel",
}
_NEVER_TRANSLATED = re.compile(r"torch\.cuda\.(memory|graphs|streams)\.[A-Za-z]\w*")
# Each use of an API has one of these words on its line, or a name that was imported from one.
_TELLING = (
    b"cuda",
    b"nccl",
    b"compile",
    b"autocast",
    b"gradscaler",
    b"dataparallel",
    b"cpp_extension",
    b"import_module",
)
_IMPORT, _FROM = re.compile(rb"import((?:[^\n\\]|\\\r?\n)*)"), re.compile(rb"from[\s\\]+(\w+)")
_WORD = re.compile(rb"\w+")


class FoundUse(NamedTuple):
    use: Use
    taken: Taken


@functools.cache
def _judged_packages() -> frozenset[str]:
    return frozenset({*cuda_packages(), "torch_npu"})


@functools.cache
def _names_to_import() -> frozenset[str]:
    return _judged_packages() | set(framework_names())


def may_have_uses(source: bytes) -> bool:
    """Return whether a file has any word that a use needs. Most files have none, and need no syntax tree."""
    return next(_telling_positions(source.lower(), _TELLING), None) is not None


def uses_in(tree: ast.Module, source: bytes, file: Line, aliases: dict[str, str]) -> list[FoundUse]:
    """Return a file's uses. `aliases` maps its names to what they were imported as, and is added to."""
    lowered = source.lower().replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    for statement in _imports_in(tree):
        for alias in statement.names:
            if isinstance(statement, ast.Import):
                top = alias.name.partition(".")[0]
                aliases[alias.asname or top] = alias.name if alias.asname else top
            elif not statement.level:
                aliases[alias.asname or alias.name] = f"{statement.module}.{alias.name}"
    renamed = [name for name, whole in aliases.items() if any(word.decode() in whole.lower() for word in _TELLING)]
    positions = _telling_positions(lowered, {*_TELLING, *(name.lower().encode() for name in renamed)})
    reader = _Reader(tree, file, aliases, _lines_at(lowered, sorted(positions)))
    reader.visit(tree)
    return reader.found


def _imports_in(node: ast.AST) -> Iterator[ast.Import | ast.ImportFrom]:
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        for statement in getattr(node, field, ()):
            if isinstance(statement, ast.Import | ast.ImportFrom):
                yield statement
            elif hasattr(statement, "body") or isinstance(statement, ast.Match):
                yield from _imports_in(statement)


def _telling_positions(text: bytes, words: Iterable[bytes]) -> Iterator[int]:
    """Yield where these words stand in lower-case source, and where it imports a package that matters."""
    for word in words:
        position = -1
        while (position := text.find(word, position + 1)) >= 0:
            yield position
    for statement in (*_IMPORT.finditer(text), *_FROM.finditer(text)):
        if not _lower_case_names().isdisjoint(_WORD.findall(statement[1])):
            yield statement.start()


@functools.cache
def _lower_case_names() -> frozenset[bytes]:
    return frozenset(name.lower().encode() for name in _names_to_import())


def _lines_at(text: bytes, positions: list[int]) -> list[int]:
    lines, line, start = [], 1, 0
    for position in positions:
        line, start = line + text.count(b"\n", start, position), position
        lines.append(line)
    return lines


class _Reader(ast.NodeVisitor):
    """It looks only at the code that holds one of `lines`."""

    def __init__(self, tree: ast.Module, file: Line, aliases: dict[str, str], lines: list[int]) -> None:
        self._tree, self._file, self._aliases, self._lines = tree, file, aliases, lines
        self._parents: dict[ast.AST, ast.AST] = {}
        self.found: list[FoundUse] = []

    def generic_visit(self, node: ast.AST) -> None:
        for child in ast.iter_child_nodes(node):
            first = getattr((getattr(child, "decorator_list", None) or [child])[0], "lineno", None)
            at = 0 if first is None else bisect.bisect_left(self._lines, first)
            if first is None or (at < len(self._lines) and self._lines[at] <= child.end_lineno):  # type: ignore[attr-defined]
                self._parents[child] = node
                self.visit(child)

    def _note(self, node: Any, kind: Any, name: str, argument: str = "") -> None:
        path = [*reversed(self._ancestors(node)), node]
        taken = when_taken(path, name if kind == "package" and name != "torch_npu" else "")
        may_be_caught = any(isinstance(one, ast.With) or hasattr(one, "handlers") for one in path)
        if kind == "package":
            is_optional = any(isinstance(one, ast.If) and "__main__" not in ast.unparse(one.test) for one in path)
            guarded = is_optional or (may_be_caught and guards_import(self._tree, node.lineno))
        else:
            guarded = may_be_caught and guards_call(self._tree, node.lineno)
        use = Use(kind=kind, name=name, argument=argument, user=replace(self._file, line=node.lineno), guarded=guarded)
        is_told = kind == "package" and guarded and any(one.use.name == name for one in self.found)
        if taken is not Taken.NEVER and not is_told:  # that a file can do without a package is said once
            self.found.append(FoundUse(use, taken))

    def _ancestors(self, node: ast.AST) -> list[ast.AST]:
        """Return each node around this one, innermost first."""
        found = []
        while parent := self._parents.get(node):
            found.append(node := parent)
        return found

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            self._note_import(node, alias.name)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        if not node.level:
            self._note_import(node, f"{node.module}.{' '.join(alias.name for alias in node.names)}")

    def _note_import(self, node: ast.AST, dotted: str) -> None:
        top = dotted.partition(".")[0]
        is_known = top not in _judged_packages() and any(
            one.use.name == top and not one.use.guarded for one in self.found
        )
        if top in _names_to_import() and not is_known:  # of a framework, one import tells enough
            self._note(node, "package", TRANSFER if TRANSFER in dotted else top)

    def _dotted(self, node: ast.AST) -> str:
        """Return the full name of an expression such as `dist.barrier`, or nothing if it is not a plain name."""
        if isinstance(node, ast.Name):
            return self._aliases.get(node.id, node.id)
        owner = self._dotted(node.value) if isinstance(node, ast.Attribute) else ""
        return f"{owner}.{node.attr}" if owner and isinstance(node, ast.Attribute) else ""

    def visit_Call(self, node: ast.Call) -> None:
        spelled = self._dotted(node.func)
        name = _OTHER_NAMES.get(spelled, spelled)
        options = {given.arg: given.value.value for given in node.keywords if isinstance(given.value, ast.Constant)}
        first = node.args[0].value if node.args and isinstance(node.args[0], ast.Constant) else None
        if name in ("torch.autocast", "torch.amp.GradScaler"):
            default = "cuda" if "cuda" in spelled or (name != "torch.autocast" and not node.args) else None
            device = (
                default if "cuda" in spelled else first or options.get("device_type") or options.get("device", default)
            )
            if device == "cuda" and options.get("enabled") is not False:
                self._note(node, "api", name, "cuda")
        elif name.startswith("torch.cuda.") and name.removeprefix("torch.cuda.") not in _QUESTIONS:
            self._note(node, "api", at_top_level(name))
            if _NEVER_TRANSLATED.fullmatch(name):
                self._note(node, "api", name, UNTRANSLATED)
            if name.endswith("get_device_capability") and self._is_computed_with(node):
                self._note(node, "api", name, COMPUTED_WITH)
        elif isinstance(node.func, ast.Attribute) and node.func.attr == "cuda" and not name.startswith("torch.cuda"):
            self._parents[node.func] = node
            self._note(node.func, "api", "Tensor.cuda")
        elif name == "torch.compile":
            self._note_compile(node, options)
        elif name == "torch.nn.DataParallel":
            self._note(node, "api", name)
        elif name.startswith("torch.utils.cpp_extension.") and re.search(
            r"CUDAExt|cuda_sources|\.cu\b", f"{name} {ast.unparse(node)}"
        ):
            self._note(node, "api", name, "CUDA sources")
        elif name in ("importlib.import_module", "__import__") and isinstance(first, str):
            self._note_import(node, first)
        self.generic_visit(node)

    def _note_compile(self, node: ast.AST, options: dict[Any, Any]) -> None:
        self._note(node, "api", "torch.compile", f"backend={options.get('backend', 'inductor')}")
        if options.get("mode") not in (None, "default"):
            self._note(node, "api", "torch.compile", f"mode={options['mode']}")

    def _is_computed_with(self, node: ast.AST) -> bool:
        parent = self._parents.get(node)
        unpacks = isinstance(parent, ast.Assign) and isinstance(parent.targets[0], ast.Tuple)
        return unpacks or isinstance(parent, ast.Subscript | ast.Compare)

    def visit_Attribute(self, node: ast.Attribute) -> None:
        parent, name = self._parents.get(node), self._dotted(node)
        is_called = isinstance(parent, ast.Call) and parent.func is node
        if name == "torch.version.cuda" and isinstance(parent, ast.Attribute | ast.Subscript):
            self._note(node, "api", name, COMPUTED_WITH)
        elif name == "torch.compile" and not is_called:  # as a decorator
            self._note_compile(node, {})
        elif re.fullmatch(r"torch\.cuda\.\w+Tensor", name) and not is_called:
            self._note(node, "api", "cuda")
        self.generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> None:
        if not isinstance(node.value, str) or not (_CUDA_DEVICE.fullmatch(node.value) or node.value.lower() == "nccl"):
            return
        wrappers = (ast.JoinedStr, ast.IfExp, ast.BinOp, ast.Attribute, ast.BoolOp)
        holder = next((parent for parent in self._ancestors(node) if not isinstance(parent, wrappers)), None)
        if isinstance(holder, ast.Compare):
            if ast.unparse(holder.left).endswith(".type") and "npu" not in ast.unparse(self._parents[holder])[:200]:
                self._note(node, "api", COMPARISON)
        elif node.value.lower() == "nccl":
            if isinstance(holder, ast.Call | ast.keyword | ast.Assign | ast.AnnAssign | ast.arguments):
                self._note(node, "api", "nccl")
        elif self._takes_a_device(holder):
            self._note(node, "api", "cuda")

    def _takes_a_device(self, holder: ast.AST | None) -> bool:
        if isinstance(holder, ast.keyword):
            call = self._parents[holder]
            is_default = holder.arg == "default" and _DEVICE_WORD.search(ast.unparse(call))
            return bool(is_default or (holder.arg != "device_type" and _DEVICE_WORD.search(holder.arg or "")))
        if isinstance(holder, ast.Call):
            return (
                re.search(r"(\.to|\.format|device|Generator|device_mesh|load)$", ast.unparse(holder.func)) is not None
            )
        if isinstance(holder, ast.Assign | ast.AnnAssign):
            return _DEVICE_WORD.search(ast.unparse(holder).partition("=")[0]) is not None
        return isinstance(holder, ast.arguments | ast.Return)
