"""`scan` and `scan_all`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Unpack

from footfall.analysis.scope import Filters, Scope
from footfall.config import Config, StrPath
from footfall.errors import InputError, UsageError
from footfall.formats import Audit
from footfall.formats.parallel import Progress
from footfall.history import History
from footfall.model.prices import Prices
from footfall.testing.scanning.files import scan_files
from footfall.testing.scanning.reports import ScanReport, Scans
from footfall.testing.scanning.scanner import Scanner
from footfall.testing.scanning.schema import AnySchema, Schema
from footfall.trace import Trace
from footfall.trace.spans import records_of


def scan(trace: Trace, schema: AnySchema = None, *, include_info: bool = False) -> ScanReport:
    """Look one trace over for loops, errors that it ended on, what the detectors know, and what the schema forbids.

    >>> scan(trace, {"destructive_tools": ["delete_user"], "guard_tools": ["confirm"]}).suggested_assertions()
    """
    if not isinstance(trace, Trace):
        raise UsageError(f"scan takes a Trace, not {type(trace).__name__}; scan_all takes paths or a store")
    return Scanner.of(schema, include_info, Config.read(), Prices()).of_traces([(None, *records_of(trace))])[0]


def scan_all(
    *sources: StrPath | History,
    schema: AnySchema = None,
    include_info: bool = False,
    config: StrPath | None = None,
    pricing: StrPath | None = None,
    progress: Progress | None = None,
    **filters: Unpack[Filters],
) -> Scans:
    """Scan every run in some files, folders or globs of any format, or in a store, which takes the usual filters.

    >>> [report.path for report in scan_all("tests/traces").reports if report.has_failures]

    Raises InputError if a file that was named cannot be read, or if the files hold no run.
    """
    named, scans = Schema.of(schema), Scans([])
    if paths := [source for source in sources if not isinstance(source, History)]:
        if not all(isinstance(path, str | os.PathLike) for path in paths):
            raise UsageError("scan_all takes paths or a store; scan takes one Trace")
        if any(value is not None for value in filters.values()):
            raise UsageError("filters go with a store, or with footfall.load(paths)")
        scanner = Scanner.of(named, include_info, Config.read(config), Prices.read(pricing))
        scans = scan_files(scanner, paths, progress)
        require_runs(scans, paths)
    for history in sources:
        if isinstance(history, History):
            scanner = Scanner.of(named, include_info, history.config, history.prices)
            scans.audit.merge(getattr(history, "audit", Audit()))
            with history.view() as view:
                scope = Scope.of(filters, view.now_ns)
                for part in view.parts:
                    scans.reports += scanner.of_segment(part.segment, scope.select(part, view.now_ns).chosen)
    return scans


def require_runs(scans: Scans, paths: Sequence[StrPath]) -> None:
    if not scans.reports:
        causes = [f"{path}: {cause}" for path, cause in scans.unread[:10]]
        raise InputError("\n  ".join(["no trace or log with a step was found", *causes]), os.fspath(paths[0]))
