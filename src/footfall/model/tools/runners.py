"""Whether a program, with its arguments, runs tests."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from footfall.model.tools.lazy import regex
from footfall.model.tools.wrappers import program_name


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_RUNNERS = _set(
    "pytest py.test unittest nosetests nose2 tox nox trial behave jest vitest mocha ava jasmine karma "
    "rspec phpunit pest ctest gotestsum ginkgo bats prove runtests.py run_tests.py test.py tests.py"
)
# Programs that run tests when their first operand is one of these words.
_SUBCOMMANDS = {
    program: _set(verbs)
    for programs, verbs in (
        ("go deno dotnet swift mix zig dart flutter meson stack cabal lein forge hatch rye rails artisan", "test"),
        ("manage.py django-admin django-admin.py django setup.py", "test"),
        ("playwright ng react-scripts vue-cli-service hardhat", "test"),
        ("cargo", "test t nextest"),
        ("bazel bazelisk", "test coverage"),
        ("cypress", "run"),
    )
    for program in programs.split()
}
_BEFORE_SUBCOMMAND = _set("-C --manifest-path --config --color --output_base --bazelrc")
# Programs whose operands are all tasks, with their options that take a value.
_TASK_RUNNERS = {
    program: _set(valued)
    for programs, valued in (
        ("make gmake ninja", "-C -f -I -o --directory --file"),
        ("gradle gradlew", "-x --exclude-task -p --project-dir --tests"),
        ("mvn mvnw", "-pl --projects -P -f -rf"),
        ("just", "-f --justfile -d --working-directory"),
        ("task", "-d --dir -t --taskfile"),
        ("mise", "-C --cd -E --env -j"),
        ("rake mage invoke sbt turbo nx lerna xcodebuild", "-f -C --filter --scope -scheme"),
    )
    for program in programs.split()
}
_OTHER_GOALS = {"make": "check", "gmake": "check", "gradle": "check", "gradlew": "check", "rake": "spec"}

_ONLY_ASKS = _set(
    "--version --help -help -h --collect-only --collectonly --co --fixtures --markers --setup-plan --list -list "
    "--listTests --list-tests --showConfig --show-config --showconfig --listenvs --list-sessions --clearCache --init "
    "--no-run --dry-run --just-print --show-only --notest -DskipTests -DskipTests=true -Dmaven.test.skip=true"
)
_ONLY_ASKS_OF = {
    "pytest": _set("-V"),
    "go": _set("-c"),
    "make": _set("-n"),
    "just": _set("-n --show"),
    "task": _set("--summary --dry"),
    "ctest": _set("-N"),
    "tox": _set("-l -a list"),
    "nox": _set("-l"),
    "vitest": _set("list init"),
    "cargo": _set("list"),
    "mise": _set("tasks install use"),
}
# A task that has one of these words in its name prepares or tidies: `build-test-image`, `test:lint`.
_CHORES = _set("build clean compile deps fmt format gen generate image install lint list setup typecheck classes")
_TEST_WORDS = _set("test tests unittest unittests pytest e2e")
_JS_TEST = regex(r"(?:\btests?/test[-_][^/]*|\.(?:test|spec))\.[cm]?[jt]s$")
_NAME_PARTS = regex(r"[a-z0-9]+|[A-Z][a-z0-9]*")

# Runners whose names could as well open a search query or a sentence.
EVERYDAY_WORDS = _set("trial behave ava jasmine karma pest ginkgo bats prove just task invoke rake ninja turbo")
TASK_PROGRAMS = frozenset(_TASK_RUNNERS)
RUNNER_PROGRAMS = _RUNNERS | {*_SUBCOMMANDS, *_TASK_RUNNERS, "node", "tsx", "test"}


def runs_tests(program: str, words: list[str], may_be_task: bool) -> bool:
    """Judge an unwrapped command. `program` is `words[0]` without its folder."""
    if program in _RUNNERS or (may_be_task and (program == "t" or _is_test_task(words[0]))):
        found = True
    elif program in _SUBCOMMANDS:
        found = next(_operands(words, _BEFORE_SUBCOMMAND), None) in _SUBCOMMANDS[program]
    elif program in _TASK_RUNNERS:
        found = _has_test_task(program, words)
    elif program.endswith(".sh"):
        found = _is_test_task(program.removesuffix(".sh"))
    elif program == "test":
        found = words[0].endswith("bin/test") and not words[0].startswith(("/bin/", "/usr/"))  # SymPy's runner
    else:
        found = program in ("node", "tsx") and ("--test" in words or bool(_JS_TEST().search("".join(words[1:2]))))
    return found and not _only_asks(program, words)


def runs_users_tests(words: list[str], starts: list[int], commands: tuple[str, ...]) -> bool:
    """Whether one of the user's test commands begins where a program starts."""
    return any(
        program_name(words[start]) == program and words[start + 1 : start + 1 + len(rest)] == rest
        for program, rest in _split(commands)
        for start in starts
    ) and not _only_asks("", words[starts[-1] :])


@lru_cache(maxsize=8)
def _split(commands: tuple[str, ...]) -> list[tuple[str, list[str]]]:
    return [(program_name(words[0]), words[1:]) for words in map(str.split, commands) if words]


def _only_asks(program: str, words: list[str]) -> bool:
    return not _ONLY_ASKS.isdisjoint(words) or not _ONLY_ASKS_OF.get(program, frozenset()).isdisjoint(words)


def _operands(words: list[str], valued: frozenset[str]) -> Iterator[str]:
    rest = iter(words[1:])
    for word in rest:
        if word == "--":
            return
        if word in valued:
            next(rest, None)
        elif word[0] not in "-+" and "=" not in word:
            yield word


def _has_test_task(program: str, words: list[str]) -> bool:
    tasks = list(_operands(words, _TASK_RUNNERS[program]))
    if program in ("mvn", "mvnw"):
        return any(goal.rpartition(":")[2] in ("test", "verify", "integration-test") for goal in tasks)
    if program == "rake" and not tasks:
        return "-T" not in words  # by convention the default task runs the tests
    if program in ("just", "mise") and ":::" not in tasks:
        tasks = tasks[1:2] if tasks[:1] in (["run"], ["r"]) else tasks[:1]  # the rest are the task's arguments
    return any(_is_test_task(task) or task.rpartition(":")[2] == _OTHER_GOALS.get(program) for task in tasks)


def _is_test_task(name: str) -> bool:
    """`test`, `test:ci`, `unit-tests` or `:app:testDebugUnitTest`, but no file such as `tests/a.o`."""
    if name == "test":
        return True
    if ("est" not in name and "e2e" not in name) or "/" in name or "." in name:
        return False
    if name[0] == ":":  # Gradle's project path says nothing about the task
        name = name.rpartition(":")[2]
    parts = {part.lower() for part in _NAME_PARTS().findall(name)}
    return not parts.isdisjoint(_TEST_WORDS) and parts.isdisjoint(_CHORES)
