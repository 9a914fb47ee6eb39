"""The HTTP, gRPC and MCP front ends of a store."""

from pathlib import Path

STATIC = Path(__file__).with_name("static")  # the build of ui/
DEFAULT_WINDOW = "30d"  # how far back a route or a tool looks without `since`
