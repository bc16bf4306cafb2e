"""What a rehearsal has kept a job from doing."""

import shlex
from dataclasses import dataclass, field

from opcheck.core.text import path_as_text, some_of

_MAX_SHOWN = 5


@dataclass
class Refusals:
    # Each `HOST:PORT`, socket or pipe, with the HTTP method or the program that first tried it.
    addresses: dict[str, str] = field(default_factory=dict)
    # Each change to this machine, in words.
    actions: set[str] = field(default_factory=set)

    def note_address(self, address: str, client: str) -> None:
        self.addresses.setdefault(path_as_text(address), client)

    def note_action(self, words: str) -> None:
        self.actions.add(path_as_text(words))

    def in_words(self) -> list[str]:
        """Return a line on the servers and a line on this machine, where something was refused."""
        lines = []
        if self.addresses:
            servers = some_of(
                (f"{address} ({client})" for address, client in sorted(self.addresses.items())), _MAX_SHOWN
            )
            first = shlex.quote(min(self.addresses))
            lines.append(f"the rehearsal refused {servers}; to let a server be changed, name it: --allow {first}")
        if self.actions:
            lines.append(f"the rehearsal refused {some_of(sorted(self.actions), _MAX_SHOWN)}")
        return lines

    def add(self, other: "Refusals") -> None:
        """Add those of another run."""
        self.addresses = other.addresses | self.addresses
        self.actions |= other.actions
