"""However spans reach a store, and whatever it does with them, it answers as `footfall.load` of them does."""

import json
import sys
import tempfile
from pathlib import Path

import pytest
from effort import cases
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from spans import EPOCH_NS, SECOND, agent, bash, edit, llm, run, span
from store.harness import add_packs, answers, assert_holds, contents, revisions_in, run_ids, strays

import footfall
from footfall.store import bundles, compaction, indexer, jobs, layout, store, writing

pytestmark = pytest.mark.contract

STEPS = (
    llm(input=10, output=2, offered=["Bash"], calls=["Bash"]),
    llm("model-b", says="done " * 30),
    bash("pytest", "1 failed", error=True),
    bash("pytest", "2 passed"),
    edit("tests/test_a.py"),
    agent("helper"),
    span({"session.outcome": "failure"}),
)
NAMES = ({}, {}, {}, {"session.id": "s1"}, {"session.id": "s2"}, {"gen_ai.conversation.id": "sub"})
CHORES = ("none", "flush", "flush", "flush", "merge", "join", "compact", "reopen", "rederive", "ask")


@pytest.fixture(autouse=True)
def tiny(monkeypatch):
    """So that a few spans cross the edges of blocks, row groups, packs and bundles."""
    for module, sizes in (
        (layout, {"GROUP_ROWS": 3, "DERIVATION": layout.DERIVATION}),
        (writing, {"_BLOCK_BYTES": 300, "_LARGEST_BLOCK": 900, "_CHUNK_ROWS": 2}),
        (compaction, {"FAN_IN": 3, "PACK_SPANS": 16, "_JOIN_SPANS": 4, "_QUIET_NS_PER_SPAN": 10**12}),
        (bundles, {"SEGMENT_STEPS": 12}),
        (indexer, {"LEAST_TASK": 1}),
        (jobs, {"TASK_SPANS": 4}),
        (store, {"_TAIL_SPANS": 8}),
    ):
        for name, size in sizes.items():
            monkeypatch.setattr(module, name, size)


def random_span(random):
    """Ids are few, so spans revise each other, and parents come late, never, or in a cycle."""
    step, start = random.choice(STEPS), EPOCH_NS + random.randrange(6) * SECOND
    return step | {
        "$tenant": random.choice(("", "", "", "acme")),
        "trace_id": random.choice(("t1", "t1", "t2", "t3")),
        "span_id": random.choice("abcde"),
        "parent_span_id": random.choice((None, "a", "a", "b", "c")),
        "service": "svc",
        "start_time_ns": start,
        "end_time_ns": start + random.randrange(3) * SECOND,
        "attributes": step["attributes"] | random.choice(NAMES),
    }


def random_batches(random):
    pool = [random_span(random) for _ in range(random.randint(4, 24))]
    return [random.choices(pool, k=random.randint(1, 6)) for _ in range(random.randint(3, 10))]


def do(chore, history):
    if chore in ("flush", "merge", "join", "compact"):
        history.store.flush()
    if chore == "merge":
        history.store.as_indexer(lambda indexer: indexer.merge(2))
    elif chore == "join":
        history.store.as_indexer(lambda indexer: indexer.join(2**63 - 1))
    elif chore == "compact":
        history.store.compact()
    elif chore == "rederive":
        layout.DERIVATION += 1
    elif chore == "reopen":
        history.store.close()
        return footfall.open(history.store.address.path)
    return history


seeded = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
randoms = st.randoms(use_true_random=True)
IS_SLOW = "--cluster" in sys.argv  # each of the many small files is a request


@settings(seeded, max_examples=cases(2 if IS_SLOW else 7))
@given(randoms)
def test_any_history_gives_the_answers_of_one_file(random):
    with tempfile.TemporaryDirectory() as folder:
        history, sent = footfall.open(folder), []
        for batch in random_batches(random):
            history.add(batch)
            sent += batch
            history = do(chore := random.choice(CHORES), history)
            if chore == "ask":
                assert contents(history) == contents(footfall.load(spans=sent))
        with history:
            assert_holds(history, sent)
            history.store.flush()
            history.store.compact(thoroughly=True)
            expected = footfall.load(spans=sent)
            assert (contents(history), history.runs()) == (contents(expected), expected.runs())
            assert history.status().spans == sum(map(len, contents(expected)))
        assert strays(Path(folder)) == set()


@pytest.mark.embedded
@settings(seeded, max_examples=cases(4))
@given(randoms)
def test_order_and_resending_change_nothing(random):
    made = [random_span(random) for _ in range(20)]
    spans = list({(each["$tenant"], each["trace_id"], each["span_id"]): each for each in made}.values())
    shuffled = spans + random.choices(spans, k=10)
    random.shuffle(shuffled)
    with tempfile.TemporaryDirectory() as folder, footfall.open(folder) as history:
        for begin in range(0, len(shuffled), 4):
            history.add(shuffled[begin : begin + 4])
            do(random.choice(("none", "flush", "compact")), history)
        assert_holds(history, spans)


@settings(seeded, max_examples=cases(2 if IS_SLOW else 7))
@given(randoms)
def test_an_erasure_leaves_the_answers_of_the_other_spans(random):
    with tempfile.TemporaryDirectory() as folder, footfall.open(folder) as history:
        sent = []
        for batch in random_batches(random):
            history.add(batch)
            sent += batch
            do(random.choice(("none", "flush", "flush", "merge", "join")), history)
        victim = random.choice(sent)
        tenant, trace = victim["$tenant"], victim["trace_id"]
        subject = random.choice(({"run": "s1"}, {"trace": trace}, {"trace": trace, "span": victim["span_id"]}))
        kind, name = next(iter(subject.items()))
        with footfall.load(spans=sent).view() as view:
            named = [each for part in view.parts for each in part.spans_named(kind, name, tenant)]
        gone = {(tenant, each.trace_id, each.span_id) for each in named if subject.get("span") in (None, each.span_id)}
        assert history.erase(tenant=tenant, **subject).spans == len(gone)
        left = [each for each in sent if (each["$tenant"], each["trace_id"], each["span_id"]) not in gone]
        expected = footfall.load(spans=left)
        assert (contents(history), history.runs()) == (contents(expected), expected.runs())


@pytest.fixture(params=["journal", "packs", "compacted"])
def arriving(request, history):
    """Adds batches, and leaves them in each of the places where spans can be."""

    def add(*batches):
        for batch in batches:
            history.add(batch)
            if request.param != "journal":
                history.store.flush()
        if request.param == "compacted":
            history.store.compact(thoroughly=True)

    return add


def test_a_late_root_moves_its_trace_to_the_session(history, arriving):
    root, *children = run("turn", agent("coder"), llm(parent=0), bash("ls", parent=0), session=False, trace="t", at=9)
    root["attributes"]["session.id"] = "chat"
    children[0]["attributes"]["gen_ai.conversation.id"] = "sub-agent"
    arriving(run("chat", llm()), children)
    assert run_ids(history) == ["chat", "sub-agent"]
    arriving([root])
    assert run_ids(history) == ["chat"]
    assert [len(history.tape(name).steps) for name in ("chat", "trace:t")] == [4, 3]


def test_the_last_revision_wins_and_the_earlier_ones_are_kept(history, arriving):
    a, b = (run("r", bash("ls", result)) for result in "AB")
    arriving(a, a, b, a)
    arriving(a)
    assert [step.response for step in history.tape("r").steps] == ["A"]
    assert [each["attributes"]["gen_ai.tool.call.result"] for each in revisions_in(history)] == ["A", "B"]


@pytest.mark.embedded
def test_a_merge_beside_a_rebuilt_pack_keeps_revisions_in_order(history, monkeypatch):
    def batch(result, count):
        return [each for n in range(count) for each in run(f"r{n}", *[bash("ls", result)] * 4, at=n)]

    monkeypatch.setattr(compaction, "PACK_SPANS", 8)
    sent = batch("old", 1) + batch("new", 6)
    add_packs(history, sent[:4], sent[4:])
    layout.DERIVATION += 1
    history.store.flush()
    assert len({entry.position for entry in history.store.state().entries}) == 2 < history.status().segments
    old, *_ = entries = history.store.state().entries
    assert old not in compaction.to_merge(entries, 2)  # only a random name would say which of them is the newer
    history.store.compact(thoroughly=True)
    assert_holds(history, sent)


def test_a_view_stays_as_it_was_while_its_packs_are_replaced(history, folder):
    spans = run("r", llm(), bash("ls", "first"), edit("a.py"))
    add_packs(history, spans[:1], spans[1:], run("other", bash("ls", "second")))
    with history.view() as view, footfall.open(folder) as other:
        add_packs(other, run("r", llm(), bash("ls", "revised")))
        other.store.compact(thoroughly=True)
        assert strays(folder)
        for name, results in (("r", [None, "first", None]), ("other", ["second"])):
            assert [each.output for part in view.parts for each in part.spans_named("run", name, None)] == results
    assert "revised" in json.dumps(answers(history))
    history.close()
    assert strays(folder) == set()
