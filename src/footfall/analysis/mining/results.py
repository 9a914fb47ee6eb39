"""The miner's answer."""

from __future__ import annotations

from typing import Literal

import msgspec

from footfall.analysis.rates import Outcomes

DEFAULT_SAMPLE = 100_000
SERVED_SAMPLE = 10_000  # where a page or a model is waiting
SMALLEST_SAMPLE = 100
CAVEAT = "This is association, not cause: a pattern may be a symptom of the trouble, or the mark of a harder task."

GroupName = Literal["failure", "success", "after", "before"]


class Group(msgspec.Struct):
    """One side of the comparison. "failure" holds the abandoned runs too."""

    name: GroupName
    runs: int
    median_steps: float | None


class Share(msgspec.Struct):
    """How much of a group a pattern matches."""

    group: GroupName
    runs_matched: int
    share: float


class HeldOut(msgspec.Struct):
    """A pattern on the runs that had no part in choosing it, whose figures the choice has not flattered."""

    runs_matched: int
    # The rate of failure (or of being after the change) in the runs that match, less that in the others.
    difference: float
    interval: tuple[float, float]  # 95%, for this pattern alone
    adjusted_difference: float  # among runs of one agent and of like length


class MinedPattern(msgspec.Struct, kw_only=True):
    """`runs_matched` and `outcomes` are what a search for `query` gives under the filters of the answer."""

    query: str
    goes_with: GroupName
    runs_matched: int
    outcomes: Outcomes
    success_rate: float | None
    success_interval: tuple[float, float] | None
    success_rate_without: float | None  # of the runs that do not match
    shares: list[Share]
    held_out: HeldOut
    p_value: float  # on the held-out runs. It has passed a correction for those tested with it
    similar: list[str]  # queries that passed too, and add nothing to this one
    example_runs: list[str]  # the newest that match, of the group that it goes with


class ComparedChange(msgspec.Struct):
    """The radar's change whose two sides were compared."""

    dimension: str
    at_ns: int | None
    from_: str = msgspec.field(name="from")
    to: str
    verdict: str


class Patterns(msgspec.Struct, kw_only=True):
    """`since_ns`, `until_ns`, `agent` and `tenant` are the filters that select the runs which were mined."""

    patterns: list[MinedPattern]  # those that go with the first group come first, and the strongest of them first
    baseline_success_rate: float | None
    summary: str
    notes: list[str]  # what a reader must know before acting on the answer
    caveat: str = CAVEAT
    groups: list[Group]
    change: ComparedChange | None
    since_ns: int | None
    until_ns: int | None
    agent: str | None
    tenant: str | None
    runs_in_window: int  # the window that was asked for
    runs_outside_window: int
    runs_scanned: int  # those in neither group, such as runs with no known outcome, included
    sampled: bool  # only the newest runs of the window were mined, and `since_ns` says from when
    enough_runs: bool  # false: nothing was tried, so the empty list says nothing about the runs
    runs_chosen_on: int = 0
    runs_held_out: int = 0
    halves_swapped: bool = False  # it was done again the other way round, and the next two count both times
    candidates: int = 0
    patterns_tested: int = 0
