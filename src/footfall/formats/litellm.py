"""Usage as LiteLLM reports it, which mini-swe-agent and OpenHands copy into their logs."""

from __future__ import annotations

import msgspec

from footfall.formats.builder import Session
from footfall.formats.steps import COST, Reply

_INPUT, _OUTPUT = "gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens"


class _Details(msgspec.Struct, gc=False):
    cached_tokens: int | None = None


class Usage(msgspec.Struct, gc=False):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _Details | None = None
    cache_creation_input_tokens: int | None = None
    # The Responses API's names.
    input_tokens: int | None = None
    output_tokens: int | None = None
    input_tokens_details: _Details | None = None
    # OpenHands' names.
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    model: str | None = None
    response_id: str | None = None


def meter(reply: Reply, usage: Usage | None, *, cost: float | None = None) -> None:
    """LiteLLM writes zeros where it was told no counts, or knows no price."""
    if cost:
        reply.span.attributes[COST] = cost
    if usage is None or not (sent := usage.prompt_tokens or usage.input_tokens):
        return
    details = usage.prompt_tokens_details or usage.input_tokens_details
    read = details.cached_tokens if details else usage.cache_read_tokens
    written = usage.cache_creation_input_tokens or usage.cache_write_tokens
    received = usage.output_tokens if usage.completion_tokens is None else usage.completion_tokens
    reply.meter_inclusive(input=sent, output=received, cache_read=read, cache_write=written)


def reconcile(session: Session, replies: list[Reply], usage: Usage | None, cost: float | None) -> None:
    """Make the run add up to the totals that its log states, which also cover calls that left no other trace."""

    def rest(total: float | None, key: str) -> float:
        return max((total or 0) - float(sum(reply.span.attributes.get(key, 0) for reply in replies)), 0)

    usage, unexplained = usage or Usage(), round(rest(cost, COST), 10)
    # A call with tokens and no cost would be priced from the table, on top of the total. So they share the total.
    unpriced = [reply.span.attributes for reply in replies if reply.metered and COST not in reply.span.attributes]
    if unexplained and unpriced:
        tokens = [each[_INPUT] + each.get(_OUTPUT, 0) for each in unpriced]
        each_token, unexplained = unexplained / max(sum(tokens), 1), 0
        for attributes, count in zip(unpriced, tokens, strict=True):
            attributes[COST] = count * each_token
    session.total(
        input=int(rest(usage.prompt_tokens, _INPUT)) or None,
        output=int(rest(usage.completion_tokens, _OUTPUT)) or None,
        cost=unexplained or None,
    )
