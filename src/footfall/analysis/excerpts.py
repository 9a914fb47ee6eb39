"""A step in a line or two: enough to see what it did without opening it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import chain, filterfalse
from typing import Any

import msgspec

from footfall.model import payload
from footfall.model.codec import encode
from footfall.model.conventions import LLM, TOOL
from footfall.model.facts import SEPARATOR, Facts
from footfall.model.secrets import mask
from footfall.model.tools import ToolRules, command_of, edited_text

_LENGTH = 200
_WINDOW = 4000  # of a long text, only so much of each end is looked at
_MASKED = 32_000  # and so much is searched for credentials: that window, and room for the longest private key
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# Lines that a harness puts before a command's own output.
_HEADER = re.compile(
    r"(Chunk ID|Wall time|Original token count|Total output lines|Command|Output):|Process (exited|running)|Exit code"
)
_TROUBLE = re.compile(r"(?i)--- FAIL|\b(failed|failures?|fail|errors?|fatal|denied|not found|no such|panic)\b")
_VERDICT = re.compile(r"(?i)\b(passed|passing|pass|ok|success)\b")
# Where a provider's whole response has the words, among its ids, settings and counts.
_SPEECH = ("content", "text", "parts", "message", "messages", "choices", "candidates", "output", "kwargs")
_LABELS = ("role", "type", "id", "finish_reason", "tool_call_id", "signature", "thought_signature")


class Excerpt(msgspec.Struct, kw_only=True):
    """Each text is at most 200 characters on one line."""

    error: bool
    declined: bool
    unfinished: bool
    incomplete: bool
    command: str | None
    files: list[str]
    input: str | None  # a tool's arguments, where there is no command or file to show
    output: str | None
    change: list[str]  # of an edit that worked: the first line it took out, after "- ", and put in, after "+ "


def _clip(text: str | None) -> str | None:
    if not text:
        return None
    text = " ".join(_COLOUR.sub("", text[:_WINDOW]).split())
    return text[: _LENGTH - 1] + "…" if len(text) > _LENGTH else text or None


def prose(value: Any) -> str:
    """What a message says, without its labels and its tool calls."""
    said, pending = [], [value]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            said.append(value)
        elif isinstance(value, list):
            pending += reversed(value)
        elif isinstance(value, dict) and not {"arguments", "input", "args"} & value.keys():
            keys = [key for key in value if key in _SPEECH] or [key for key in value if key not in _LABELS]
            pending += [value[key] for key in reversed(keys)]
    return "\n".join(said)


def prompt_excerpt(step: Facts) -> str | None:
    """What the user had just said, if a model call's request ends with that."""
    last = payload.value_of(step, "input") if step.kind == LLM else None
    if isinstance(last, dict):
        last = last.get("messages") or last.get("contents") or last
    if isinstance(last, list) and last:
        last = last[-1]
    if not isinstance(last, dict) or last.get("role") != "user":
        return None
    content = last.get("parts") or last.get("content")
    parts = content if isinstance(content, list) else [content]  # some providers send tools' results as the user's
    return _clip(prose([p for p in parts if not isinstance(p, dict) or "text" in p or p.get("type") == "text"]))


def _telling_line(text: str, step: Facts) -> str | None:
    """The line of a tool's output that says how it went."""
    if len(text) > 2 * _WINDOW:
        text = f"{text[:_WINDOW]}\n{text[-_WINDOW:]}"
    every = list(filter(None, map(str.strip, _COLOUR.sub("", text).splitlines())))
    lines: Iterable[str] = filterfalse(_HEADER.match, every)
    if step.error or step.test:
        last_first = list(lines)[::-1]
        tells = (_TROUBLE if step.error else _VERDICT).search
        # "FAIL" alone, or a task runner's "ERROR task failed", says less than the line that names the test.
        specific = (line for line in last_first if len(line) > 8 and not line.endswith("task failed"))
        best = next(chain(filter(tells, specific), filter(tells, last_first), last_first), None)
        lines = [best] if best else [line for line in every if " code" in line]
    return next((line for line in lines if any(map(str.isalnum, line))), None)


def _text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else encode(value).decode()


def _change(added: str | None, removed: str | None) -> list[str]:
    new, old = (added or "").splitlines(), (removed or "").splitlines()
    kept = set(new) & set(old)
    firsts = (next((line for line in lines if line not in kept), None) for lines in (old, new))
    return [f"{sign} {_clip(line)}" for sign, line in zip("-+", firsts, strict=True) if line]


def excerpt(step: Facts, rules: ToolRules, *, masks: bool = False) -> Excerpt:
    """`masks` hides credentials. That has to come first, because a line or a half of one is no longer recognised."""

    def shown(value: Any) -> Any:
        if masks and isinstance(value, str) and len(value) > 2 * _MASKED:
            value = f"{value[:_MASKED]}\n{value[-_MASKED:]}"
        return mask(value) if masks else value

    response = shown(payload.value_of(step, "output"))
    files = shown(step.file.split(SEPARATOR) if step.file else [])
    command = arguments = None
    change = []
    if step.kind == TOOL:
        request = shown(payload.value_of(step, "input"))
        command = command_of(request)
        if step.edit and not (step.error or step.test):
            change = _change(*edited_text(step.name, request, rules))
        arguments = None if command or files else _text(request) if masks else step.input
        if isinstance(response, dict) and isinstance(inner := response.get("output") or response.get("stdout"), str):
            response = inner
        is_text = isinstance(response, str) or step.error or step.test
        output = (
            _telling_line(payload.as_text(response) or "", step)
            if is_text
            else _text(response)
            if masks
            else step.output
        )
    else:
        output = prose(response)
        if not output.strip() and step.kind == LLM and step.calls:
            output = "calls " + shown(step.calls.replace(SEPARATOR, ", "))
    return Excerpt(
        error=step.error,
        declined=step.declined,
        unfinished=step.unfinished,
        incomplete=step.incomplete,
        command=_clip(command),
        files=files,
        input=_clip(arguments),
        output=_clip(output),
        change=change,
    )
