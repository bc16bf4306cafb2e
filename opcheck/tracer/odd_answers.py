"""Answers that the target gives in an unusual form, such as None. A program that is not ready for one fails.

It may fail far from the question, so the answer is followed through the names that it is assigned to.
"""

import ast
import re
from types import FrameType

from opcheck.core.guards import enclosing
from opcheck.tracer.places import Owner, Places, syntax_of

IS_NONE = r"NoneType|\bNone\b|InvalidVersion"
_STEPS = 3  # of assignments
_ASSIGNMENTS = (ast.Assign, ast.AnnAssign, ast.AugAssign, ast.NamedExpr)
Frames = list[tuple[FrameType, int]]  # each with its line, innermost first
Asked = tuple[str, int, str]  # a file, a line and a function


class OddAnswers:
    def __init__(self, places: Places) -> None:
        self._places = places
        self._given: dict[tuple[str, str, Asked], None] = {}  # the latest last

    def note(self, api: str, errors: str) -> None:
        """Note that the caller gets such an answer. `errors` is a regular expression for those that it can cause."""
        callers = (frame for owner, frame in self._places.callers() if owner is not Owner.TORCH)
        if frame := next(callers, None):
            key = (api, errors, (frame.f_code.co_filename, frame.f_lineno or 0, frame.f_code.co_name))
            self._given.pop(key, None)
            self._given[key] = None

    def cause_of(self, error: BaseException, frames: Frames) -> str | None:
        """Return the API whose answer has led to an error, if one has."""
        words = f"{type(error).__name__}: {error}"
        if isinstance(error, AssertionError) and frames:  # its test tells more than its message
            frame, line = frames[0]
            words += ast.unparse(statement_at(frame.f_code.co_filename, line) or ast.Pass())
        fitting = [(api, asked) for api, errors, asked in reversed(self._given) if re.search(errors, words)]
        lines = [(frame.f_code.co_filename, line) for frame, line in frames] if fitting else []
        failing = [(file, statement) for file, line in lines if (statement := statement_at(file, line))]
        for api, (file, line, _) in fitting:
            if (file, statement_at(file, line)) in failing:
                return api
        for api, asked in fitting:
            holders = _holders_of(asked, {file for file, _ in failing})
            if any(holders & names_in(head_of(statement)) for _, statement in failing):
                return api
        return None


def statement_at(file: str, line: int) -> ast.AST | None:
    """Return the innermost statement that holds a line."""
    return next(reversed(enclosing(syntax_of(file), line)), None)


def head_of(statement: ast.AST) -> ast.AST:
    """Return the part of a statement that runs on its own line, which leaves out the body of an `if` or a loop."""
    return getattr(statement, "test", None) or getattr(statement, "iter", statement)


def names_in(node: ast.AST) -> set[str]:
    """Return the variables and the attributes that some code spells."""
    return {getattr(part, "id", "") or getattr(part, "attr", "") for part in ast.walk(node)} - {"", "self"}


def _assigned_by(statement: ast.AST) -> set[str]:
    targets = getattr(statement, "targets", None) or [getattr(statement, "target", ast.Pass())]
    return set().union(*map(names_in, targets))


def _holders_of(asked: Asked, files: set[str]) -> set[str]:
    """Return the variables and the functions that may hold or return an answer."""
    file, line, function = asked
    statement = statement_at(file, line)
    if isinstance(statement, ast.Return):
        holders = {function}
    elif isinstance(statement, _ASSIGNMENTS):
        holders = _assigned_by(statement)
    else:
        return set()
    nodes = [node for name in {file, *files} for node in ast.walk(syntax_of(name))]
    assignments = [
        (_assigned_by(node), names_in(node.value)) for node in nodes if isinstance(node, _ASSIGNMENTS) and node.value
    ]
    for _ in range(_STEPS):
        holders |= {name for targets, sources in assignments if sources & holders for name in targets}
    return holders
