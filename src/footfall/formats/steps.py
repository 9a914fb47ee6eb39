"""Model calls and tool calls while a log is still adding to them."""

from __future__ import annotations

from typing import Any

from footfall.model.span import DECLINED, EXIT_CODE, INPUT_HOLDS_CACHE, REJECTED, UNFINISHED, Span

RESULT, COST = "gen_ai.tool.call.result", "llm.cost_usd"


def stretch(span: Span, at: int | None) -> None:
    """Make a span last at least until `at`."""
    if at is not None and at > span.end_time_ns:
        span.end_time_ns = at


class Reply:
    """A model call. Its answer is one assistant message, which may arrive in pieces."""

    __slots__ = ("metered", "parts", "span")

    def __init__(self, span: Span) -> None:
        self.span = span
        self.parts: list[dict[str, Any]] = []
        self.metered = False
        span.status = "ok"
        span.attributes["gen_ai.output.messages"] = [{"role": "assistant", "parts": self.parts}]

    def say(self, text: str | None, *, kind: str = "text") -> None:
        if text:
            self.parts.append({"type": kind, "content": text})

    def meter(self, *, input: int | None, output: int | None, cache_read: int | None, cache_write: int | None) -> None:
        """Record token counts, replacing earlier ones. A count that the log lacks stays unknown."""
        self.metered = True
        attributes = self.span.attributes
        if input is not None:
            attributes["gen_ai.usage.input_tokens"] = input
        if output is not None:
            attributes["gen_ai.usage.output_tokens"] = output
        if cache_read is not None:
            attributes["gen_ai.usage.cache_read.input_tokens"] = cache_read
        if cache_write is not None:
            attributes["gen_ai.usage.cache_creation.input_tokens"] = cache_write

    def meter_inclusive(
        self, *, input: int | None, output: int | None, cache_read: int | None, cache_write: int | None
    ) -> None:
        """For a log whose input count should hold the cached tokens. Older LiteLLM and Harbor leave the writes out."""
        if input and cache_write and input < cache_write + (cache_read or 0):
            input += cache_write
        self.meter(input=input, output=output, cache_read=cache_read, cache_write=cache_write)
        self.span.attributes[INPUT_HOLDS_CACHE] = True


class Call:
    """A tool call. It is unfinished until `end`, `reject` or `decline` says otherwise."""

    __slots__ = ("_done", "arguments", "name", "open", "span")

    def __init__(self, span: Span, name: str, arguments: Any, done: list[Span]) -> None:
        self.span, self.name, self.arguments, self._done = span, name, arguments, done
        self.open = True
        span.attributes[UNFINISHED] = True

    def argument(self, name: str) -> Any:
        return self.arguments.get(name) if isinstance(self.arguments, dict) else None

    def write(self, text: str, at: int | None, *, replace: bool = False) -> None:
        """Add to the result. A command that runs in the background delivers its output in several pieces."""
        if self.open:
            attributes = self.span.attributes
            earlier = None if replace else attributes.get(RESULT)
            if earlier:
                text = earlier + text if earlier.endswith("\n") or not text else f"{earlier}\n{text}"
            attributes[RESULT] = text
            stretch(self.span, at)

    def end(self, *, failed: bool = False, exit_code: int | None = None) -> None:
        """Say how the call ended. The first word on that stands."""
        if self.open:
            del self.span.attributes[UNFINISHED]
            if exit_code is not None:
                self.span.attributes[EXIT_CODE] = exit_code
            self.span.status = "error" if failed or exit_code else "ok"
            self.close()

    def reject(self) -> None:
        """The harness would not start the command: the agent's failure, but no test run and no edit."""
        if self.open:
            self.span.attributes[REJECTED] = True
            self.end(failed=True)

    def decline(self) -> None:
        if self.open:
            del self.span.attributes[UNFINISHED]
            self.span.attributes[DECLINED] = True
            self.close()

    def close(self) -> None:
        """Hand the span over as it stands; it is never changed afterwards."""
        if self.open:
            self.open = False
            self._done.append(self.span)
