"""A long stored run is read by its columns, and gives the answers that a short one would."""

from answers import as_json
from spans import agent, bash, edit, llm, run
from store.harness import add_packs

import footfall
from footfall.analysis import alone


def spans_of(name, at, result):
    failing = bash("pytest", result, error=True, parent=0)
    steps = agent("lead"), llm(input=900, output=9, parent=0), failing, edit("tests/test_a.py"), bash("pytest", "ok")
    return [*run(name, *steps, {"name": "no step", "attributes": {}}, at=at)]


def about(history):
    ids = [entry.id for entry in history.event_log(run="long").entries]
    events = [(as_json(history.event(each))["event"], history.evidence(each).output) for each in ids]
    in_text = history.search("tool[result ~ /again/]", run="long")
    whole = history.tape("long"), history.outline("long"), history.findings(run="long"), history.diff("long", "after")
    assert (len(ids), in_text.runs_matched) == (5, 1)
    return as_json([*whole, in_text, events])


def test_a_run_that_stays_in_its_pack_gives_the_same_answers(history, monkeypatch):
    runs = enumerate(("before", "long", "after"))
    spans = [each for at, name in runs for result in ("first", "again") for each in spans_of(name, 100 * at, result)]
    add_packs(history, spans)
    expected = about(footfall.load(spans=spans))
    monkeypatch.setattr(alone, "LONG_RUN", 0)
    assert about(history) == expected
