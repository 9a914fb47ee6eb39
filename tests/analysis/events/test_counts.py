"""Every count agrees with the listed events, with `runs` and with TQL."""

import random
from collections import Counter
from itertools import cycle

import polars as pl
import pytest
from answers import as_json
from spans import EPOCH_NS, SECOND, bash, edit, llm, run, span, tool
from store.harness import add_packs

import footfall
from footfall import loading
from footfall.analysis.events.rules import BUILT_IN

FILTERS = [
    {},
    {"since": EPOCH_NS + 900 * SECOND, "until": EPOCH_NS + 4000 * SECOND},
    {"status": "error", "agent": "a"},
    {"type": "file", "outcome": "failure"},
    {"file": "f1.py", "tenant": "acme"},
    {"tool": "nothing"},
]


def made_spans():
    rng, spans = random.Random(5), []
    for number in range(50):
        steps, extra = [], {"footfall.source": "log", "footfall.untimed": True} if number % 10 == 0 else {}
        for _ in range(rng.randrange(1, 14)):
            file, fields = f"f{rng.randrange(14)}.py", {"error": rng.random() < 0.2, "attributes": extra}
            fields["at"] = rng.choice([0, 0, 1, 70, 3000])
            choices = (
                llm(rng.choice("mn"), **fields),
                edit(file, **fields),
                bash(f"cat {file} f1.py s/SKILL.md; grep x .; rm f0.py", **fields),
                tool("t", **fields),
                span(**fields | {"attributes": extra | {"gen_ai.operation.name": "search_memory"}}),
            )
            steps.append(rng.choice(choices))
        about = {"agent": rng.choice(["a", "b", None]), "outcome": rng.choice(["success", "failure"])}
        spans += run(f"r{number // 2}", *steps, at=rng.randrange(9) * 500, tenant=[None, "acme"][number % 2], **about)
    return spans + [each | {"status": ""} for each in rng.sample(spans, 40)]


@pytest.fixture(scope="module")
def whole():
    return footfall.load(spans=made_spans())


@pytest.fixture(scope="module", params=["segments", "store"])
def split(request, tmp_path_factory):
    spans = made_spans()
    with pytest.MonkeyPatch.context() as patch, footfall.open(tmp_path_factory.mktemp("events") / "store") as store:
        patch.setattr(loading, "SEGMENT_STEPS", 40)
        if request.param == "store":
            add_packs(store, *(spans[at : at + 90] for at in range(0, len(spans), 90)))
        yield store if request.param == "store" else footfall.load(spans=spans)


def paged(verb, key, **options):
    pages = [verb(**options)]
    while pages[-1].next_cursor:
        pages.append(verb(**options, cursor=pages[-1].next_cursor))
    rows = [row for page in pages for row in getattr(page, key)]
    assert {page.total for page in pages} == {len(rows)}
    return rows


def passes(event, outcomes, since=None, until=None, file=None, outcome=None, **exact):
    return (
        (since is None or (event.start_ns is not None and since <= event.start_ns <= until))
        and file in (None, *event.files)
        and outcome in (None, outcomes[event.tenant, event.run])
        and all(getattr(event, name) == value for name, value in exact.items())
    )


@pytest.mark.parametrize(("filters", "order"), [*zip(FILTERS, cycle(["newest", "oldest"])), ({}, "oldest")], ids=str)
def test_pages_hold_each_event_once_and_in_order(whole, split, filters, order):
    outcomes = {(each.tenant, each.value): each.outcome for each in whole.event_summary().groups}
    every = whole.events(limit=10_000, order=order).events
    times = [event.start_ns for event in every]
    assert len({event.id for event in every}) == len(every) > 400 and None in times
    assert [t for t in times if t] == sorted(filter(None, times), reverse=order == "newest")
    expected = [event for event in every if passes(event, outcomes, **filters)]
    assert paged(split.events, "events", limit=23, order=order, **filters) == expected
    log = paged(split.event_log, "entries", limit=50, order=order, **filters)
    assert [entry.id for entry in log if not entry.superseded] == [event.id for event in expected]
    versions = whole.event_log(limit=10_000).entries
    assert sorted(entry.id for entry in log) == sorted(e.id for e in versions if passes(e, outcomes, **filters))


def counts(events):
    return len(events), sum(e.status == "error" for e in events), sum(e.type == "tool" for e in events)


def counts_of(group):
    return group.events, group.failures, group.tool_calls


@pytest.mark.parametrize("filters", FILTERS, ids=str)
def test_the_report_is_a_count_of_the_list(whole, split, filters):
    events, report = whole.events(limit=10_000, **filters).events, split.event_report(top=2, **filters)
    assert as_json(report) == as_json(whole.event_report(top=2, **filters))
    assert (report.total_events, report.failed_events, report.tool_events) == counts(events)
    assert report.trajectories == len({(event.tenant, event.run) for event in events})
    assert Counter(report.by_type) == Counter(event.type for event in events)
    assert Counter(report.failures_by_type) == Counter(event.type for event in events if event.status == "error")
    assert Counter(report.by_status) == Counter(event.status for event in events)
    values = {
        "agent": [(event.agent, event) for event in events],
        "model": [(event.model, event) for event in events],
        "tool": [(event.tool, event) for event in events if event.tool],
        "file": [(file, event) for event in events for file in event.files],
    }
    for name, pairs in values.items():
        ranking, sizes = getattr(report, f"by_{name}"), Counter(value for value, _ in pairs)
        assert [group.events for group in ranking.top] == [size for _, size in sizes.most_common(2)]
        for group in ranking.top:
            assert counts_of(group) == counts([event for value, event in pairs if value == group.value])
        top = {group.value for group in ranking.top}
        assert counts_of(ranking.remainder) == counts([event for value, event in pairs if value not in top])
        assert ranking.remainder.values == len(sizes) - len(top)
    timed, width = [event for event in events if event.start_ns], report.trend.bucket_ns
    assert report.trend.untimed_events == len(events) - len(timed)
    assert sum(bucket.events for bucket in report.trend.buckets) == len(timed)
    for bucket in report.trend.buckets:
        inside = [event for event in timed if 0 <= event.start_ns - bucket.start_ns < width]
        assert (bucket.events, bucket.failures) == counts(inside)[:2]


@pytest.mark.parametrize("by", ["run", "agent", "model", "tool"])
@pytest.mark.parametrize(("sort", "direction"), [("events", "descending"), ("failures", "ascending")])
def test_a_summary_is_a_count_of_the_list(whole, split, by, sort, direction):
    events = whole.events(limit=10_000).events
    groups = paged(split.event_summary, "groups", by=by, sort=sort, direction=direction, limit=2 + 5 * (by == "run"))
    assert groups == whole.event_summary(by=by, sort=sort, direction=direction).groups
    measures = [getattr(group, sort) for group in groups]
    assert measures == sorted(measures, reverse=direction == "descending")
    assert sum(group.events for group in groups) == sum(by != "tool" or bool(event.tool) for event in events)
    for group in groups:
        own = [event for event in events if getattr(event, by) == group.value and group.tenant in (None, event.tenant)]
        assert (counts_of(group), group.by_type) == (counts(own), Counter(event.type for event in own))
        assert group.trajectories == len({(event.tenant, event.run) for event in own})
        assert whole.events(group.query, tenant=group.tenant, limit=0).total == group.events


@pytest.mark.parametrize("filters", FILTERS, ids=str)
def test_a_facets_count_is_the_total_of_choosing_it(split, filters):
    result = split.event_facets(top=3, **filters)
    assert result.total == split.events(**filters, limit=0).total
    chosen = [(name, group) for name, ranking in result.facets.items() for group in ranking.top]
    assert chosen
    for name, group in chosen:
        assert split.events(group.query, **filters | {name: None}, limit=0).total == group.events
        assert group.value is None or split.events(**filters | {name: group.value}, limit=0).total == group.events


def test_counts_agree_with_runs_and_tql_on_the_corpus(corpus):
    history = footfall.load(corpus)
    report, runs, steps = history.event_report(), history.runs(limit=10_000), history.steps(text=False)
    assert (report.tool_events, report.failed_tool_events) == (runs.totals.tool_calls, runs.totals.tool_errors)
    by_run = history.event_summary(type="tool", limit=10_000).groups
    expected = {each.run: (each.tool_calls, each.tool_errors) for each in runs.runs if each.tool_calls}
    assert {group.value: (group.events, group.failures) for group in by_run} == expected
    by_tool = history.event_summary(by="tool", limit=10_000).groups
    assert {each.value: each.tool_calls for each in by_tool} == sum(
        (Counter(each.tools) for each in runs.runs), Counter()
    )
    by_agent = {group.value: group.tool_calls for group in history.event_summary(by="agent").groups}
    assert by_agent == dict(steps.filter(pl.col("kind") == "tool").group_by("agent").len().rows())
    for rule in BUILT_IN:
        for condition, status in (
            ("", None),
            ("[error]", "error"),
            ("[unfinished or inconclusive, not error]", "unknown"),
        ):
            hits = history.search(rule.query + condition, limit=10_000).matches
            groups = history.event_summary(type=rule.type, operation=rule.operation, status=status, limit=10_000).groups
            assert {group.value: group.events for group in groups} == {hit.run: hit.count for hit in hits}, rule
    events = paged(history.events, "events", limit=1000)
    assert len({event.id for event in events}) == report.total_events
    assert all(history.evidence(event.id).event == event for event in events[::50])
