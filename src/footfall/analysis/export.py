"""Writing runs out, as span JSON Lines or as a Parquet table of steps."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from copy import copy
from pathlib import Path
from typing import IO, Any, Literal, cast, get_args

import msgspec
import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

from footfall.analysis import export_steps
from footfall.analysis.options import check_choice
from footfall.analysis.scope import Scope
from footfall.analysis.view import View
from footfall.errors import InputError, UsageError
from footfall.formats.native import as_sent
from footfall.model import payload
from footfall.model.bits import Rows
from footfall.model.codec import encode
from footfall.model.facts import SPAN_FIELDS, Facts
from footfall.model.offsets import stretches
from footfall.model.segment import Part, Segment
from footfall.model.span import Span, UnusualSpan
from footfall.store import layout
from footfall.store.bundles import Bundle
from footfall.store.scanning import by_pack

Format = Literal["spans", "steps"]
Destination = str | os.PathLike[str] | IO[bytes]
_OWN = Facts.__struct_fields__[:SPAN_FIELDS]
_GROUP_ROWS = 8192


class Exported(msgspec.Struct):
    format: Format
    path: str | None  # None for a stream
    runs: int = 0
    rows: int = 0  # spans or steps


def _as_sent(span: Span) -> Any:
    if isinstance(span, UnusualSpan) and span.sent:
        sent = json.loads(span.sent)
        if span.tenant and not sent.get("$tenant"):  # its batch gave it the tenant
            span.sent = json.dumps(sent | {"$tenant": span.tenant}).encode()
        span.sent = span.sent.replace(b"\n", b" ").replace(b"\r", b" ")  # in JSON, these can only be spacing
    return as_sent(span)


def _spans(segment: Segment, runs: Rows) -> Iterator[Facts]:
    """Run after run. Of a pack, only the columns that are the span itself are read: a fifth of them."""
    if not isinstance(segment, Bundle):
        yield from (span for run in runs for span in segment.spans_of(np.array([run])))
        return
    (pack,) = segment.packs
    rows = stretches(pack.offsets[runs] + segment.runs.integers("revisions")[runs], pack.offsets[runs + 1])
    own = (pl.lit(None).alias(name) if name in payload.COLUMNS else name for name in _OWN)
    for row, fields in zip(rows.tolist(), pack.frame(layout.SPANS, *own)[rows].iter_rows(), strict=True):
        span = Facts(*fields)
        span.input, span.output, span.rest = pack.payload_at(row)
        yield span


def _write_spans(view: View, scope: Scope, file: IO[bytes], result: Exported) -> None:
    for segment, current in by_pack(view.parts):
        # Other answers pass over the runs that have no step, but their spans belong in a copy.
        everything = copy(segment)
        everything.has_steps = np.ones_like(current)
        runs = np.flatnonzero(scope.select(Part(everything, current), view.now_ns).chosen)
        result.runs += len(runs)
        for span in _spans(segment, runs) if len(runs) else ():
            file.write(encode(_as_sent(payload.restore(span))) + b"\n")
            result.rows += 1


def _write_steps(view: View, scope: Scope, file: IO[bytes], result: Exported, text: bool) -> None:
    failures: list[BaseException] = []

    def frames(*_: object) -> Iterator[pl.DataFrame]:
        try:
            for frame in export_steps.frames(view, scope, text=text):
                result.runs += int((frame["index"] == 0).sum())
                result.rows += frame.height
                yield frame
        except Exception as error:  # Polars would turn it into one of its own
            failures.append(error)

    table = register_io_source(frames, schema=export_steps.schema(text=text))
    try:
        table.sink_parquet(file, row_group_size=_GROUP_ROWS)
    except pl.exceptions.PolarsError as error:
        raise OSError(str(error)) from error
    if failures:
        raise failures[0]


def check_destination(path: Path, *, replace: bool) -> None:
    if os.path.exists(path) and not path.is_file():
        raise UsageError(f"{path} is not a file")
    if os.path.lexists(path) and not replace:
        raise UsageError(f"{path} exists already: name another file, or ask for it to be replaced (--force)")


@contextmanager
def _whole_file(path: Path, *, replace: bool) -> Iterator[IO[bytes]]:
    """A file that only its owner can read, and that gets its name once it is complete."""
    check_destination(path, replace=replace)
    real = path.resolve()
    try:
        descriptor, unfinished = tempfile.mkstemp(".part", ".footfall-", real.parent)
        try:
            with open(descriptor, "wb", 1 << 20) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            check_destination(path, replace=replace)
            os.replace(unfinished, real)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(unfinished)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror or error}", str(path)) from error


def export(view: View, scope: Scope, out: Destination, format: Format | None, *, text: bool, replace: bool) -> Exported:
    path = Path(out).expanduser() if isinstance(out, str | os.PathLike) else None
    format = format or ("steps" if path and path.suffix.lower() == ".parquet" else "spans")
    check_choice("format", format, get_args(Format))
    if format == "spans" and not text:
        raise UsageError("spans are exported whole: only the table of steps can go without text")
    result = Exported(format, None if path is None else str(path))
    with nullcontext(cast("IO[bytes]", out)) if path is None else _whole_file(path, replace=replace) as file:
        if format == "spans":
            _write_spans(view, scope, file, result)
        else:
            _write_steps(view, scope, file, result, text)
    return result
