"""Finds the lines that may hold a use, by their words alone. Most files have none, and need no syntax tree."""

import functools
import re
from collections.abc import Iterable, Iterator

from opcheck.core.syntax_tree import SourceFile, lines_at
from opcheck.devices import NPU
from opcheck.knowledge.adaptors import framework_names
from opcheck.knowledge.uses import cuda_packages

# Each use of an API has one of these words on its line, or a name that was imported from one.
_WORDS = b"""cuda cudnn nccl compile autocast gradscaler dataparallel cpp_extension import_module
    nvidia-smi get_kernel tensorrtexecutionprovider triton.jit scaled_mm""".split()
_IMPORT = re.compile(rb"import((?:[^\n\\]|\\\r?\n)*)")
_FROM = re.compile(rb"from[\s\\]+(\w+)")
_WORD = re.compile(rb"\w+")


@functools.cache
def judged_packages() -> frozenset[str]:
    """Return the packages whose every import may be a finding."""
    return frozenset({*cuda_packages(), NPU.package})


@functools.cache
def noted_packages() -> frozenset[str]:
    """Return those packages, and the frameworks that have an adaptor."""
    return judged_packages() | set(framework_names())


def may_have_uses(content: bytes) -> bool:
    """Return whether a file has any word that a use needs."""
    return next(_positions_in(content.lower(), _WORDS), None) is not None


def lines_to_read(file: SourceFile) -> list[int]:
    """Return the sorted lines that have such a word."""
    renamed = [name for name, whole in file.imports.items() if any(word.decode() in whole.lower() for word in _WORDS)]
    words = {*_WORDS, *(name.lower().encode() for name in renamed)}
    return list(lines_at(sorted(_positions_in(file.lowered, words)), file.lowered))


def _positions_in(lowered: bytes, words: Iterable[bytes]) -> Iterator[int]:
    """Yield where these words stand in lower-case source, and where it imports a package that matters."""
    for word in words:
        position = lowered.find(word)
        while position >= 0:
            yield position
            position = lowered.find(word, position + 1)
    for statement in (*_IMPORT.finditer(lowered), *_FROM.finditer(lowered)):
        if not _lower_case_packages().isdisjoint(_WORD.findall(statement[1])):
            yield statement.start()


@functools.cache
def _lower_case_packages() -> frozenset[bytes]:
    return frozenset(name.lower().encode() for name in noted_packages())
