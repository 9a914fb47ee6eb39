"""kill -9 loses no acknowledged span, doubles none, and leaves nothing behind."""

import os
import random
import signal
from contextlib import suppress
from functools import cache

import pytest
from spans import llm, run
from store import crashing
from store.crashing import PHASES, VICTIMS, Moment, script, spans_after
from store.harness import assert_holds, contents, on_disk, strays

import footfall

LATER = run("later", llm())


def outcome(processes, folder, moment):
    """Run the script to its end or to the moment, and wait until all of its processes have gone."""
    (reports, report), (errors, error) = processes.Pipe(False), processes.Pipe(False)
    child = processes.Process(target=crashing.work, args=(folder, moment, report, error))
    child.start()
    report.close()
    error.close()
    said, printed, more = [], b"", True
    with reports, errors:
        while more:
            assert errors.poll(120), "a process has outlived the one that started it"
            printed += (more := os.read(errors.fileno(), 1 << 16))
        with suppress(EOFError):
            while True:
                said.append(reports.recv())
    child.join()
    assert child.exitcode == (-signal.SIGKILL if moment else 0), printed.decode()
    return [verb for kind, verb in said if kind == "done"], dict(said)


@pytest.fixture(scope="module")
def events(processes, tmp_path_factory):
    """How many commits, writes and deletes each phase has when nothing is killed."""
    folder = tmp_path_factory.mktemp("whole") / "data"
    counts = outcome(processes, folder, None)[1]["events"]
    with footfall.open(folder) as history:
        assert_holds(history, spans_after(script()))
    assert all(counts[phase] >= 10 for phase in PHASES), counts
    return counts


def moment_of(phase, number, events):
    """Seven of a phase's ten moments are events spread over all of its work, and three come a little after one."""
    seeded = random.Random(f"{phase} {number}")
    if number < 7:
        return Moment(phase, seeded.randint(events[phase] * number // 7 + 1, events[phase] * (number + 1) // 7))
    if number == 9 and phase in ("index", "merge", "erase"):  # workers make the writes, so few events are seen
        return Moment(phase, seeded.randint(1, 2), seeded.uniform(0.001, 0.02), workers=True)
    return Moment(phase, seeded.randint(1, events[phase]), seeded.uniform(0.0001, 0.005))


@cache
def expected(steps, *, with_later=False):
    return contents(footfall.load(spans=spans_after(script()[:steps]) + LATER * with_later))


@pytest.mark.parametrize("number", range(10))
@pytest.mark.parametrize("phase", PHASES)
def test_a_kill_keeps_what_was_acknowledged(processes, events, folder, phase, number):
    moment = moment_of(phase, number, events)
    done, said = outcome(processes, folder, moment)
    assert moment.delay or said["killed"] == [phase]

    # The step that was under way has happened wholly or not at all.
    with footfall.open(folder) as history:
        found = contents(history)
    matching = [steps for steps in (len(done), len(done) + 1) if expected(steps) == found]
    assert matching, f"after {done}"
    assert strays(folder) == set()
    if gone := [victim for victim in VICTIMS if victim not in str(found)]:
        assert on_disk(folder, *gone) == {}

    with footfall.open(folder) as history:
        history.add(LATER)
        history.store.flush()
        assert history.store.compact(thoroughly=True)
        assert contents(history) == (held := expected(matching[0], with_later=True))
        assert history.status().spans == sum(map(len, held))
    assert strays(folder) == set()
