"""Tools and turns for the tests of the LangGraph node."""

import asyncio
import time

import pytest
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import ToolException, tool
from langgraph.types import Command, interrupt

from footfall.assertions import never_before

ASK = {"messages": [("user", "Delete user 42")]}
THREAD = {"configurable": {"thread_id": "1"}}
VERIFIED = never_before("delete", "verify", same="user")


@pytest.fixture
def tools(ran):
    @tool
    def verify(user: int):
        """Check a user; 13 is refused."""
        ran.append("verify")
        if user == 13:
            raise ToolException("not allowed")
        return "verified"

    @tool
    def delete(user: int):
        """Delete a user."""
        ran.append("delete")
        return "deleted"

    @tool
    def slow(user: int):
        """Take a moment."""
        time.sleep(0.02)
        return Command(update={"messages": [ToolMessage("done", tool_call_id="c0")]})

    @tool
    def confirm(user: int):
        """Pause by itself."""
        ran.append(interrupt("Sure?"))

    verify.handle_tool_error = True
    return [verify, delete, slow, confirm]


def asking(turn):
    """`"verify delete:7"` is two calls, the second for user 7. Every turn uses the same ids, as some models do."""
    calls = [word.partition(":") for word in turn.split()]
    listed = [
        {"name": name, "args": {"user": int(user or 42)}, "id": f"c{n}"} for n, (name, _, user) in enumerate(calls)
    ]
    return AIMessage(
        "", tool_calls=listed, usage_metadata={"input_tokens": 90, "output_tokens": 10, "total_tokens": 100}
    )


@pytest.fixture(params=["sync", "async"])
def run(request):
    def invoke(app, given=ASK, thread=THREAD):
        return app.invoke(given, thread) if request.param == "sync" else asyncio.run(app.ainvoke(given, thread))

    return invoke
