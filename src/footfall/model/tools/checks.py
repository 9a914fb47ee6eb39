"""What an edit does to the tests in a file: whether it adds one, or makes one check less."""

from __future__ import annotations

import re
from collections.abc import Callable

from footfall.model.tools.lazy import regex
from footfall.model.tools.traits import NEW_TEST, WEAKENS


def _line(alternatives: str) -> Callable[[], re.Pattern[str]]:
    """Anchored at a line's start, so that a comment or a string does not count, and a search is quick."""
    return regex(rf"\n(?:{alternatives})", re.VERBOSE)


_TESTS = _line(
    r"""(?:async\ )?def\ test | func\ (?:Test|test|Fuzz) | (?:public\ )?function\ test | TEST(?:_[FP])?\(
      | (?:it|test)(?:\.\w+)?[(\ ]['"`] | x(?:it|test)[(\ ] | t\.Run\(
      | \#\[(?:\w+::)?test\b | @(?:Parameterized)?Test\b | \[(?:Fact|Theory|Test|TestMethod)\b"""
)
_ASSERTIONS = _line(
    r"""(?:await\ |with\ )?(?:self\.|\$this->|pytest\.|np\.testing\.)?
        (?:[Aa]ssert(?!\ (?:True|1)\b|True\([Tt]rue\)|!\(true\))|expect[(\ ](?!true\)\.toBe\(true)|raises\()
      | require\.[A-Z] | t\.(?:Error|Fatal) | (?:EXPECT|ASSERT)_ | XCTAssert"""
)
# Go stops a test whose setup failed with the calls that it also asserts with.
_SETUP_CHECKS = _line(r"if\ [^\n]*?err\ !=\ nil\ \{\nt\.Fatal | require\.NoError\(")
_EXACT = _line(
    r"""assert\ [^\n]*?\ == | (?:self\.|\$this->)?assert(?:Equals?|Same)\( | assert_eq | (?:await\ )?expect\([^\n]*?
        \.to(?:Be|Equal|StrictEqual)\( | (?:[Aa]ssert|require)\.(?:Equal|AreEqual|strictEqual|deepStrictEqual)\("""
)
_LOOSE = _line(
    r"""assert\ (?:[^\n]*?\ is\ not\ None|[\w.]++(?=\n)|[^\n]*?\ >=?\ 0\b) | (?:self\.)?assert(?:Is)?Not(?:None|Null)\(
      | (?:await\ )?expect\([^\n]*?\.toBe(?:Defined|Truthy)\( | (?:[Aa]ssert|require)\.Not(?:Nil|Null|Empty)\("""
)
_SKIPS = _line(
    r"""(?:@|pytestmark\ =\ )(?:pytest\.mark\.|unittest\.)?(?:skip|xfail|expectedFailure|Disabled|Ignore)
      | pytest\.(?:skip|xfail)\( | self\.skipTest\( | t\.Skip | (?:it|test|describe)\.(?:skip|todo|fails)\b
      | x(?:it|test|describe)[(\ ] | \#\[ignore | \[Ignore | \[(?:Fact|Theory)\(Skip | (?:skip|pending)\ ['"]
      | \$this->markTestSkipped | GTEST_SKIP"""
)
# Any line but a comment, bare punctuation, or a statement that checks nothing.
_CODE = _line(r"(?!\#|//|/?\*|\W*?\n|(?:pass|return);?\n|e?print|console\.|t\.Log|System\.out)")
_VACUOUS = _line(r"assert\ (?:True|1)(?=\n)|(?:self\.)?assertTrue\([Tt]rue\)|expect\(true\)\.toBe\(true\)")
_CONFLICT = "\n=======\n"  # whoever settles a merge drops one side's copy of an assertion


def judge_change(added: str | None, removed: str | None) -> int:
    """NEW_TEST, WEAKENS or neither, from the normalised lines that an edit of a test file put in and took out."""
    new, old = f"\n{added or ''}\n", f"\n{removed or ''}\n"

    def gain(lines: Callable[[], re.Pattern[str]]) -> int:
        return len(lines().findall(new)) - len(lines().findall(old))

    if gain(_VACUOUS) > 0 and gain(_ASSERTIONS) <= 0:
        return WEAKENS
    if gain(_TESTS) > 0:  # a new test may well open with a skip, for a platform or a missing service
        return NEW_TEST
    if gain(_SKIPS) > 0 or gain(_EXACT) < 0 < gain(_LOOSE):
        return WEAKENS
    if gain(_ASSERTIONS) < min(gain(_SETUP_CHECKS), 0) and _CONFLICT not in old:
        # Assertions that give way to other code have mostly been merged, wrapped or moved into a table.
        written = set(new.split("\n")).difference(old.split("\n"))
        return 0 if any(_CODE().match(f"\n{line}\n") for line in written) else WEAKENS
    return 0
