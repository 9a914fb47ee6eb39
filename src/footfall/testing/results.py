"""What an assertion is, and what it says about a trace."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from footfall.trace import Trace

Verdict = Literal["pass", "fail", "cannot_tell"]
NO_STEPS = "the trace has no steps, so nothing shows what the agent did"
_LABELS = {"pass": "PASS", "fail": "FAIL", "cannot_tell": "CANNOT TELL"}


@dataclass
class AssertionResult:
    """With `unknown`, the trace lacks what the assertion needs: that is neither passed nor failed."""

    passed: bool
    name: str
    message: str = ""
    detail: str = ""  # the steps around the offence
    step_index: int | None = None
    suggestion: str = ""
    unknown: bool = False

    def __post_init__(self) -> None:
        self.passed = bool(self.passed) and not self.unknown

    @property
    def failed(self) -> bool:
        return not (self.passed or self.unknown)

    @property
    def verdict(self) -> Verdict:
        return "pass" if self.passed else "cannot_tell" if self.unknown else "fail"

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        lines = "\n".join(filter(None, (self.message, self.detail, self.suggestion))).splitlines()
        return "\n    ".join([f"{_LABELS[self.verdict]}  {self.name}", *([] if self.passed else lines)])


class TrajectoryAssertion:
    """Subclass it and write `check`, or pass any function of a trace wherever an assertion is expected."""

    name: str = ""

    def check(self, trace: Trace) -> AssertionResult:
        raise NotImplementedError(f"{type(self).__name__} must define check(trace)")

    def __call__(self, trace: Trace) -> AssertionResult:
        return self.check(trace)

    def __repr__(self) -> str:
        return self.name or f"{type(self).__name__}()"


@dataclass
class TrajectoryReport:
    trace_prompt: str
    trace_id: str
    results: list[AssertionResult] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return all(self.results)

    @property
    def failed(self) -> bool:
        return not self.passed

    @property
    def failures(self) -> list[AssertionResult]:
        """All that did not pass, so that code which knows only two results errs on the safe side."""
        return [result for result in self.results if not result.passed]

    @property
    def verdict(self) -> Verdict:
        return "pass" if self.passed else "fail" if any(result.failed for result in self.results) else "cannot_tell"

    def __bool__(self) -> bool:
        return self.passed

    def summary(self) -> str:
        from footfall.testing.listing import shown

        passed = sum(result.passed for result in self.results)
        head = f"{passed} of {len(self.results)} assertions passed on the trace of {shown(self.trace_prompt)}"
        return "\n".join([head, *map(str, self.results)])


class TrajectoryError(AssertionError):
    """Some assertion did not pass. `report` has each one's result."""

    def __init__(self, message: str, report: TrajectoryReport | None = None) -> None:
        super().__init__(message)
        self.report = report


class CannotTell(TrajectoryError):
    """Nothing failed, but the trace lacks what it takes to pass. An assertion of your own may raise it."""
