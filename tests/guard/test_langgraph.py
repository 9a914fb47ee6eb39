import operator
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import pytest

pytest.importorskip("langgraph", reason="needs the extra `langchain`")

from guard.graphs import ASK, THREAD, VERIFIED, asking, run, tools  # noqa: F401
from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from langgraph.types import Command, Send
from pydantic import BaseModel

import footfall
from footfall import BaselineModel, UsageError
from footfall.assertions import max_tokens, no_loop
from footfall.guard import Blocked, FootfallGuardNode, Guard, Undecided, capture


class Plain(MessagesState):
    trajex_warnings: list


class Reduced(MessagesState):
    trajex_warnings: Annotated[list, operator.add]


def graph(node, *turns, state=Plain, saver=None, route=tools_condition):
    model = FakeMessagesListChatModel(responses=[*map(asking, turns), AIMessage("Done.")])
    built = StateGraph(state)
    built.add_node("agent", lambda state: {"messages": [model.invoke(state["messages"])]})
    built.add_node("tools", node)
    built.add_edge(START, "agent")
    built.add_conditional_edges("agent", route)
    built.add_edge("tools", "agent")
    return built.compile(checkpointer=saver or InMemorySaver())


def test_a_run_like_the_baseline_goes_through_and_runs_its_tools(tools, ran, run):
    with capture() as usual:
        run(graph(FootfallGuardNode(rules=VERIFIED, tools=tools), "verify", "delete"))
    node = FootfallGuardNode(baseline=BaselineModel.learn([usual.trace] * 20), tools=tools, on_anomaly="block")
    ran.clear()
    assert run(graph(node, "verify", "delete"))["messages"][-1].content == "Done."
    assert ran == ["verify", "delete"]
    with pytest.raises(ValueError, match="Ordering reversal: 'delete' before 'verify'"):
        run(graph(node, "delete", "verify"))
    with pytest.raises(ValueError, match="New tool appeared: 'slow'"):
        run(graph(node, "verify", "slow"))
    assert ran == ["verify", "delete", "verify"]


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        (["delete"], []),
        (["verify delete"], []),
        (["verify:7", "delete"], ["verify"]),
        (["verify:13", "delete:13"], ["verify"]),
        (["verify", "delete delete:7"], ["verify"]),
    ],
)
def test_block_runs_no_call_of_the_turn(tools, ran, run, turns, expected):
    with pytest.raises(Blocked, match="breaks never_before") as raised:
        run(graph(FootfallGuardNode(rules=VERIFIED, tools=tools, on_anomaly="block"), *turns))
    assert (ran, [alert.tool for alert in raised.value.alerts]) == (expected, ["delete"])


def test_interrupt_pauses_and_an_approval_runs_each_call_once(tools, ran, run):
    heard = []
    app = graph(FootfallGuardNode(rules=VERIFIED, tools=tools, on_alert=heard.append), "verify delete")
    (pause,) = run(app)["__interrupt__"]
    assert [(alert["tool"], alert["call_id"]) for alert in pause.value["alerts"]] == [("delete", "c1")]
    assert (len(pause.value["tool_calls"]), ran) == (2, [])
    assert run(app, Command(resume={"approved": True}))["messages"][-1].content == "Done."
    assert (sorted(ran), len(heard)) == (["delete", "verify"], 1)


@pytest.mark.parametrize("answer", [{"approved": False}, {"approved": "no"}, "yes", {"reason": "Not today."}])
def test_any_other_answer_declines_and_the_calls_do_not_count(tools, ran, run, answer):
    app = graph(FootfallGuardNode(rules=[VERIFIED, no_loop("delete")], tools=tools), "delete", "verify", "delete")
    with capture() as recording:
        run(app)
        state = run(app, Command(resume=answer))
    assert "User rejected" in state["messages"][2].content
    assert ran == recording.trace.tool_names() == ["verify", "delete"]


def test_another_process_can_resume_and_a_refusal_outlives_its_rule(tools, ran, run):
    saver = InMemorySaver()
    run(graph(FootfallGuardNode(rules=VERIFIED, tools=tools), "verify:7", "delete", saver=saver))
    still = graph(FootfallGuardNode(rules=VERIFIED, tools=tools), saver=saver)
    assert "__interrupt__" in run(still, None)
    milder = graph(FootfallGuardNode(rules="tool(slow)", tools=tools), saver=saver)
    assert run(milder, Command(resume={"approved": False}))["messages"][-1].content == "Done."
    assert ran == ["verify"]


def test_a_tool_s_own_interrupt_still_gets_its_answer(tools, ran, run):
    app = graph(FootfallGuardNode(rules="tool(confirm)", tools=tools), "confirm")
    run(app)
    assert run(app, Command(resume={"approved": True}))["__interrupt__"][0].value == "Sure?"
    run(app, Command(resume="quite"))
    assert ran == ["quite"]


@pytest.mark.parametrize("state", [Plain, Reduced])
def test_warn_goes_on_and_keeps_each_warning_once(tools, ran, run, state):
    node = FootfallGuardNode(rules=[VERIFIED, "tool(slow)"], tools=tools, on_anomaly="warn")
    warnings = run(graph(node, "delete", "verify", "slow", "delete:7", state=state))["trajex_warnings"]
    assert [(each["tool"], each["step"]) for each in warnings] == [("delete", 1), ("slow", 5), ("delete", 7)]
    assert ran == ["delete", "verify", "delete"]


def test_threads_are_kept_apart_and_a_thread_remembers(tools, ran, run):
    node, saver = FootfallGuardNode(rules=VERIFIED, tools=tools, on_anomaly="block"), InMemorySaver()
    run(graph(node, "verify", saver=saver))
    with pytest.raises(Blocked):
        run(graph(node, "delete", saver=saver), thread={"configurable": {"thread_id": "2"}})
    run(graph(node, "delete", saver=saver))
    assert ran == ["verify", "delete"]


def test_calls_that_are_sent_one_by_one_know_their_turn(tools, ran, run):
    def route(state):
        calls = state["messages"][-1].tool_calls
        return [Send("tools", [call]) for call in calls] or "__end__"

    app = graph(FootfallGuardNode(rules=no_loop("delete"), tools=tools), "delete delete:7", route=route)
    assert [each.value["tool_calls"][0]["args"] for each in run(app)["__interrupt__"]] == [{"user": 7}]
    assert ran == ["delete"]


@pytest.mark.parametrize(
    "rule",
    ["tool(slow)[duration>=20ms] ..> tool(delete)", "tool(slow) ..> tool(delete) within 1h", max_tokens(150)],
)
def test_times_and_usage_survive_a_new_process(tools, run, rule):
    saver = InMemorySaver()
    assert "__interrupt__" not in run(graph(FootfallGuardNode(rules=rule, tools=tools), "slow", saver=saver))
    state = run(graph(FootfallGuardNode(rules=rule, tools=tools), "delete", saver=saver))
    assert state["__interrupt__"][0].value["alerts"][0]["tool"] == "delete"


def test_the_backtest_stops_the_call_that_the_node_stops(tools, run):
    rules = ["tool(verify)[error] ..> tool(delete)", "tool[in_catalog=false]"]
    with capture() as recording:
        node = FootfallGuardNode(rules=rules, tools=tools, on_anomaly="warn")
        warnings = run(graph(node, "verify:13 delete", "verify delete", "drop"))["trajex_warnings"]
    (stop,) = footfall.load(spans=recording.trace.to_spans()).backtest(rules).stops
    assert [(each["step"], each["tool"]) for each in warnings] == [(stop.step, stop.tool), (7, "drop")]
    assert stop.step == 5


def test_called_by_hand_it_reads_changed_messages_anew(tools, ran):
    node = FootfallGuardNode(rules=VERIFIED, tools=tools, on_anomaly="block")
    messages = [HumanMessage("Go"), asking("verify"), ToolMessage("ok", tool_call_id="c0"), asking("delete")]
    assert node({"messages": messages})["messages"][0].content == "deleted"
    with pytest.raises(Blocked):
        node({"messages": [*messages[:2], ToolMessage("no", tool_call_id="c0", status="error"), messages[3]]})
    assert node([each.model_dump() for each in messages[:3]] + messages[3:])[0].content == "deleted"
    messages[-1].tool_calls[0]["args"]["user"] = 7
    with pytest.raises(Blocked):
        node({"messages": messages})
    assert ran == ["delete", "delete"]


def test_a_call_does_not_run_if_the_guard_cannot_decide(tools, ran, run):
    node = FootfallGuardNode(rules="tool[args.user=1]", tools=tools, on_anomaly="warn", deadline_ms=1e-9)
    with pytest.raises(Undecided, match="deadline"):
        run(graph(node, "delete"))
    assert ran == []


def test_a_guard_and_its_options_do_not_mix(tools):
    with pytest.raises(UsageError, match="not both"):
        FootfallGuardNode(tools=tools, guard=Guard("tool"), rules="tool(delete)")


def test_without_langgraph_the_node_says_what_to_install():
    program = "import sys; sys.modules['langgraph'] = None\nfrom footfall.guard import FootfallGuardNode as N; N()"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "ImportError" in done.stderr
    assert "footfall[langchain]" in done.stderr


def test_the_example_runs():
    example = Path(__file__).parents[2] / "examples" / "guard_langgraph.py"
    done = subprocess.run([sys.executable, example], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "Deleted: [42]"


@pytest.mark.parametrize(
    ("rule", "stopped"),
    [
        ("tool[args.user>10]", {"user": " 42"}),
        ("tool[args.force=true]", {"user": 1, "force": "yes"}),
        ("tool[args.force=true]", {"user": 1}),
    ],
)
def test_a_call_is_judged_as_its_tool_will_get_it(ran, rule, stopped):
    @tool
    def purge(user: int, force: bool = True):
        """Purge a user."""
        ran.append(user)

    def run(arguments):
        node({"messages": [AIMessage("", tool_calls=[{"name": "purge", "args": arguments, "id": "c"}])]})

    node = FootfallGuardNode(rules=rule, tools=[purge], on_anomaly="block")
    with pytest.raises(Blocked, match="breaks"):
        run(stopped)
    run({"user": "2", "force": "no"})
    assert ran == [2]


class Options(BaseModel):
    force: bool = True


@pytest.mark.parametrize("options", [{"force": "yes"}, {"force": 1}, {}])
def test_nested_arguments_are_judged_as_the_tool_will_get_them(ran, options):
    @tool
    def purge(batch: list[Options] | None):
        """Purge."""
        ran.append(batch[0].force)

    def run(given):
        node({"messages": [AIMessage("", tool_calls=[{"name": "purge", "args": {"batch": [given]}, "id": "c"}])]})

    node = FootfallGuardNode(rules="tool[args.batch.0.force=true]", tools=[purge], on_anomaly="block")
    with pytest.raises(Blocked, match="breaks"):
        run(options)
    run({"force": "no"})
    assert ran == [False]
