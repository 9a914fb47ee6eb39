"""Whether the exit code of one command of a shell text can be known."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache

from footfall.model.tools.lazy import regex
from footfall.model.tools.shell import Command

_STOPS = regex(r"\bset -[a-z]*e|\|\| *(?:exit|return)\b")
_PIPE_STOPS = regex(r"pipefail|exit \"?\$\{?PIPESTATUS")
_ZERO = regex(r"(?im)^\W*+(?:\w++\W++){0,2}?(?:exit|exitcode|exit_code|rc|status|code)\W{1,3}0\W*+$")
_ENDING = 2000  # of the output, in which such a line is looked for
_MOST_FOLLOWED = 16  # commands of a chain, so that a text with many test runs stays linear


@lru_cache(2)
def _says(pattern: Callable[[], re.Pattern[str]], text: str) -> bool:
    return pattern().search(text) is not None


def hides_status(commands: list[Command], at: int, text: str) -> bool:
    """Whether this command's output goes to a pipe or a file, and its failure would not be that of the whole text."""
    command = commands[at]
    if command.ending in ("|", "|&"):
        return not _says(_PIPE_STOPS, text)
    if not command.outputs:
        return False
    endings = [each.ending for each in commands[at : at + _MOST_FOLLOWED]]
    is_chained = all(ending == "&&" for ending in endings[:-1]) and endings[-1] != "&"
    return not is_chained and not _says(_STOPS, text)


def echoes_success(text: str, output: str) -> bool:
    """Whether the text prints an exit code itself, and that is 0."""
    return ("$?" in text or "PIPESTATUS" in text) and _ZERO().search(output[-_ENDING:]) is not None
