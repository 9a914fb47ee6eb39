"""A large span file whose lines are shared out among workers reads as it does in one piece."""

import gzip
import json

import pytest
from spans import sample_sessions

from footfall.errors import InputError
from footfall.formats import Audit, discover, parallel
from footfall.formats.registry import excerpts
from footfall.model.tools import DEFAULT

SPANS = [json.dumps(span).encode() + b"\r\n" for span in sample_sessions()]
NO_SPAN = b'{"trace_id": "t", "span_id": "s"}\n'


def outcome(path):
    audit = Audit()
    return parallel.read_facts(discover([path]), DEFAULT, audit, None), audit


@pytest.fixture
def in_excerpts(monkeypatch):
    def patch():
        for name, value in (("WORTH_WORKERS", 0), ("_TASK_BYTES", 1000), ("cores", lambda: 2)):
            monkeypatch.setattr(parallel, name, value)

    return patch


@pytest.mark.parametrize("middle", [b"\n{broken\n", NO_SPAN * 100], ids=["a broken line", "an excerpt without a span"])
def test_spans_and_faults_are_the_same(tmp_path, in_excerpts, middle):
    path = tmp_path / "spans.jsonl"
    path.write_bytes(b"".join([b"\xef\xbb\xbf", *SPANS[:9], middle, *SPANS, middle, SPANS[0], SPANS[1][:50]]))
    whole = outcome(path)
    in_excerpts()
    assert len(excerpts(*discover([path]), 1000)) > 4
    assert outcome(path) == whole


def test_a_file_without_a_span_is_refused_all_the_same(tmp_path, in_excerpts):
    (path := tmp_path / "spans.jsonl").write_bytes(NO_SPAN * 200)
    in_excerpts()
    with pytest.raises(InputError, match="not a span") as raised:
        outcome(path)
    assert raised.value.line == 1


@pytest.mark.parametrize(
    "data",
    [gzip.compress(b"".join(SPANS)), json.dumps(sample_sessions(), indent=1).encode()],
    ids=["gzip", "a document"],
)
def test_only_plain_lines_are_cut_up(tmp_path, data):
    (path := tmp_path / "spans").write_bytes(data)
    assert excerpts(*discover([path]), 100) == []
