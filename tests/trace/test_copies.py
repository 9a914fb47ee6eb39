"""A run that arrives both as its log and as a trace made from that counts once."""

from pathlib import Path

import pytest
import spans as made
from trace_steps import llm, tool, trace

import footfall
from footfall import Step, Trace
from footfall.server.running import listen, serving
from footfall.server.settings import Settings

EXAMPLES = Path(__file__).parents[2] / "examples" / "sessions"


def answers(history):
    scans = sorted((each.trace_id, repr(each.findings)) for each in footfall.scan_all(history).reports)
    return history.runs(limit=1000).runs, history.event_report().by_type, scans


def spans_of(*paths):
    return [span for each in footfall.read_traces(*paths) for span in each.to_spans()]


@pytest.mark.parametrize("sent_first", [True, False])
def test_importing_and_sending_in_either_order(tmp_path, sent_first):
    with footfall.open(tmp_path) as store:
        both = [lambda: store.import_files(EXAMPLES), lambda: [t.send(store) for t in footfall.read_traces(EXAMPLES)]]
        for add in both[::-1] if sent_first else both:
            add()
            assert store.runs().totals.tool_calls == footfall.load(EXAMPLES).runs().totals.tool_calls
        assert answers(store) == answers(footfall.load(EXAMPLES))


@pytest.mark.parametrize(
    "name", ["atif", "claude-code", "codex", "inspect", "langfuse", "otel-spans", "otlp", "swe-agent", "tau2-bench"]
)
def test_real_logs_beside_their_traces(corpus, name):
    assert answers(footfall.load(corpus / name, spans=spans_of(corpus / name))) == answers(footfall.load(corpus / name))


def test_a_saved_trace_beside_its_log(tmp_path):
    for number, each in enumerate(footfall.read_traces(EXAMPLES)):
        each.save(tmp_path / f"{number}.json")
    assert answers(footfall.load(tmp_path, EXAMPLES)) == answers(footfall.load(EXAMPLES))


def test_sending_to_a_server_and_then_erasing_the_run(tmp_path):
    log, settings = min((EXAMPLES / "codex").rglob("*.jsonl")), Settings(port=0)
    with listen(settings) as listener, footfall.open(tmp_path) as store, serving(store, listener, settings) as running:
        store.import_files(log)
        (sent := Trace.from_json(log)).send(running.url)
        assert answers(store) == answers(footfall.load(log))
        store.erase(run=sent.id)
        assert (store.runs().total, store.status().spans) == (0, 0)


def test_a_trace_that_was_exported_read_and_sent_again(tmp_path):
    results = [Step(0, "tool_result", name, output="ok") for name in "ab"]
    spans = trace(llm(), tool("a", output=None), results[0], tool("b", output=None), results[1], "c").to_spans()
    footfall.load(spans=spans).export(exported := tmp_path / "spans.jsonl")
    assert answers(footfall.load(exported, spans=spans_of(exported))) == answers(footfall.load(exported))


def test_the_one_with_more_steps_counts(tmp_path):
    steps = [made.llm(), made.tool("a"), made.llm(), made.tool("b")]
    early, late = (made.write(tmp_path / f"{size}.jsonl", made.run("run", *steps[:size])) for size in (2, 4))
    for log, copied in ((early, late), (late, early)):
        assert footfall.load(log, spans=spans_of(copied)).runs().runs[0].tools == {"a": 1, "b": 1}


@pytest.mark.parametrize("session", [{}, {"session.id": "run"}])
def test_sending_again_once_a_late_span_has_moved_the_steps(tmp_path, session):
    def span(at, operation):
        attributes = session | {"gen_ai.operation.name": operation}
        return footfall.Span("t", str(at), operation, "bot", at * 10**9, 9 * 10**9, None, "ok", attributes)

    spans, sent = [span(2, "chat"), span(3, "execute_tool"), span(1, "invoke_agent")], []
    for size in (2, 3):
        footfall.load(spans=spans[:size]).export(log := tmp_path / f"{size}.jsonl")
        sent += spans_of(log)
    assert footfall.load(spans=sent).runs().runs[0].steps == 3

    by_place = Trace.from_json(log)
    for step in by_place.steps:
        del step.metadata["attributes"]["footfall.copy_of"]
    (run,) = footfall.load(spans=by_place.to_spans() + sent).runs().runs
    assert (run.steps, run.outcome) == (3, "success")


def test_other_steps_under_a_traces_id_are_added_to_it():
    spans = [*trace(llm(), "a", id="run").to_spans(), *made.run("run", made.llm())]
    assert footfall.load(spans=spans).runs().runs[0].steps == 3


def test_steps_after_the_end_of_the_fuller_recording_still_count(tmp_path):
    spans = made.run("run", made.llm(), made.tool("a"), made.llm(), made.tool("b"), made.tool("late"))
    copied = spans_of(made.write(tmp_path / "early.jsonl", spans[:4]))
    assert footfall.load(spans=[*copied, *spans[:2], spans[4]]).runs().runs[0].tools == {"a": 1, "b": 1, "late": 1}


def test_a_stored_copy_is_scanned_like_its_log(tmp_path):
    steps = [made.llm(), *[made.tool("unrecorded", None, "same")] * 3, made.llm()]
    log = made.write(tmp_path / "log.jsonl", made.run("run", *steps, outcome="failure"))
    for history in (footfall.load(log), footfall.load(spans=spans_of(log))):
        assert not footfall.scan_all(history).reports[0].has_failures


def test_the_trace_that_was_sent_last_is_the_run(tmp_path):
    first = trace(llm(), "a", tool("b", error="no"), Step(0, "error", "crash"), id="run", status="error")
    edits = [trace("b", llm(), id="run"), trace(tool("a", error="no"), "c", id="run", status="unknown"), first]
    with footfall.open(tmp_path) as store:
        for each in (first, *edits):
            each.send(store)
            assert answers(store) == answers(footfall.load(spans=each.to_spans()))
        store.erase(run="run")
        assert store.status().spans == 0


def test_dropped_steps_go_with_the_root_that_dropped_them_and_can_be_sent_again(tmp_path):
    first, second = trace("a", "b", "c", id="run"), trace("a", id="run")
    (root,) = (span for span in second.to_spans() if "footfall.members" in span.attributes)
    with footfall.open(tmp_path) as store:
        first.send(store)
        second.send(store)
        store.erase(trace=root.trace_id, span=root.span_id)
        assert [run.tools for run in store.runs().runs] == [{"a": 1}]
        first.send(store)
        assert [run.tools for run in store.runs().runs] == [{"a": 1, "b": 1, "c": 1}]
