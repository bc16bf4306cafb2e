"""A Python file of the user's, with what a rewrite may ask about it."""

import ast
import functools
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import libcst as cst
from libcst import metadata

from opcheck.core.syntax_tree import SourceFile, Span
from opcheck.core.trace import Use
from opcheck.fix.definitions import DEFINITIONS, REFERENCE
from opcheck.fix.edits import Edit
from opcheck.gate.findings import Finding
from opcheck.source.cuda_only import is_beside_npu_code, mentions_an_npu
from opcheck.source.syntax import parsed
from opcheck.source.uses import SourceUse, UseKind, uses_in

N = TypeVar("N", bound=cst.CSTNode)
_LINE_END = re.compile(r"\r\n?|\n")
_PLACES_OF_USES = (cst.Name, cst.Attribute, cst.Call, cst.SimpleString, cst.FormattedString)
_ATOMS = (cst.Name, cst.Attribute, cst.Call, cst.Subscript, cst.BaseString, cst.BaseNumber)
_NEED_NO_BRACKETS = (cst.Arg, cst.Assign, cst.AnnAssign, cst.Return, cst.If, cst.Assert, cst.Element, cst.Expr)


class Project(NamedTuple):
    """What is known of all the files together."""

    findings: Sequence[Finding] | None = None  # it is None if the code was not run
    uses: Sequence[Use] = ()
    defines_cuda: bool = False  # some class has a method of that name
    defines_is_cuda: bool = False

    def has_a_finding_in(self, file: str) -> bool:
        """Return whether a file has a finding, or the cause of one."""
        lines = (
            line for finding in self.findings or () for line in (finding.place, finding.arose, *finding.also_arose)
        )
        return any(line and line.file == file for line in lines)


class PythonFile:
    def __init__(self, file: str, content: bytes, project: Project) -> None:
        self.file = file
        self.project = project
        self._wrapper = metadata.MetadataWrapper(cst.parse_module(content), unsafe_skip_copy=True)
        self.module = self._wrapper.module
        self._parents = self._wrapper.resolve(metadata.ParentNodeProvider)
        self._source = SourceFile(parsed(content), content)
        self._text = self.module.code.replace("\r\n", "\n")

    def nodes(self, kind: type[N]) -> list[N]:
        """Return the nodes of one kind. Those in TorchScript are left out, since it can use no global name."""
        found = (node for node in self._parents if isinstance(node, kind))
        return [node for node in found if not self._scripted or self._scripted.isdisjoint(self.ancestors(node))]

    @functools.cached_property
    def _scripted(self) -> set[cst.CSTNode]:
        decorators = (node for node in self._parents if isinstance(node, cst.Decorator))
        return {self._parents[node] for node in decorators if re.search(r"jit\.|\bscript", self.code(node.decorator))}

    def parent(self, node: cst.CSTNode) -> Any:
        """Return the node that holds this one."""
        return self._parents.get(node)

    def ancestors(self, node: cst.CSTNode) -> Iterator[cst.CSTNode]:
        """Yield the nodes that hold this one, innermost first."""
        while (parent := self._parents.get(node)) is not None:
            yield (node := parent)

    def around(self, node: cst.CSTNode, kind: type[N]) -> N | None:
        """Return the innermost node of one kind that holds this one."""
        return next((ancestor for ancestor in self.ancestors(node) if isinstance(ancestor, kind)), None)

    def lines(self, node: cst.CSTNode) -> range:
        """Return the numbers of a node's lines."""
        position = self._wrapper.resolve(metadata.PositionProvider)[node]
        return range(position.start.line, position.end.line + 1)

    def code(self, node: cst.CSTNode) -> str:
        """Return a node's text."""
        return self.module.code_for_node(node)

    def imported_as(self, node: cst.CSTNode) -> str:
        """Return the full name of something that was imported, such as `torch.cuda.amp.autocast`, or else nothing."""
        root = node
        while isinstance(root, cst.Attribute):
            root = root.value
        if not isinstance(root, cst.Name):
            return ""
        names = self._wrapper.resolve(metadata.QualifiedNameProvider).get(node, ())
        found: Any = names() if callable(names) else names
        is_imported = all(qualified.source is metadata.QualifiedNameSource.IMPORT for qualified in found)
        if len(found) == 1 and is_imported:
            return str(next(iter(found)).name)
        return ""

    def references(self) -> Iterator[tuple[Any, str]]:
        """Yield each use of something imported, and each attribute of such a use, with its full name."""
        for node in (*self.nodes(cst.Name), *self.nodes(cst.Attribute)):
            parent = self.parent(node)
            is_a_label = node is getattr(parent, "attr", None) or node is getattr(parent, "keyword", None)
            if is_a_label or self.around(node, cst.ImportAlias) or self.around(node, cst.ImportFrom):
                continue
            if name := self.imported_as(node):
                yield node, name

    def uses_of(self, name: cst.Name) -> list[cst.CSTNode]:
        """Return the places that read the variable which this node names."""
        scope = self._wrapper.resolve(metadata.ScopeProvider).get(name)
        return [access.node for binding in (scope[name.value] if scope else ()) for access in binding.references]

    def bindings_of(self, name: cst.Name) -> list[Any]:
        """Return the nodes that give a variable its value."""
        scope = self._wrapper.resolve(metadata.ScopeProvider).get(name)
        return [
            binding.node for binding in (scope[name.value] if scope else ()) if isinstance(binding, metadata.Assignment)
        ]

    def call_of(self, node: cst.CSTNode) -> cst.Call | None:
        """Return the call whose function this node is."""
        if isinstance(parent := self.parent(node), cst.Call) and parent.func is node:
            return parent
        return None

    def findings_in(self, node: cst.CSTNode, op: str) -> list[Finding]:
        """Return the gate's findings of one operator or pattern on a node's lines."""
        found = (finding for finding in self.project.findings or () if (finding.op, finding.file) == (op, self.file))
        return [finding for finding in found if finding.line in self.lines(node)]

    def uses_to_port(self, kind: UseKind) -> Iterator[tuple[SourceUse, Any]]:
        """Yield the uses of one kind that a port should change, each with its node."""
        for use in self._uses:
            if use.kind is kind and use.needs_porting:
                node = self._nodes_by_span.get(use.span)
                # The name `torch` may be a variable of the user's here.
                if node and (kind is not UseKind.CUDA_MEMBER or self.imported_as(node)):
                    yield use, node

    def is_beside_npu_code(self, node: cst.CSTNode) -> bool:
        """Return whether the code around a node tells an NPU from CUDA already."""
        line = self.lines(node)[0]
        expressions = (found for found in self._source.nodes_on([line]) if isinstance(found, ast.expr))
        return mentions_an_npu(self._source) and any(is_beside_npu_code(self._source, found) for found in expressions)

    @functools.cached_property
    def _uses(self) -> list[SourceUse]:
        return uses_in(self._source)

    @functools.cached_property
    def _nodes_by_span(self) -> dict[Span, cst.CSTNode]:
        """LibCST counts a column in characters, and `ast` in bytes."""
        positions = self._wrapper.resolve(metadata.PositionProvider)
        lines = _LINE_END.split(self.module.code)

        def in_bytes(position: metadata.CodePosition) -> tuple[int, int]:
            return position.line, len(lines[position.line - 1][: position.column].encode())

        nodes = (node for kind in _PLACES_OF_USES for node in self.nodes(kind))
        return {Span(*in_bytes(positions[node].start), *in_bytes(positions[node].end)): node for node in nodes}

    def name_for(self, definition: str) -> str:
        """Return what a definition is called in this file. A name that the file has for something else is avoided."""
        names = (definition + "_" * count for count in itertools.count())
        return next(name for name in names if name not in self._names or self.has_definition(definition, name))

    @functools.cached_property
    def _names(self) -> set[str]:
        return {node.value for node in self._parents if isinstance(node, cst.Name)}

    def definition(self, name: str, called: str = "") -> str:
        """Return the code of a definition, for this file."""
        return REFERENCE.sub(
            lambda found: called if called and found[1] == name else self.name_for(found[1]), DEFINITIONS[name]
        )

    def has_definition(self, name: str, called: str) -> bool:
        """Return whether an earlier patch has put a definition into this file."""
        return "".join(self.definition(name, called).split()) in "".join(self._text.split())

    def edit(self, node: cst.CSTNode, change: Callable[[Any], Any], *needs: str, **facts: Any) -> Edit:
        """Return an edit of a node."""
        return Edit(self.lines(node)[0], node, change, needs, **facts)

    def replacing(self, node: cst.BaseExpression, code: str | Callable[[Any], str], *needs: str, **facts: Any) -> Edit:
        """Return an edit that puts other code in an expression's place, in brackets if it needs them there.

        `$NAME` in `code` stands for a definition. A function is given the expression without its brackets.
        """
        if isinstance(code, str):
            needs = (*needs, *REFERENCE.findall(code))
            text = REFERENCE.sub(lambda found: self.name_for(found[1]), code)

        def change(old: Any) -> Any:
            new = cst.parse_expression(text if isinstance(code, str) else code(old.with_changes(lpar=(), rpar=())))
            is_bare = isinstance(new, _ATOMS) or isinstance(parent := self.parent(node), _NEED_NO_BRACKETS)
            if not is_bare and isinstance(new, cst.Comparison):
                is_bare = isinstance(parent, cst.BooleanOperation | cst.IfExp)
            if old.lpar or is_bare:
                return new.with_changes(lpar=old.lpar, rpar=old.rpar)
            return new.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])

        return self.edit(node, change, *needs, **facts)


def root_name(node: cst.CSTNode) -> str:
    """Return the first name of `a.b.c`."""
    while isinstance(node, cst.Attribute):
        node = node.value
    return node.value if isinstance(node, cst.Name) else ""


def last_name(node: cst.CSTNode | None) -> str:
    """Return the last name of `a.b.c`, or the key of `a["c"]`."""
    if isinstance(node, cst.Subscript) and isinstance(index := node.slice[0].slice, cst.Index):
        return text_of(index.value)
    if isinstance(node, cst.Attribute):
        return node.attr.value
    if isinstance(node, cst.Name):
        return node.value
    return ""


def text_of(node: cst.CSTNode | None) -> str:
    """Return the value of a plain string, or nothing for any other node."""
    if isinstance(node, cst.SimpleString) and isinstance(value := node.evaluated_value, str):
        return value
    return ""


def with_same_ending(args: Sequence[cst.Arg], old: Sequence[cst.Arg]) -> list[cst.Arg]:
    """Return a call's new arguments, ending as its old ones did, with or without a comma and a line break."""
    ending = {"comma": old[-1].comma, "whitespace_after_arg": old[-1].whitespace_after_arg}
    between = {"comma": old[0].comma, "whitespace_after_arg": old[0].whitespace_after_arg}
    inner = (argument.with_changes(**between) if argument is old[-1] else argument for argument in args[:-1])
    return [*inner, *(argument.with_changes(**ending) for argument in args[-1:])]
