"""How Codex's tool calls ended. There is no error flag: it is in the output's header, its words, or a later record."""

from __future__ import annotations

import re
from typing import NamedTuple

import msgspec

from footfall.formats.builder import Session
from footfall.formats.codex.records import Payload
from footfall.formats.content import Block, Content, text_of
from footfall.formats.steps import Call
from footfall.model import codec

_HEADERS = ("Command: ", "Chunk ID: ", "Exit code: ", "Wall time: ", "Process ", "Script ")
_STATE = re.compile(
    r"^(?:(?:Process exited with code|Exit code:) (-?\d{1,10})|Process running with session ID (\d+))\r?$", re.MULTILINE
)
_FAILURES = (
    "apply_patch verification failed",
    "collab spawn failed",
    "error: ",
    "err: ",
    "exec_command failed",
    "execution error",
    "failed in sandbox",
    "failed to parse function arguments",
    "patch rejected",
    "resources/list failed",
    "resources/read failed",
    "Script failed",
    "tool call error",
    "unsupported call",
    "unsupported custom tool call",
    "write_stdin failed",
)
_DECLINED = re.compile(
    r"(?:exec command |patch )?rejected by user|user (?:rejected|cancelled) MCP tool call"
    r"|(?:Wall time: .*\n)?aborted by user|exec_command failed(?s:.*)Rejected\(\\?\"rejected by user"
)
_REJECTED = re.compile(r"failed to parse function arguments|exec_command failed(?s:.*)Rejected\(")


class _Output(NamedTuple):
    text: str
    exit_code: int | None = None
    process: str | None = None  # the id under which the command is still running
    goes_on: bool = False  # a script, or its command, is still running, and other scripts will collect the output


class _Metadata(msgspec.Struct):
    exit_code: int


class _Wrapped(msgspec.Struct):
    output: str
    metadata: _Metadata


class _Chunk(msgspec.Struct):
    """What `exec_command` returns to a script, which most scripts print as it is."""

    chunk_id: str
    output: str
    exit_code: int | None = None


_decode_wrapped = msgspec.json.Decoder(_Wrapped).decode
_decode_chunk = msgspec.json.Decoder(_Chunk).decode


def output_text(output: Content) -> str:
    """A call's output as the model saw it, without image data."""
    if isinstance(output, dict) and isinstance(output.get("content"), str):
        output = output["content"]
    if isinstance(output, str) and output.startswith("[{") and 'image"' in output:
        try:
            return text_of(msgspec.json.decode(output, type=list[Block]))  # an MCP result, written out as JSON
        except ValueError:
            pass
    return text_of(output)


class Results:
    """Ends calls, and follows slow commands so that each one's end goes to the call that started it."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._processes: dict[str, Call] = {}  # by the id that `write_stdin` polls
        self._running: dict[str, Call] = {}  # the same, by key
        self._early: dict[str, Payload] = {}  # end events that came before their call's own output

    def settle(self, key: str, call: Call, item: Payload, text: str, at: int | None) -> None:
        output, event = _parse(text), self._early.pop(key, None)
        call.write(output.text, at)
        polled = self._processes.get(str(call.argument("session_id"))) if call.name == "write_stdin" else None
        if _DECLINED.match(text) or (event and event.status == "declined"):
            call.decline()
        elif _REJECTED.match(text):
            call.reject()
        elif text == "aborted" or output.goes_on:  # the first is Codex's stand-in for an output that never came
            call.close()
        elif polled and (output.process or output.exit_code is not None):
            # The poll itself worked. If the command failed, that is the command's failure, and counts once.
            call.end()
            polled.write(output.text, at)
            if output.exit_code is not None:
                polled.end(exit_code=output.exit_code)
        elif output.process:
            self._processes[output.process] = self._running[key] = call
            self._session.running.append(call)
            if event:
                self.event(key, event, at)
        else:
            refused = isinstance(item.output, dict) and item.output.get("success") is False
            failed = refused or text.startswith(_FAILURES) or (event is not None and event.success is False)
            call.end(
                failed=failed, exit_code=event.exit_code if event and output.exit_code is None else output.exit_code
            )

    def event(self, key: str, event: Payload, at: int | None) -> None:
        """Take in the event that marks the end of a command or a patch."""
        if key in self._session.calls:
            self._early[key] = event
        elif event.exit_code is not None and (call := self._running.pop(key, None)):
            whole = codec.decode(bytes(event.aggregated_output))
            call.write(str(whole or ""), at, replace=bool(whole))
            call.end(exit_code=event.exit_code)


def _parse(text: str) -> _Output:
    """Separate a command's output from the header, whose ids and timings would make equal results differ."""
    if text.startswith(_HEADERS):
        # The header can quote a command of many lines, so its end is looked for after the timing.
        end = text.find("\nOutput:\n", max(text.find("\nWall time: "), 0))
        header, body = (text[:end], text[end + len("\nOutput:\n") :]) if end >= 0 else (text[:1000], text)
        if states := _STATE.findall(header):
            code, process = states[-1]
            return _Output(body, int(code) if code else None, process or None)
        if text.startswith("Script "):
            try:
                chunk = _decode_chunk(body)
            except ValueError:
                return _Output(text, goes_on=text.startswith("Script running"))
            return _Output(chunk.output, chunk.exit_code, goes_on=chunk.exit_code is None)
    elif text.startswith("{") and '"exit_code"' in text:
        try:
            wrapped = _decode_wrapped(text)
        except ValueError:
            return _Output(text)
        return _Output(wrapped.output, wrapped.metadata.exit_code)
    return _Output(text)
