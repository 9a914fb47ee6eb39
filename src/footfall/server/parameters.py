"""A route's parameters are a struct, which both parses a request and describes it in the OpenAPI document."""

from __future__ import annotations

from functools import cache
from typing import Annotated, Any, get_origin, get_type_hints
from urllib.parse import parse_qsl

import msgspec
from fastapi import Request
from msgspec import Meta

from footfall.analysis.scope import Filters
from footfall.errors import UsageError
from footfall.model.run_facts import OUTCOMES
from footfall.server import DEFAULT_WINDOW
from footfall.server.auth import Caller


class Parameters(msgspec.Struct, kw_only=True):
    """None at all. In a subclass, a field that is a tuple may be given more than once."""


class OfTenant(Parameters, kw_only=True):
    """The base of every route that reads runs. When the route is called, `tenant` is one that the caller may read."""

    tenant: (
        Annotated[str, Meta(description="One tenant; empty is the default one. Omitted: all you may read.")] | None
    ) = None


class TimeRange(OfTenant, kw_only=True):
    """What the routes over many runs share."""

    since: (
        Annotated[str, Meta(description="Nanoseconds, an age, a date, RFC 3339 or `all`. Omitted: 30 days back.")]
        | None
    ) = None
    until: Annotated[str, Meta(description="As for `since`. Omitted: no end.")] | None = None
    since_ns: Annotated[int, Meta(ge=0, description="`since`, in Unix nanoseconds.")] | None = None
    until_ns: Annotated[int, Meta(ge=0, description="`until`, in Unix nanoseconds.")] | None = None
    agent: Annotated[str, Meta(description="Only this agent's runs.")] | None = None

    def __post_init__(self) -> None:
        for name in ("since", "until"):
            if None not in (getattr(self, name), getattr(self, f"{name}_ns")):
                raise ValueError(f"give {name} or {name}_ns, not both")

    def filters(self) -> Filters:
        return Filters(
            since=self.since or self.since_ns,
            until=self.until or self.until_ns,
            agent=self.agent,
            tenant=self.tenant,
            default_since=DEFAULT_WINDOW,
        )


class Window(TimeRange, kw_only=True):
    """Of a route that lists runs."""

    outcome: Annotated[str, Meta(extra_json_schema={"enum": ["any", *OUTCOMES]})] = "any"
    cursor: Annotated[str, Meta(description="An earlier answer's `next_cursor`.")] | None = None

    def filters(self) -> Filters:
        return super().filters() | Filters(outcome=self.outcome, cursor=self.cursor)


@cache
def _repeatable(kind: type[Parameters]) -> dict[str, bool]:
    return {name: get_origin(hint) is tuple for name, hint in get_type_hints(kind).items()}


def parse[P: Parameters](kind: type[P], request: Request, caller: Caller) -> P:
    """The parameters in a request's path and query string. Raises UsageError or Forbidden."""
    repeatable, in_path = _repeatable(kind), request.path_params
    try:
        pairs = parse_qsl(request.scope["query_string"].decode(), keep_blank_values=True, errors="strict")
    except UnicodeError:
        raise UsageError("the query string is not UTF-8") from None
    given: dict[str, Any] = {}
    for name, value in pairs:
        if name not in repeatable or name in in_path:
            known = ", ".join(sorted(repeatable.keys() - in_path.keys())) or "none"
            raise UsageError(f"unknown parameter {name[:60]!r}; this route takes {known}")
        if repeatable[name]:
            given.setdefault(name, []).append(value)
        elif name in given:
            raise UsageError(f"{name}: given more than once")
        else:
            given[name] = value
    # An empty value is a form's way to say nothing, but the empty tenant is the default tenant.
    given = {name: value for name, value in given.items() if value or name == "tenant"}
    try:
        asked = msgspec.convert(given | in_path, kind, strict=False)
    except msgspec.ValidationError as error:
        raise UsageError(
            str(error).replace("`$.", "`").replace("Object missing required field", "missing parameter")
        ) from None
    if isinstance(asked, OfTenant):
        asked.tenant = caller.tenant_for(asked.tenant)
    return asked
