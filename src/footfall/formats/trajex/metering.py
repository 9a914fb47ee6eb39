"""What a model call used and how it was set up, from a step's metadata to a span's attributes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from footfall.formats.builder import Session
from footfall.formats.steps import COST, Reply
from footfall.formats.trajex.records import Step, name_in, usage_of
from footfall.model.conventions import REQUESTED, amount
from footfall.model.span import INPUT_HOLDS_CACHE


def cost_of(metadata: dict[str, Any]) -> float | None:
    return amount(metadata, ("cost_usd",)) if "cost_usd" in metadata else None


def describe(reply: Reply, about: dict[str, Any]) -> None:
    attributes = reply.span.attributes
    if usage := usage_of(about):
        sent, received, read, written, total = usage
        reply.meter(input=sent, output=received, cache_read=read, cache_write=written)
        if total is not None:
            attributes["gen_ai.usage.total_tokens"] = total
        if cached := (read or 0) + (written or 0):
            attributes[INPUT_HOLDS_CACHE] = cached <= (sent or 0)  # as the format has it, wherever that can be so
    if (cost := cost_of(about)) is not None:
        attributes[COST] = cost
    if model := name_in(about, "model"):
        attributes[REQUESTED + "model"] = model
    if provider := name_in(about, "provider"):
        attributes["gen_ai.provider.name"] = provider
    if system := about.get("system"):
        attributes["gen_ai.system_instructions"] = system
    if type(params := about.get("params")) is dict:
        for name, value in params.items():
            if type(value) in (int, float, bool, str):
                attributes.setdefault(REQUESTED + name, value)


def add_remainder(session: Session, about: dict[str, Any], steps: list[Step]) -> None:
    """A trace's own `usage` and `cost_usd` are the whole run's. What its steps report is not counted twice."""
    whole, cost = usage_of(about), cost_of(about)
    if whole is None and cost is None:
        return
    calls = [step.about for step in steps if step.step_type in ("llm_call", "llm_response")]
    parts = [usage for usage in map(usage_of, calls) if usage is not None]
    # The engine prices whichever calls it can, so a stated cost goes beside them only if that cannot double it.
    priceable = any(cost_of(call) is None and usage_of(call) for call in calls)
    session.total(
        input=_left(whole and whole.input, (part.input for part in parts)),
        output=_left(whole and whole.output, (part.output for part in parts)),
        cost=None if priceable else _left(cost, map(cost_of, calls)),
    )


def _left(total: Any, counted: Iterable[float | None]) -> Any:
    spent = sum(filter(None, counted))
    return None if total is None or (spent and total <= spent + 1e-12) else total - spent
