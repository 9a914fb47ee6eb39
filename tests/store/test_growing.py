"""A log whose ids follow its content leaves, as it grows, the runs that reading it once gives."""

import msgspec
import pytest
from formats import test_atif as atif
from formats import test_mini_swe_agent as mini
from formats import test_swe_agent as swe
from formats.documents import save
from formats.logs import CHILD, THREAD, Codex, write
from formats.test_codex import spawned_by
from formats.test_message_lists import ASK, CHAT, DONE, LONG_ID, answer, asks
from store.harness import on_disk, run_ids, spans_in
from store.test_import import assert_same, imported

import footfall
from footfall.store import withdrawal
from footfall.store.ledger import Ledger

OTHER = [*CHAT[:2], answer("a", "1 passed in 0.1s"), DONE]
CALL = {"type": "function_call", "call_id": "a", "name": "ls", "arguments": "{}"}


def swe_agent(count):
    steps = [swe.old(f"echo {number}") for number in range(count)]
    return swe.document(*steps, info={"model_stats": {"instance_cost": count / 10}})


def mini_swe_agent(count):
    return {"info": {"model_stats": {}}, "messages": [ASK, mini.written("ls"), mini.told("a.py"), DONE][: count + 1]}


def openhands(count):
    return [{"action": "run", "args": {"command": f"echo {number}"}, "source": "agent"} for number in range(count)]


def trajex(count):
    return {"prompt": "Go", "steps": [{"step_type": "tool_call", "name": "ls", "output": "a"}] * count}


def late_sub_agent(count):
    child = atif.trajectory(atif.ASK, atif.act("inner"), name="helper", trajectory_id="child")
    steps = [atif.ASK, atif.delegate(trajectory_id="child"), *(atif.act(f"echo {number}") for number in range(count))]
    return atif.trajectory(*steps, session_id=LONG_UUID, subagent_trajectories=[child] * (count > 1))


def total_ahead_of_the_steps(count):
    messages = [ASK, *(mini.asked(str(number), second=number) for number in range(count))]
    return {"info": {"model_stats": {"instance_cost": 0.75}}, "messages": messages}


LONG_UUID = "128b2f33-0c5c-4fd0-a6a3-a4506513270e"
LOGS = {
    "messages": lambda count: CHAT[: count + 1],
    "a late call id": lambda count: [ASK, DONE, ASK, asks(LONG_ID), answer(LONG_ID, "ok")][: count + 2],
    "an answer in parts": lambda count: [ASK, CALL, CALL | {"call_id": "b"}, CALL | {"call_id": "c"}][: count + 1],
    "requests": lambda count: [{"messages": CHAT[: number + 2]} for number in range(count)],
    "twins": lambda count: [CHAT[: count + 1], CHAT[: count + 1], OTHER[: count + 1]],
    "SWE-agent": swe_agent,
    "mini-swe-agent": mini_swe_agent,
    "OpenHands": openhands,
    "ATIF": lambda count: atif.trajectory(atif.ASK, *(atif.act(f"echo {number}") for number in range(count))),
    "Trajex": trajex,
    "a late sub-agent": late_sub_agent,
    "a total ahead of the steps": total_ahead_of_the_steps,
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "logs" / "chat.json"


def forget_drafts(history):
    """As a store that was filled before ledgers had any."""
    catalog = history.store.catalog
    ledgers = {key: Ledger.of(catalog.source_digests(key)) for key in catalog.source_stamps().keys() - {0, 1}}
    catalog.note_sources((key, 1, msgspec.msgpack.encode((old.latest, old.spans, []))) for key, old in ledgers.items())


@pytest.mark.parametrize("log", LOGS)
def test_a_grown_file_leaves_the_runs_that_it_has(history, path, log):
    for count in (1, 2, 3):
        imported(history, save(path, LOGS[log](count)))
        assert spans_in(history) == spans_in(footfall.load(path))
        if count == 2:
            forget_drafts(history)
    assert imported(history, path).files_unchanged == 1


def piped(history, path, monkeypatch):
    with path.open() as stream, monkeypatch.context() as patch:
        patch.setattr("sys.stdin", stream)
        return history.import_files("-")


@pytest.mark.parametrize("name", ["requests", "twins", "a late sub-agent"])
def test_a_log_that_is_piped_as_it_grows(history, path, name, monkeypatch):
    other = save(path.with_name("other.json"), openhands(2))
    for count in (1, 2, 2, 3):
        piped(history, save(path, LOGS[name](count)), monkeypatch)
        piped(history, other, monkeypatch)
        assert history.runs().totals == footfall.load(path.parent).runs().totals


def test_piping_a_log_again_takes_no_other_run_away(history, path, monkeypatch):
    for count in (4, 2, 4):
        piped(history, save(path, CHAT[:count]), monkeypatch)
    assert history.runs().total == 2


def test_an_erased_run_stays_out_of_a_pipe(history, path, monkeypatch):
    piped(history, save(path, CHAT[:3]), monkeypatch)
    history.erase(run=run_ids(history)[0])
    assert piped(history, save(path, CHAT), monkeypatch).spans_erased
    assert history.runs().total == 0


def test_a_longer_rerun_in_the_place_of_a_deleted_file_is_another_run(history, path):
    imported(history, save(path, CHAT[:2]))
    path.unlink()
    imported(history, save(path.with_name("rerun.json"), CHAT))
    assert history.runs().total == 2


@pytest.mark.contract
def test_reruns_in_several_files_stay_apart(history, path):
    for first, second in ((CHAT[:2], CHAT[:2]), (CHAT, CHAT[:2]), (CHAT, OTHER)):
        save(path, first), save(path.with_name("rerun.json"), second)
        imported(history, path.parent)
        assert_same(history, path.parent)
    assert len(run_ids(history)) == 2


def test_a_rerun_that_overwrites_a_file_takes_nothing_away(history, path):
    for chat in (CHAT, CHAT[:2], OTHER):
        imported(history, save(path, chat))
    assert_same(history, path, save(path.with_name("earlier.json"), CHAT))


def test_a_rerun_with_an_id_of_its_own_is_another_run_however_alike(history, path):
    for seconds in (0.1, 0.2):
        imported(history, save(path, swe.document(swe.new("ls", execution_time=seconds))))
    assert len(run_ids(history)) == 2


def test_a_file_that_was_caught_in_mid_rewrite(history, tmp_path):
    for chat in (CHAT[:3], CHAT[:1], CHAT[:2], CHAT):
        imported(history, write(tmp_path / "chat.jsonl", chat))
    assert_same(history, tmp_path / "chat.jsonl")


def test_each_tenant_has_its_own(history, path):
    for chat in (CHAT[:2], CHAT):
        for tenant in ("acme", None):
            imported(history, save(path, chat), tenant=tenant)
    assert run_ids(history) == run_ids(footfall.load(path)) * 2


@pytest.mark.contract
def test_a_grade_stays_with_its_run(history, path, tmp_path):
    imported(history, save(path, CHAT[:2]))
    history.import_files(outcomes=save(tmp_path / "grades.json", {run_ids(history)[0]: "failure"}))
    imported(history, save(path, CHAT))
    assert [(run.steps, run.outcome) for run in history.runs().runs] == [(3, "failure")]
    history.import_files(outcomes=save(tmp_path / "grades.json", {run_ids(history)[0]: "success"}))
    assert [run.outcome for run in history.runs().runs] == ["success"]


@pytest.mark.contract
def test_an_erased_run_does_not_come_back_under_another_id(history, folder, path):
    imported(history, save(path, CHAT[:2]))
    history.erase(run=run_ids(history)[0])
    for chat in (CHAT[:3], CHAT, CHAT):
        report = imported(history, save(path, chat))
        assert (report.spans_added, run_ids(history)) == (0, [])
    assert on_disk(folder, "pytest") == {}


def test_an_erased_span_does_not_come_back_under_another_id(history, path):
    imported(history, save(path, CHAT[:2]))
    (call,) = [span for span in spans_in(history) if span["name"] == "execute_tool bash"]
    history.erase(trace=call["trace_id"], span=call["span_id"])
    for chat in (CHAT[:3], CHAT):
        assert imported(history, save(path, chat)).spans_erased == 1
    assert [(run.model_calls, run.tool_calls) for run in history.runs().runs] == [(2, 0)]


def test_an_erased_log_of_requests_stays_out_though_it_was_named_after_its_first(history, path):
    imported(history, save(path, CHAT[:2]))
    history.erase(run=run_ids(history)[0])
    forget_drafts(history)
    assert imported(history, save(path, LOGS["requests"](3))).spans_erased == 3


@pytest.mark.contract
def test_the_next_import_finishes_what_a_crash_left(history, path, monkeypatch):
    imported(history, save(path, CHAT[:2]))
    with monkeypatch.context() as patched, pytest.raises(ZeroDivisionError):
        patched.setattr(withdrawal, "_remove", lambda *_: 1 / 0)
        history.import_files(save(path, CHAT[:3]))
    imported(history, save(path, CHAT))
    assert_same(history, path)


def test_codex_sub_agents_move_to_their_root_when_their_parents_log_arrives(history, tmp_path):
    for name in ("beef", "cafe"):
        Codex(CHILD[:-4] + name, source=spawned_by(CHILD)).turn().call("a", cmd=name).save(tmp_path / "logs")
    imported(history, tmp_path / "logs")
    Codex(CHILD, source=spawned_by(THREAD)).turn().say("Done").save(tmp_path / "logs")
    imported(history, tmp_path / "logs")
    assert run_ids(history) == [THREAD]
    assert_same(history, tmp_path / "logs")


GREETING = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]


def test_a_run_that_has_anothers_words_further_in_is_not_that_run(history, path):
    for chat in (GREETING, [ASK, DONE, *GREETING]):
        imported(history, save(path, chat))
    assert len(run_ids(history)) == 2


def test_an_erasure_spares_a_run_that_has_its_words_further_in(history, path):
    imported(history, save(path, [GREETING]))
    history.erase(run=run_ids(history)[0])
    assert imported(history, save(path, [GREETING, [ASK, DONE, *GREETING]])).spans_erased == 0


@pytest.mark.parametrize(
    "rerun",
    [
        lambda number: atif.trajectory(atif.ASK, atif.act("ls"), session_id=f"trial-{number}"),
        lambda number: atif.trajectory(atif.ASK, atif.act("ls"), name=f"agent-{number}"),
        lambda number: {"messages": CHAT[: number + 2], "trial": number},
    ],
)
def test_a_rerun_that_goes_the_same_way_under_another_name_is_another_run(history, path, rerun):
    for number in (1, 2):
        imported(history, save(path, rerun(number)))
    assert len(run_ids(history)) == 2


@pytest.mark.parametrize("order", [1, -1])
def test_a_run_that_another_file_gave_with_other_settings_stays_whole(history, path, order):
    rerun = save(path.with_name("rerun.json"), {"messages": CHAT[:3], "temperature": 1})
    for each in (save(path, CHAT[:3]), rerun)[::order]:
        imported(history, each)
    imported(history, save(path, CHAT))
    assert sorted(run.steps for run in history.runs().runs) == [2, 3]
    imported(history, save(rerun, {"messages": [*CHAT, *GREETING], "temperature": 1}))
    assert_same(history, path, rerun)


def test_a_rerun_that_takes_a_detour_is_another_run(history, path):
    for names in ("ac", "abc"):
        steps = [{"step_type": "tool_call", "name": name} for name in names]
        imported(history, save(path, {"prompt": "Go", "steps": steps}))
    assert len(run_ids(history)) == 2


def test_an_erased_log_of_requests_stays_out_under_another_path(history, path):
    imported(history, save(path, CHAT[:2]))  # the id that the whole log once had
    history.erase(run=run_ids(history)[0])
    assert imported(history, save(path.with_name("rotated.json"), LOGS["requests"](3))).spans_erased == 3


def test_an_erased_run_stays_out_of_a_file_that_was_caught_in_mid_rewrite(history, folder, tmp_path):
    imported(history, write(tmp_path / "chat.jsonl", CHAT))
    history.erase(run=run_ids(history)[0])
    for chat in (CHAT[:2], CHAT[:3], CHAT):
        imported(history, write(tmp_path / "chat.jsonl", chat))
        assert run_ids(history) == []
    assert on_disk(folder, "pytest") == {}


def test_a_rerun_that_begins_as_an_erased_run_did_comes_in_once_it_differs(history, path):
    imported(history, save(path, CHAT))
    history.erase(run=run_ids(history)[0])
    for chat in (CHAT[:2], OTHER):
        imported(history, save(path, chat))
    assert_same(history, path)


def test_a_grade_of_the_whole_run_outranks_that_of_its_beginning(history, path, tmp_path):
    for file, chat, outcome in ((path, CHAT[:2], "failure"), (path.with_name("copy.json"), CHAT, "success")):
        imported(history, save(file, chat))
        history.import_files(outcomes=save(tmp_path / "grades.json", {run_ids(footfall.load(file))[0]: outcome}))
    imported(history, save(path, CHAT))
    assert [run.outcome for run in history.runs().runs] == ["success"]


@pytest.mark.parametrize("log", ["messages", "a late call id", "an answer in parts"])
def test_a_conversation_that_was_erased_before_there_were_drafts_stays_out(history, path, log):
    imported(history, save(path, LOGS[log](1)))
    history.erase(run=run_ids(history)[0])
    forget_drafts(history)
    imported(history, save(path, LOGS[log](3)))
    assert run_ids(history) == []


def erase_during_the_next_import(history, monkeypatch):
    (run,), append = run_ids(history), history.store.append

    def erasing_first(*arguments):
        assert history.erase(run=run).runs == 1
        return append(*arguments)

    monkeypatch.setattr(history.store, "append", erasing_first)


@pytest.mark.contract
def test_an_erasure_in_the_middle_of_an_import_reaches_the_heir(history, folder, path, monkeypatch):
    imported(history, save(path, CHAT[:2]))
    erase_during_the_next_import(history, monkeypatch)
    history.import_files(save(path, CHAT))
    assert (run_ids(history), on_disk(folder, "pytest")) == ([], {})


def test_such_an_erasure_of_a_sub_agent_spares_its_root(history, tmp_path, monkeypatch):
    Codex(CHILD[:-4] + "beef", source=spawned_by(CHILD)).turn().call("a", cmd="beef").save(tmp_path / "logs")
    imported(history, tmp_path / "logs")
    erase_during_the_next_import(history, monkeypatch)
    Codex(CHILD, source=spawned_by(THREAD)).turn().say("Done").save(tmp_path / "logs")
    history.import_files(tmp_path / "logs")
    assert [(run.run, run.tool_calls) for run in history.runs().runs] == [(THREAD, 0)]
