"""What a tool is made of."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from mcp import types
from msgspec import Meta

from footfall.analysis.scope import Filters
from footfall.errors import UsageError
from footfall.history import History
from footfall.model.secrets import mask
from footfall.server import DEFAULT_WINDOW
from footfall.server.auth import Caller
from footfall.server.mcp.answers import Answer, Masked

_TIME = "an age (2h, 7d), a date (2026-03-01), RFC 3339 or Unix nanoseconds"

TenantName = Annotated[str | None, Meta(description="Only this tenant. By default, all that you may read.")]


class Call(NamedTuple):
    """What a tool may read, and for whom."""

    history: History
    caller: Caller
    deadline_ms: float | None
    masks: bool

    def masked(self, recorded: Any, *, name: str = "", cut: bool = False) -> Masked:
        """The only way for recorded text into an answer. The options are those of `secrets.mask`."""
        return Masked(mask(recorded, name=name, cut=cut) if self.masks else recorded)


class Arguments(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    pass


class TimeRange(Arguments, kw_only=True):
    """The arguments of a tool over many runs."""

    since: Annotated[str | int | None, Meta(description=f"Runs active since: {_TIME}; or all. By default, 30d.")] = None
    until: Annotated[str | int | None, Meta(description=f"Runs active until: {_TIME}.")] = None
    agent: Annotated[str | None, Meta(description="Only the runs of the agent with exactly this name.")] = None

    def filters(self, tenant: str | None) -> Filters:
        return Filters(
            since=self.since, until=self.until, agent=self.agent, tenant=tenant, default_since=DEFAULT_WINDOW
        )


class Window(TimeRange, kw_only=True):
    """The arguments of a tool that lists runs."""

    outcome: Annotated[
        Literal["success", "failure", "abandoned", "unknown", "any"] | None,
        Meta(description="Only the runs that ended so. Coding sessions are mostly unknown."),
    ] = None
    cursor: Annotated[
        str | None, Meta(description="An earlier answer's next_cursor. Keep the other arguments as they were.")
    ] = None

    def filters(self, tenant: str | None) -> Filters:
        return super().filters(tenant) | Filters(outcome=self.outcome, cursor=self.cursor)


def window_notes(runs_outside: int, next_cursor: str | None) -> list[str]:
    notes = [f'Runs outside the time window: {runs_outside:,}; since="all" reads all time.'] if runs_outside else []
    return notes + ([f'There is more: call again with cursor="{next_cursor}".'] if next_cursor else [])


@dataclass(frozen=True)
class Tool[A: Arguments]:
    """`answer` runs in a thread. It may raise any FootfallError whose message holds no recorded text."""

    name: str
    title: str
    description: str
    arguments: type[A]
    answer: Callable[[Call, A], Answer]

    def listing(self) -> types.Tool:
        (schema,) = msgspec.json.schema_components([self.arguments])[1].values()
        return types.Tool(
            name=self.name,
            title=self.title,
            description=self.description.strip(),
            input_schema={key: value for key, value in schema.items() if key not in ("title", "description")},
            annotations=types.ToolAnnotations(read_only_hint=True, idempotent_hint=True, open_world_hint=False),
        )

    def call(self, call: Call, arguments: dict[str, Any]) -> types.CallToolResult:
        try:
            parsed = msgspec.convert({key: v for key, v in arguments.items() if v is not None}, self.arguments)
        except ValueError as error:
            known = ", ".join(self.arguments.__struct_fields__)
            raise UsageError(f"{str(error)[:200]}. The arguments of {self.name}: {known}".replace("`$.", "`")) from None
        return self.answer(call, parsed).result()
