"""Following files as they are written."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event
from time import time_ns

import pytest
from formats.logs import SESSION, Claude
from spans import EPOCH_NS, SECOND, llm, run, sample_sessions, write
from store.harness import eventually, run_ids, spans_in

import footfall
from footfall.store import watching


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(watching, "TICK_MS", 20)
    monkeypatch.setattr(watching, "POLL_SECONDS", 0.02)
    monkeypatch.setattr(watching, "_RESCAN_SECONDS", 1e6)  # so that a missed notice shows


@contextmanager
def watch(history, *paths, **options):
    """Yields the accounts so far, and a way to wait for a condition."""
    stop, reports = Event(), []
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(history.watch, *paths, stop=stop, each_time=reports.append, **options)

        def until(condition):
            eventually(lambda: (running.done() and running.result()) or condition())

        try:
            until(lambda: reports)
            yield reports, until
        finally:
            stop.set()
        assert running.result().spans_added == sum(report.spans_added for report in reports)


def has(history, path):
    expected = spans_in(footfall.load(path))
    return lambda: spans_in(history) == expected


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def test_a_folder_that_appears_with_a_session_that_grows_and_spawns(history, tmp_path):
    logs = tmp_path / "not" / "yet"
    with watch(history, logs) as (reports, until):
        log = Claude().user("Go").call("task", "Task", {"prompt": "Look"})
        log.save(logs / "shop")
        until(has(history, logs))
        child = Claude("child", 2, isSidechain=True, agentId="a1").user("Look").say("Here")
        child.save(logs / "shop" / SESSION / "subagents", "agent-a1.jsonl")
        until(has(history, logs))
        log.result("task").say("Done").save(logs / "shop")
        until(has(history, logs))
        shutil.rmtree(logs)
        logs.mkdir()
        write(logs / "new.jsonl", run("new", llm()))
        until(lambda: run_ids(history) == [SESSION, "new"])
    assert [note for report in reports for note in report.notes] == []


@pytest.mark.parametrize("given", ["", "*.jsonl"])
def test_half_written_lines_are_awaited_and_a_broken_one_is_reported_once(history, tmp_path, given):
    (logs := tmp_path / "logs").mkdir()
    one, two, three = write(tmp_path / "whole", run("r", llm(), llm(), llm())).read_bytes().splitlines(keepends=True)
    pieces = [(one[:1], 0), (one[1:30], 0), (one[30:] + two[:40], 1), (two[40:] + b"junk\n", 2), (three, 3)]
    with watch(history, logs / given) as (reports, until):
        for number, (piece, count) in enumerate(pieces):
            append(logs / "a.jsonl", piece)
            write(logs / f"mark{number}.jsonl", run(f"mark{number}", llm()))  # shows that the folder was looked at
            until(lambda: len(spans_in(history)) == number + 1 + count)  # noqa: B023
    assert [(note.line, note.cause) for report in reports for note in report.notes] == [(3, "not valid JSON")]
    assert sum(report.skipped for report in reports) == 1


def test_a_file_that_is_named_before_it_exists(history, tmp_path):
    with watch(history, tmp_path / "a.jsonl") as (_, until):
        for count in (3, 9):
            until(has(history, write(tmp_path / "a.jsonl", sample_sessions()[:count])))


def test_a_file_that_is_slow_to_read_rests_without_holding_up_the_others(history, tmp_path, monkeypatch):
    def slow(reading):
        reading.seconds += 1e6 * reading.source.path.endswith("slow.jsonl")
        return settled(reading)

    settled = watching._settled
    monkeypatch.setattr(watching, "_settled", slow)
    write(tmp_path / "slow.jsonl", run("one", llm()))
    with watch(history, tmp_path) as (_, until):
        write(tmp_path / "slow.jsonl", run("one", llm()) + run("two", llm()))
        write(tmp_path / "z.jsonl", run("other", llm()))
        until(lambda: "other" in run_ids(history))
    assert run_ids(history) == ["one", "other"]


def test_it_polls_when_the_system_gives_no_notices(history, tmp_path, monkeypatch):
    def exhausted(*folders, **options):
        yield set()
        raise OSError("OS file watch limit reached")

    monkeypatch.setattr("watchfiles.watch", exhausted)
    with watch(history, tmp_path) as (_, until):
        until(has(history, write(tmp_path / "a.jsonl", run("r", llm()))))


def test_what_expired_or_was_erased_stays_out_as_the_file_grows(history, tmp_path):
    now = (time_ns() - EPOCH_NS) // SECOND - 60
    spans = run("old", llm()) + run("erased", llm(), at=now)
    path = write(tmp_path / "a.jsonl", spans)
    with watch(history, path, ttl_ns=3600 * SECOND) as (reports, until):
        assert (reports[0].runs_expired, run_ids(history)) == (1, ["erased"])
        history.erase(run="erased")
        write(path, spans + run("erased", llm(), llm(), at=now) + run("new", llm(), at=now))
        until(lambda: run_ids(history))
    assert run_ids(history) == ["new"]


def test_a_pipe_is_refused(history):
    with pytest.raises(footfall.UsageError, match="cannot be watched"):
        history.watch("-")


def test_a_conversation_without_ids_is_one_run_as_it_grows(history, tmp_path):
    path = tmp_path / "logs" / "chat.jsonl"
    path.parent.mkdir()
    path.write_bytes(b"")
    with watch(history, path.parent) as (_, until):
        for number in range(3):
            append(path, b'{"role": "user", "content": "More"}\n{"role": "assistant", "content": "%d"}\n' % number)
            until(has(history, path))
    assert len(run_ids(history)) == 1
