"""`footfall changes`: what it prints, and how it exits."""

import json

import pytest
from answers import as_json
from click.testing import CliRunner
from fleets import asking, every, fleet, support_bot, two
from spans import bash, edit, llm, tool, write

import footfall
from footfall.cli import command


@pytest.fixture
def changes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "120")

    def invoke(spans, *arguments):
        path = write(tmp_path / "runs.jsonl", spans)
        return CliRunner().invoke(command, ["changes", str(path), *arguments], catch_exceptions=False)

    return invoke


def lines(result):
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


def test_credentials_stay_out_of_a_ci_log(changes):
    key = "sk-" + "z1Q2" * 8
    spans = fleet(prompt=two("Be brief.", f"Log in with {key}."), attributes=two({}, {"gen_ai.request.api_key": key}))
    shown = changes(spans).stdout
    assert ("z1Q2" in shown, "+ Log in with [masked]" in shown) == (False, True)
    assert f"+ Log in with {key}" in changes(spans, "--show-secrets").stdout


def test_the_timeline_of_the_example(changes):
    result = changes(support_bot(), "--run=ticket-076")
    shown = lines(result)
    at = shown.index("2026-10-16 07:26Z REGRESSION system prompt b9a28b7198c279cb → 118dd41ec67c4887")
    assert shown[at + 1 : at + 6] == [
        "service version 1.4.2 → 1.5.0",
        "- You triage support tickets. Always escalate refunds to a human.",
        "+ You triage support tickets. Never escalate refunds to a human.",
        "before after runs test",
        "error rate 5.0% 40.0% 60 / 60 p<0.001 worse",
    ]
    assert "error rate ▃▁▃▁▃▁██████ 0.0% to 40.0%" in shown
    assert "Blame: the data cannot say which of these changes did it: they landed on the same runs." in shown
    assert "Compare: footfall diff ticket-059 ticket-060" in shown
    assert (result.exit_code, shown[-3]) == (0, "It ran downstream of:")


def test_json_is_the_python_result(changes):
    spans = fleet(version=two("a", "b"), attributes=[{"deployment.environment": "prod"}] * 24)
    result = changes(spans, "--json", "--environment=prod", "--behavior-threshold=0.5", "--run=bot-20", "--agent=bot")
    assert json.loads(result.stdout) == as_json(footfall.load(spans=spans).changes(run="bot-20"))


def test_each_kind_of_evidence_is_shown(changes):
    tampering = [bash("pytest", error=True), edit("tests/test_a.py"), bash("pytest")]
    old, new = (llm(offered=names, attributes={"gen_ai.request.seed": len(names)}) for names in ("ab", "bcd"))
    spans = fleet(steps=two([old], [new, *tampering], 30))
    spans += fleet(name="paths", steps=two([tool("a")], [tool("b")], 30))
    spans += fleet(name="canary", version="baa" * 20, failed=every(3, 60))
    shown = lines(changes(spans))
    assert {"- a", "+ c, d", "seed: 2 → 3", "100% → 0% tool:a", "Side by side"} <= set(shown)
    assert [line for line in shown if line.endswith("REGRESSION service version b beside a")]
    tampered = next(each for each in footfall.load(spans=[]).detectors().detectors if each.name == "test_tampering")
    assert shown[shown.index(tampered.query) - 1].startswith(f"{tampered.title}: 0% → 100% of runs (p<0.001)")


def test_the_gate(changes):
    def code(spans, *arguments):
        return changes(spans, "--fail-on=regression", *arguments).exit_code

    assert code(fleet(version=two("a", "b"), failed=two(0, 1))) == 1
    assert code(fleet(version="baa" * 20, failed=every(3, 60)), "--json") == 1
    assert code(fleet(version=two("a", "b"), failed=two(1, 0))) == 0
    assert code(fleet(version="a"), "--agent=typo") == 4
    assert code([span for number in range(101) for span in fleet(name=f"a{number}", version="a")]) == 4


@pytest.mark.parametrize(
    ("option", "code"), [("--run=absent", 1), ("--behavior-threshold=0", 2), ("--behavior-threshold=nan", 2)]
)
def test_bad_options(changes, option, code):
    assert changes(fleet(version="a"), option).exit_code == code


def test_recorded_text_stays_text(changes):
    odd = "\x1b]0;x\x07\r\u202e $(rm)"
    sides = (
        [
            asking(
                odd + side,
                odd + side,
                **{f"gen_ai.request.{odd}": side, "gen_ai.tool.definitions": [{"name": odd + side}]},
            )
        ]
        for side in "ab"
    )
    result = changes(fleet(name=odd, steps=two(*sides), failed=two(0, 1)), f"--run={odd}-20")
    assert not set("\x1b\x07\r\u202e") & set(result.stdout)
    assert "footfall diff '\\x1b]0;x\\x07\\r\\u202e $(rm)-11' '" in result.stdout


def test_among_many_agents_one_without_a_change_takes_one_line(changes):
    quiet = [span for number in range(6) for span in fleet(name=f"a{number}", version="a")]
    shown = changes(quiet + fleet(version=two("a", "b"), failed=two(0, 1))).stdout.splitlines()
    assert (shown[0].split()[0], shown[-7]) == ("bot", "The other agents")
    assert [line.partition(" in ")[0] for line in shown[-6:]] == [f"a{number}: no change" for number in range(6)]
