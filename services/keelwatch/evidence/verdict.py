"""What a check found out about one log."""

from collections import Counter
from dataclasses import dataclass, field

from keelwatch.evidence.coverage import Watch

_MAX_FAULTS = 20


@dataclass(frozen=True)
class DeclaredLoss:
    """The log had signed `signed_records`, and then found only `remaining_records` in its store."""

    signed_records: int
    remaining_records: int


@dataclass
class Verdict:
    origin: str
    signed_records: int = 0
    records: int = 0
    excerpt: bool = False
    known_records: int = 0
    """The size of a later checkpoint that these records begin, if its other records had not reached shore."""
    first_observed_us: int | None = None
    last_observed_us: int | None = None
    kinds: Counter[str] = field(default_factory=Counter)
    incidents: Counter[str] = field(default_factory=Counter)
    pictures: int = 0
    removed_pictures: int = 0
    """Absent, with a signed record of their removal."""
    awaited_pictures: int = 0
    """Absent, because they had not reached shore."""
    positions: int = 0
    withheld: bool = False
    key_changes: int = 0
    succeeds: str | None = None
    shore_rewound: int = 0
    """How often the site found that shore had lost records which it had countersigned."""
    declared_losses: list[DeclaredLoss] = field(default_factory=list)
    incomplete_incidents: list[str] = field(default_factory=list)
    """In an excerpt: those with a record whose `previous` is left out."""
    witnessed: int = 0
    """How many records a trusted witness has countersigned: the site cannot have changed them since."""
    witness: str | None = None
    witnessed_at_us: int | None = None
    unchanged_since_kept: int = 0
    """How many records a kept checkpoint vouches for: nobody can have changed them since."""
    stamped: int = 0
    stamped_at_us: int | None = None
    watches: list[Watch] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    @property
    def partial(self) -> bool:
        lacks_records = self.records < max(self.signed_records, self.known_records) or bool(self.declared_losses)
        return lacks_records or self.withheld or self.awaited_pictures > 0

    @property
    def status(self) -> str:
        return "failed" if self.faults else "partial" if self.partial else "verified"

    def fail(self, fault: str) -> None:
        if len(self.faults) < _MAX_FAULTS:
            self.faults.append(fault)
