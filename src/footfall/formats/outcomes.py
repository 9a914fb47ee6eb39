"""From an outside grader's rows to one span for each run that they grade."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from footfall.errors import InputError
from footfall.formats.audit import Audit, Note
from footfall.formats.content import verdict
from footfall.formats.outcomes_files import Row, read_rows
from footfall.formats.sources import Source
from footfall.model.facts import SEPARATOR
from footfall.model.identity import TRACE_PREFIX
from footfall.model.run_facts import OUTCOME_WORDS, OUTCOMES, RunFacts
from footfall.model.span import GRADE, SOURCE, UNTIMED, Span

Files = str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None

_WORDS = {
    **{word: OUTCOMES[code] for word, code in OUTCOME_WORDS.items()},
    **dict.fromkeys(("true", "yes", "y", "pass", "passed", "correct", "solved"), "success"),
    **dict.fromkeys(("false", "no", "n", "fail", "unresolved", "not resolved", "incorrect", "unsolved"), "failure"),
}
_INSTANCE = re.compile(r"(.+__.+)-[0-9]+")  # SWE-bench's task ids: owner__repository-number


class Gradable(NamedTuple):
    """What is needed of a run."""

    tenant: str
    run: str
    task: str | None
    trial: int | None
    agent: str
    source: str | None
    untimed: bool
    start: int
    trace_id: str

    @classmethod
    def of(cls, run: RunFacts, graded_in: str | None = None) -> Gradable:
        """`graded_in` is the trace of an earlier grade, which the new one must replace."""
        trace_id = graded_in or run.traces.partition(SEPARATOR)[0]
        return cls(run.tenant, run.run, run.task, run.trial, run.agent, run.source, run.untimed, run.start, trace_id)


class Outcomes:
    """The rows of some files. Those are read at once, so that a bad one is refused before any log is read."""

    def __init__(self, files: Files) -> None:
        given = [files] if isinstance(files, str | os.PathLike) else files or ()
        self._paths = [path for each in given for path in _expand(os.path.expanduser(each))]
        self._audit = Audit()
        self._rows = [row for path in self._paths for row in read_rows(path, self._audit)]

    def __bool__(self) -> bool:
        return bool(self._paths)

    def without_own(self, sources: Sequence[Source]) -> list[Source]:
        """A shell's `folder/*` names the report as well as the logs."""
        own = set(map(os.path.realpath, self._paths))
        return [source for source in sources if not own or os.path.realpath(source.path) not in own]

    def spans(self, runs: Sequence[Gradable], audit: Audit) -> dict[Gradable, Span]:
        """The grade of each run that has one. What could not be used is noted in `audit`."""
        faults: dict[str, Note] = {}

        def report(row: Row, fault: str, example: object) -> None:
            if fault in faults:
                faults[fault].count += 1
            else:
                faults[fault] = Note(row.path, row.line, f"{fault}: {str(example)[:80]!r}")

        index = _Index(runs)
        grades: dict[Gradable, str | None] = {}  # None: named, but with nothing that can be used
        disputed = set()
        for row in self._rows:
            name, outcome, found = row.run or row.task, _outcome(row.value), index.find(row)
            if name is None:
                report(row, "a row that names no run or task, with the outcome", row.value or "")
            elif outcome is None and row.value in (None, ""):
                report(row, "a row without an outcome", name)
            elif outcome is None:
                report(row, "an outcome that is neither a known word nor a reward from 0 to 1", row.value)
            elif not found:
                report(row, "an outcome that matches no run", name)
            elif len(found) > 1:
                report(row, "an outcome that fits several runs was left out (add the trial, or read one attempt)", name)
            elif outcome != "unknown" and (grades.get(found[0]) or outcome) != outcome:
                disputed.add(found[0])
                report(row, "conflicting outcomes were left out", name)
            elif outcome != "unknown":
                grades[found[0]] = outcome
            for run in found:
                grades.setdefault(run, None)
        for row, found, is_covered in self._unlisted(index):
            if found[0] in grades:
                continue
            if is_covered and len(found) == 1:
                grades[found[0]] = "failure"
                report(row, "a task that the report does not list as resolved counts as failed", found[0].task)
            else:
                why = "it has several runs" if is_covered else "the report has no task of its repository"
                report(row, f"a task stays ungraded, as {why}", found[0].task)
        audit.notes += [*self._audit.notes, *faults.values()]
        return {run: grade_span(run, outcome) for run, outcome in grades.items() if outcome and run not in disputed}

    def _unlisted(self, index: _Index) -> Iterator[tuple[Row, list[Gradable], bool]]:
        """The tasks that a report may fail by omission, each with whether the report has others of its repository."""
        named = {(row.task or "").casefold() for row in self._rows}
        covered = {_repository(row.task): row for row in self._rows if row.implies_failures}
        for task, runs in index.tasks.items() if covered else ():
            if task not in named and (repository := _repository(task)):
                yield covered.get(repository) or next(iter(covered.values())), runs, repository in covered


class _Index:
    """Spreadsheets change the case of ids, so it counts only where it tells runs apart."""

    def __init__(self, runs: Sequence[Gradable]) -> None:
        self._runs: dict[str, list[Gradable]] = defaultdict(list)
        self._trials: dict[tuple[str, float], list[Gradable]] = defaultdict(list)
        self.tasks: dict[str, list[Gradable]] = defaultdict(list)
        for run in runs:
            self._runs[run.run.removeprefix(TRACE_PREFIX).casefold()].append(run)
            if run.task is not None:
                self.tasks[run.task.casefold()].append(run)
                if run.trial is not None:
                    self._trials[run.task.casefold(), run.trial].append(run)

    def find(self, row: Row) -> list[Gradable]:
        """A row's only id may be of either kind. Where it has both, the run's decides."""
        name = row.run or row.task or ""
        key, has_trial = name.casefold(), row.trial is not None and bool(str(row.trial).strip())
        by_run = self._runs.get(key.removeprefix(TRACE_PREFIX), [])
        if not has_trial:
            by_task = self.tasks.get(key, [])
        else:
            by_task = [] if (trial := _number(row.trial)) is None else self._trials.get((key, trial), [])
        found = by_run if row.run and (row.task or by_run) else by_task or by_run
        return [run for run in found if name in (run.run, run.task)] or found


def _expand(path: str) -> list[str]:
    """SWE-bench's harness writes a report for each task, in a tree of folders."""
    if not os.path.isdir(path):
        return [path]
    if not (reports := sorted(map(str, Path(path).rglob("report.json")))):
        raise InputError("no report.json in this folder", path)
    return reports


def _repository(task: str | None) -> str | None:
    found = _INSTANCE.fullmatch((task or "").casefold())
    return found[1] if found else None


def _number(value: Any) -> float | None:
    try:
        return float(str(value).replace(",", "."))  # no reward or trial has thousands
    except ValueError:
        return None


def _outcome(value: Any) -> str | None:
    word = str(value).strip().lower()
    if word in _WORDS or word == "unknown":
        return _WORDS.get(word, word)
    reward = _number(word)
    return verdict(reward) if reward is not None and 0 <= reward <= 1 else None


def grade_span(run: Gradable, outcome: str) -> Span:
    """It lies at the run's start and repeats what the first span decides, so only the outcome changes."""
    attributes: dict[str, Any] = {GRADE: outcome}
    if not run.run.startswith(TRACE_PREFIX):  # or else it follows its trace, should a late span name the session
        attributes["session.id"] = run.run
    if run.source:
        attributes[SOURCE] = run.source
    if run.untimed:
        attributes[UNTIMED] = True
    span_id = "ffffffff" + sha256(run.run.encode()).hexdigest()[:8]  # last among the spans that start with it
    return Span(
        run.trace_id, span_id, "grade", run.agent, run.start, run.start, None, "", attributes, tenant=run.tenant
    )
