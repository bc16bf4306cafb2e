"""Decides whose fault an error is, by where it arose, and records it."""

import contextlib
import errno
import os
import re
import time
import traceback
from collections.abc import Callable
from typing import Literal, NamedTuple

from opcheck.core.commands import without_parameters
from opcheck.core.facts import FailedTest, Raised, RefusedByMounts
from opcheck.tracer import handover
from opcheck.tracer.fact_log import FactLog
from opcheck.tracer.odd_answers import Frames
from opcheck.tracer.places import PACKAGE_FOLDER, Owner, Places
from opcheck.tracer.stand_ins import StandIns

_MAX_MESSAGE = 300  # characters
_TRACER, _LAUNCH = (os.path.join(PACKAGE_FOLDER, *folders, "") for folders in (["tracer"], ["tracer", "launch"]))
# What an overlay says to a link between two mounts, to someone else's file, and to a disk that it cannot cover.
_REFUSED_BY_MOUNTS = tuple(map(os.strerror, (errno.EXDEV, errno.EOVERFLOW, errno.EROFS)))
_FROM_A_WORKER = re.compile(r"Caught \w+ in DataLoader worker")
_NO_SUCH_FILE = re.compile(r"No such file or directory: '([^']+)'")
_OPERATOR = "_opcheck_operator"


class Explanation(NamedTuple):
    """Why an error arose, where a profile can tell."""

    gap: str = ""  # the words that say what the emulation lacks
    stopped_by: str = ""  # the API that the target lacks


class Blame:
    def __init__(self, log: FactLog, places: Places) -> None:
        self._log = log
        self._places = places
        self._gaps: set[object] = set()
        self.stand_ins = StandIns(places)
        self.explainers: list[Callable[[BaseException, Frames], Explanation | None]] = []

    def charge(self, error: BaseException, op: str) -> None:
        """Remember the operator or the API that raised an error."""
        vars(error).setdefault(_OPERATOR, op)

    def note_if_gap(self, error: Exception) -> None:
        """Record a gap of opcheck's at once, since the program may catch the error and go on."""
        if self._is_gap(error) and (key := (type(error), user := self._places.here()[0])) not in self._gaps:
            self._gaps.add(key)
            words = str(error) if isinstance(error, handover.EmulationGap) else ""
            facts = type(error).__name__, _message(error)[:_MAX_MESSAGE], "nothing", time.time(), user, self._log.rank
            stubs = self._stubs_behind([error])
            self._log.write(Raised(*facts, is_gap=True, gap=words, stubs=stubs))  # type: ignore[arg-type]

    def note_uncaught(self, error: BaseException, ended: Literal["process", "thread", "task"]) -> None:
        chain = _chain(error)
        frames = _frames_of(error)
        if any(words in _message(cause) for cause in chain for words in _REFUSED_BY_MOUNTS):
            self._log.say(RefusedByMounts())
        owned = [(*self._places.classify(frame.f_code.co_filename), line) for frame, line in frames]
        user = next(((file, line) for owner, file, line in owned if owner is Owner.USER), None)
        if ended != "process" and not user and all(owner is not Owner.TORCH for owner, _, _ in owned):
            return  # a library's own helper, such as a download in the background
        explanation = self._explanation(chain)
        gap = next((str(cause) for cause in chain if isinstance(cause, handover.EmulationGap)), explanation.gap)
        raised = Raised(
            type=type(error).__name__,
            message=_message(error)[:_MAX_MESSAGE],
            ended=ended,
            when=time.time(),
            user=user,
            rank=self._log.rank,
            is_gap=bool(gap) or self._is_gap(error),
            gap=gap,
            lacks_package=f"{error.name} {error}"[:2000] if isinstance(error, ImportError) else "",
            stopped_by=explanation.stopped_by or vars(error).get(_OPERATOR, ""),
            stubs=self._stubs_behind(chain),
            absent_path=_absent_path(chain),
        )
        self._log.write(raised)

    def note_failed_test(self, name: str, error: BaseException) -> None:
        """Record an error that pytest has caught."""
        cause = self._explanation(_chain(error)).stopped_by or vars(error).get(_OPERATOR, "")
        self._log.write(FailedTest(cause, without_parameters(name)))

    def _stubs_behind(self, chain: list[BaseException]) -> tuple[str, ...]:
        found = (source for cause in chain for source in self.stand_ins.that_reached(cause, _frames_of(cause)))
        return tuple(dict.fromkeys(found))

    def _explanation(self, chain: list[BaseException]) -> Explanation:
        found = (explain(cause, _frames_of(cause)) for cause in chain for explain in self.explainers)
        return next(filter(None, found), Explanation())

    def _is_gap(self, error: BaseException) -> bool:
        """Return whether an error arose in the tracer, or in torch while the tracer used it for its own ends."""
        if isinstance(error, handover.EmulationGap):
            return True
        for frame, _ in _frames_of(error):
            file = frame.f_code.co_filename
            if file == handover.__file__ or self._places.classify(file)[0] in (Owner.USER, Owner.LIBRARY):
                return False
            if os.path.realpath(file).startswith(_TRACER):
                return not os.path.realpath(file).startswith(_LAUNCH)
        return False


def _frames_of(error: BaseException) -> Frames:
    return list(traceback.walk_tb(error.__traceback__))[::-1]


def _chain(error: BaseException) -> list[BaseException]:
    """Return an error, and those that led to it."""
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    return chain


def _absent_path(chain: list[BaseException]) -> str:
    """Return the file that the program could not find. A worker's error has it only in its message."""
    for cause in chain:
        if isinstance(cause, FileNotFoundError) and isinstance(cause.filename, str | os.PathLike):
            return os.fsdecode(cause.filename)
        if found := _NO_SUCH_FILE.search(_message(cause)):
            return found[1]
    return ""


def _message(error: BaseException) -> str:
    with contextlib.suppress(Exception):
        text = str(error).strip()
        if _FROM_A_WORKER.match(text):  # a whole traceback follows, and its last line is the error
            return f"in a DataLoader's worker, {text.splitlines()[-1]}"
        return " ".join(text.split())
    return ""
