"""The live guard, the backtest and the reference matcher stop the same calls, on random rules and runs."""

from datetime import UTC, datetime, timedelta
from hashlib import sha256
from pprint import pformat
from random import Random

import pytest
from effort import cases
from msgspec.structs import replace
from tql import generate, reference

import footfall
from footfall import StepType, UsageError
from footfall.emitters.recorder import Recorder
from footfall.guard import Guard
from footfall.tql import syntax as s
from footfall.tql.matching import lookout
from footfall.tql.measures import walk
from footfall.tql.parser import parse

EPOCH = datetime(2026, 3, 1, tzinfo=UTC)
OUTCOME = {"error", "status", "result", "duration", "input_tokens", "output_tokens", "cost"}
RUNNING = s.Truthy(s.Field("unfinished"))
FEATURES = {
    "plain": (generate.Queries, {"within": 0.0}),
    "within": (generate.Queries, {"within": 1.0}),
    "captures": (generate.Queries, {"captures": "xxy"}),
    "exclusions": (generate.Queries, {"exclusions": 0.7}),
    "exclusions with captures": (generate.Queries, {"captures": "xxy", "exclusions": 0.7}),
    "paired captures": (generate.Pairs, {"captures": "xxy", "exclusions": 0.3}),
}


def make_run(random, length):
    """Some steps outlast the next few, some calls are declined, and the calls after a model call share its turn."""
    steps = generate.run(random, length)
    if random.random() < 0.4:
        steps = [step for step in steps if step["kind"] != "llm"]
    at, turn, catalog = 0, None, None
    for index, step in enumerate(steps):
        at += random.choice([1, 1, 2])
        step |= {"index": index, "at": at}
        if step["kind"] == "llm":
            turn, catalog = index, step.get("offered")
            step["digest"] = sha256(b'"hello"').hexdigest()
            step["fingerprint"] = f"llm:{step['name']}#{step['digest'][:16]}"
        elif random.random() < 0.15:
            step["duration"] = random.choice([1500, 3500, 90_500]) * 10**6
        if step["kind"] == "tool":
            step.pop("offered", None)
            step |= {"turn": turn} | ({"offered": catalog} if catalog else {})
            step["asked"] = dict(step)
            if random.random() < 0.1:
                step |= {"declined": True, "edit": False, "test": False, "error": False, "status": None}
                step |= {"added": None, "removed": None}
    return steps


def is_running(step, call):
    together = step["kind"] == "tool" and call["turn"] is not None and step["turn"] == call["turn"]
    return together or step["at"] + step["duration"] / 1e9 > call["at"]


def known(predicate, certain):
    """A condition on the outcome of a running step is neither true nor false."""
    match predicate:
        case s.Not(operand):
            return s.Not(known(operand, not certain))
        case s.And(operands) | s.Or(operands):
            return type(predicate)(tuple(known(each, certain) for each in operands))
    if not any(isinstance(part, s.Field) and part.name in OUTCOME for part in walk(predicate)):
        return predicate
    return s.And((predicate, s.Not(RUNNING))) if certain else s.Or((predicate, RUNNING))


def cautious(node, in_exclusion):
    match node:
        case s.Atom():  # a plain comparison stays as it is too, so that it still binds
            plain = [[each] * isinstance(each, s.Compare) + [known(each, True)] for each in node.conditions]
            return replace(node, conditions=tuple(each for some in plain for each in some))
        case s.Gap(predicate) if predicate:
            return replace(node, predicate=known(predicate, in_exclusion))
        case s.Sequence(parts) | s.Choice(parts):
            return type(node)(tuple(cautious(part, in_exclusion) for part in parts))
        case s.Repeat():
            return replace(node, body=cautious(node.body, in_exclusion))
    return node


def fires(query, steps, place):
    seen = [
        {key: value for key, value in step.get("asked", step).items() if key not in OUTCOME} | {"unfinished": True}
        if step["index"] == place or is_running(step, steps[place])
        else step
        for step in steps[: place + 1]
    ]

    def excluded(clause, first, bound):
        def from_(begin):
            def acceptable(end, _):
                return end <= first and reference.fits(clause.within, seen, begin, end)

            return reference.first_match(cautious(clause.pattern, True), seen, begin, bound, acceptable)

        return any(map(from_, range(first)))

    def from_(start):
        def acceptable(end, bound):
            fits = end == len(seen) and reference.fits(query.within, seen, start, end)
            return fits and not any(excluded(clause, start, bound) for clause in query.exclusions)

        return reference.first_match(cautious(query.pattern, False), seen, start, {}, acceptable)

    return any(map(from_, range(len(seen))))


def live(guard, run_id, steps):
    """Play a run to a guard. Gives its trace, and the rules that fired at each call."""
    recorder, entries, fired = Recorder("prompt"), [], {}
    recorder.id, recorder.started_at = run_id, EPOCH

    def end(until):
        for entry, step in zip(entries, steps, strict=False):
            if entry.running and step["at"] + step["duration"] / 1e9 <= until:
                if step.get("declined"):
                    entry.decline(step.get("result"))
                else:
                    entry.end(step.get("result"), error="" if step["error"] else None)
                entry.step.ended_at, entry.step.duration_ms = None, step["duration"] / 1e6

    for step in steps:
        end(step["at"])
        if step["kind"] == "tool":
            turn = None if step["turn"] is None else entries[step["turn"]]
            entry = recorder.add(StepType.TOOL_CALL, step["name"], step["args"], turn=turn)
        elif step["kind"] == "llm":
            usage = {key: step[key] for key in ("input_tokens", "output_tokens") if key in step}
            tools = [{"name": name} for name in step.get("offered", ())]
            entry = recorder.model("hello", model=step["name"], usage=usage, cost_usd=step.get("cost"), tools=tools)
        else:
            entry = recorder.add(StepType.HANDOFF, step["name"])
        if step["kind"] != "tool":
            entry.step.metadata["attributes"] = {}  # so that its input and output are read as they are
        entry.begin()
        entry.step.started_at = EPOCH + timedelta(seconds=step["at"])
        entries.append(entry)
        if step["kind"] == "tool":
            fired[step["index"]] = [alert.rule for alert in guard.judge(recorder, entry)]
    end(float("inf"))
    return recorder.trace(), fired


def make_rules(random, features, count):
    kind, options = FEATURES[features]
    queries, rules = kind(random, **options), {}
    while len(rules) < count:
        text = queries.query().replace("test]", random.choice(["test]", "declined]", "unfinished]"]))
        text = text.replace("not followed", "not preceded")
        for option in (text, text.replace(" within", " ..> tool within", 1), f"{text} ..> tool")[random.randrange(2) :]:
            try:
                Guard(option)
            except UsageError:
                continue
            rules[option] = parse(option)
            break
    return rules


def check(seed, features, lengths):
    random = Random(f"{features} {seed}")
    rules = make_rules(random, features, 8)
    guard, spans, firsts = Guard(list(rules)), [], {rule: {} for rule in rules}
    runs = {f"run-{length}": make_run(random, length) for length in lengths}
    for run, steps in runs.items():
        trace, fired = live(guard, run, steps)
        spans += trace.to_spans()
        for place, names in fired.items():
            for rule, query in rules.items():
                assert (rule in names) == fires(query, steps, place), f"{rule} at {place}\n{pformat(steps)}"
                if rule in names:
                    firsts[rule].setdefault(run, place)
    history = footfall.load(spans=spans)
    for rule, expected in firsts.items():
        result = history.backtest(rule)
        assert {stop.run: stop.step for stop in result.stops} == expected, f"{rule}\n{pformat(runs)}"
    together = history.backtest(guard)
    assert [each.runs_stopped for each in together.rules] == [len(found) for found in firsts.values()]
    stopped = {run for found in firsts.values() for run in found}
    earliest = {run: min(found.get(run, 10**9) for found in firsts.values()) for run in stopped}
    assert {stop.run: stop.step for stop in together.stops} == earliest
    return sum(map(len, firsts.values()))


@pytest.mark.parametrize("features", FEATURES)
def test_the_guard_the_backtest_and_the_reference_agree(features):
    stops = sum(check(seed, features, (2, 4, 7, 12, 18)) for seed in range(cases(2)))
    assert cases(6) < stops < cases(74)  # of cases(80), or the rules would show little


@pytest.mark.parametrize("features", ["plain", "exclusions with captures"])
def test_they_agree_on_a_run_that_spans_two_words(features):
    assert sum(check(f"long {seed}", features, (5, 90)) for seed in range(cases(1)))


@pytest.mark.parametrize("features", ["captures", "exclusions with captures"])
def test_they_agree_when_the_careful_walk_takes_over(features, monkeypatch):
    monkeypatch.setattr(lookout, "_FUEL", 0)
    assert sum(check(seed, features, (4, 12)) for seed in range(3))
