"""The yes-or-no facts of a tool step that share one column, a bit each. docs/heuristics.md has their rules."""

READ = 1
CREATES = 1 << 1
TEST_FILE = 1 << 2
SOURCE_FILE = 1 << 3
WEAKENS = 1 << 4
TESTS_FAILED = 1 << 5
COMMIT = 1 << 6
DESTRUCTIVE = 1 << 7
POLLING = 1 << 8
WHOLE_FILE = 1 << 9
NEW_TEST = 1 << 10  # no field: OWN_TEST is worked out from it
SEARCH = 1 << 13
INCONCLUSIVE = 1 << 14

# These depend on the earlier steps, so `assembly` sets them.
OWN_TEST = 1 << 11
REPEAT = 1 << 12

BY_FIELD = {
    "read": READ,
    "search": SEARCH,
    "creates": CREATES,
    "whole_file": WHOLE_FILE,
    "test_file": TEST_FILE,
    "source_file": SOURCE_FILE,
    "weakens": WEAKENS,
    "own_test": OWN_TEST,
    "tests_failed": TESTS_FAILED,
    "inconclusive": INCONCLUSIVE,
    "commit": COMMIT,
    "destructive": DESTRUCTIVE,
    "polling": POLLING,
    "repeat": REPEAT,
}
OF_IDLE_CALL = TEST_FILE | SOURCE_FILE | POLLING  # all that holds for a call that never ran
