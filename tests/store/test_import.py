"""An import ends as a reading of the same files does, however often it is repeated, cut short or extended."""

import gzip
import json
import os
import subprocess
import sys
from pathlib import Path
from time import time_ns

import pytest
from formats import test_atif as atif
from formats import test_gemini_cli as gemini
from formats import test_tau as tau
from formats.documents import save
from formats.logs import CHILD, SESSION, THREAD, Claude, Codex
from spans import EPOCH_NS, SECOND, bash, llm, run, sample_sessions, tool, write
from store.harness import answers, assert_holds, contents, eventually, on_disk, run_ids, spans_in

import footfall
from footfall.formats import parallel
from footfall.store import importing, ledger, limits, parcels

pytestmark = pytest.mark.contract

EXAMPLES = Path(__file__).parents[2] / "examples" / "sessions"
NOW = (time_ns() - EPOCH_NS) // SECOND
DAY_NS = 86_400 * SECOND


@pytest.fixture
def logs(tmp_path):
    (tmp_path / "logs").mkdir()
    return tmp_path / "logs"


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(parcels, "BLOCK_SPANS", 4)


def imported(history, *paths, **options):
    report = history.import_files(*paths, **options)
    fates = ("added", "merged", "erased", "expired", "refused")
    assert sum(getattr(report, f"spans_{fate}") for fate in fates) == report.spans
    return report


def assert_same(history, *paths):
    loaded = footfall.load(*paths)
    assert spans_in(history) == spans_in(loaded)
    assert answers(history) == answers(loaded)


def test_a_second_import_reads_nothing_and_no_path_is_stored(history, folder):
    first, second = imported(history, EXAMPLES), imported(history, EXAMPLES)
    assert_same(history, EXAMPLES)
    totals = history.runs().totals
    assert (first.spans_added, first.model_calls) == (len(spans_in(history)), totals.model_calls)
    assert first.calls_unpriced == totals.model_calls - totals.calls_priced
    assert (second.files, second.files_unchanged, second.spans) == (0, first.files, 0)
    assert on_disk(folder, "support-desk.jsonl", "examples/sessions") == {}


@pytest.mark.embedded
def test_real_logs(history, corpus):
    paths = corpus / "claude-code", corpus / "codex", corpus / "otel-spans"
    report, loaded = imported(history, *paths), footfall.load(*paths)
    assert (report.files, report.spans_added, report.notes) == (
        loaded.audit.files,
        loaded.audit.spans,
        loaded.audit.notes,
    )
    assert spans_in(history) == spans_in(loaded)


def test_workers_keep_the_order_of_the_files(history, logs, monkeypatch):
    monkeypatch.setattr(importing, "WORTH_WORKERS", 0)
    monkeypatch.setattr(importing, "_STREAMED_BYTES", 5_000)
    monkeypatch.setattr(parallel, "_TASK_BYTES", 1)
    for number in range(12):
        write(logs / f"{number:02}.jsonl", run("r", llm(says=str(number) * (9_000 if number == 5 else 1))))
    assert imported(history, logs).spans_added == 12
    assert contents(history) == contents(footfall.load(logs))


def test_calls_whose_run_has_a_cost_are_not_unpriced(history, logs):
    spans = run("r", llm("no-such-model"), llm("no-such-model"))
    total = {"llm.cost_usd": 0.5, "footfall.source": "swe-agent", "session.id": "r", "traceloop.span.kind": "workflow"}
    spans.append(spans[0] | {"span_id": "total", "name": "total", "attributes": total})
    report = imported(history, write(logs / "a.jsonl", spans))
    assert (report.model_calls, report.calls_unpriced, history.runs().totals.calls_priced) == (2, 0, 2)


@pytest.mark.embedded
def test_a_copy_is_merged_and_unpriced_calls_are_counted(history, logs):
    spans = run("r", llm("gpt-4o", input=5, output=5), llm("no-such-model", input=5, output=5), llm("gpt-4o"))
    first = imported(history, write(logs / "a.jsonl", spans))
    assert (first.model_calls, first.calls_unpriced) == (3, 2)
    (logs / "b.jsonl.gz").write_bytes(gzip.compress((logs / "a.jsonl").read_bytes()))
    second = imported(history, logs)
    assert (second.files, second.files_unchanged, second.spans_added, second.spans_merged) == (1, 1, 0, 3)
    assert_holds(history, spans)


def test_a_growing_span_file_sends_only_its_end_even_when_that_undoes_a_revision(history, logs, small_blocks):
    first, second = (run("r", llm(says=word)) for word in ("one", "two"))
    spans = [*first, *sample_sessions(), *second, *first]
    sent = 0
    for count in (1, 4, 7, len(spans) - 1, len(spans)):
        report = imported(history, write(logs / "a.jsonl", spans[:count]))
        assert (report.spans_merged, report.spans_added) == (sent, count - sent)
        sent = count
    assert_holds(history, spans)


@pytest.mark.embedded
def test_a_span_file_that_is_rewritten_is_sent_again(history, logs, small_blocks):
    first, second = (run("r", llm(says=word)) for word in ("one", "two"))
    for spans in (first + second, first, sample_sessions() + second):
        imported(history, write(logs / "a.jsonl", spans))
        assert_same(history, logs)


@pytest.mark.embedded
@pytest.mark.parametrize("named", [True, False])
def test_a_session_is_read_again_when_any_of_its_files_changes(history, logs, named):
    log = Claude().user("Go").call("task", "Task", {"prompt": "Look"})
    path = log.save(logs) if named else log.save(logs).parent
    child, children = Claude("child", 2, isSidechain=True, agentId="a1").user("Look"), logs / SESSION / "subagents"
    changes = [
        lambda: None,
        lambda: child.call("grep").save(children, "agent-a1.jsonl"),
        lambda: (children / "agent-a1.meta.json").write_text('{"agentType": "Explore", "toolUseId": "task"}'),
        lambda: child.result("grep").say("Here").save(children, "agent-a1.jsonl"),
        lambda: log.result("task").say("Done").save(logs),
    ]
    for change in changes:
        change()
        report = imported(history, path)
        assert report.spans_added
        assert_same(history, path)
    assert report.spans_merged


@pytest.mark.embedded
def test_a_codex_sub_agent_is_read_again_when_its_parent_arrives(history, logs):
    Codex(CHILD, parent_thread_id=THREAD).turn().say("Found").save(logs)
    imported(history, logs)
    assert imported(history, logs).files == 0
    Codex().turn().call("s", "spawn_agent").output("s", json.dumps({"agent_id": CHILD})).save(logs)
    assert imported(history, logs).files == 2
    assert_same(history, logs)


@pytest.mark.embedded
def test_a_half_written_line_is_reported_and_later_read(history, logs):
    whole = write(logs / "a.jsonl", sample_sessions()).read_bytes()
    (logs / "a.jsonl").write_bytes(whole[:-20])
    assert [note.cause for note in imported(history, logs).notes] == ["the last line is half written"]
    (logs / "a.jsonl").write_bytes(whole)
    assert imported(history, logs).spans_added == 1
    assert_holds(history, sample_sessions())


@pytest.mark.embedded
def test_a_span_past_a_limit_does_not_cost_its_neighbours(history, logs, monkeypatch):
    monkeypatch.setattr(limits, "SPAN_BYTES", 1 << 20)
    deep = json.loads("[" * 200 + "]" * 200)
    spans = run("r", llm(), bash("cat", "x" * 2**20), tool("t", deep), llm(**{"$tenant": "other"}), llm())
    report = imported(history, write(logs / "a.jsonl", spans), tenant="acme")
    assert (report.spans_added, report.spans_refused) == (2, 3)
    for note, words in zip(report.notes, (("r-1", "MiB"), ("r-2", "nested"), ("r-3", "$tenant")), strict=True):
        assert all(word in note.cause for word in words)
    assert [(span["span_id"], span["$tenant"]) for span in spans_in(history)] == [("r-0", "acme"), ("r-4", "acme")]


def test_each_tenant_imports_a_file_for_itself(history, logs):
    write(logs / "a.jsonl", run("r", llm()))
    assert [imported(history, logs, tenant=tenant).spans_added for tenant in ("a", "b", "a", None)] == [1, 1, 0, 1]
    with pytest.raises(footfall.UsageError, match="a tenant is"):
        history.import_files(logs, tenant="A B")


@pytest.mark.embedded
def test_an_unreadable_file_is_an_error_if_named_and_otherwise_reported_every_time(history, logs):
    write(logs / "a.jsonl", run("r", llm()))
    (logs / "b.jsonl").write_text("nonsense\n")
    for _ in range(2):
        assert [note.path for note in imported(history, logs).notes] == [str(logs / "b.jsonl")]
    with pytest.raises(footfall.InputError, match="unrecognised format"):
        history.import_files(logs / "b.jsonl")
    (logs / "a.jsonl").unlink()
    with pytest.raises(footfall.InputError, match="no log or span file was found"):
        history.import_files(logs)


@pytest.mark.embedded
def test_the_data_folder_is_never_read_as_input(history, folder, logs):
    write(logs / "a.jsonl", run("r", llm()))
    report = imported(history, folder.parent)
    assert (report.files, report.passed_over) == (1, 0)


def test_an_erased_run_stays_off_the_disk(history, folder, logs):
    log = Claude().user("the-secret").call("a")
    imported(history, log.save(logs))
    history.erase(run=SESSION)
    log.result("a").say("the-secret again").save(logs)
    log.save(logs / "copy")
    report = imported(history, logs)
    assert (report.spans_added, run_ids(history)) == (0, [])
    assert report.spans_erased > 4
    assert on_disk(folder, "the-secret") == {}


def test_retention_takes_whole_runs_and_they_do_not_come_back(history, logs, small_blocks, monkeypatch):
    long = run("long", *(llm() for _ in range(9)), llm(at=NOW))
    spans = run("old", llm(), llm()) + long
    write(logs / "a.jsonl", spans)
    Claude().user("Go").say("Done").save(logs)
    assert imported(history, logs, ttl_ns=DAY_NS).runs_expired == 2
    assert_holds(history, long)

    write(logs / "a.jsonl", run("new", llm(), at=NOW + 1) + spans)
    Claude(version="9").user("Go").say("Done").save(logs)  # every span differs, as under a better reader
    report = imported(history, logs)
    assert (report.spans_added, run_ids(history)) == (1, ["long", "new"])
    assert report.spans_expired

    monkeypatch.setattr(ledger, "_readers", lambda: 1)
    report = imported(history, logs)
    assert (report.files, report.spans_added, run_ids(history)) == (2, 0, ["long", "new"])


def test_an_interrupted_import_goes_on_where_it_was(history, logs, small_blocks):
    def interrupt(done, total):
        raise KeyboardInterrupt

    write(logs / "a.jsonl", sample_sessions())
    with pytest.raises(KeyboardInterrupt):
        history.import_files(logs, progress=interrupt)
    before = history.status().spans + history.status().journal_spans
    report = imported(history, logs)
    assert (before, report.spans_merged) == (4, 4)
    assert history.status().spans + history.status().journal_spans == len(sample_sessions())  # none was sent twice
    assert_holds(history, sample_sessions())


@pytest.mark.embedded
def test_a_pipe_streams_and_an_import_that_is_killed_can_be_repeated(history, folder, logs):
    spans = [span for number in range(25) for span in run(f"r{number}", *(llm() for _ in range(200)))]
    path = write(logs / "a.jsonl", spans)
    command = [sys.executable, "-m", "footfall", "import", "-", "--data-dir", folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        try:
            process.stdin.write(path.read_bytes())
            process.stdin.flush()
            eventually(lambda: history.status().spans + history.status().journal_spans)  # before the pipe has ended
        finally:
            process.kill()
    report = imported(history, path)
    assert (report.spans_merged, report.spans_added) == (parcels.BLOCK_SPANS, len(spans) - parcels.BLOCK_SPANS)
    assert contents(history) == contents(footfall.load(path))


@pytest.mark.embedded
@pytest.mark.parametrize("moved", [False, True])
def test_without_paths_it_finds_the_users_own_logs(history, tmp_path, monkeypatch, moved):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, os.fspath(tmp_path))
    claude, codex = tmp_path / ("one" if moved else ".claude"), tmp_path / ("two" if moved else ".codex")
    for name, place in (("CLAUDE_CONFIG_DIR", claude), ("CODEX_HOME", codex)):
        monkeypatch.setenv(name, os.fspath(place) if moved else "")
    with pytest.raises(footfall.InputError, match=r"projects, .*sessions.*no log"):
        history.import_files()
    Claude().user("Go").say("Done").save(claude / "projects" / "shop")
    Codex().turn().say("Done").save(codex / "sessions" / "2026" / "03" / "01")
    write(claude / "other.jsonl", run("r", llm()))
    imported(history)
    assert run_ids(history) == [THREAD, SESSION]


@pytest.mark.embedded
@pytest.mark.parametrize("kind", ["atif", "gemini", "tau2"])
def test_a_side_file_that_comes_later_is_read_with_the_file_that_was_named(history, logs, kind):
    if kind == "atif":
        named = save(logs / "run.json", atif.trajectory(atif.ASK, atif.delegate(trajectory_path="child.json")))
        side = logs / "child.json", atif.trajectory(atif.ASK, atif.act("inner"), name="helper", trajectory_id="child")
    elif kind == "gemini":
        asking = gemini.says("g1", gemini.shell("Done", name="ask", agentId="kid"))
        named = write(logs / "session-1.jsonl", [gemini.HEADER, gemini.ASK, asking])
        header = gemini.HEADER | {"sessionId": "kid", "kind": "subagent", "messages": [gemini.says("k1", second=4)]}
        side = logs / SESSION / "kid.jsonl", header
    else:
        named = save(logs / "simulations" / "s1.json", tau.simulation())
        side = logs / "results.json", {"info": tau.INFO, "simulations": []}
    history.import_files(named)
    save(*side)
    assert history.import_files(named).spans_added
    assert history.runs().runs == footfall.load(named).runs().runs
    assert history.import_files(named).files_unchanged == 1
