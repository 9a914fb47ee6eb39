"""What a scan says. Recorded text in it has its credentials masked."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from footfall.formats import Audit
from footfall.formats.builder import MISSING_TRANSCRIPT, ORPHAN_RESULT
from footfall.model.secrets import mask
from footfall.testing.listing import inert, shown
from footfall.testing.results import Verdict

Level = Literal["FAIL", "WARN", "INFO"]
LEVELS: tuple[Level, ...] = ("FAIL", "WARN", "INFO")

_LISTED_STEPS = 20

quoted = lru_cache(maxsize=4096)(shown)


@dataclass(slots=True)
class ScanFinding:
    """`suggested_assertion` is Python for `footfall.assertions`, which fails on this run; or empty."""

    level: Level
    check_name: str
    title: str
    detail: str = ""
    step_indices: list[int] = field(default_factory=list)
    suggested_assertion: str = ""


@dataclass(slots=True)
class ScanReport:
    """`unknown` says why some check could not be settled. `path` is the run's file, where that is known."""

    trace_id: str
    prompt: str = ""
    findings: list[ScanFinding] = field(default_factory=list)  # gravest first
    unknown: list[str] = field(default_factory=list)
    path: str | None = None
    steps: int = 0
    tool_calls: int = 0

    @property
    def shown_id(self) -> str:
        """A session may be named by its token."""
        return str(mask(self.trace_id))

    @property
    def failures(self) -> list[ScanFinding]:
        return [finding for finding in self.findings if finding.level == "FAIL"]

    @property
    def warnings(self) -> list[ScanFinding]:
        return [finding for finding in self.findings if finding.level == "WARN"]

    @property
    def has_failures(self) -> bool:
        return bool(self.findings and self.failures)

    @property
    def verdict(self) -> Verdict:
        return "fail" if self.has_failures else "cannot_tell" if self.unknown else "pass"

    def suggested_assertions(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (finding.suggested_assertion for finding in self.findings))))


@dataclass
class Scans:
    """A report for each run, and the account of the files that were read."""

    reports: list[ScanReport]
    audit: Audit = field(default_factory=Audit)

    @property
    def unread(self) -> list[tuple[str, str]]:
        """The files of which something could not be read, each with the cause."""
        harmless = (ORPHAN_RESULT, MISSING_TRANSCRIPT)  # the log lacks them; nothing in it was lost
        return [(note.path, mask(note.cause)) for note in self.audit.notes if note.cause not in harmless]

    @property
    def verdict(self) -> Verdict:
        verdicts = {report.verdict for report in self.reports}
        return "fail" if "fail" in verdicts else "pass" if verdicts == {"pass"} and not self.unread else "cannot_tell"


def explanation(finding: ScanFinding) -> list[str]:
    """The lines that go under a finding's title."""
    lines, indices = finding.detail.splitlines(), finding.step_indices
    if indices:
        more = f" and {len(indices) - _LISTED_STEPS:,} more" * (len(indices) > _LISTED_STEPS)
        lines.append(f"Steps involved: {indices[:_LISTED_STEPS]}{more}")
    return lines + [f"-> fix: {finding.suggested_assertion}"] * bool(finding.suggested_assertion)


@lru_cache(maxsize=4096)
def suggestion(template: str, *values: str | int) -> str:
    """Code with the values as literals. Empty if one holds a credential, since masked it would match nothing."""
    return inert(template.format(*map(repr, values))) if all(mask(value) == value for value in values) else ""
