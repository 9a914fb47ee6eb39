"""Retention, re-derivation, and what compaction costs."""

import os
import signal
import zlib
from time import time_ns

import msgspec
import polars as pl
import pytest
from spans import EPOCH_NS, SECOND, bash, llm, run, sample_sessions, tool
from store.harness import add_packs, assert_holds, contents, eventually, on_disk, run_ids, spans_in, strays

import footfall
from footfall.errors import StoreError
from footfall.model import derivation
from footfall.model.span import SOURCE, UNTIMED
from footfall.store import catalog, layout, snapshots, store, workers, writing
from footfall.store.catalog import Change
from footfall.store.writing import Writer

pytestmark = pytest.mark.contract

DAY = 86_400


def days_ago(days):
    return (time_ns() - EPOCH_NS) // SECOND - days * DAY


def untimed(name):
    return run(name, llm(attributes={SOURCE: "log", UNTIMED: True}, start_time_ns=1, end_time_ns=2))


def expire(history, days):
    assert history.store.as_indexer(lambda indexer: indexer.expire(time_ns() - days * DAY * SECOND))


@pytest.fixture
def in_one_process(monkeypatch):
    monkeypatch.setattr(workers.Processes, "start", lambda self: None)


def test_nothing_expires_unless_asked(history, in_one_process):
    with history.serving():
        for name in ("ancient", "second"):  # by the second, the keeper has been through all of its chores
            history.add(run(name, llm(), at=days_ago(3650)))
            eventually(lambda: not history.status().journal_spans)
    assert run_ids(history) == ["ancient", "second"]


def test_serving_drops_the_runs_that_ended_too_long_ago(history, folder, in_one_process):
    old = run("Jw83Kd0Qz", llm(), bash("ls"), at=days_ago(9))
    going_on = run("going-on", llm(), bash("ls", at=8 * DAY), at=days_ago(9))
    others = run("recent", llm(), at=days_ago(1)) + untimed("untimed")
    add_packs(history, [old[0], going_on[0], *others], [old[1]], [going_on[1]])
    assert on_disk(folder, "Jw83Kd0Qz")
    with history.serving(ttl_ns=7 * DAY * SECOND):
        eventually(lambda: "Jw83Kd0Qz" not in run_ids(history))
    assert_holds(history, going_on + others)
    history.close()
    assert on_disk(folder, "Jw83Kd0Qz") == {}


@pytest.mark.embedded
def test_an_untimed_run_counts_from_its_receipt(history, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(catalog, "time_ns", lambda: time_ns() - 9 * DAY * SECOND)
        history.add(untimed("early"))
    history.add(untimed("late"))
    expire(history, 7)
    assert run_ids(history) == ["late"]


@pytest.mark.embedded
@pytest.mark.parametrize("place", ["journal", "piece", "joined"])
def test_a_run_that_goes_on_keeps_its_old_spans(history, place):
    spans = run("r", llm(), bash("ls", at=8 * DAY), at=days_ago(9))
    add_packs(history, spans[:1] + run("old", llm(), llm(), at=days_ago(9)))
    history.add(spans[1:])
    if place != "journal":
        history.store.flush()
    if place == "joined":
        history.store.as_indexer(lambda indexer: indexer.join(2**63 - 1))
    expire(history, 7)
    assert_holds(history, spans)


def test_new_tool_rules_apply_to_what_is_stored(folder, tmp_path):
    (config := tmp_path / "rules.toml").write_text('[tools]\ntest_commands = ["./ci.sh"]\nedit_tools = ["jot"]')
    (empty := tmp_path / "empty.toml").write_text("[tools]")
    first, revised = (run("r", bash("./ci.sh", result), tool("jot", {"path": "a.md"})) for result in ("one", "two"))
    with footfall.open(folder) as history:
        add_packs(history, first[:1], first[1:])
        history.add(revised)
        assert history.search("test -> edit").runs_matched == 0
        footfall.open(folder, config=config).close()
        assert not history.status().ready
        assert history.search("test -> edit").runs_matched == 1
        assert history.status().ready
    with footfall.open(folder) as history:
        assert_holds(history, first + revised, config=config)
    with footfall.open(folder, config=empty) as history:
        assert_holds(history, first + revised)
    assert strays(folder) == set()


def test_a_raised_derivation_rebuilds_the_packs(history, monkeypatch):
    def received():
        with history.view() as view:
            return sorted(time for part in view.parts for time in part.segment.runs.integers("received").tolist())

    with monkeypatch.context() as patch:
        patch.setattr(derivation, "tool_facts", lambda *_: 1 / 0)
        add_packs(history, sample_sessions())
    before = received()
    assert history.search("tool").runs_matched == 0
    monkeypatch.setattr(layout, "DERIVATION", layout.DERIVATION + 1)
    assert_holds(history, sample_sessions())
    assert (received(), history.status().unreadable_spans) == (before, 0)


@pytest.mark.embedded
def test_a_pack_without_newer_columns_is_rebuilt(history, folder, monkeypatch):
    add_packs(history, sample_sessions())
    (entry,) = history.store.state().entries
    files = dict(entry.files)
    for suffix, columns in ((layout.SPANS, ["edit", "digest", "kind"]), (layout.RUNS, ["tool_errors", "traces"])):
        path = folder / "packs" / (entry.name + suffix)
        metadata = {key: value for key, value in pl.read_parquet_metadata(path).items() if key == layout.BLOCKS_KEY}
        pl.read_parquet(path.read_bytes()).drop(columns).write_parquet(path, metadata=metadata)
        files[suffix] = path.stat().st_size, zlib.crc32(path.read_bytes())
    older = Change(put=[msgspec.structs.replace(entry, files=files)])
    history.store.catalog.commit(history.store.catalog.new_epoch(), older)
    monkeypatch.setattr(layout, "DERIVATION", layout.DERIVATION + 1)
    assert_holds(history, sample_sessions())


def test_packs_of_a_newer_derivation_are_refused(history, folder, monkeypatch):
    add_packs(history, run("r", llm()))
    monkeypatch.setattr(layout, "DERIVATION", layout.DERIVATION - 1)
    with pytest.raises(StoreError, match="newer footfall"):
        footfall.open(folder)


@pytest.mark.embedded
def test_a_span_that_cannot_be_derived_is_kept_and_counted(history, monkeypatch):
    judge = derivation.tool_facts
    monkeypatch.setattr(derivation, "tool_facts", lambda name, *rest: 1 / 0 if name == "odd" else judge(name, *rest))
    spans = run("r", llm(), tool("odd", {"key": "value"}, "result"), bash("ls"))
    add_packs(history, spans[:2], spans[2:])
    history.store.compact(thoroughly=True)
    status = history.status()
    assert (status.ready, status.journal_spans, status.spans, status.unreadable_spans) == (True, 0, 3, 1)
    assert (history.search("step").spans_skipped, len(history.tape("r").steps)) == (1, 2)
    assert spans_in(history)[1]["attributes"] == spans[1]["attributes"]


@pytest.mark.embedded
@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_indexing_goes_on_after_a_worker_is_killed(history):
    history.store.workers.start()
    with pytest.raises(Exception, match="terminated"):
        history.store.workers.submit(signal.raise_signal, signal.SIGKILL).result()
    history.add(sample_sessions())
    with pytest.raises(StoreError, match="a worker process ended"):
        history.store.flush()
    history.store.flush()
    assert_holds(history, sample_sessions())


@pytest.mark.embedded
def test_a_growing_run_is_rewritten_only_a_few_times(history, monkeypatch):
    """The clock stands still, as it all but does while spans keep coming."""
    for module in (catalog, store):
        monkeypatch.setattr(module, "time_ns", lambda: EPOCH_NS)
    rows, write = [], Writer.write

    def counted(*arguments):
        entries = write(*arguments)
        rows.extend(entry.spans for entry in entries)
        return entries

    monkeypatch.setattr(Writer, "write", counted)
    spans, written = run("r", *[bash("ls")] * 160), {}
    for count, span in enumerate(spans, 1):
        add_packs(history, [span])
        history.store.compact()
        written[count] = sum(rows)
        assert history.status().segments <= 16
    assert written[160] <= 8 * 160  # rewriting the run each time would come to 80 times its size
    assert written[160] <= 6 * written[40]
    assert contents(history) == contents(footfall.load(spans=spans))


@pytest.mark.embedded
def test_a_reader_has_a_large_resend_joined_rather_than_hold_every_copy(history, monkeypatch):
    monkeypatch.setattr(snapshots, "_MOST_IN_PIECES", 10)
    spans = [each for n in range(4) for each in run(f"r{n}", llm())]
    add_packs(history, spans, spans, spans)
    with history.store.snapshot():
        assert history.status().spans == len(spans)
    assert_holds(history, spans)


def test_a_result_that_the_conversation_repeats_is_stored_about_once(history):
    results, steps = [os.urandom(5000).hex() for _ in range(20)], []
    for number, result in enumerate(results, 1):
        said = [{"role": "tool", "content": each} for each in results[:number]]
        steps += bash("cat", result), llm(attributes={"gen_ai.input.messages": said})
    add_packs(history, spans := run("r", *steps))
    assert history.store.state().entries[0].files[layout.PAYLOADS][0] < 1.3 * 20 * 5000
    assert_holds(history, spans)


@pytest.mark.embedded
def test_merging_and_erasing_compress_only_the_blocks_that_change(history, monkeypatch):
    runs = [run(f"r{number}", bash("cat", os.urandom(600_000).hex() * 2)) for number in range(4)]
    add_packs(history, runs[0] + runs[1], runs[2] + runs[3])
    monkeypatch.setattr(writing, "compressed", None)
    history.store.compact(thoroughly=True)
    history.erase(run="r1")
    assert (history.status().segments, history.verify().ok) == (1, True)
    assert_holds(history, runs[0] + runs[2] + runs[3])
