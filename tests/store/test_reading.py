"""What a process keeps of what it has read."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from spans import bash, llm, run

from footfall.analysis import survey
from footfall.store.cache import Cache

WIPE = bash("rm -rf src")


def test_threads_that_need_one_value_load_it_once():
    cache, began, may_end, loads = Cache(1000), Event(), Event(), []

    def load():
        loads.append(began.set())
        return may_end.wait(30) and "column"

    with ThreadPoolExecutor(3) as pool:
        asked = [pool.submit(cache.get, 0, "key", load) for _ in range(3)]
        assert began.wait(30)
        assert cache.get(0, "another", lambda: "at once") == "at once"
        may_end.set()
    assert ([each.result() for each in asked], len(loads)) == (["column"] * 3, 1)


def test_a_load_that_failed_is_tried_again():
    cache = Cache(1000)
    with pytest.raises(ZeroDivisionError):
        cache.get(0, "key", lambda: 1 / 0)
    assert cache.get(0, "key", lambda: 1) == 1


def test_a_detector_goes_through_each_stored_run_once(history, monkeypatch):
    scan, scanned = survey._scan, []

    def counting(masks, chosen, *others):
        scanned.append(int(chosen.sum()))
        return scan(masks, chosen, *others)

    def found(**filters):
        scanned.clear()
        (finding,) = history.findings(detector="destructive_command", **filters).detectors
        return finding.runs_matched, finding.occurrences, sum(scanned)

    monkeypatch.setattr(survey, "_scan", counting)
    monkeypatch.setattr(history.store.workers, "call", lambda home, work, *arguments: work(*arguments))
    history.add(run("one", WIPE, agent="a") + run("two", WIPE, WIPE, agent="b") + run("three", llm(), agent="b"))
    history.store.flush()
    assert found(agent="a") == (1, 1, 1)
    assert found() == (2, 3, 2)
    assert found(agent="b") == (1, 2, 0)
    history.add(run("three", llm(), WIPE, agent="b"))
    assert found() == (3, 4, 1)
    history.erase(run="two")
    assert found()[:2] == (2, 2)
