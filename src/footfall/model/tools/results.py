"""Whether a tool's result shows a failure: an exit code, an error flag or a runner's summary."""

from __future__ import annotations

from typing import Any

from footfall.model.tools.lazy import regex
from footfall.model.tools.statuses import echoes_success
from footfall.model.tools.summaries import blames_something_else, has_summary, reports_failure, reports_pass, uncoloured

_CODE_KEYS = ("exit_code", "returncode", "exitCode", "return_code")
_HEAD = 320  # how far into a result its header can reach

_HEADER = regex(r"(?m)^(?:Process exited with code|Exit [Cc]ode:?) (-?\d{1,10})\r?$")
_TAGGED = regex(r"<returncode>(-?\d{1,10})<")  # mini-swe-agent
_WRITTEN = regex(r"(File created|Successfully created)|The file .{0,500}? has been updated|Successfully overwrote")
_READ_ERROR = regex(r"No such file|Permission denied|Is a directory")


def is_flagged(result: Any) -> bool:
    """Whether this is an MCP result that calls itself an error."""
    return type(result) is dict and result.get("isError") is True


def command_failed(result: Any, command: str, *, test: bool, shows_files: bool) -> bool:
    """Whether a command's result shows a failure. Only a test's output is read past its first lines."""
    if type(result) is str:
        return bool(_header_code(result, command, shows_files)) or (test and reports_failure(result))
    if type(result) is not dict and type(result) is not list:
        return False
    code = _recorded_code(result)
    if code or is_flagged(result):
        return True
    if code is not None and not test:
        return False
    texts = _texts(result)
    if code is None and texts and _header_code(texts[0], command, shows_files):
        return True
    return test and reports_failure("\n".join(texts))


def shows_test_run(result: Any) -> bool:
    return has_summary("\n".join(_texts(result)))


def is_test_failure(result: Any, runs: int) -> bool:
    """Whether a test command that failed did so because of a test, as far as its result tells."""
    output = "\n".join(_texts(result))
    # One command with a failing and a passing run is mostly a check that a test can fail, or a retry.
    return not blames_something_else(output) and not (runs > 1 and reports_pass(output))


def shows_verdict(command: str, result: Any) -> bool:
    """Whether the output alone tells how the tests went."""
    output = uncoloured("\n".join(_texts(result)))
    return reports_pass(output) or reports_failure(output) or echoes_success(command, output)


def says_created(result: Any) -> bool | None:
    """Whether an editing tool reports a new file or a changed one; None if it does not say."""
    found = _WRITTEN().match(result) if type(result) is str else None
    return None if found is None else found[1] is not None


def _recorded_code(result: Any) -> int | None:
    if type(result) is not dict:
        return None
    for holder in (result, result.get("metadata")):
        if type(holder) is dict:
            for key in _CODE_KEYS:
                code = holder.get(key)
                if type(code) is int:
                    return code
                if type(code) is str and len(code) < 11 and code.removeprefix("-").isdecimal():
                    return int(code)
    return None


def _header_code(text: str, command: str, shows_files: bool) -> int | None:
    start = 0
    if text.startswith("Command: "):  # Codex repeats the command, however many lines it has
        start = max(text.find("\nWall time: ", 0, 2 * len(command) + _HEAD), 0)
    head = text[start : start + _HEAD]
    if "xit" not in head:
        tagged = _TAGGED().match(head) if head[:1] == "<" else None
        return int(tagged[1]) if tagged else None
    header, output_mark, _ = head.partition("\nOutput:")
    found = _TAGGED().match(head) or _HEADER().search(header)
    if found is None:
        return None
    # Where nothing marks the start of the program's own output, the words may be a file's.
    if not output_mark and found.re is _HEADER():
        late = header.count("\n", 0, found.start()) > 3
        if late or (shows_files and not _READ_ERROR().search(head)):
            return None
    return int(found[1])


def _texts(result: Any) -> list[str]:
    """The strings of a structure in document order, but for the labels of content blocks."""
    texts = []
    pending = [result]
    while pending:
        value = pending.pop()
        if type(value) is str:
            texts.append(value)
        elif type(value) is dict:
            pending += [item for key, item in reversed(value.items()) if key != "type"]
        elif type(value) is list:
            pending += reversed(value)
    return texts
