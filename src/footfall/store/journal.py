"""Into the journal, and out of it as facts."""

from __future__ import annotations

from collections.abc import Iterable

import zstandard

from footfall.errors import InputError
from footfall.formats.native import decode_batch
from footfall.model.derivation import derive_all
from footfall.model.facts import Facts
from footfall.model.span import Span
from footfall.model.tools import ToolRules
from footfall.store.catalog import Catalog, Head
from footfall.store.folder import failing_as


def admitted(body: bytes, spare_frames: int = 100) -> list[Span]:
    """Decode a batch as the indexer will, but further down the stack. One that it could not read would block it."""
    return next(map(admitted, [body], [spare_frames - 1])) if spare_frames else decode_batch(body)


def compressed(body: bytes) -> bytes:
    """A batch lives in the journal for seconds, so speed matters more than size."""
    return zstandard.ZstdCompressor(-20, write_checksum=True).compress(body)


def facts_of(catalog: Catalog, heads: Iterable[Head], rules: ToolRules) -> list[Facts]:
    found = []
    for head in heads:
        received, tenant, body = catalog.batch(head)
        with failing_as(f"read batch {head.id} of the journal", zstandard.ZstdError, InputError):
            # No name holds the spans, so the next batch is decoded into their memory, which is still in the cache.
            derived = derive_all(decode_batch(zstandard.decompress(body)), rules)
        for facts in derived:
            facts.received = received
            if tenant:
                facts.tenant = tenant
            found.append(facts)
    return found
