"""A pytest file from a scan. Recorded text enters it only as string literals, and never a name or a comment."""

from __future__ import annotations

import ast
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from footfall.config import Config
from footfall.errors import InputError, UsageError
from footfall.formats import discover
from footfall.model.assembly import Run
from footfall.model.prices import Prices
from footfall.model.secrets import mask
from footfall.model.segment import Segment
from footfall.testing.scanning.reports import ScanFinding, ScanReport, suggestion
from footfall.testing.scanning.scanner import Scanner
from footfall.testing.scanning.schema import AnySchema, Schema
from footfall.trace import Trace
from footfall.trace.files import StrPath
from footfall.trace.runs import Reading, id_of
from footfall.trace.spans import records_of

_MOST_IN_SEQUENCE = 20
_ASSERTIONS = {"never", "never_before", "no_loop", "sequence", "tool_never_called"}
_HEAD = '''"""Written by `footfall init`. Review it, and make each fixture run your agent instead of reading a file."""

from pathlib import Path

import pytest

from footfall import {names}
{assertions}
HERE = Path(__file__).resolve().parent
SCHEMA = {schema!r}
'''


class _Candidate(NamedTuple):
    found: Trace | Run
    file: str
    place: int | None  # among the file's runs, if it holds several


def tests_for(path: StrPath, out: StrPath, schema: AnySchema = None, *, run: str | None = None) -> tuple[str, int]:
    """The code of a test file that will lie at `out`, and how many of its tests fail until the agent is fixed.

    Of several runs, those with a fault get tests, or else the first does.
    """
    named, sources = Schema.of(schema), discover([path])
    if any(source.piped for source in sources):
        raise UsageError("the tests read the trace when they run, so it has to be a file")
    reading = Reading(sources)
    candidates = _candidates(reading, path, run)
    found = map(_faults, _scanned([each.found for each in candidates], reading, named))
    chosen = [(each, faults) for each, faults in zip(candidates, found, strict=True) if faults] or [(candidates[0], [])]
    blocks, failing, used = [], 0, Counter[str]()
    for number, (candidate, faults) in enumerate(chosen, 1):
        fixture = "trace" if len(chosen) == 1 else f"trace_{number}"
        blocks.append(f"@pytest.fixture\ndef {fixture}():\n    return {_reading(candidate, out)}")
        bodies = {_body(finding, fixture): finding.check_name for finding in faults[::-1]}
        tests = [(f"no_{check}", body) for body, check in reversed(bodies.items())]
        outline = reading.trace(candidate.found, content=False)
        failing += len(bodies) or bool(outline.gaps())  # a scan of such a trace proves nothing
        for name, body in tests or _pinned(outline, fixture):
            used[name := re.sub(r"\W", "_", name, flags=re.ASCII)] += 1
            blocks.append(f"def test_{name}{f'_{used[name]}' * (used[name] > 1)}({fixture}):\n    {body}")
    code = "\n\n\n".join(blocks) + "\n"
    names = {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}
    own = sorted(names & {"Trace", "assert_trajectory", "read_traces", "scan"})
    imported = ", ".join(sorted(names & _ASSERTIONS))
    head = _HEAD.format(
        names=", ".join(own),
        assertions=f"from footfall.assertions import {imported}\n" * bool(imported),
        schema={key: list(tools) for key, tools in msgspec.to_builtins(named).items()},
    )
    return f"{head if 'SCHEMA' in names else head.rpartition('SCHEMA = ')[0]}\n\n{code}", failing


def _candidates(reading: Reading, path: StrPath, run: str | None) -> list[_Candidate]:
    """A trace file is read again by itself. Where there are logs, one run may lie in several of the files."""
    files: Mapping[str, Sequence[Trace | Run]] = {os.fspath(path): reading.found} if reading.logs else reading.files
    candidates = [
        _Candidate(found, file, place if len(several) > 1 else None)
        for file, several in files.items()
        for place, found in enumerate(several)
        if found.steps and run in (None, id_of(found))
    ]
    if not candidates:
        reason = "no run with a step was found" if run is None else f"no run has the id {run!r}"
        raise InputError(reason, os.fspath(path))
    return candidates


def _scanned(found: Sequence[Trace | Run], reading: Reading, schema: Schema) -> list[ScanReport]:
    """In the order of `found`, where traces come first. A log is scanned as it is, without being made a trace."""
    scanner = Scanner.of(schema, False, Config.read(), Prices())
    logs = Segment.of([each for each in found if isinstance(each, Run)], reading.rules)
    of_logs = scanner.of_segment(logs, logs.has_steps)
    for report in of_logs:  # what was found beside the steps, no test could find in the trace
        report.findings = [finding for finding in report.findings if finding.step_indices]
    return scanner.of_traces([(None, *records_of(each)) for each in found if isinstance(each, Trace)]) + of_logs


def _reading(candidate: _Candidate, out: StrPath) -> str:
    """Code that reads one run. An id that looks like a credential stays out of it, since the file gets committed."""
    file, run = _from(out, candidate.file), id_of(candidate.found)
    if candidate.place is None:
        return f"Trace.from_json(HERE / {file!r})"
    if mask(run) == run:
        return f"Trace.from_json(HERE / {file!r}, run={run!r})"
    return f"read_traces(HERE / {file!r})[{candidate.place}]"


def _faults(report: ScanReport) -> list[ScanFinding]:
    """Its failures, so that fixing those is enough; or else the warnings that an assertion can express."""
    return report.failures or [finding for finding in report.warnings if finding.suggested_assertion]


def _body(finding: ScanFinding, fixture: str) -> str:
    if finding.suggested_assertion:
        return f"assert_trajectory({fixture}, [{finding.suggested_assertion}])"
    return _scanning(fixture, f"[f.title for f in report.failures if f.check_name == {finding.check_name!r}]")


def _scanning(fixture: str, found: str) -> str:
    """A scan that finds nothing proves nothing of a trace that is empty or may lack steps."""
    return f"report = scan({fixture}, SCHEMA)\n    assert {found} == []\n    assert report.unknown == []"


def _pinned(trace: Trace, fixture: str) -> Iterator[tuple[str, str]]:
    """A clean run gets tests that keep it so."""
    yield "scan_passes", _scanning(fixture, "report.failures")
    if tools := [tool for tool in trace.unique_tools_called() if tool and mask(tool) == tool][:_MOST_IN_SEQUENCE]:
        order = suggestion(f"sequence({', '.join(['{}'] * len(tools))})", *tools)
        yield "tools_keep_their_order", f"assert_trajectory({fixture}, [{order}])"


def _from(out: StrPath, file: StrPath) -> str:
    target = Path(file).expanduser().resolve()
    with suppress(ValueError):  # on Windows, no relative path leads to another drive
        target = Path(os.path.relpath(target, Path(out).expanduser().resolve().parent))
    return target.as_posix()
