"""Reading many files at once, in worker processes where that repays starting them."""

from __future__ import annotations

import gc
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import closing
from itertools import islice
from typing import Any

import msgspec

from footfall.errors import InputError
from footfall.formats import Audit, Source, read
from footfall.machine import cores, work_for
from footfall.model.derivation import derive_all
from footfall.model.facts import Facts
from footfall.model.span import Span
from footfall.model.tools import ToolRules

Progress = Callable[[int, int], None]  # bytes read, and bytes in all

WORTH_WORKERS = 24 << 20
_TASK_BYTES = 2 << 20  # small enough that the memory of one result is used again for the next
_Result = tuple[list[Facts], Audit]
_unpack = msgspec.msgpack.Decoder(_Result).decode


def _spans(source: Source, audit: Audit) -> Iterator[Span]:
    try:
        yield from read(source, audit)
    except InputError as error:
        if source.named or source.excerpt:
            raise
        audit.note(error.path or source.path, error.line, error.reason)


def _note_if_idle(source: Source, facts: list[Facts], audit: Audit) -> None:
    if source.named and not any(span.span_kind for span in facts):
        audit.note(source.path, None, "the file holds no step")


def _facts(sources: Sequence[Source], rules: ToolRules) -> _Result:
    facts: list[Facts] = []
    audit = Audit()
    for source in sources:
        facts += (own := derive_all(_spans(source, audit), rules))
        if source.excerpt is None:
            _note_if_idle(source, own, audit)
    return facts, audit


def _packed_facts(sources: Sequence[Source], rules: ToolRules) -> bytes:
    """Nothing, for an excerpt that cannot be read."""
    try:
        return msgspec.msgpack.encode(_facts(sources, rules))
    except InputError:
        if sources[0].excerpt is None:
            raise
        return b""


def tasks_of(sources: Sequence[Source], *, scale: int = 1) -> Iterator[list[Source]]:
    task: list[Source] = []
    size = 0
    for source in sources:
        task.append(source)
        size += source.size
        if size >= scale * _TASK_BYTES:
            yield task
            task, size = [], 0
    if task:
        yield task


def _prepare(parent: int) -> None:
    work_for(parent)
    gc.set_threshold(200_000)  # reading makes many objects and next to no garbage


def in_order[T](
    submit: Callable[..., Future[Any]], workers: int, work: Callable[..., T], tasks: Iterable[Any], *arguments: Any
) -> Generator[T]:
    """`work(task, *arguments)` for each task, with few results waiting at any time."""
    running: deque[Future[T]] = deque()
    for task in tasks:
        running.append(submit(work, task, *arguments))
        if len(running) > 3 * workers:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def in_workers[T](work: Callable[..., T], tasks: Iterable[Any], count: int, *arguments: Any) -> Generator[T]:
    """As `in_order`, in up to `count` processes of their own."""
    from loky import ProcessPoolExecutor  # forking a process that has started Polars hangs

    workers, left = min(cores(), count), 0
    pool = ProcessPoolExecutor(workers, initializer=_prepare, initargs=(os.getpid(),))

    def submit(*task: Any) -> Any:
        nonlocal left
        left += 1
        return pool.submit(*task)

    try:
        for result in in_order(submit, workers, work, tasks, *arguments):
            left -= 1
            yield result
    except BrokenExecutor as error:
        raise InputError("a worker process ended while it was reading, perhaps for want of memory") from error
    finally:
        pool.shutdown(wait=not left, kill_workers=bool(left))


def _shares(sources: Sequence[Source]) -> Iterator[tuple[list[Source], list[list[Source]]]]:
    """Some sources at a time, with their tasks: one for them all, or for a large file one for each excerpt."""
    from footfall.formats.registry import excerpts

    for task in tasks_of(sources):
        if task[-1].size < 4 * _TASK_BYTES or not (parts := excerpts(task[-1], _TASK_BYTES)):
            yield task, [task]
            continue
        if task[:-1]:
            yield task[:-1], [task[:-1]]
        yield task[-1:], [[part] for part in parts]


def _joined(source: Source, results: Iterable[bytes], rules: ToolRules) -> _Result:
    facts, audit, is_whole = [], Audit(), True
    for packed in results:
        if is_whole := is_whole and bool(packed):
            some, account = _unpack(packed)
            facts += some
            audit.continue_with(account)
    if not is_whole:  # whether the fault ends the reading depends on the rest of the file
        return _facts([source], rules)
    _note_if_idle(source, facts, audit)
    return facts, audit


def _results(sources: Sequence[Source], rules: ToolRules) -> Iterator[tuple[list[Source], _Result]]:
    is_large = sum(source.size for source in sources) >= WORTH_WORKERS
    shares = list(_shares(sources)) if is_large and cores() > 1 and not any(each.piped for each in sources) else []
    if len(tasks := [task for _, own in shares for task in own]) < 2:
        yield from ((task, _facts(task, rules)) for task in tasks_of(sources))
        return
    with closing(in_workers(_packed_facts, tasks, len(tasks), rules)) as results:
        for some, own in shares:
            yield some, _unpack(next(results)) if own == [some] else _joined(some[0], islice(results, len(own)), rules)


def read_facts(sources: Sequence[Source], rules: ToolRules, audit: Audit, progress: Progress | None) -> list[Facts]:
    """The facts of every span, in the order of the files. A file that the user named must be readable."""
    facts, done, total = [], 0, sum(source.size for source in sources)
    for task, (some, account) in _results(sources, rules):
        facts += some
        audit.merge(account)
        done += sum(source.size for source in task)
        if progress:
            progress(done, total)
    return facts
