"""Importers read a source into claims, and decide nothing. Each module here is one source, and has `read(given)`."""

import importlib
import pkgutil
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opcheck.core.errors import OpcheckError, unknown_name
from opcheck.knowledge.sources import Source

Ask = Callable[..., dict[str, Any]]


@dataclass(frozen=True)
class ImportInputs:
    """What an importer is given."""

    paths: list[Path]
    revisions: list[str]  # commits, for links
    note: Callable[[str], None]
    surveyor: Callable[[], AbstractContextManager[Ask]]  # starts a CPU worker, for questions about torch
    verbose: bool = False

    def only_path(self, what: str) -> Path:
        """Return the one folder that was given. `what` describes it for the error."""
        if len(self.paths) != 1 or not self.paths[0].is_dir():
            raise OpcheckError(f"name one folder: {what}")
        return self.paths[0]

    @property
    def revision(self) -> str:
        """Return the commit for links."""
        return self.revisions[0] if self.revisions else "master"


def source_names() -> list[str]:
    """Return the names of the sources that have an importer."""
    return [module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__) if not module.ispkg]


def import_source(name: str, given: ImportInputs) -> Source:
    """Return one source's claims, and note what was read and what could not be."""
    if name not in source_names():
        raise unknown_name("source", name, source_names())
    source: Source = importlib.import_module(f"{__name__}.{name.replace('-', '_')}").read(given)
    for what, count in {"claims": len(set(source.claims)), **source.header.counts}.items():
        given.note(f"{name}: {what}: {count:,}")
    return source
