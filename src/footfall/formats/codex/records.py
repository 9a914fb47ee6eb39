"""The parts of Codex's records that matter. What has no field here is skipped without being decoded."""

from __future__ import annotations

from typing import Any

import msgspec

from footfall.formats.content import Block, Content

CALLS = frozenset({"function_call", "custom_tool_call", "local_shell_call", "tool_search_call"})
HOSTED_CALLS = frozenset({"web_search_call", "image_generation_call"})  # the provider runs these: no output follows
OUTPUTS = frozenset(
    {"function_call_output", "custom_tool_call_output", "local_shell_call_output", "tool_search_output"}
)
ITEMS = CALLS | HOSTED_CALLS | OUTPUTS | {"message", "reasoning"}
BOOKKEEPING_ITEMS = frozenset(
    {
        "additional_tools",
        "compaction",
        "compaction_summary",
        "compaction_trigger",
        "configuration_update",
        "context_compaction",
        "ghost_snapshot",
        "other",
    }
)
BOOKKEEPING_LINES = frozenset(
    {
        "inter_agent_communication_metadata",
        "realtime_item",
        "retained_context",
        "security_risk_score",
        "session_state",
        "token_usage_record",
        "world_state",
    }
)


class Tokens(msgspec.Struct, gc=False):
    input_tokens: int | None = None
    cached_input_tokens: int | None = None
    cache_write_input_tokens: int | None = None
    output_tokens: int | None = None


class TokenInfo(msgspec.Struct, gc=False):
    total_token_usage: Tokens | None = None
    last_token_usage: Tokens | None = None


class Payload(msgspec.Struct, gc=False):
    """The fields of every kind of payload together: `type` alone cannot pick one, as some payloads have none."""

    type: str = ""
    id: Any = None
    turn_id: str | None = None
    cwd: Any = None
    # Items of the model's history.
    role: str | None = None
    content: Content = None
    summary: str | list[Block] | None = None
    name: str | None = None
    namespace: str | None = None
    call_id: str | None = None
    arguments: Any = None
    input: Any = None
    action: Any = None
    output: Content = None
    status: Any = None
    # Events.
    info: TokenInfo | None = None
    exit_code: int | None = None
    aggregated_output: msgspec.Raw = msgspec.Raw(b"null")  # mostly a second copy of a call's output
    success: bool | None = None
    error: Any = None
    item: msgspec.Raw = msgspec.Raw(b"null")
    message: Any = None
    # Settings and compaction.
    model: str | None = None
    replacement_history: list[Payload] | None = None


class Line(Payload, gc=False):
    """A line of the log. Until September 2025 a line was a bare item, with no wrapper and no time."""

    timestamp: str | None = None
    ordinal: int | None = None
    payload: Payload | None = None
    record_type: str | None = None


decode = msgspec.json.Decoder(Line, strict=False).decode
