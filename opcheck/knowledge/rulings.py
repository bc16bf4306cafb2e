"""What a rule is asked, and what it decides."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

from msgspec import Struct
from msgspec.structs import replace

from opcheck.core.report import NOT_COVERED, Cell, Target
from opcheck.core.status import Status
from opcheck.knowledge.claims import Claim, Phase
from opcheck.knowledge.index import ClaimIndex
from opcheck.knowledge.routes import Routes
from opcheck.knowledge.rule_ids import RuleId


class Question(NamedTuple):
    op: str
    dtype: str
    phase: Phase = "forward"


class Ruling(Struct, frozen=True):
    """A status, with the rule that gave it and the claims that the rule used."""

    status: Status
    rule: RuleId
    detail: str = ""
    used: tuple[Claim, ...] = ()
    doubted: bool = False  # it is unknown, and something speaks against it, so the gate shows it at its line
    by_kernels: bool = False  # the kernels that a traced call really ran give a better answer
    when: tuple[str, ...] = ()  # it holds only for calls that reach one of these overloads
    otherwise: "Ruling | None" = None  # what holds for the other calls
    stored: Cell | None = None  # the report's cell that it comes from
    fact: str = ""  # for the rule's sentence
    inner: "Ruling | None" = None  # the ruling on another cell, which this one follows

    @property
    def rule_words(self) -> str:
        """Return the rule's sentence."""
        return self.rule.value.format(fact=self.fact, inner=self.inner.rule_words if self.inner else "")

    @property
    def first_rule(self) -> RuleId:
        """Return the rule that decided for the cell that all the others follow."""
        return self.inner.first_rule if self.inner else self.rule

    def passed_on(self, rule: RuleId, fact: str = "") -> "Ruling":
        """Return this ruling for another cell, which follows it by a rule."""
        return replace(self, rule=rule, fact=fact, inner=self, stored=None)


NO_EVIDENCE = Ruling(Status.UNKNOWN, RuleId.NO_SOURCE, NOT_COVERED.detail, by_kernels=True)


class Odds(NamedTuple):
    """What hardware did with the cells of one sort that the vendor does not list."""

    ran: int
    refused: int


class Knowledge(Protocol):
    """What a rule may consult. The resolver is the one implementation."""

    target: Target
    index: ClaimIndex
    routes: Routes

    def ruling(self, question: Question) -> Ruling:
        """Return the ruling on another cell."""

    @property
    def tested(self) -> "Knowledge":
        """Return what is known of the chip and release that have been tested on hardware."""

    def odds(self, dtype: str, is_matrix_product: bool) -> Odds:
        """Return how reliable "not in the vendor's list" has been."""


Rule = Callable[[Knowledge, Question], Ruling | None]


def worst(rulings: Iterable[Ruling]) -> Ruling | None:
    """Return the gravest ruling. Only one that blocks is graver than an unknown, so a fallback never hides one."""
    return max(rulings, key=severity_of, default=None)


def severity_of(ruling: Ruling) -> tuple[bool, bool, bool, int]:
    """Return a key that sorts graver rulings last."""
    status = ruling.status
    return status.severity >= Status.UNSUPPORTED.severity, status is Status.UNKNOWN, ruling.doubted, status.severity
