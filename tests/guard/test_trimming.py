"""The LangGraph node judges the whole thread, whatever was trimmed from its state."""

import asyncio
import time
from functools import partial, reduce
from typing import Annotated
from unittest.mock import Mock
from uuid import uuid4

import pytest

pytest.importorskip("langgraph", reason="needs the extra `langchain`")

from typing import TypedDict

from guard.graphs import ASK, THREAD, VERIFIED, asking, run, tools  # noqa: F401
from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, SystemMessage, ToolMessage, trim_messages
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.prebuilt import tools_condition

from footfall.assertions import max_tokens, never
from footfall.emitters.langchain import messages as said
from footfall.guard import Blocked, FootfallGuardNode, Undecided


def take_turn(node, messages, turn):
    messages = add_messages(messages, [asking(turn)])
    return add_messages(messages, node({"messages": messages})["messages"])


@pytest.mark.parametrize("head", [0, 1], ids=["all trimmed", "first message kept"])
def test_calls_that_were_trimmed_from_the_state_still_count_unless_they_were_undone(tools, ran, head):
    node = FootfallGuardNode(rules=never("tool(delete) ..> tool(delete)"), tools=tools, on_anomaly="block")
    go_on = partial(take_turn, node)
    start = go_on(add_messages([], [HumanMessage("Go")]), "verify")
    go_on(start, "delete")
    messages = go_on(start, "delete")  # from an earlier checkpoint
    for _ in range(3):
        messages = go_on(messages[:head] + messages[-2:], "verify")
    with pytest.raises(Blocked):
        go_on(messages[:head] + messages[-2:], "delete")
    assert ran.count("delete") == 2


def summarised(messages):
    middleware = pytest.importorskip("langchain.agents.middleware").SummarizationMiddleware
    model = FakeMessagesListChatModel(responses=[AIMessage("So far so good.")])
    update = middleware(model, trigger=("messages", 6), keep=("messages", 4)).before_model({"messages": messages}, None)
    return add_messages(messages, update["messages"]) if update else messages


@pytest.mark.parametrize("shorten", [summarised, partial(trim_messages, max_tokens=3, token_counter=len)])
def test_a_shortened_thread_is_remembered_and_each_turn_is_read_once(tools, shorten, monkeypatch):
    node = FootfallGuardNode(rules="tool(delete) ..> tool(delete)", tools=tools, on_anomaly="block")
    monkeypatch.setattr(said, "answer", read := Mock(wraps=said.answer))
    messages = add_messages([], [HumanMessage("Go")])
    for turn in ["delete", *["verify"] * 10]:
        messages = shorten(take_turn(node, messages, turn))
    assert read.call_count == 11
    for edited in (False, True):
        if edited:
            messages[-1] = messages[-1].model_copy(update={"content": "[cleared]"})
        with pytest.raises(Blocked, match="at step 23 "):
            take_turn(node, messages, "delete")


def test_a_shared_reminder_does_not_join_two_conversations(tools):
    node = FootfallGuardNode(rules=VERIFIED, tools=tools, on_anomaly="block")
    system, reminder = SystemMessage("Be careful", id="system"), HumanMessage("Mind the policy", id="reminder")
    take_turn(node, [*take_turn(node, [system, HumanMessage("I am Ann")], "verify"), reminder], "delete")
    with pytest.raises(Blocked):
        take_turn(node, [system, HumanMessage("I am Bob"), reminder], "delete")


def test_a_call_that_is_written_again_under_a_new_id_counts_once(tools):
    node = FootfallGuardNode(rules="tool(delete) ..> tool(delete) ..> tool", tools=tools, on_anomaly="block")
    messages = take_turn(node, take_turn(node, [HumanMessage("Go")], "delete"), "verify")
    messages[1:3] = [message.model_copy(update={"id": None}) for message in messages[1:3]]
    take_turn(node, messages, "verify")


def test_trimmed_calls_outlast_a_verdict_that_was_not_reached(tools, monkeypatch):
    node = FootfallGuardNode(rules="tool(delete) ..> tool(delete)", tools=tools, on_anomaly="block")
    messages = take_turn(node, take_turn(node, [HumanMessage("Go")], "delete"), "verify")
    state = {"messages": add_messages(messages[-2:], [asking("delete")])}
    with monkeypatch.context() as patch:
        patch.setattr(node.guard, "judge", Mock(side_effect=Undecided("too slow")))
        with pytest.raises(Undecided):
            node(state)
    with pytest.raises(Blocked, match="breaks"):
        node(state)


TWICE = "tool(delete) ..> tool(delete)"
CUTS = {
    "last three": lambda messages: messages[-3:],
    "last one": lambda messages: messages[-1:],
    "first turn": lambda messages: messages[:3] + messages[3:][-1:],
    "summary": lambda messages: [HumanMessage("So far so good."), messages[-1]],
    "new ids": lambda messages: [each.model_copy(update={"id": None}) for each in messages[-5:]],
    "results cleared": lambda messages: [
        ToolMessage("", id=each.id, tool_call_id=each.tool_call_id) if each.type == "tool" else each
        for each in messages
    ],
    "calls only": lambda messages: [each for each in messages if not getattr(each, "tool_calls", None)],
    "nothing": lambda messages: messages,
}


class Changes(TypedDict):
    messages: Annotated[list, DeltaChannel(lambda held, writes: reduce(add_messages, writes, held))]


class Slow(InMemorySaver):
    def put(self, *given):
        time.sleep(0.01)
        return super().put(*given)


def chat(node, cut, saver, state=MessagesState, is_nested=False):
    """Each request names the calls to make. The state is cut before the agent sees it."""

    def trim(state):
        return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *CUTS[cut](state["messages"])]}

    def agent(state):
        last = state["messages"][-1]
        reply = asking(last.content if last.type == "human" else "")
        return {"messages": [reply.model_copy(update={"id": str(uuid4())})]}

    built = StateGraph(state).add_node(agent).add_node("tools", node).add_edge("tools", "agent")
    built.add_conditional_edges("agent", tools_condition)
    if is_nested:
        built = StateGraph(state).add_node("agent", built.add_edge(START, "agent").compile())
    return built.add_node(trim).add_edge(START, "trim").add_edge("trim", "agent").compile(checkpointer=saver)


def request(turn):
    return {"messages": [HumanMessage(turn, id=str(uuid4()))]}


@pytest.mark.parametrize("cut", CUTS)
@pytest.mark.parametrize(
    ("shape", "is_one_process"),
    [({}, True), ({}, False), ({"state": Changes}, False), ({"is_nested": True}, False)],
    ids=["one process", "many", "saved as changes", "in a subgraph"],
)
def test_the_checkpoints_give_back_what_was_trimmed(tools, ran, cut, shape, is_one_process):
    def new_node():
        rules = [TWICE, VERIFIED, "tool(verify) ..> tool(verify) ..> tool(verify) ..> tool(verify)"]
        return FootfallGuardNode(rules=rules, tools=tools, on_anomaly="block")

    saver, kept = InMemorySaver(), new_node()

    def ask(turn):
        app = chat(kept if is_one_process else new_node(), cut, saver, **shape)
        asyncio.run(app.ainvoke(request(turn), THREAD)) if ":" in turn else app.invoke(request(turn), THREAD)

    for turn in ["", "verify", "verify:7", "delete", "", "", "verify:8"]:
        ask(turn)
    for turn in ("delete:7", "verify"):
        with pytest.raises(Blocked, match="breaks"):
            ask(turn)
    assert ran == ["verify", "verify", "delete", "verify"]


@pytest.mark.parametrize("cut", ["last three", "last one", "first turn", "nothing"])
def test_every_model_call_counts_once_towards_a_budget(tools, run, cut):
    saver = Slow()
    for turn in ["", "", "verify", "", "", "verify", ""]:
        run(chat(FootfallGuardNode(rules=TWICE, tools=tools), cut, saver), request(turn))
    state = run(chat(FootfallGuardNode(rules=max_tokens(1), tools=tools), cut, saver), request("delete"))
    assert "used 1,000 tokens" in state["__interrupt__"][0].value["message"]


def test_a_branch_that_was_given_up_does_not_count(tools, ran):
    def ask(turn, thread=THREAD):
        app = chat(FootfallGuardNode(rules=TWICE, tools=tools, on_anomaly="block"), "last three", saver)
        app.invoke(request(turn), thread)
        return app.get_state(THREAD).config

    saver = Slow()
    before = ask("verify")
    ask("delete")
    ask("delete", before)
    with pytest.raises(Blocked, match="breaks"):
        ask("delete")
    assert ran == ["verify", "delete", "delete"]


@pytest.mark.parametrize("turn", ["verify", ""], ids=["with calls", "without"])
def test_few_checkpoints_are_read_of_a_thread_that_is_whole(tools, monkeypatch, turn):
    def app():
        return chat(FootfallGuardNode(rules=TWICE, tools=tools), "nothing", saver)

    saver = InMemorySaver()
    for each in [app()] * 15:
        each.invoke(request(turn), THREAD)
    monkeypatch.setattr(saver, "get_tuple", read := Mock(wraps=saver.get_tuple))
    app().invoke(request("verify"), THREAD, durability="sync")
    assert read.call_count < 10


def test_a_node_learns_what_another_process_did_meanwhile(tools):
    saver = InMemorySaver()
    one, other = (chat(FootfallGuardNode(rules=TWICE, tools=tools), "first turn", saver) for _ in range(2))
    one.invoke(request("verify"), THREAD)
    other.invoke(request("delete"), THREAD)
    assert "__interrupt__" in one.invoke(request("delete"), THREAD)


def test_a_node_that_is_invoked_by_hand_finds_its_thread(tools):
    node = FootfallGuardNode(rules=TWICE, tools=tools)
    app = chat(lambda state: node.invoke(state), "last one", InMemorySaver())
    app.invoke(request("delete"), THREAD)
    assert "__interrupt__" in app.invoke(request("delete"), THREAD)


def test_turns_that_were_run_without_numbers_are_found_too(tools):
    saver = InMemorySaver()
    for turn in ("delete", "verify", "verify"):
        chat(FootfallGuardNode(rules=TWICE, tools=tools, recall=False), "last three", saver).invoke(
            request(turn), THREAD
        )
    app = chat(FootfallGuardNode(rules=TWICE, tools=tools), "last three", saver)
    assert "__interrupt__" in app.invoke(request("delete"), THREAD)


@pytest.mark.parametrize("reducer", [lambda held, new: held + new, None], ids=["appended", "replaced"])
def test_a_state_with_other_reducers_is_judged_as_it_stands(tools, reducer):
    def agent(state):
        reply = asking("delete" if isinstance(state["messages"][-1], list | tuple) else "")
        return {"messages": [*([] if reducer else state["messages"]), reply.model_copy(update={"id": str(uuid4())})]}

    built = StateGraph(TypedDict("State", {"messages": Annotated[list, reducer] if reducer else list}))
    built.add_node(agent).add_node("tools", FootfallGuardNode(rules=TWICE, tools=tools)).add_edge(START, "agent")
    app = built.add_conditional_edges("agent", tools_condition).add_edge("tools", "agent").compile(InMemorySaver())
    assert ["__interrupt__" in app.invoke(ASK, THREAD) for _ in range(2)] == [False, bool(reducer)]


def test_a_saver_that_cannot_be_read_from_where_the_node_is_called(tools, ran):
    class OnlySync(InMemorySaver):
        aget_tuple = Mock(side_effect=NotImplementedError)

    node = FootfallGuardNode(rules=TWICE, tools=tools)
    app = chat(lambda state, config: asyncio.run(node.ainvoke(state, config)), "nothing", OnlySync())
    assert ["__interrupt__" in app.invoke(request("delete"), THREAD) for _ in range(2)] == [False, True]


def test_a_graph_that_saves_only_on_exit_is_judged_by_its_state(tools, ran):
    saver = InMemorySaver()
    for turn in ("delete", "verify", "verify"):
        app = chat(FootfallGuardNode(rules=TWICE, tools=tools), "last three", saver)
        app.invoke(request(turn), THREAD, durability="exit")
    assert ran == ["delete", "verify", "verify"]


def test_turns_that_no_checkpoint_has_leave_the_guard_undecided(tools, ran):
    def app(**options):
        return chat(FootfallGuardNode(rules=TWICE, tools=tools, **options), "nothing", saver)

    saver = InMemorySaver()
    app().invoke(request("delete"), THREAD)
    messages = app().invoke(request("verify"), THREAD)["messages"][-3:] + request("delete")["messages"]
    saver.delete_thread("1")
    with pytest.raises(Undecided, match=r"1 of its turns were trimmed.*recall=False"):
        app().invoke({"messages": messages}, THREAD)
    app(recall=False).invoke(None, THREAD)
    app().invoke({"messages": messages}, {"configurable": {"thread_id": "another"}})
    assert ran == ["delete", "verify", "delete", "delete"]
