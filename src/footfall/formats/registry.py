"""The table of formats, and the choice of one by a file's content."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from json import JSONDecodeError
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from footfall.errors import InputError
from footfall.formats import langfuse, message_lists, mini_swe_agent, native, otel_spans, trajex
from footfall.formats.atif import reader as atif
from footfall.formats.audit import Audit
from footfall.formats.claude_code import reader as claude_code
from footfall.formats.codex import reader as codex
from footfall.formats.files import LogFile, cut_up, open_log, outline
from footfall.formats.gemini_cli import reader as gemini_cli
from footfall.formats.inspect_ai import reader as inspect_ai
from footfall.formats.naming import Unsettled
from footfall.formats.openhands import reader as openhands
from footfall.formats.otlp import reader as otlp
from footfall.formats.outcomes_files import holds_outcomes
from footfall.formats.sources import Source
from footfall.formats.swe_agent import reader as swe_agent
from footfall.formats.tau import first as tau_bench
from footfall.formats.tau import second as tau2_bench
from footfall.model import codec
from footfall.model.span import Span


class Format(NamedTuple):
    title: str
    recognises: Callable[[Any], bool]  # given one record (a line, or a whole document) as a plain value
    read: Callable[[LogFile, Sequence[str]], Iterator[Span]]  # given the file and its companions' paths
    by_record: bool = False  # each record stands alone, so the lines of one file can be shared out


FORMATS = (
    Format("Claude Code logs", claude_code.recognises, claude_code.read),
    Format("Codex logs", codex.recognises, codex.read),
    Format("Gemini CLI sessions", gemini_cli.recognises, gemini_cli.read),
    Format("ATIF trajectories", atif.recognises, atif.read),
    Format("tau-bench results", tau_bench.recognises, tau_bench.read),
    Format("tau2-bench results", tau2_bench.recognises, tau2_bench.read),
    Format("Trajex traces", trajex.recognises, trajex.read),
    Format("SWE-agent trajectories", swe_agent.recognises, swe_agent.read),
    Format("mini-swe-agent trajectories", mini_swe_agent.recognises, mini_swe_agent.read),
    Format("OpenHands events", openhands.recognises, openhands.read),
    Format("Inspect logs", inspect_ai.recognises, inspect_ai.read),
    Format("Langfuse traces", langfuse.recognises, langfuse.read, by_record=True),
    Format("OTLP JSON", otlp.recognises, otlp.read, by_record=True),
    Format("flat OpenTelemetry spans", otel_spans.recognises, otel_spans.read, by_record=True),
    Format("native spans", native.recognises, native.read, by_record=True),
    Format("message lists", message_lists.recognises, message_lists.read),  # last: many formats hold such a list
)

_BY_TITLE = {each.title: each for each in FORMATS}

# What the agents keep beside their logs. The folders hold copies of users' files and of tool output,
# which may well look like logs.
_NOT_LOGS = frozenset({"history.jsonl", "session_index.jsonl", "journal.jsonl", "auth.json", ".credentials.json"})
_NOT_LOGS |= {"all_preds.jsonl", "preds.jsonl", "output.swebench.jsonl"}  # patches, for SWE-bench to grade
_NOT_LOG_FOLDERS = ("tool-results", "paste-cache", "event_cache")


def read(source: Source, audit: Audit, unsettled: dict[str, Unsettled] | None = None) -> Iterator[Span]:
    """The spans of one source, in no particular order. Raises InputError if it is unreadable or of no known format.

    `unsettled` is filled as `LogFile.unsettled`.
    """
    path = Path(source.path)
    if _is_ignored(source):
        audit.passed_over += 1
        return
    # A name never decides the format, only whether it is worth a complaint that a file in a folder has none.
    promises_log = source.named or not {".jsonl", ".ndjson"}.isdisjoint(path.suffixes)
    with open_log(source.path, audit, source.excerpt) as log:
        if unsettled is not None:
            log.unsettled = unsettled
        try:
            found = _BY_TITLE[source.excerpt.format] if source.excerpt else detect(log)
        except InputError:
            if promises_log or ".json" in path.suffixes:
                raise
            found = None
        if found is not None:
            for span in found.read(log, source.companions):
                audit.spans += 1
                yield span
        elif promises_log and holds_outcomes(log):
            if source.named:
                raise InputError(
                    "these are outcomes, not a log: name the logs, and give this with --outcomes", log.path
                )
            audit.passed_over += 1
        elif source.named or (promises_log and source.size):
            raise InputError(_why_unrecognised(log), source.path, log.first_line)
        else:
            audit.passed_over += 1


def detect(log: LogFile) -> Format | None:
    return next((each for record in log.head(outline) for each in FORMATS if each.recognises(record)), None)


def excerpts(source: Source, size: int) -> list[Source]:
    """A file in parts of about this size that can be read apart, if it can be."""
    with suppress(InputError), open_log(source.path, Audit()) as log:  # reading it reports the fault
        if not _is_ignored(source) and (found := detect(log)) and found.by_record and log.is_lines:
            return [replace(source, excerpt=each) for each in cut_up(source.path, found.title, size)]
    return []


def _is_ignored(source: Source) -> bool:
    path = Path(source.path)
    return not source.named and (path.name in _NOT_LOGS or path.parent.name in _NOT_LOG_FOLDERS)


def _why_unrecognised(log: LogFile) -> str:
    if log.zipped:
        return "a zip archive that is no Inspect log; unpack it first"
    if log.binary:
        return "not UTF-8 text (if it is UTF-16, save it as UTF-8)"
    if log.first_line is None:
        return "the file is empty"
    known = "footfall reads " + ", ".join(each.title for each in FORMATS)
    for record in log.head():
        if isinstance(record, dict):
            return f"unrecognised format: JSON with the keys {', '.join(islice(record, 6)) or '(none)'}; {known}"
        if isinstance(record, list):
            return f"unrecognised format: a JSON array; {known}"
    return f"unrecognised format: not valid JSON{_fault_in(log.opening())}; {known}"


def _fault_in(text: bytes) -> str:
    """Where to look in a document of one long line."""
    try:
        codec.decode(text)
    except ValueError as error:
        if isinstance(error, JSONDecodeError) and error.pos:
            return f" ({error.msg.removesuffix(' at')} at column {error.colno:,})"
    return ""
