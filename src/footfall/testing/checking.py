"""Running assertions on a trace."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from footfall.errors import UsageError
from footfall.testing.results import (
    NO_STEPS,
    AssertionResult,
    CannotTell,
    TrajectoryAssertion,
    TrajectoryError,
    TrajectoryReport,
)
from footfall.trace import Trace

if TYPE_CHECKING:
    from footfall.testing.indexed import Indexed

AnyAssertion = TrajectoryAssertion | Callable[[Trace], Any]


class Subject:
    """The trace under test. It is indexed once, and only if some assertion needs that."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace

    @cached_property
    def indexed(self) -> Indexed:
        from footfall.testing.indexed import Indexed

        return Indexed(self.trace)


class Assertion(TrajectoryAssertion):
    """One of footfall's own."""

    only_needs_presence = False  # once it holds, no further step can break it

    @property
    def query(self) -> str | None:
        """TQL that matches a violation, for searches and guards; None where a violation is no pattern of steps."""
        return None

    def check(self, trace: Trace) -> AssertionResult:
        return assert_trajectory(trace, [self], raise_on_failure=False).results[0]

    def judge(self, subject: Subject) -> AssertionResult | None:
        """A failure, or None for a pass. Raises CannotTell."""
        raise NotImplementedError

    def failure(self, subject: Subject, message: str, marks: Mapping[int, str] | None = None) -> AssertionResult:
        """`marks` are as in `listing.around`. The first one is the step to blame."""
        from footfall.testing import listing

        steps = subject.trace.steps
        if not marks:
            return AssertionResult(False, self.name, message, listing.overview(steps))
        return AssertionResult(False, self.name, message, listing.around(steps, marks), steps[next(iter(marks))].index)


def assert_trajectory(
    trace: Trace, assertions: Iterable[AnyAssertion], *, raise_on_failure: bool = True, print_report: bool = False
) -> TrajectoryReport:
    """Check every assertion, and raise an AssertionError that shows them all unless each one passed.

    >>> assert_trajectory(trace, [never_before("delete_account", "verify_permissions"), max_steps(10)])

    The error is a `CannotTell` if nothing failed outright.
    """
    __tracebackhide__ = True
    if not isinstance(trace, Trace):
        raise UsageError(f"assertions check a Trace, not {type(trace).__name__}; Trace.from_json reads one from a file")
    subject = Subject(trace)
    listed = assertions if isinstance(assertions, Iterable) and not isinstance(assertions, str) else [assertions]
    report = TrajectoryReport(trace.prompt, trace.id, [_result(assertion, subject) for assertion in listed])
    if print_report:
        print(report.summary())
    if raise_on_failure and not report.passed:
        raise (TrajectoryError if report.verdict == "fail" else CannotTell)(report.summary(), report)
    return report


def _result(assertion: Any, subject: Subject) -> AssertionResult:
    __tracebackhide__ = True
    check, trace = getattr(assertion, "check", assertion), subject.trace
    if not callable(check) or isinstance(assertion, type):
        raise UsageError(f"{assertion!r} is no assertion; for a TQL query, use matches() or never()")
    name = getattr(assertion, "name", None) or getattr(assertion, "__name__", type(assertion).__name__)
    try:
        if not trace.steps:
            raise CannotTell(f"{NO_STEPS}. Is the emitter attached to the run?")
        is_own = isinstance(assertion, Assertion) and type(assertion).check is Assertion.check
        result = _as_result(name, assertion.judge(subject)) if is_own else _of_function(name, check, trace)
        if trace.gaps():
            from footfall.testing.listing import gaps_of

            gaps = gaps_of(trace)
            # A step that was not recorded could undo a pass, or else make good what was found lacking.
            if result.passed != (is_own and assertion.only_needs_presence):
                seen = "it holds for the steps that were recorded" if result.passed else result.message
                raise CannotTell(f"{seen}, but the trace may lack steps: {gaps}")
            result.suggestion = result.suggestion or f"The trace may lack steps: {gaps}" * (not result.passed)
    except CannotTell as doubt:
        return AssertionResult(False, name, str(doubt), unknown=True)
    return result


def _of_function(name: str, check: Callable[[Trace], Any], trace: Trace) -> AssertionResult:
    """It passes by returning True, or by returning nothing after its own `assert`s."""
    __tracebackhide__ = True
    try:
        return _as_result(name, check(trace))
    except CannotTell:
        raise
    except AssertionError as error:
        return AssertionResult(False, name, str(error) or "an assert statement failed")


def _as_result(name: str, outcome: Any) -> AssertionResult:
    if isinstance(outcome, AssertionResult):
        return outcome
    if isinstance(outcome, TrajectoryReport):
        return AssertionResult(outcome.passed, name, outcome.summary(), unknown=outcome.verdict == "cannot_tell")
    if outcome is None or type(outcome).__name__ == "bool":  # NumPy's too
        passed = outcome is None or bool(outcome)
        return AssertionResult(passed, name, "" if passed else "it returned False")
    # A message, a score or a coroutine would all be true, and so pass whatever they say.
    if inspect.iscoroutine(outcome):
        outcome.close()
    raise UsageError(
        f"{name} returned {type(outcome).__name__}; an assertion returns a bool, None or an AssertionResult"
    )
