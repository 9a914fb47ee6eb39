"""What a shell text does: whether it runs tests, which files it writes and reads, and what it destroys."""

from __future__ import annotations

from footfall.model.tools.changes import only_adds_files, read_patch
from footfall.model.tools.hazards import HAZARDOUS_PROGRAMS, destroys, git_discards, git_verb, has_switch, is_rebuilt
from footfall.model.tools.lazy import regex
from footfall.model.tools.paths import LOG_ENDINGS, SCRATCH_ENDINGS, TEMPORARY, is_temporary, resolved
from footfall.model.tools.programs import (
    FILTERS,
    SEARCHERS,
    VIEWERS,
    files_written_by_python,
    filtered_files,
    operands,
    searched_files,
)
from footfall.model.tools.runners import RUNNER_PROGRAMS, TASK_PROGRAMS, runs_tests, runs_users_tests
from footfall.model.tools.shell import Command, split_commands
from footfall.model.tools.statuses import hides_status
from footfall.model.tools.traits import COMMIT, CREATES, DESTRUCTIVE, SEARCH
from footfall.model.tools.wrappers import SHELLS, WRAPPER_PROGRAMS, is_assignment, program_name, unwrap

# What flows down a pipeline, which decides whether saving it is an edit.
_AUTHORED = 0  # text that the agent spelled out: an edit wherever it goes
_CAPTURED = 1  # a program's output: an edit unless it goes to a scratch file
_REPORT = 2  # a test run or a diff: never an edit
_Stream = tuple[int, str | None]  # one of those, and the text where it is known

_MAX_NESTING = 4  # of `bash -c`; each level reads its text again
_MAX_FOLDER = 1024  # so that a long chain of `cd` stays linear
_DEVICES = ("/dev/", "/proc/", "/sys/")
_GIT_REPORTS = frozenset(("diff", "log", "status", "format-patch"))
_GROUP_ENDS = frozenset(("}", "done", "fi", "esac", "$()"))
_FINDERS = frozenset(("find", "fd", "fdfind", "ag", "ack"))
_RARE = SHELLS | _GROUP_ENDS | {"python", "apply_patch", "applypatch", "patch", "cp", "mv", "export", "[["}
_RARE |= HAZARDOUS_PROGRAMS | {"rm", "unlink"} | _FINDERS
_VARIABLE = regex(r"\$(?:(\w++)|\{(\w++)\})")


class Effects:
    """The effects of one shell text, started in `folder` by an agent that works on `project` ("" where unknown)."""

    def __init__(self, text: str, folder: str, project: str, test_commands: tuple[str, ...]) -> None:
        self.test_runs = 0
        self.hides_status = False  # of a test run, whose output it also filters or sends away
        self.searches_tests = False  # so it may fail for want of a match
        self.opaque = False  # it runs a script, a task or git's hooks, which only the output can show to be tests
        self.traits = 0
        self.writes: list[str] = []
        self.reads: list[str] = []
        self.searches: list[str] = []
        self.deletes: list[str] = []
        self.added: list[str] = []
        self.removed: list[str] = []
        self._folder, self._project = folder, project
        self._lost = False  # a `cd` went to a folder that only running the command would tell
        self._test_commands = test_commands
        self._variables: dict[str, str] = {}
        self._follow(text, 0)

    def _follow(self, text: str, depth: int) -> None:
        commands = split_commands(text)
        folders: list[str] = []
        streams: dict[Command, _Stream] = {}
        for at, command in enumerate(commands):
            if command.nesting > 0:
                folders.append(self._folder)
            elif command.nesting < 0:
                self._folder = folders.pop()
            else:
                if command.input_text is not None:
                    stream: _Stream = (_AUTHORED, command.input_text)
                else:
                    stream = streams[command.upstream] if command.upstream else (_CAPTURED, None)
                runs = self.test_runs
                streams[command] = stream = self._run(command, stream, depth)
                if command.outputs:
                    self._save(command.outputs, stream, whole=not command.appends)
                # Git's output is a report too. The end of a group stands for the tests in it.
                is_test = self.test_runs > runs or (self.test_runs and not _GROUP_ENDS.isdisjoint(command.words[:1]))
                if is_test and stream[0] == _REPORT:
                    self.hides_status |= hides_status(commands, at, text)

    def _run(self, command: Command, stream: _Stream, depth: int) -> _Stream:
        """Note what one command does with its input stream, and return its output stream."""
        words, may_be_task = command.words, False
        if not words:
            return _CAPTURED, None
        program = words[0]
        if program in WRAPPER_PROGRAMS or not program.isalpha() or self._test_commands:
            starts, may_be_task = unwrap(words)
            if not starts:
                self._assign(words)
                return _CAPTURED, None
            if self._test_commands and runs_users_tests(words, starts, self._test_commands):
                self.test_runs += 1
                return _REPORT, None
            words = words[starts[-1] :]
            program = program_name(words[0])

        if may_be_task or program in RUNNER_PROGRAMS or program.endswith((".py", ".sh")):
            if runs_tests(program, words, may_be_task):
                self.test_runs += 1
                return _REPORT, None
            self.opaque = self.opaque or may_be_task or program in TASK_PROGRAMS or "." in program
        origin, text = stream
        if program in VIEWERS:
            files = operands(words, VIEWERS[program]) or ([command.input_file] if command.input_file else [])
            self._note(self.reads, files)
            if program == "cat" and (not files or "-" in words):
                return stream
        elif program in FILTERS:
            files, in_place = filtered_files(program, words)
            self._note(self.writes if in_place else self.reads, files)
        elif program in SEARCHERS:
            self._note(self.searches, searched_files(words))
            if command.upstream is None and command.input_text is None:  # else it only filters some output
                self.traits |= SEARCH
            self.searches_tests |= origin == _REPORT and self.hides_status
        elif program == "cd" or program == "pushd":
            self._enter(operands(words))
        elif program == "echo" or program == "printf":
            return _AUTHORED, _printed(words)
        elif program == "tee":
            self._save(operands(words), stream, whole=not has_switch(words, "a", "--append"))
            return stream
        elif program == "git" or program == "diff":
            if program == "diff" or (verb := git_verb(words)) in _GIT_REPORTS:
                return _REPORT, None
            self._git(verb, words, text)
        elif program in _RARE:
            return self._run_rare(program, words, stream, depth)
        return _REPORT if origin == _REPORT else _CAPTURED, None

    def _run_rare(self, program: str, words: list[str], stream: _Stream, depth: int) -> _Stream:
        text = stream[1]
        if program in SHELLS:
            scripts = operands(words, frozenset(("-o", "-eo", "-euo")))
            inline = any(word[0] == "-" and word[1:2] != "-" and "c" in word for word in words)
            # `bash ci.sh` is the command `ci.sh`, which may be one of the user's.
            script = (scripts[0] if inline else " ".join(scripts)) if scripts else text
            if script and depth < _MAX_NESTING:
                folder, before = self._folder, self.test_runs
                self._follow(script, depth + 1)
                self._folder = folder
                return _REPORT if self.test_runs > before else _CAPTURED, None
        elif program == "python":
            source = words[words.index("-c") + 1] if "-c" in words[:-1] else text
            self._save(files_written_by_python(source or ""), (_CAPTURED, None))
        elif program in ("apply_patch", "applypatch"):
            self._patch(words, words[1] if len(words) > 1 and "\n" in words[1] else text)
        elif program == "patch":
            self._patch(words, text, operands(words, frozenset(("-i", "-p", "-d", "-o", "-F")))[:1])
        elif program in ("cp", "mv"):
            # A copy or a rename is an edit only when it puts a draft in place.
            files = operands(words)
            if len(files) == 2 and "." in files[1].rpartition("/")[2].strip(".") and self._is_draft(files[0]):
                self._save(files[1:], (_CAPTURED, None), whole=True)
        elif program in _FINDERS:
            self.traits |= SEARCH
        elif program == "rm" or program == "unlink":
            self._note(self.deletes, operands(words))
            if has_switch(words, "rR", "--recursive") and any(map(self._is_kept, operands(words))):
                self.traits |= DESTRUCTIVE
        elif program in HAZARDOUS_PROGRAMS:
            self.traits |= DESTRUCTIVE * destroys(program, words, text)
        elif program == "export":
            self._assign(words)
        elif program == "[[" or self.test_runs:  # `>` compares here; or a group that ran tests ends
            return _REPORT, None
        return _CAPTURED, None

    def _git(self, verb: str, words: list[str], text: str | None) -> None:
        self.opaque = self.opaque or verb in ("commit", "push")
        if verb == "apply":
            self._patch(words, text)
        elif verb == "grep":
            self.traits |= SEARCH
        elif verb == "rm" and {"--cached", "--dry-run", "-n"}.isdisjoint(words):
            self._note(self.deletes, operands(words[words.index(verb) :]))
        elif verb == "commit" or git_discards(verb, words):
            # Agents try things out in throwaway repositories.
            place = words[words.index("-C") + 1] if "-C" in words[: words.index(verb)] else "."
            if "--dry-run" not in words and self._is_kept(place + "/.git"):
                self.traits |= COMMIT if verb == "commit" else DESTRUCTIVE

    def _is_kept(self, name: str) -> bool:
        """Whether a path is known to be neither temporary nor made by a build."""
        path = self._path(name)
        if path is None or (self._lost and not _is_absolute(path)) or path.endswith(SCRATCH_ENDINGS):
            return False
        return not is_temporary(path, self._project) and not is_rebuilt(path.removeprefix(self._project))

    def _patch(self, words: list[str], patch: str | None, target: list[str] | None = None) -> None:
        if {"--check", "--dry-run", "--stat"}.isdisjoint(words):
            sides = (self.removed, self.added) if "-R" in words else (self.added, self.removed)
            deleted: list[str] = []
            named = read_patch(patch, *sides, deleted) if patch else []
            self._note(self.deletes, [] if "-R" in words else deleted)
            self._note(self.writes, target or named)
            self.traits |= CREATES * only_adds_files(patch or "")

    def _save(self, targets: tuple[str, ...] | list[str], stream: _Stream, *, whole: bool = False) -> None:
        origin, text = stream
        if origin == _REPORT:
            return
        before = len(self.writes)
        for name in targets:
            scratch = name.endswith(LOG_ENDINGS) if origin == _AUTHORED else self._is_scratch(name)
            # `pip install numpy>=2` and `x > 0` in another language's text name no file.
            if not scratch and name[0] != "=" and not name.replace(".", "").isdigit():
                self._note(self.writes, [name])
        if len(self.writes) > before:
            self.traits |= CREATES * whole
            self.added += [text] if text else []

    def _is_scratch(self, name: str) -> bool:
        # A project may itself live under /tmp, so a relative name is scratch only directly inside it.
        inside = self._folder + "/" in TEMPORARY and name[0] != "/"
        name = self._expand(name)
        return inside or name.startswith(TEMPORARY) or is_temporary(name, "") or name.endswith(SCRATCH_ENDINGS)

    def _is_draft(self, name: str) -> bool:
        return self._is_scratch(name) or self._path(name) in self.writes[-8:]

    def _note(self, paths: list[str], names: list[str]) -> None:
        for name in names:
            path = self._path(name)
            if path and not path.startswith(_DEVICES):
                paths.append(path)

    def _enter(self, names: list[str]) -> None:
        folder = self._path(names[0]) if names else None
        self._folder = folder if folder and len(folder) < _MAX_FOLDER else ""
        self._lost = not self._folder or (self._lost and not _is_absolute(self._folder))

    def _assign(self, words: list[str]) -> None:
        for word in filter(is_assignment, words):
            name, _, value = word.partition("=")
            self._variables[name] = value if len(value) < _MAX_FOLDER else "$"

    def _expand(self, name: str) -> str:
        if "$" not in name or not self._variables:
            return name
        return _VARIABLE().sub(lambda found: self._variables.get(found[1] or found[2], "$"), name, count=4)

    def _path(self, name: str) -> str | None:
        """A name as seen from the start folder; None if only running the command would tell."""
        if "$" in name:
            name = self._expand(name)
        if not name or "$" in name or "{}" in name or "\n" in name or name == "NUL":
            return None
        # After `cd /tmp` the project still tells whose home `~` is, and whether /d/ is a drive.
        return resolved(name, self._project if name[0] in "/~" else self._folder)


def _is_absolute(path: str) -> bool:
    return path[0] in "/~" or path[1:2] == ":"


def _printed(words: list[str]) -> str | None:
    """What `echo` or `printf` prints, where that is plain."""
    if words[0] == "printf":
        if words[1:2] in (["%s\\n"], ["%s"]):
            return ("" if words[1] == "%s" else "\n").join(words[2:])
        return _unescaped(words[1]) if len(words) == 2 else None
    if words[1:2] in (["-e"], ["-ne"], ["-en"]):
        return _unescaped(" ".join(words[2:]))
    return " ".join(words[2:] if words[1:2] == ["-n"] else words[1:])


def _unescaped(text: str) -> str:
    return text.replace("\\n", "\n").replace("\\t", "\t")
