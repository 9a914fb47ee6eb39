"""A span as a row of facts, and the keys and lists in its cells."""

from __future__ import annotations

from collections.abc import Sequence
from hashlib import sha256

import msgspec

from footfall.model import payload

# A list of names is kept as one text, so that it is one cell and one dictionary entry.
SEPARATOR = "\uffff"


class Facts(msgspec.Struct, array_like=True, gc=False):
    """One span as a row. The fields down to `rest` are the span itself (see `payload`); the others are derived."""

    tenant: str
    trace_id: str
    span_id: str
    parent_id: str | None
    span: str
    service: str
    status: str
    start: int
    end: int
    input_key: str | None = None
    input_form: int = payload.ABSENT
    input: str | None = None
    output_key: str | None = None
    output_form: int = payload.ABSENT
    output: str | None = None
    rest: bytes = b""

    received: int = 0  # when a store acknowledged it
    underived: bool = False  # derivation failed, so it is kept as a span that is no step
    span_kind: str | None = None
    name: str = ""
    own_agent: str | None = None
    session: str | None = None
    conversation: str | None = None
    association: str | None = None
    declared_outcome: str | None = None
    grade: str | None = None
    task: str | None = None
    trial: int | None = None
    source: str | None = None
    untimed: bool = False
    members: str | None = None
    setup: str | None = None
    error: bool = False
    incomplete: bool = False  # the sender dropped some of its attributes
    digest: int | None = None

    model: str | None = None
    provider: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    tokens: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    cache_write_1h: int | None = None
    context: int | None = None
    metered_cost: float | None = None
    own_catalog: str | None = None
    calls: str | None = None

    file: str | None = None
    edit: bool = False
    test: bool = False
    declined: bool = False
    unfinished: bool = False
    added: int | None = None
    removed: int | None = None
    traits: int = 0  # the bits of `tools.traits`
    result_checksum: int | None = None
    deleted: str | None = None
    skill: str | None = None
    memory: str | None = None  # the operation; a span that is no step may have one too

    # What the span is in its run, which `assembly` sets anew each time the run changes.
    kind: str | None = None
    agent: str | None = None
    turn: int | None = None
    parallel: bool = False
    offered: str | None = None
    in_catalog: bool | None = None
    unknown_calls: str | None = None
    billed: bool = False
    set_aside: bool = False  # it is no part of the run, for a reason in `copies`

    def whole(self) -> Facts:
        """With `input`, `output` and `rest`, which a row from a store lacks until they are needed."""
        return self

    @property
    def signature(self) -> str:
        return f"{self.kind}:{self.name}"

    @property
    def reports_usage(self) -> bool:
        return not (self.tokens is None and self.input_tokens is None and self.output_tokens is None)


SPAN_FIELDS = Facts.__struct_fields__.index("rest") + 1


def joined(names: Sequence[str]) -> str:
    text = SEPARATOR.join(names)
    if text.count(SEPARATOR) < len(names):
        return text
    return SEPARATOR.join([name.replace(SEPARATOR, "\ufffd") for name in names])


def key_of(data: bytes) -> int:
    """64 bits of SHA-256, which stand for a large value wherever only equality matters."""
    return int.from_bytes(sha256(data).digest()[:8], signed=True)


def fingerprint(signature: str, digest: int | None) -> str:
    """What a repeat of a step has in common with it: its kind, its name and its input."""
    return signature if digest is None else f"{signature}#{digest % 2**64:016x}"
