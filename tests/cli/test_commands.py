"""Each command: what it prints, and how it exits."""

import json
import re

import pytest
from answers import as_json
from click.testing import CliRunner
from spans import bash, edit, llm, run, sample_sessions, span, tool, write

import footfall
from footfall.cli import command

QUERY = "test[error] ..> edit ..> test[not error]"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "120")
    monkeypatch.delenv("NO_COLOR", raising=False)
    write(tmp_path / "runs.jsonl", sample_sessions())
    return tmp_path


def cli(*arguments, **options):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False, **options)


@pytest.mark.parametrize(
    ("arguments", "verb"),
    [
        (["search", QUERY, "runs.jsonl"], lambda h: h.search(QUERY)),
        (["search", QUERY, "runs.jsonl", "--limit=1"], lambda h: h.search(QUERY, limit=1)),
        (["search", "edit", "runs.jsonl", "--run=thra"], lambda h: h.search("edit", run="thrash")),
        (["search", "edit", ".", "--outcome=failure"], lambda h: h.search("edit", outcome="failure")),
        (["findings", "runs.jsonl", "--until=2026-03-01T00:01:00Z"], lambda h: h.findings(until="2026-03-01 00:01")),
        (["findings", ".", "--run=tamp"], lambda h: h.findings(run="tampered")),
        (["findings", ".", "--detector=ping_pong"], lambda h: h.findings(detector="ping_pong")),
        (["runs", "*.jsonl", "--agent=coder", "--limit=2"], lambda h: h.runs(agent="coder", limit=2)),
        (["show", "honest", "runs.jsonl", "--max-steps=2"], lambda h: h.tape("honest", max_steps=2)),
        (["explain", QUERY], lambda h: footfall.explain(QUERY)),
        (["detectors"], lambda h: h.detectors()),
    ],
)
def test_json_is_the_python_result(arguments, verb):
    result = cli(*arguments, "--json")
    assert (result.exit_code, result.stderr) == (0, "")
    assert json.loads(result.stdout) == as_json(verb(footfall.load("runs.jsonl")))


@pytest.mark.parametrize(
    ("arguments", "lines"),
    [
        (
            ["search", QUERY, "."],
            [
                "honest +success +coder",
                r"1 ✗ Bash +\$ pytest",
                "3 +Edit +src/login.py",
                "tampered",
                "2 of 3 runs matched",
            ],
        ),
        (["search", "llm", ".", "--limit=1"], ["thrash .*6 times", r"3 of 3 runs matched.*newest 1 \(--limit\)"]),
        (["search", "llm", ".", "--since=2026-03-01T00:03:00Z"], ["1 of 1 run matched", "time window: 2 runs"]),
        (
            ["findings", "."],
            [r"3 runs checked: 2 of 3 succeeded \(67%, 95% CI 21%-94%\)", "HIGH", "MEDIUM", "LOW", "Nothing found by"],
        ),
        (["runs", "."], ["thrash +coder .* failure +11 +5 +0 ", r"11 tool calls \(2 failed\)", r"Cost: \?"]),
        (["show", "tamp", ".", "--max-steps=4"], ["tampered +success", "tests/test_login.py", "2 more steps"]),
        (["explain", "tool(a) -> tool(b) | llm within 5m"], ["1 to 2 steps", "within +5m", "3 atoms"]),
        (["detectors"], ["HIGH +test_tampering", r"test\[tests_failed\]", "LOW +unverified_finish"]),
        (["--version"], [r"footfall|\d+\.\d+"]),
        *[([name, "--help"], ["Usage:", "--json"]) for name in ("search", "findings", "runs", "show", "explain")],
    ],
)
def test_what_a_person_reads(arguments, lines):
    result = cli(*arguments)
    assert (result.exit_code, result.stderr) == (0, "")
    assert re.search("(?s:.*)".join(f"(?:{line})" for line in lines), result.stdout), result.stdout


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["show", "absent", "."], 1, "no run has the id 'absent'"),
        (["search", "tool[", "absent.jsonl"], 2, "column 6"),
        (["search", "tool", ".", "--since=soon"], 2, "'soon' is not a time"),
        (["search", "tool", ".", "--limit=-1"], 2, "--limit"),
        (["search", "tool", ".", "--cursor=x"], 2, "cursor"),
        (["findings", ".", "--detector=thrash"], 2, "did you mean `edit_thrash`"),
        (["detectors", "--config=absent.toml"], 2, "absent.toml"),
        (["show", "runs.jsonl"], 2, "holds 3 runs"),
        (["search", "tool", ".", "absent.jsonl"], 3, "absent.jsonl: no such file"),
        (["runs", "*.log"], 3, "no file matches"),
        (["runs", ".", "--pricing=runs.jsonl"], 3, "runs.jsonl"),
    ],
)
def test_a_refusal_goes_to_standard_error(arguments, code, message):
    result = cli(*arguments)
    assert (result.exit_code, result.stdout) == (code, "")
    assert message in result.stderr


def test_no_match_exits_with_1_and_an_unsettled_search_with_4(folder):
    result = cli("search", "agent", ".")
    assert (result.exit_code, result.stdout) == (1, "0 of 3 runs matched.\n")
    write(folder / "wide.jsonl", run("wide", llm(offered=[f"t{n}" for n in range(100)]), *[tool("t99")] * 3))
    result = cli("search", "llm[offered=@a, offered=@b, offered=@c] ..> tool(@a) ..> tool(@b) ..> tool(@c)", ".")
    assert (result.exit_code, "the path cap was reached in 1 run" in result.stdout) == (4, True)


def test_a_search_that_the_deadline_stops_says_so(folder):
    write(folder / "large.jsonl", run("large", *[bash("cat", "ab" * 50_000 + str(n)) for n in range(30)]))
    result = cli("search", 'tool[result~"(a[ab]{251}){8}[^ab]b"]', "large.jsonl", "--deadline-ms=1")
    assert (result.exit_code, "the deadline passed after 0 of 1 run" in result.stdout) == (4, True)


@pytest.mark.parametrize("arguments", [["search", "tool"], ["findings"], ["events"]])
def test_a_run_that_does_not_exist_is_pointed_out(arguments):
    assert "no run has the id 'absent'" in cli(*arguments, ".", "--run=absent").stderr
    assert cli(*arguments, ".", "--run=thra").stderr == ""


@pytest.mark.parametrize(
    "arguments", [["search", "tool"], ["findings"], ["runs"], ["changes"], ["mine"], ["backtest", "tool"]]
)
def test_a_misspelt_agent_gets_a_suggestion(arguments):
    assert "no run is of the agent 'codr'. Did you mean 'coder'?" in cli(*arguments, ".", "--agent=codr").stderr
    assert cli(*arguments, ".", "--agent=coder", "--since=1h").stderr == ""


@pytest.mark.parametrize("arguments", [["show"], ["view", "--no-open", "--out=page.html"], ["diff", "one"]])
def test_every_command_takes_a_run_in_the_same_ways(folder, arguments):
    (folder / "one").mkdir()
    spans = run("r", llm(), session=False, trace="9fa516c6")
    write(folder / "one" / "log.jsonl", spans)
    with footfall.open() as store:
        store.add(spans)
    assert [cli(*arguments, name).exit_code for name in ("one", "one/log.jsonl", "trace:9fa5", "9fa5")] == [0] * 4
    missing = cli(*arguments, "absent.json")
    code = 1 if arguments == ["show"] else 2
    assert (missing.exit_code, missing.stderr) == (code, "error: absent.json: no such file or folder\n")


def test_colours_can_be_turned_off():
    assert "\x1b[" in cli("runs", ".", color=True).stdout
    assert "\x1b[" not in cli("runs", ".", "--no-color", color=True).stdout


def test_a_bad_query_gets_a_caret_and_a_suggestion():
    message, query, caret = cli("explain", "tool(bash)[stauts=error]").stderr.splitlines()
    assert "column 12: unknown field `stauts`; did you mean `status`?" in message
    assert (caret.index("^"), caret.count("^")) == (query.index("stauts"), 6)


def test_show_takes_a_file_and_refuses_an_ambiguous_prefix(folder):
    one = write(folder / "one.jsonl", run("thrashing", llm()))
    assert cli("show", one).stdout.startswith("thrashing ")
    assert cli("show", "thrash", ".").stdout.startswith("thrash ")
    assert "thrash, thrashing" in cli("show", "thra", ".").stderr


def test_pricing_and_config_options(folder):
    write(folder / "one.jsonl", run("r", llm("m", input=10**6, output=10**6), llm("m")))
    (folder / "prices.json").write_text('{"models": {"m": {"input_per_mtok": 1, "output_per_mtok": 2}}}')
    (folder / "own.toml").write_text("[detectors.costly]\nquery = 'llm[cost>2]'")
    assert "Cost: $3.00+ (known for 1 of 2 model calls)" in cli("runs", "one.jsonl", "--pricing=prices.json").stdout
    assert "MEDIUM Costly" in cli("findings", "one.jsonl", "--pricing=prices.json", "--config=own.toml").stdout


@pytest.mark.parametrize("arguments", [["show", "r"], ["search", "step+"]])
def test_step_columns_line_up_whatever_the_names(folder, arguments):
    names = ["m", "claude-sonnet-4-5-20250929", "x" * 90, "a\x07b"]
    write(
        folder / "one.jsonl", run("r", *[llm(name, says="HERE") for name in names], tool("a", {"file": "HERE"}, "HERE"))
    )
    columns = [line.index("HERE") for line in cli(*arguments, "one.jsonl").stdout.splitlines() if "HERE" in line]
    assert columns == columns[:1] * 6


def test_a_call_without_a_result_does_not_look_like_a_pass(folder):
    calls = [bash("pytest", attributes={f"footfall.tool.{state}": True}) for state in ("unfinished", "declined")]
    shown = cli("search", "tool+", write(folder / "one.jsonl", run("r", *calls))).stdout
    assert re.search(r"0 \? Bash.*\n +no result\n +1 - Bash.*\n +declined", shown)


@pytest.mark.parametrize("json_flag", [[], ["--json"]])
@pytest.mark.parametrize("arguments", [["search", "step[name=@n] -> step+"], ["findings"], ["runs"], ["show", "EVIL"]])
def test_recorded_text_cannot_control_the_terminal(folder, monkeypatch, arguments, json_flag):
    evil = "EVIL\x1b]0;title\x07\x1b[2J\x9b31m\r\x08\u202e"
    steps = (
        tool(evil, {"q": evil}, evil),
        bash(evil, evil, error=True),
        edit(evil, evil, evil * 2),
        llm(evil, says=evil),
    )
    path = write(folder / "evil.jsonl", [*run(evil, *steps, agent=evil), {"span_id": "x", evil: 1}])
    (folder / "other.jsonl").write_text(json.dumps({evil + "\nerror: forged": 1}))
    monkeypatch.setenv("NO_COLOR", "1")  # so that any escape at all is the recording's
    result = cli(*arguments, path, ".", *json_flag, color=True)
    assert (result.exit_code, "EVIL" in result.stdout, "EVIL" in result.stderr) == (0, True, True)
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]|\nerror", result.stdout_bytes.decode() + result.stderr)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "bad.jsonl: the file is empty"),
        (b'\n\n{"level": "info"}\n', "bad.jsonl, line 3: unrecognised format: JSON with the keys level"),
        (b'[\n{"trace_id": "t",\n"span_id" "s"}]', "bad.jsonl, line 3: not valid JSON"),
        (b'{"trace_id": "t", "span_id": "s"}\n', "bad.jsonl, line 1: not a span: Object missing required field `name`"),
        ('{"a": 1}'.encode("utf-16"), "bad.jsonl: not UTF-8"),
        (b"\x1f\x8b\x08\x00", "bad.jsonl: cannot be read"),
    ],
)
def test_an_unreadable_file_is_named_with_the_line_and_the_cause(folder, content, message):
    (folder / "bad.jsonl").write_bytes(content)
    result = cli("runs", "runs.jsonl", "bad.jsonl")
    assert (result.exit_code, result.stdout) == (3, "")
    assert message in result.stderr


def test_skipped_records_are_counted_and_shown_beside_the_answer(folder):
    with (folder / "runs.jsonl").open("a") as file:
        file.write('oops\noops\n{"trace_id": "t", "span')
    result = cli("runs", "runs.jsonl", "--json")
    assert (result.exit_code, json.loads(result.stdout)["total"]) == (0, 3)
    assert result.stderr.splitlines() == [
        "warning: skipped 3 of 26 records",
        "warning: runs.jsonl, line 24: not valid JSON (2 times)",
        "warning: runs.jsonl, line 26: the last line is half written",
    ]


@pytest.mark.parametrize("arguments", [["search", "step"], ["findings"], ["runs"], ["show", "r"]])
def test_zero_steps_is_an_error(folder, arguments):
    (folder / "empty").mkdir()
    for path in ("empty", write(folder / "http.jsonl", run("r", span({"http.method": "GET"})))):
        result = cli(*arguments, path)
        assert (result.exit_code, result.stdout) == (3, "")
        assert "no model call, tool call or agent step was found" in result.stderr


def test_a_named_file_without_steps_is_reported_among_good_ones(folder):
    write(folder / "http.jsonl", run("r", span()))
    assert cli("runs", "runs.jsonl", "http.jsonl").stderr == "warning: http.jsonl: the file holds no step\n"


def test_an_id_is_not_mistaken_for_a_path_of_that_name(folder, monkeypatch):
    monkeypatch.setenv("FOOTFALL_DATA_DIR", str(folder / "store"))
    write(folder / "named.jsonl", [*run("docs", llm()), *run("task.json", llm(), tool("a"))])
    (folder / "docs").mkdir()
    (folder / "tampered").touch()  # as by `footfall show tampered runs.jsonl > tampered`
    assert cli("import", "named.jsonl").exit_code == 0
    assert cli("show", "tampered", "runs.jsonl").exit_code == cli("show", "task.json").exit_code == 0
    assert cli("diff", "docs", "docs").exit_code == 0
    assert cli("show", "missing.json").exit_code == 1
