"""Putting back the messages that were trimmed from a LangGraph state."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import filterfalse
from typing import Any

from footfall.emitters.langchain import messages as said

NOTE = "footfall"  # the key in a ToolMessage's `response_metadata` under which the node notes what it knows of the call


def ids_of(messages: Sequence[Any]) -> set[str]:
    return {message.id for message in messages if message.id}


def has_repeats(messages: Sequence[Any]) -> bool:
    """A reducer that only appends may repeat ids, which then show nothing."""
    return len(ids_of(messages)) < sum(1 for message in messages if message.id)


def has_calls(message: Any) -> bool:
    return bool(getattr(message, "tool_calls", None))


def note_of(message: Any) -> dict[str, Any]:
    return (said.kind_of(message) == "tool" and message.response_metadata.get(NOTE)) or {}


def restored(earlier: list[Any], messages: list[Any]) -> list[Any]:
    """The messages with those that only the earlier state has, each before the next one that both have."""
    messages = _with_notes(earlier, messages)
    places, after = {message.id: at for at, message in enumerate(messages) if message.id}, 0
    before, gone = defaultdict[int, list[Any]](list), list[Any]()
    for turn in turns_of(earlier):
        is_unanswered = len(turn) == 1 and has_calls(turn[0])
        # The results of a call that is still there have been replaced, if they are missing.
        for message in turn[:1] if turn[0].id in places else turn:
            if message.id in places:
                before[places[message.id]] += gone
                gone, after = [], places[message.id] + 1
            elif turn[0].id and not is_unanswered:
                gone.append(message)
    while after < len(messages) and said.kind_of(messages[after]) == "tool":
        after += 1
    before[min(after, len(messages) - 1)] += gone
    return [each for at, message in enumerate(messages) for each in (*before.get(at, ()), message)]


def _with_notes(earlier: list[Any], messages: list[Any]) -> list[Any]:
    """A result that was replaced, as by a placeholder that saves tokens, gets back what the node had noted in it."""
    notes = {(call.id, each.tool_call_id): note_of(each) for call, *results in turns_of(earlier) for each in results}
    found, asker = [], None
    for message in messages:
        if said.kind_of(message) != "tool":
            asker = message.id
        elif asker and not note_of(message) and (note := notes.get((asker, message.tool_call_id))):
            message = message.model_copy(update={"response_metadata": message.response_metadata | {NOTE: note}})
        found.append(message)
    return found


def without_copies(earlier: list[Any], messages: list[Any]) -> list[Any]:
    """Without the turns that were written again under new ids. The times of their calls give them away."""
    present = ids_of(messages)
    times = {note_of(result).get("at") for turn in turns_of(messages) if has_calls(turn[0]) for result in turn} - {None}

    def is_copied(turn: list[Any]) -> bool:
        return turn[0].id not in present and any(note_of(result).get("at") in times for result in turn)

    return [message for turn in filterfalse(is_copied, turns_of(earlier)) for message in turn]


def remembered(earlier: list[Any], messages: list[Any]) -> list[Any]:
    """As `restored`, where the earlier messages may be another conversation's, or may have been undone in part.

    A turn that is missing before a known turn was only trimmed. One that is missing after all was undone. Other
    messages prove nothing, since a system prompt or a reminder may be in every conversation.
    """
    known = set() if has_repeats(messages) else ids_of(earlier)
    turns = [at for at, message in enumerate(messages[:-1]) if said.kind_of(message) == "ai" and message.id in known]
    if not turns or any(has_calls(m) and m.id not in known for m in messages[: turns[-1]]):
        return messages[:]  # another conversation, or one whose calls were written anew and would count twice
    return restored(earlier[: [message.id for message in earlier].index(messages[turns[-1]].id) + 1], messages)


def turns_of(messages: list[Any]) -> Iterator[list[Any]]:
    """Each message with the results that follow it."""
    starts = [at for at, message in enumerate(messages) if said.kind_of(message) != "tool"]
    return (messages[start:end] for start, end in zip(starts, [*starts[1:], None], strict=False))
