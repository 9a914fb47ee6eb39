"""What is erased leaves the answers and the disk, and stays out."""

from random import Random
from time import time_ns

import msgspec
import polars as pl
import pytest
import zstandard
from spans import EPOCH_NS, SECOND, bash, llm, run, write
from store import programs
from store.harness import add_packs, assert_holds, on_disk, run_ids, spans_in, strays

import footfall
from footfall.errors import NotFoundError, UsageError
from footfall.store import erasure
from footfall.store.erasure import Erased, Subject
from footfall.store.packs import Pack

pytestmark = pytest.mark.contract

TENANT, RUN, TRACE, OTHER_TRACE, SPAN = "k7q2xw9z", "Rn4Jv8Lp2c", "Tq9Wm3Xb7d", "Yh6Gs1Kd5f", "Sp2Zc8Nv4e"
REPLACED, MOVED, CURRENT, JOURNALLED, SIBLING = "Ae5Ru7Io1q", "Bx3Mk9Pw6t", "Cj8Ld2Fy4u", "Dv1Hn6Qz9s", "Eg7Tb4Wc3m"
OF_SPAN = SPAN, REPLACED, MOVED, CURRENT, JOURNALLED
OF_TRACE = *OF_SPAN, TRACE, SIBLING
OF_RUN = *OF_TRACE, RUN, OTHER_TRACE
SUBJECTS = {
    "span": ({"trace": TRACE, "span": SPAN}, OF_SPAN, 1),
    "trace": ({"trace": TRACE}, OF_TRACE, 2),
    "run": ({"run": RUN}, OF_RUN, 3),
    "tenant": ({}, (*OF_RUN, TENANT), 3),
}


def revision(text):
    return run(RUN, bash("cat", f"{text} " * 30, span_id=SPAN), trace=TRACE, tenant=TENANT)


def fill(history):
    """A span has revisions in a pack that it has moved out of, in a joined pack, in a later one and in the journal."""
    neighbours = [each for n in range(6) for each in run(f"neighbour-{n}", llm(), bash("ls", "kept"), at=n)]
    sibling = run(RUN, llm(says=SIBLING, span_id="sibling"), trace=TRACE, tenant=TENANT, at=1)
    second = run(RUN, llm(span_id="second"), trace=OTHER_TRACE, tenant=TENANT, at=2)
    batches = neighbours + revision(REPLACED) + revision(MOVED), sibling + second, revision(CURRENT)
    add_packs(history, *batches[:2])
    history.store.as_indexer(lambda indexer: indexer.join(2**63 - 1))
    assert history.store.state().entries[0].moved
    add_packs(history, batches[2])
    history.add(revision(JOURNALLED))
    return [each for batch in (*batches, revision(JOURNALLED)) for each in batch]


def without(spans, marker):
    return [each for each in spans if marker not in str(each)]


@pytest.mark.embedded
def test_the_search_sees_into_frames_and_parquet(tmp_path):
    noise = Random(0).randbytes(20_000).hex()
    frame = zstandard.compress(f"{noise}{RUN}{noise[:999]}".encode())
    (tmp_path / "torn").write_bytes(b"anything" + frame + frame[:99])
    pl.DataFrame({"id": [f"{TRACE}{number}" for number in range(999)]}).write_parquet(tmp_path / "t.parquet")
    assert not any(
        marker.encode() in path.read_bytes() for marker in (RUN, TRACE + "555") for path in tmp_path.iterdir()
    )
    assert on_disk(tmp_path, RUN, TRACE + "555", SPAN) == {RUN: {"torn"}, TRACE + "555": {"t.parquet"}}


@pytest.mark.parametrize(
    "kind", [pytest.param(kind, marks=pytest.mark.embedded) if kind in ("span", "trace") else kind for kind in SUBJECTS]
)
def test_the_subject_leaves_the_answers_and_the_disk_for_good(history, folder, kind):
    subject, markers, count = SUBJECTS[kind]
    sent = fill(history)
    before = on_disk(folder, *markers)
    assert before.keys() == set(markers)
    assert sum(name.endswith(".zst") for name in before[MOVED]) == 2
    assert all(name.startswith("catalog") for name in before[JOURNALLED])

    assert history.erase(tenant=TENANT, **subject) == Erased(count, 1)
    assert on_disk(folder, *markers) == {}
    assert strays(folder) == set()
    left = without(sent, subject.get(kind, TENANT))
    assert_holds(history, left)

    assert history.add([each for each in sent if each not in left]) == 0
    assert on_disk(folder, *markers) == {}
    assert spans_in(history) == spans_in(footfall.load(spans=left))
    history.close()
    assert on_disk(folder, *markers) == {}
    with footfall.open(folder) as reopened:
        tomorrow = (time_ns() - EPOCH_NS) // SECOND + 86_400
        later = run(RUN, llm(span_id=SPAN), trace=TRACE, tenant=TENANT, at=tomorrow)
        reopened.add(later)
        assert_holds(reopened, left + later)


@pytest.mark.embedded
@pytest.mark.parametrize("subject", [{"run": "r"}, {"trace": "tr-r"}, {"trace": "tr-r", "span": "r-0"}])
@pytest.mark.parametrize(("tenant", "other"), [(None, "acme"), ("acme", None)])
def test_another_tenant_keeps_the_same_ids(history, subject, tenant, other):
    add_packs(history, run("r", llm(), tenant=tenant) + run("r", llm(), tenant=other))
    assert history.erase(tenant=tenant, **subject) == Erased(1, 1)
    history.add(revised := run("r", bash("ls"), tenant=other))
    assert spans_in(history) == spans_in(footfall.load(spans=revised))


def test_the_bytes_go_while_another_process_has_the_store_open(history, folder, processes, start):
    fill(history)
    near, far = processes.Pipe()
    start(programs.answer_on_request, folder, far)
    far.close()
    near.send("runs")
    assert RUN in near.recv()
    history.erase(run=RUN, tenant=TENANT)
    assert on_disk(folder, *OF_RUN) == {}
    near.send("runs")
    assert near.recv() == [f"neighbour-{n}" for n in range(6)]


def test_a_serving_store_erases_beside_its_own_indexer(history, folder):
    left = without(fill(history), RUN)
    with history.serving():
        assert history.erase(run=RUN, tenant=TENANT) == Erased(3, 1)
        assert on_disk(folder, *OF_RUN) == {}
        assert_holds(history, left)


def test_a_reader_finishes_an_erasure_whose_caller_died(history, folder):
    fill(history)
    history.store.catalog.request_erasure(msgspec.json.encode(Subject(TENANT, run=RUN)))
    with footfall.open(folder) as reader:
        assert RUN not in run_ids(reader)
    assert on_disk(folder, *OF_RUN) == {}


def test_an_import_leaves_no_trace_and_does_not_bring_it_back(history, folder, tmp_path):
    log = write(tmp_path / f"{RUN}.jsonl", spans := revision(CURRENT))
    history.import_files(log)
    assert history.erase(run=RUN, tenant=TENANT) == Erased(1, 1)
    assert on_disk(folder, *OF_RUN) == {}
    history.import_files(write(log, spans + run("new", llm())))
    assert run_ids(history) == ["new"]


@pytest.mark.embedded
def test_a_session_goes_without_the_other_sessions_of_its_trace(history):
    one, other = run("one", llm(), bash("ls"), trace="t"), run("other", llm(), trace="t")
    add_packs(history, one[:1] + other, one[1:])
    assert history.erase(run="one") == Erased(2, 1)
    history.add(one + (more := run("other", llm(span_id="more"), trace="t")))
    assert_holds(history, other + more)


@pytest.mark.embedded
def test_a_trace_run_is_erased_after_a_root_has_moved_it(history):
    root, child = run("r", llm(), bash("ls", parent=0), session=False, trace="t")
    root["attributes"]["session.id"] = "chat"
    add_packs(history, [child], [root])
    assert history.erase(run="trace:t") == Erased(2, 1)
    with pytest.raises(NotFoundError):
        history.tape("chat")


@pytest.mark.embedded
def test_half_a_surrogate_pair_names_the_run_that_was_sent_with_it(history):
    history.add(run("a\ud800", llm()) + run("a?", llm()))
    assert history.erase(run="a\ud800") == Erased(1, 1)
    assert run_ids(history) == ["a?"]


@pytest.mark.embedded
def test_a_whole_run_goes_without_any_span_being_assembled(history, monkeypatch):
    chat, other = ([each for n in range(50) for each in run(name, llm(), trace=f"t{n}", at=n)] for name in "ab")
    add_packs(history, chat + other)
    with monkeypatch.context() as patch:
        patch.delattr(Pack, "stubs")
        assert history.erase(run="a") == Erased(50, 1)
    assert_holds(history, other)


@pytest.mark.embedded
def test_spans_without_a_session_join_the_only_one_that_their_trace_has_left(history):
    one, other, loose = (run(name, llm(), trace="t", session=name != "loose") for name in ("one", "other", "loose"))
    add_packs(history, one + other + loose)
    assert sorted(run_ids(history)) == ["one", "other", "trace:t"]
    assert history.erase(run="one") == Erased(1, 1)
    assert_holds(history, other + loose)


@pytest.mark.embedded
@pytest.mark.parametrize("subject", [{"run": "x"}, {"trace": "x"}, {"trace": "tr-r", "span": "x"}, {"tenant": "x"}])
def test_an_unknown_subject_takes_nothing(history, subject):
    assert history.erase(**subject) == Erased(0, 0)
    history.add(run("r", llm()))
    assert (history.erase(**subject), run_ids(history)) == (Erased(0, 0), ["r"])


@pytest.mark.embedded
@pytest.mark.parametrize("subject", [{}, {"span": "s"}, {"run": "r", "trace": "t"}, {"run": ""}, {"tenant": "No!"}])
def test_an_unclear_subject_is_refused(history, subject):
    history.add(run("r", llm()))
    with pytest.raises(UsageError):
        history.erase(**subject)
    assert run_ids(history) == ["r"]


@pytest.mark.embedded
@pytest.mark.parametrize(("most_listed", "stored"), [(2, ["new", "new-untimed"]), (1, ["new-untimed"])])
def test_an_erased_tenant_takes_old_and_untimed_runs_that_it_never_held(history, monkeypatch, most_listed, stored):
    def logs(name):
        return run(name, llm()) + run(
            f"{name}-untimed", llm(attributes={"footfall.source": "atif", "footfall.untimed": True})
        )

    monkeypatch.setattr(erasure, "_MOST_LISTED", most_listed)
    history.add(logs("held"), tenant="acme")
    assert history.erase(tenant="acme") == Erased(2, 2)
    assert history.add(logs("held") + logs("new"), tenant="acme") == len(stored)
    assert run_ids(history) == stored
