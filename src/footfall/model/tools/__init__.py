"""What a tool call did, judged from its name, arguments and result. docs/heuristics.md has the rules."""

from __future__ import annotations

from typing import Any

import msgspec

from footfall.model.tools import knowledge
from footfall.model.tools.arguments import command_of, is_shell_call, is_whole_file, read_arguments, role_of, workdir_of
from footfall.model.tools.changes import normalised, only_adds_files
from footfall.model.tools.checks import judge_change
from footfall.model.tools.effects import Effects
from footfall.model.tools.knowledge import NOTE_ENDINGS
from footfall.model.tools.paths import kind_of_file, resolved
from footfall.model.tools.results import (
    command_failed,
    is_flagged,
    is_test_failure,
    says_created,
    shows_test_run,
    shows_verdict,
)
from footfall.model.tools.rules import DEFAULT, ToolRules
from footfall.model.tools.runners import EVERYDAY_WORDS
from footfall.model.tools.traits import (
    CREATES,
    INCONCLUSIVE,
    NEW_TEST,
    READ,
    SEARCH,
    TEST_FILE,
    TESTS_FAILED,
    WHOLE_FILE,
)

__all__ = ["DEFAULT", "ToolFacts", "ToolRules", "command_of", "edited_text", "tool_facts"]

_MAX_FILES = 512


class ToolFacts(msgspec.Struct, gc=False):
    files: tuple[str, ...] = ()
    edit: bool = False
    test: bool = False
    failed: bool = False  # the result shows a failure, whatever the span's status says
    command: str | None = None
    added: str | None = None
    removed: str | None = None
    reads: tuple[str, ...] = ()  # the files that a shell command shows, whatever else it does
    traits: int = 0
    deleted: tuple[str, ...] = ()
    skills: tuple[str, ...] = ()
    memory: str | None = None  # the operation


def tool_facts(
    name: str, arguments: Any, result: Any, rules: ToolRules = DEFAULT, folder: str = "", failed: bool = False
) -> ToolFacts:
    """Judge one call. `arguments` and `result` are text, or parsed where they were JSON.

    `folder` is the agent's working folder, and `failed` says that the log has already marked the call as a failure.

    >>> facts = tool_facts("Bash", {"command": "pytest | tail -1"}, "1 failed, 3 passed in 0.2s")
    >>> facts.test, facts.failed
    (True, True)
    """
    deleted: list[str] = []
    files, added, removed, writes, may_run = read_arguments(arguments, deleted)
    edits, traits, purpose, deletes = role_of(name, rules)
    command = command_of(arguments) if may_run else None
    start = folder
    if may_run and (workdir := workdir_of(arguments)):
        start = resolved(workdir, folder)
    if files:
        files = [resolved(file, start) for file in files]
        if deletes or deleted:
            deleted = files if deletes else [resolved(file, start) for file in deleted]
    facts = ToolFacts((), False, False, failed or is_flagged(result), command, None, None, (), traits)
    if not files:
        facts.traits &= ~READ
    elif may_run and type(arguments) is dict and arguments.get("command") in ("view", "read"):
        facts.traits |= READ
    elif writes or edits:
        facts.edit = True
    if command is not None and not facts.edit:
        shell_call = is_shell_call(name, arguments)
        if shell_call or command.partition(" ")[0] not in EVERYDAY_WORDS:
            shell = Effects(command, start, folder or start, rules.test_commands)
            _judge_run(facts, shell, command, result)
            if shell_call:
                facts.traits |= shell.traits
                facts.edit, facts.reads = bool(shell.writes), _distinct(shell.reads)
                if shell.deletes:
                    deleted = deleted + shell.deletes
                if shell.writes:
                    files, added, removed = shell.writes, shell.added, shell.removed
                elif not facts.test:
                    files += shell.reads + shell.searches
                    facts.traits |= READ * bool(shell.reads)
    has_notes = bool(facts.reads) and (facts.edit or facts.test)  # what it showed is then not among its files
    if files:
        facts.files = _distinct(files)
        for file in facts.files:
            if file.endswith(NOTE_ENDINGS):
                has_notes = True
            facts.traits |= kind_of_file(file, folder or start, rules.test_files)
        if facts.edit:
            facts.added, facts.removed = normalised(added), normalised(removed)
            _judge_edit(facts, arguments, result)
    if deleted:
        facts.deleted = _distinct(deleted)
    if purpose:
        _judge_purpose(facts, name, purpose, arguments)
    elif has_notes or deleted:
        _judge_notes(facts)
    return facts


def _judge_purpose(facts: ToolFacts, name: str, purpose: str, arguments: Any) -> None:
    if purpose == knowledge.SKILL:
        facts.skills = (knowledge.skill_called(name, arguments),)
        return
    facts.memory = knowledge.memory_operation(arguments) if purpose == knowledge.ACCESS else purpose
    if facts.memory == "delete":
        facts.deleted = facts.files


def _judge_notes(facts: ToolFacts) -> None:
    """Whether the files hold a skill or memory. Of several things done to memory, a change counts first."""
    shown = facts.reads or (facts.files if facts.traits & READ else ())
    facts.skills = knowledge.skills_in(shown)
    done = (
        ("delete", facts.deleted),
        ("write" if facts.traits & WHOLE_FILE else "edit", facts.files if facts.edit else ()),
        ("read", shown),
        ("search", facts.files if facts.traits & SEARCH else ()),
    )
    facts.memory = next((operation for operation, files in done if files and knowledge.memory_files(files)), None)


def _judge_run(facts: ToolFacts, shell: Effects, command: str, result: Any) -> None:
    facts.test = shell.test_runs > 0 or (shell.opaque and not shell.reads and shows_test_run(result))
    facts.failed = facts.failed or command_failed(result, command, test=facts.test, shows_files=bool(shell.reads))
    if shell.hides_status and (shell.searches_tests or not facts.failed) and not shows_verdict(command, result):
        facts.traits |= INCONCLUSIVE
    elif facts.test and facts.failed and is_test_failure(result, shell.test_runs):
        facts.traits |= TESTS_FAILED


def _judge_edit(facts: ToolFacts, arguments: Any, result: Any) -> None:
    is_new = None
    if facts.removed is None and facts.command is None:
        is_new = (type(arguments) is str and only_adds_files(arguments)) or says_created(result)
        if is_new or (is_new is None and is_whole_file(arguments)):
            facts.traits |= CREATES
            is_new = is_new or not facts.added or None  # an empty file is about to be filled
    if facts.traits & CREATES or (is_new is False and is_whole_file(arguments)):
        facts.traits |= WHOLE_FILE
    if facts.traits & TEST_FILE:
        change = NEW_TEST if is_new else judge_change(facts.added, facts.removed)
        # The tests in a file that was overwritten may all have been there before.
        facts.traits |= change & ~NEW_TEST if is_new is False and facts.traits & WHOLE_FILE else change


def edited_text(name: str, arguments: Any, rules: ToolRules = DEFAULT) -> tuple[str | None, str | None]:
    """The `added` and `removed` of a call, exactly as `tool_facts` gives them."""
    facts = tool_facts(name, arguments, None, rules)
    return facts.added, facts.removed


def _distinct(files: list[str]) -> tuple[str, ...]:
    return tuple(files) if len(files) < 2 else tuple(dict.fromkeys(files))[:_MAX_FILES]
