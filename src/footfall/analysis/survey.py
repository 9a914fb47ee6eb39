"""Some queries matched over every run in scope: the part that a search and the findings report share."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial, reduce
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from footfall.analysis.hits import Hit, describe
from footfall.analysis.rates import Outcomes
from footfall.analysis.scope import Place, Ranked, Scope, Selection, newest
from footfall.analysis.view import View, in_threads
from footfall.deadline import Deadline
from footfall.errors import DeadlineError, UsageError
from footfall.model.bits import Flags, Rows
from footfall.model.segment import Part
from footfall.tql.matching.kernel import INEXACT, UNDECIDED
from footfall.tql.matching.masks import Masks
from footfall.tql.matching.matcher import match
from footfall.tql.matching.program import Program
from footfall.tql.matching.values import Values

MOST_OCCURRENCES = 1000
OCCURRENCES_LISTED = 100  # where one run is asked about
_GRACE_MS = 1000  # for describing what was found, once the deadline has passed
_FIRST_BATCH = 16

Found = NDArray[np.int16]  # for each run, how many occurrences of one query were counted, or one of these two:
_UNSETTLED, _MAYBE_HIDDEN = -1, -2  # not looked at to its end; none, but the path cap was reached


class Coverage(msgspec.Struct, kw_only=True):
    """How much of the window an answer speaks for."""

    since_ns: int | None
    until_ns: int | None
    runs_in_window: int  # after the filters and the cursor
    runs_scanned: int
    runs_outside_window: int
    spans_skipped: int
    stopped: str | None  # "limit" or "deadline"
    truncated: bool  # there may be more than this answer shows
    next_cursor: str | None
    runs_skipped: int = 0  # for clients of other engines: no run is ever skipped here, and no window capped
    window_capped: bool = False


class Counts(NamedTuple):
    """One query's result over the scanned runs of one part."""

    runs: Rows
    occurrences: NDArray[np.int64]
    inexact: int  # runs without a match, in which the path cap may have hidden one


def _batches(chosen: Flags, programs: Sequence[Program]) -> Iterator[Flags]:
    """Text is slow to read, so its runs are taken newest first, and a deadline leaves something to show."""
    if not any(program.reads_payload for program in programs):
        yield chosen
        return
    runs, size = np.flatnonzero(chosen), _FIRST_BATCH
    while len(runs):
        batch = np.zeros_like(chosen)
        batch[runs[-size:]] = True
        runs, size = runs[:-size], size * 8
        yield batch


def _nothing_settled(part: Part) -> Found:
    return np.full(part.segment.runs.size, _UNSETTLED, np.int16)


def _unsettled(selection: Selection, found: Sequence[Found]) -> Flags:
    return selection.chosen & reduce(np.logical_or, (row == _UNSETTLED for row in found), np.False_)


def _scan(masks: Masks, chosen: Flags, programs: Sequence[Program], most: int) -> Found:
    """A row for each program."""
    found = np.full((len(programs), len(chosen)), _UNSETTLED, np.int16)
    with suppress(DeadlineError):
        for batch in _batches(chosen, programs):
            for program, row in zip(programs, found, strict=True):
                runs, counts, verdicts, _ = match(program, masks, batch, most=most)
                row[batch] = 0
                row[runs] = counts
                row[runs[(counts == 0) & (verdicts == INEXACT)]] = _MAYBE_HIDDEN
                row[runs[verdicts == UNDECIDED]] = _UNSETTLED
    return found


def _hits(masks: Masks, selection: Selection, program: Program, keep: int, mask_secrets: bool) -> dict[int, Hit]:
    tally = match(program, masks, selection.chosen, most=MOST_OCCURRENCES + 1, keep=keep)
    return dict(describe(selection, tally, MOST_OCCURRENCES, keep > 1, masks=mask_secrets))


def narrowed_to(run: str, view: View, scope: Scope) -> tuple[View, Scope]:
    """One run, whenever it took place. If there is none with that id, the view is empty."""
    if scope.after is not None:
        raise UsageError("a cursor pages through many runs, so it does not go with run")
    return view.of_run(run, scope.tenant) or View([], view.prices), Scope(outcome=scope.outcome, keeps_untimed=True)


class Survey:
    """If the deadline passes, the survey keeps the runs that are newer than every run it did not settle.

    `standing` names queries that will be asked again, as detectors are. A segment never changes, so it keeps what
    they found in each run, in two bytes, and a later survey matches only the runs that are new to it.
    """

    def __init__(
        self,
        view: View,
        scope: Scope,
        programs: Sequence[Program],
        most: int,
        deadline: Deadline,
        standing: Sequence[str] = (),
    ) -> None:
        self.view, self.scope, self.programs, self._deadline = view, scope, programs, deadline

        def survey(part: Part) -> tuple[Selection, Masks, list[Found], Rows]:
            segment, fresh = part.segment, partial(_nothing_settled, part)
            selection, masks = scope.select(part, view.now_ns), Masks(Values(segment, view.prices, deadline))
            found = [segment.runs.keep(("found", name, most, view.prices.key), fresh) for name in standing]
            found = found or [fresh() for _ in programs]
            if due := [at for at, row in enumerate(found) if _unsettled(selection, [row]).any()]:
                runs, asked = _unsettled(selection, found), [programs[at] for at in due]
                for at, row in zip(due, segment.near(_scan, masks, runs, asked, most), strict=True):
                    np.copyto(found[at], row, where=(row != _UNSETTLED) & (found[at] == _UNSETTLED))
            if len(programs) > 1:  # the masks of many queries are large, and few parts will have a run to describe
                masks = Masks(masks.values)
            return selection, masks, found, np.flatnonzero(_unsettled(selection, found))

        surveyed = in_threads(survey, view.parts[::-1], (part.segment for part in view.parts))[::-1]
        self.selections = [selection for selection, _, _, _ in surveyed]
        self._masks = [masks for _, masks, _, _ in surveyed]
        self._found = [found for _, _, found, _ in surveyed]
        self.scanned = [selection.chosen for selection in self.selections]
        self.stopped_at: Place | None = None
        for frontier in newest(self.selections, [unsettled for _, _, _, unsettled in surveyed], 1):
            self.stopped_at = frontier.place[0], frontier.place[1] + 1
            self.scanned = [selection.chosen & ~selection.before(self.stopped_at) for selection in self.selections]
        self._grace: Deadline | None = None

    def counts(self, query: int) -> list[Counts]:
        """For each part."""
        counts = []
        for found, scanned in zip(self._found, self.scanned, strict=True):
            runs = np.flatnonzero(scanned & (found[query] > 0))
            inexact = int(np.count_nonzero(scanned & (found[query] == _MAYBE_HIDDEN)))
            counts.append(Counts(runs, found[query][runs].astype(np.int64), inexact))
        return counts

    def outcomes(self, counts: Sequence[Counts]) -> Outcomes:
        """How the runs that matched ended."""
        return Outcomes.count(chosen.outcomes[part.runs] for chosen, part in zip(self.selections, counts, strict=True))

    def baseline(self) -> Outcomes:
        """How all the scanned runs ended."""
        return Outcomes.count(chosen.outcomes[kept] for chosen, kept in zip(self.selections, self.scanned, strict=True))

    def hits(self, query: int, ranked: Sequence[Ranked], keep: int = 1, *, mask_secrets: bool = False) -> list[Hit]:
        """Describe some matching runs, in order, up to the first for which no time is left."""
        if self._grace is None:
            self._grace = self._deadline if self._deadline.seconds_left * 1000 > _GRACE_MS else Deadline(_GRACE_MS)
        by_part: dict[int, list[int]] = defaultdict(list)
        for entry in ranked:
            by_part[entry.selection].append(entry.run)

        def in_part(number: int) -> dict[int, Hit]:
            selection, masks = self.selections[number], self._masks[number]
            masks.values.deadline = grace
            selection = selection._replace(chosen=np.zeros_like(selection.chosen))
            selection.chosen[by_part[number]] = True
            try:
                return masks.segment.near(_hits, masks, selection, self.programs[query], keep, mask_secrets)
            except DeadlineError:
                return {}

        grace, homes = self._grace, (self._masks[number].segment for number in by_part)
        described = dict(zip(by_part, in_threads(in_part, list(by_part), homes), strict=True))
        hits = [described[entry.selection].get(entry.run) for entry in ranked]
        return hits[: hits.index(None)] if None in hits else hits  # type: ignore[return-value]

    def coverage(self, stopped: str | None, place: Place | None, inexact: int) -> Coverage:
        """`place` is where the next page begins, if that is before the place at which the deadline passed."""
        if place is None and self.stopped_at is not None:
            stopped, place = "deadline", self.stopped_at
        return Coverage(
            since_ns=self.scope.since_ns,
            until_ns=self.scope.until_ns,
            runs_in_window=sum(int(np.count_nonzero(selection.chosen)) for selection in self.selections),
            runs_scanned=sum(int(np.count_nonzero(scanned)) for scanned in self.scanned),
            runs_outside_window=sum(selection.outside_window for selection in self.selections),
            spans_skipped=sum(selection.spans_skipped for selection in self.selections),
            stopped="deadline" if self.stopped_at else stopped,
            truncated=place is not None or inexact > 0,
            next_cursor=place and self.scope.cursor(self.view, place),
        )
