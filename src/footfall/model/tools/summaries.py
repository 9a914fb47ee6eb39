"""Whether a test run's output says that it failed."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from footfall.model.tools.lazy import regex

_MAX_LINE = 500  # bounds the work on one line, whatever the patterns do

# Only lines that hold one of these are looked at: searching for a substring is far faster than any regex.
_FAILURE_WORDS = (
    "FAIL",
    "ail",
    "rror",
    "ERROR",
    "not ",
    "No ",
    "panic: ",
    "Traceback",
    ".test]",
    "undefined: ",
    "go: ",
)
_SUCCESS_WORDS = ("pass", "OK", "ok", "SUCCESS", " 0 fail", "Passed!", ":)", "DONE ", "failed: 0", "Failures: 0")

_COLOUR = regex(r"\x1b\[[0-9;?]*+[A-Za-z]")
# What stands before a runner's own text: grep's line number, `[task]`, Compose's `web-1 |`, Turborepo's `web:test:`.
_PREFIX = r"(?:<output>)?(?:\d++[:-])?(?:\[[^\]]++\]\ |[\w.-]++\ ++\|\ |[\w@/.-]++[:\ ]test[\w-]*+:\ )?\s*+"

# Lines that only a failed run prints. <N> is a count above zero.
_VERDICTS = r"""
    =*+\ ?(?:\d++\ \w++,\ )*<N>\ (?:failed|errors?)(?:,\ \d++\ [\w ]+?)*\ in\ \d                  # pytest
  | !++\ (?:Interrupted:\ <N>\ error|stopping\ after\ <N>\ failure)
  | FAILED\ \((?:failures|errors|unexpected\ successes)=<N>                                       # unittest, Django
  | =*+\ ?tests\ finished:.*\ <N>\ (?:failed|exceptions)                                          # SymPy
  | (?:Tests|Test\ Suites|Test\ Files):?\ ++(?:\d++\ \w++,\ )*<N>\ failed                         # Jest, Vitest
  | Errors\ ++<N>\ errors?\s*$
  | <N>\ (?:failing|failed|fail)\s*$                                                              # Mocha, Bun
  | [\#\u2139]\ fail\ ++<N>\s*$                                                                   # node:test, TAP
  | ---\ FAIL:\ \S++\ \(\d | FAIL\s++\S++\s++(?:[\d.]++s|\[(?:build|setup)\ failed\])             # Go
  | ===\ FAIL:\ \S | DONE\ \d++\ (?:runs|tests)\b.*\ <N>\ (?:failure|error)                       # gotestsum
  | test\ result:\ FAILED | error:\ (?:could\ not\ compile|test\ (?:run\ )?failed)                # Cargo
  | Tests\ run:\ \d++,\ Failures:\ (?:<N>|0,\ Errors:\ <N>) | BUILD\ FAIL(?:URE|ED)\b             # Maven, Gradle
  | FAILURE:\ Build\ failed | \d++\ tests?\ completed,\ <N>\ failed
  | \d++\ (?:examples?|tests?|specs?|runs?|doctests?),\ (?:\d++\ \w++,\ )*<N>\ (?:failure|error)  # RSpec, ExUnit
  | Failed!\ ++-\ Failed: | Test\ Run\ Failed\. | Build\ FAILED\.                                 # dotnet
  | Test\ summary:\ total:\ \d++,\ failed:\ <N>
  | Tests:\ \d++,\ Assertions:\ \d++,\ (?:Errors|Failures):\ <N> | (?:FAILURES|ERRORS)!\s*$       # PHPUnit
  | \d++%\ tests\ passed,\ <N>\ tests?\ failed | The\ following\ tests\ FAILED:                   # CTest
  | Executed\ \d++\ .*\ <N>\ (?:fail|were\ skipped\ and\ fail) | //\S++\ ++FAILED\b               # Bazel, Swift
  | (?:FAILED|ERROR):\ Build\ did\ NOT\ complete
  | FAILED\ \|\ \d++\ passed                                                                      # Deno
  | ERROR\ task\ failed | task:\ Failed\ to\ run\ task | error:\ [Rr]ecipe\ .*\ failed            # mise, Task, just
  | g?make(?:\[\d++\])?:\ \*\*\*\ (?:.*Error\ <N>\s*$|No\ rule\ to\ make)
  | npm\ (?:ERR!|error)\ (?:Test\ failed|Lifecycle\ script|code\ ELIFECYCLE|Missing\ script)
  | \W*+ELIFECYCLE\W.*failed | error\ Command\ failed\ with\ exit\ code
  | \W*+ERR_PNPM_RECURSIVE_RUN_FIRST_FAIL | error:\ script\ "[^"]++"\ exited\ with\ code
  | [\w.-]++:\ FAIL\ code\ <N> | nox\ >\ Session\ \S++\ failed                                    # tox, nox
"""
# Lines that a failed run prints, but that a passing test could log too. They decide when the summary was cut off.
_SIGNS = r"""
    (?:FAILED|ERROR)\ \S+?(?:::|\.py(?:\ -\ |\s*$)) | \S+?::.*\ (?:FAILED|ERROR)(?:\s*$|\ ++\[)   # pytest
  | =++\ (?:FAILURES|ERRORS)\ = | _++\ ERROR\ (?:collecting|at\ (?:setup|teardown))
  | E\ {3,}[\w.]*Error\b | ImportError\ while\ (?:loading|importing) | INTERNALERROR>
  | (?:collecting\ \.\.\.\ )?ERROR:\ (?:file\ or\ directory\ not\ found|not\ found:|usage:)
  | (?:FAIL|ERROR):\ \w++\ \([\w.]++\) | .*\ \.\.\.\ (?:FAIL|FAILED|ERROR)\s*$                    # unittest, Cargo
  | FAIL\s*$ | FAIL\ ++(?:\S++\ ++)?\S+\.[cm]?[jt]sx?\b | panic:\ \S                              # Go, Jest, Vitest
  | \W*+Test\ suite\ failed\ to\ run | \W*+Failed\ (?:Tests|Suites)\ <N> | No\ test(?:s|\ files)\ found
  | not\ ok\ \d++(?!.*\#\ (?:TODO|SKIP))                                                          # TAP
  | error\[E\d++\]: | \S.*:\ error\ (?:CS|TS)\d | COMPILATION\ ERROR | \S.*\ >\ .*\ FAILED\s*$
  | Failures:\s*$ | Failed\ examples: | \#\ \S++\ \[\S+\.test\]                                   # RSpec, Go's compiler
"""
# Lines of a runner that never got as far as a test. They decide when no test is seen to pass.
_CRASHES = r"""
    Traceback\ \(most\ recent\ call\ last\) | (?:ModuleNotFound|Import|Syntax|Indentation|SystemCheck|Command)Error:
  | \S*python[\d.]*+:\ No\ module\ named | .*:\ command\ not\ found | \S*sh:\ .*:\ not\ found
  | \S++\ error:\ (?:unrecognized\ arguments|argument\ ) | mise\ ERROR\ no\ task | go:\ cannot\ find\ main
  | \S++\ can't\ open\ file\  | \S*sh:\ .*:\ No\ such\ file\ or\ directory\s*$
  | \S+\.go:\d++:\d++:\ (?:undefined:|syntax\ error|.*\ and\ not\ used|cannot\ use|not\ enough\ )
"""
# Lines that put a failure down to the build, the shell or a linter that ran in the same command.
_OTHER_CAUSES = r"""
    \S+\.go:\d++:\d++:\  | FAIL\s.*\[(?:build|setup)\ failed\] | \#\ \S++\ \[\S+\.test\] | \d++\ issues:
  | error\[E\d++\]: | error:\ could\ not\ compile | \S.*:\ error\ (?:CS|TS)\d | COMPILATION\ ERROR
  | _++\ ERROR\ collecting | !++\ Interrupted:\ <N>\ error | ImportError\ while\ (?:loading|importing)
  | (?:collecting\ \.\.\.\ )?ERROR:\ (?:file\ or\ directory\ not\ found|not\ found:|usage:) | =*+\ ?no\ tests\ ran
  | \W*+Test\ suite\ failed\ to\ run | No\ test(?:s|\ files)\ found | Found\ <N>\ errors?\b | \W*+<N>\ problems?\ \(
  | (?:ModuleNotFound|Import|Syntax|Indentation)Error: | \S*python[\d.]*+:\ (?:No\ module\ named|can't\ open)
  | .*:\ command\ not\ found | \S*cd:.*[Nn]o\ such\ file | \[(?:lint|fmt|format|build)[^\]]*+\]\ ERROR
  | Traceback\ \(most\ recent | Ran\ 0\ tests | (?:SystemCheck|Command)Error: | \S++\ error:\ (?:unrecognized|argument)
  | \S*sh:\ .*:\ (?:No\ such\ file|Permission\ denied|not\ found) | [\w.]*+ImproperlyConfigured:
  | EXECUTION\ TIMED\ OUT | Command\ timed\ out | go:\ (?:updates\ to\ go\.mod|cannot\ find\ main)
  | error:\ script\ "(?:lint|build|typecheck) | \[warn\]\ Code\ style\ issues
"""
# Lines that name or count a test that ran and failed.
_FAILED_TESTS = r"""
    (?:---|===)\ FAIL:\  | FAIL\s++\S++\s++[\d.]++s | FAILED\ \S+?:: | FAIL:\ \w++\ \( | FAILED\ \(failures
  | (?:=*+\ ?|Tests:?\ ++)<N>\ fail(?:ed|ing)?\b | test\ result:\ FAILED | (?:E\ ++)?AssertionError
  | ERROR:\ test\w*+\ \((?!unittest\.loader) | =*+\ ?tests\ finished:.*\ <N>\ (?:failed|exceptions)
"""
_PASSES = r"""
    =*+\ ?\d++\ (?:passed|passing|pass)\b | OK(?:\ \(|\s*$) | ok\s++\S++\s++(?:[\d.]++s|\(cached\))
  | Tests:?\ ++(?:\d++\ \w++,\ )*\d++\ passed | [\#\u2139]\ pass\ \d | test\ result:\ ok | BUILD\ SUCCESS
  | \d++\ \w++,.*\ 0\ failures | Passed! | 100%\ tests\ passed
  | =*+\ ?tests\ finished:\ \d++\ passed(?!.*(?:\d\ failed|exceptions)) | congratulations\ :\)     # SymPy, tox
  | Summary\ \[.*\ tests?\ run:\ \d++\ passed(?!.*failed) | DONE\ \d++\ tests?\ in\ \d              # nextest, gotestsum
  | Test\ summary:\ total:\ \d++,\ failed:\ 0 | Executed\ \d++\ .*(?:with\ 0\ failures|tests?\ pass(?:es)?\.)
  | .*:\ All\ tests\ passed! | ok\ \|\ \d++\ passed | Tests\ run:\ \d++,\ Failures:\ 0,\ Errors:\ 0[^-]*+$
  | =++\ (?:\d++\ (?:skipped|deselected|xfailed),\ )++\d++\ passed
"""


def _line(alternatives: str) -> Callable[[], re.Pattern[str]]:
    source = alternatives.replace("<N>", r"[1-9]\d*+")
    return regex(f"{_PREFIX}(?:{source})", re.VERBOSE)


_VERDICT, _SIGN, _CRASH, _PASS = map(_line, (_VERDICTS, _SIGNS, _CRASHES, _PASSES))
_OTHER_CAUSE, _FAILED_TEST = map(_line, (_OTHER_CAUSES, _FAILED_TESTS))
_CAUSE_WORDS = (
    *_FAILURE_WORDS,
    ".go:",
    " issues",
    " problem",
    "no such",
    "no tests",
    "can't",
    "Ran 0 ",
    "denied",
    "Improperly",
    "tests finished",
    "TIMED OUT",
    "timed out",
)
# Go ends a run of several packages with a bare FAIL, and `tail` may show only the packages that passed.
_GO_ENDING = regex(r"\n(?:\[[^\]\n]{1,80}\] )?FAIL\s*+(?:</output>)?\Z")
_SUMMARY = _line(
    r"""Ran\ <N>\ tests?\ (?:in|across)\ \d | =*+\ ?<N>\ (?:passed|failed)\b.*\ in\ \d | test\ result:\ (?:ok|FAILED)
      | (?:ok|FAIL)\s++\S++\s++(?:[\d.]++s|\(cached\)) | Tests:?\ ++<N>\ (?:passed|failed)"""
)


def uncoloured(output: str) -> str:
    return _COLOUR().sub("", output) if "\x1b" in output else output


def has_summary(output: str) -> bool:
    """Whether one of the common runners sums up a run in the output."""
    lines = _lines_with(output, ("Ran ", " passed", " failed", "ok  ", "FAIL\t"))
    return any(_SUMMARY().match(uncoloured(line)) for line in lines)


def reports_failure(output: str) -> bool:
    """True if any runner in the output sums up a failure, or if failures show and no summary says otherwise."""
    output = uncoloured(output)
    suspect = crashed = False
    for line in _lines_with(output, _FAILURE_WORDS):
        if _VERDICT().match(line):
            return True
        suspect = suspect or _SIGN().match(line) is not None
        crashed = crashed or _CRASH().match(line) is not None
    if suspect and _GO_ENDING().search(output[-100:]):
        return True
    suspect = suspect or (crashed and not any(word in output for word in ("PASS", "... ok", "\u2713")))
    return suspect and not reports_pass(output)


def reports_pass(output: str) -> bool:
    return any(map(_PASS().match, _lines_with(output, _SUCCESS_WORDS)))


def blames_something_else(output: str) -> bool:
    """Whether a failed command's output shows that no test failed: they never ran, or they all passed."""
    output = uncoloured(output)
    lines = list(_lines_with(output, _CAUSE_WORDS))
    if any(map(_FAILED_TEST().match, lines)):
        return False
    if any(map(_OTHER_CAUSE().match, lines)):
        return True
    return reports_pass(output) and not reports_failure(output)


def _lines_with(text: str, words: tuple[str, ...]) -> Iterator[str]:
    for word in words:
        end = 0
        while (found := text.find(word, end)) >= 0:
            start = text.rfind("\n", 0, found) + 1
            end = text.find("\n", found)
            if end < 0:
                end = len(text)
            yield text[start : min(end, start + _MAX_LINE)]
