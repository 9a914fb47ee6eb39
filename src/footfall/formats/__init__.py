"""Logs and span files, turned into spans.

>>> audit = Audit()
>>> spans = [span for source in discover(["examples/sessions"]) for span in read(source, audit)]
"""

from collections.abc import Iterator

from footfall.formats.audit import Audit, Note
from footfall.formats.naming import Unsettled
from footfall.formats.sources import Source, discover
from footfall.model.span import Span

__all__ = ["Audit", "Note", "Source", "discover", "read"]


def read(source: Source, audit: Audit, unsettled: dict[str, Unsettled] | None = None) -> Iterator[Span]:
    """See `registry.read`. A question to the store starts sooner without the readers, so they are imported here."""
    from footfall.formats import registry

    return registry.read(source, audit, unsettled)
