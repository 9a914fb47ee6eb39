"""Splits shell text into simple commands, in one pass and without recursion.

It knows quoting, operators, redirections, here-documents and substitutions, and expands nothing. Text that a shell
would refuse still gives its best reading. `shlex` would not do: it knows neither here-documents nor `$(`.
"""

from __future__ import annotations

import re

from footfall.model.tools.lazy import regex

# A command is collected as pieces of text, with _GAP for unquoted white space, and is split into words once, at its
# end. A redirection is a word that starts with _MARK.
_GAP = "\0"
_MARK = "\1"

_SPECIAL = regex(r"""['"\\`<>|&;()#\n]""")
# Each match is a run of plain text and then one token. Every repeat is possessive, so nothing backtracks.
_TOKEN = regex(
    r"""([^'"\\`<>|&;()\#\n]*+)(?:
        (?P<end>\n|&&|\|\||;|&(?!>)|\Z)
      | '(?P<literal>[^']*+)'?
      | "(?P<simple>[^"\\`$]*+)"
      | (?P<quote>")
      | (?P<pipe>\|&?)
      | (?P<copy>[<>]&(?:\d++|-))
      | <<-?[ \t]*+(?P<heredoc>'[^'\n]*+'|"[^"\n]*+"|[^\s<>|&;()]++)
      | (?P<arithmetic>\(\([^()]*+\)\))
      | (?P<open>[<>]?\()
      | (?P<redirect>&>>?|>[>|&]?|<<<|<)
      | \\(?P<escape>\r\n|.?)
      | (?P<other>[)`\#])
    )""",
    re.VERBOSE | re.DOTALL,
)
_QUOTED = regex(r"""((?:[^"\\`$]++|\\.|\$(?!\()|\$\(\([^()]*+\)\))*+)(\$\(|`|"|\\?\Z)""", re.DOTALL)
_QUOTED_ESCAPE = regex(r"""\\(?:(["\\`$])|\n)""")


class Command:
    """One simple command. Words have lost their quotes; empty words are dropped; a substitution reads `$()`."""

    words: list[str]
    outputs: tuple[str, ...] = ()  # where standard output is redirected
    appends: bool = False  # with `>>`
    input_file: str | None = None
    input_text: str | None = None  # a here-document or a here-string
    upstream: Command | None = None  # the command piped into this one
    ending = ""  # the operator or line break after it
    nesting = 0  # 1 or -1 on the wordless markers that open and close a subshell


def split_commands(text: str) -> list[Command]:
    """The simple commands of a text in the order they would run: a substitution before the command that holds it."""
    command = Command()
    if not _SPECIAL().search(text):
        command.words = text.split()
        return [command]

    commands: list[Command] = []
    pieces: list[str] = []
    waiting: list[tuple[Command, str]] = []  # here-documents whose bodies start on the next line
    outer: list[tuple[Command, list[str], bool, str]] = []  # what a subshell interrupted, and its closing character
    quoted = False
    position = 0
    next_token = _TOKEN().match
    while True:
        if quoted:
            match = _QUOTED().match(text, position)
            assert match is not None
            body, token = match.groups()
            pieces.append(_QUOTED_ESCAPE().sub(r"\1", body) if "\\" in body else body)
            position = match.end()
            if token not in ("$(", "`"):
                quoted = False
                continue
            kind: str | None = "open"
        else:
            match = next_token(text, position)
            assert match is not None
            plain, kind, position = match[1], match.lastgroup, match.end()
            token = match[kind or 0]
            if plain:
                if kind in ("redirect", "copy") and plain[-1].isdigit() and plain[-2:-1] in " \t":
                    plain, token = plain[:-1], plain[-1] + token
                pieces.append(plain.replace(" ", _GAP).replace("\t", _GAP).replace("\r", _GAP))

        if kind == "end" or kind == "pipe":
            # A pipe may end its line, and the next line is then still downstream.
            if _finish(command, pieces, commands):
                upstream, command = command, Command()
                upstream.ending = token
                if kind == "pipe":
                    command.upstream = upstream
            pieces = []
            if not token:
                break
            if waiting and token == "\n":
                position = _read_heredocs(text, position, waiting)
        elif kind == "literal" or kind == "simple":
            pieces.append(token)
        elif kind == "quote":
            quoted = True
        elif kind == "redirect":
            pieces.append(f"{_GAP}{_MARK}{token}{_GAP}")
        elif kind == "heredoc":
            waiting.append((command, token.strip("'\"\\")))
        elif kind == "escape":
            pieces.append("" if token.endswith("\n") else token)
        elif kind == "copy" or kind == "arithmetic":
            continue
        elif token == "#":
            if position == 1 or text[position - 2] in " \t\n;&|(":
                position = _line_end(text, position)
            else:
                pieces.append(token)
        elif not quoted and outer and token == outer[-1][3]:
            _finish(command, pieces, commands)
            commands.append(_marker(-1))
            command, pieces, quoted, _ = outer.pop()
        elif token == ")":  # the end of a `case` label
            pieces = []
        else:
            pieces.append("()" if pieces and pieces[-1].endswith("$") else "$()")
            outer.append((command, pieces, quoted, "`" if token == "`" else ")"))
            commands.append(_marker(1))
            command, pieces, quoted = Command(), [], False

    for command, pieces, _, _ in reversed(outer):
        _finish(command, pieces, commands)
    return commands


def _marker(nesting: int) -> Command:
    marker = Command()
    marker.words, marker.nesting = [], nesting
    return marker


def _finish(command: Command, pieces: list[str], commands: list[Command]) -> bool:
    """Turn the pieces into the command's words and redirections. False if there was no command."""
    text = "".join(pieces)
    words = [word for word in text.split(_GAP) if word]
    if not words:
        return False
    if _MARK in text:
        rest, words, outputs = iter(words), [], []
        for word in rest:
            if word[0] != _MARK:
                words.append(word)
            elif target := next(rest, None):
                if word[1:] == "<<<":
                    command.input_text = target
                elif word[1:] == "<":
                    command.input_file = target
                elif word[1:].startswith((">", "1>", "&>")):
                    outputs.append(target)
                    command.appends = word.endswith(">>")
        command.outputs = tuple(outputs)
    command.words = words
    commands.append(command)
    return True


def _line_end(text: str, position: int) -> int:
    end = text.find("\n", position)
    return len(text) if end < 0 else end


def _read_heredocs(text: str, position: int, waiting: list[tuple[Command, str]]) -> int:
    """Give each waiting command its here-document, and return the position after the last one."""
    for command, delimiter in waiting:
        body_end = line_end = len(text)
        searched = position
        while (found := text.find(delimiter, searched)) >= 0:
            start, end = text.rfind("\n", 0, found) + 1, _line_end(text, found)
            if text[start:end].strip("\t\r") == delimiter or (end == len(text) and text[start:].strip() == delimiter):
                body_end, line_end = start, end
                break
            searched = end + 1
        command.input_text = text[position:body_end]
        position = min(line_end + 1, len(text))
    waiting.clear()
    return position
