"""Finds the fallbacks and downcasts that a backend only warns of.

torch_npu writes its warnings straight to file descriptor 2, once a process. The worker's descriptor 2 is a file,
which this reads. A warning that has been spent will not come again, so the watch says when a fresh worker is needed.
"""

from __future__ import annotations

import contextlib
import re
from typing import Any, Iterator

from opcheck.torch_tools.internals import kernel_mode, kernel_name
from opcheck.worker.messages import Meaning, meaning_of, tidy

# The dispatcher's own fallback depends on the operator alone, never on the dtype.
_DISPATCHER_FALLBACK = re.compile(r"The operator '(?:aten::)?([\w:]+)[\w.]*' is not currently supported")


class WarningLog:
    def __init__(self, log: str) -> None:
        self._log = open(log, "rb")  # noqa: SIM115 - open for the worker's life
        self._log.read()
        self._fallen_back: dict[str, str] = {}  # the warning that each ATen operator gave
        self._spent_stages: set[str] = set()
        self._stage = ""
        self.must_retire = False
        self.found: dict[Meaning, str] = {}

    @property
    def spent(self) -> bool:
        """Return whether a warning has been used up. Another operator could then reach that kernel in silence."""
        return bool(self._spent_stages)

    def begin(self, stage: str) -> None:
        self._stage = stage
        self.found = {}
        self._was_spent = stage in self._spent_stages

    @property
    def in_doubt(self) -> bool:
        """Return whether this cell showed no fallback, but might have in a worker that had never warned."""
        return self._was_spent and Meaning.FALLBACK not in self.found

    @contextlib.contextmanager
    def judged(self) -> Iterator[None]:
        """Return a context in which warnings count towards the cell."""
        self._read()
        with kernel_mode(self._note_kernel) if self._fallen_back else contextlib.nullcontext():
            try:
                yield
            finally:
                for meaning, warning in self._read():
                    self.found.setdefault(meaning, warning)

    def _note_kernel(self, kernel: Any, args: Any, kwargs: Any) -> Any:
        name = kernel_name(kernel).partition(".")[0]
        warning = self._fallen_back.get(name) or self._fallen_back.get(name.rstrip("_"))
        if warning:
            self.found.setdefault(Meaning.FALLBACK, warning)
        return kernel(*args, **kwargs)

    def _read(self) -> list[tuple[Meaning, str]]:
        warnings: list[tuple[Meaning, str]] = []
        for line in self._log.read().decode(errors="replace").splitlines():
            meaning = meaning_of(line)
            if meaning in (Meaning.FALLBACK, Meaning.DOWNCAST):
                warnings.append((meaning, tidy(re.sub(r".*Warning: ", "", line))))
                operator = _DISPATCHER_FALLBACK.search(line)
                if operator:
                    self._fallen_back[operator[1]] = warnings[-1][1]
                    self._spent_stages.add(self._stage)
                else:
                    self.must_retire = True  # a kernel's own warning may hold for this dtype alone
        return warnings

    def end(self) -> None:
        self._read()
