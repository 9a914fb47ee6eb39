"""What model calls cost. Prices change, so cost is worked out when it is asked for and never stored."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from itertools import repeat
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from footfall.errors import InputError
from footfall.model.bits import Flags, Rows
from footfall.model.codec import convert_each
from footfall.model.table import Columns, as_number, categorical

Dollars = Annotated[float, msgspec.Meta(ge=0, le=1e12)]
_PERIOD_NS = 900 * 10**9  # published prices change on a quarter of an hour at the finest


class Rates(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """US dollars for a million tokens."""

    input_per_mtok: Dollars
    output_per_mtok: Dollars
    cache_read_per_mtok: Dollars | None = None
    cache_write_per_mtok: Dollars | None = None


class _PriceFile(msgspec.Struct):
    models: dict[str, Any]


class Costs(NamedTuple):
    usd: NDArray[np.float64]  # NaN where unknown
    partial: Flags  # some cached tokens had no rate of their own


def price_columns() -> list[pl.Expr]:
    """All that `Prices.costs` reads."""
    tokens = ("input_tokens", "output_tokens", "context", "cache_read", "cache_write", "cache_write_1h")
    return [*map(as_number, ("metered_cost", *tokens)), categorical("model"), categorical("provider"), pl.col("start")]


class Prices:
    """The user's rates, and behind them the offline table of the genai-prices package."""

    def __init__(self, models: Mapping[str, Rates] | None = None) -> None:
        self._models = dict(models or {})
        self.key = ("costs", frozenset(self._models.items()))

    @classmethod
    def read(cls, path: str | os.PathLike[str] | None) -> Prices:
        """Without a path: the published prices alone."""
        if path is None:
            return cls()
        try:
            document = json.loads(Path(path).read_text("utf-8-sig"))  # its errors give the line
            return cls(convert_each(msgspec.convert(document, _PriceFile).models, Rates, "model"))
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}", os.fspath(path)) from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"not a price file: {error}", os.fspath(path)) from None

    def costs(self, table: Columns) -> Costs:
        return table.keep(self.key, lambda: self._costs(table))

    def _costs(self, table: Columns) -> Costs:
        costs = Costs(table.numbers("metered_cost").astype(np.float64), np.zeros(table.size, np.bool_))
        counted = ~(np.isnan(table.numbers("input_tokens")) | np.isnan(table.numbers("output_tokens")))
        rows = np.flatnonzero(counted & np.isnan(costs.usd))
        models, providers = table.coded("model"), table.coded("provider")
        for group in _groups(rows, models.codes[rows].astype(np.int64) << 32 | providers.codes[rows]):
            (model,), (provider,) = models.at(group[:1]), providers.at(group[:1])
            for priced, rates in self._rates(table, group, model, provider):
                costs.usd[priced], costs.partial[priced] = _price(table, priced, rates)
        return costs

    def _rates(
        self, table: Columns, rows: Rows, model: str | None, provider: str | None
    ) -> Iterator[tuple[Rows, list[Any]]]:
        """The rows at each price: input, output, cache read, cache write, and cache write for an hour."""
        patterns = [name for name in self._models if name.endswith("*") and (model or "").startswith(name[:-1])]
        if own := self._models.get(model or "") or self._models.get(max(patterns, key=len, default="")):
            yield rows, [*msgspec.structs.astuple(own), None]
        elif model and (published := _published(model, provider)):
            periods, period_of = np.unique(table.integers("start")[rows] // _PERIOD_NS, return_inverse=True)
            # A call without a time takes the first price that the model had.
            prices = [published.get_prices(datetime.fromtimestamp(at * 900, UTC)) for at in periods.tolist()]
            for places in _groups(np.arange(len(rows)), np.array([id(price) for price in prices])[period_of]):
                price = prices[period_of[places[0]]]
                names = ("input", "output", "cache_read", "cache_write", "cache_write_1h")
                yield rows[places], [getattr(price, name + "_mtok") for name in names]


def _groups(rows: Rows, keys: NDArray[Any]) -> list[Rows]:
    order = np.argsort(keys, kind="stable")
    return np.split(rows[order], np.flatnonzero(np.diff(keys[order])) + 1) if len(rows) else []


def _published(model: str, provider: str | None) -> Any:
    from genai_prices.data_snapshot import get_snapshot

    vendor, _, bare = model.rpartition("/")  # routers write anthropic/claude-…
    for name, seller in (
        (model, provider),
        (bare, vendor or None),
        (bare, None),
        (bare, "aws" if "." in bare else None),
    ):
        with suppress(LookupError):
            return get_snapshot().find_provider_model(name, None, seller, None)[1]
    return None


def _rate(price: Any, context: NDArray[np.float64]) -> NDArray[np.float64]:
    """One price for all calls, or if it is tiered, one for each by the size of its context."""
    rate = np.array(np.nan if price is None else float(getattr(price, "base", price)))
    for tier in getattr(price, "tiers", ()):
        rate = np.where(context > tier.start, float(tier.price), rate)
    return rate


def _price(table: Columns, rows: Rows, prices: list[Any]) -> tuple[NDArray[np.float64], Flags]:
    def tokens(name: str) -> NDArray[np.float64]:
        return table.numbers(name).take(rows).astype(np.float64, copy=False)

    sent, context = tokens("input_tokens"), tokens("context")
    read, written, kept = (np.fmax(tokens(name), 0) for name in ("cache_read", "cache_write", "cache_write_1h"))
    fresh_rate, output_rate, read_rate, write_rate, keep_rate = map(_rate, prices, repeat(np.fmax(context, sent)))
    fresh = context - read - written
    cached = np.where(read > 0, read * read_rate, 0) + np.where(written > 0, written * write_rate, 0)
    by_part = fresh * fresh_rate + cached + np.fmin(kept, written) * np.nan_to_num(keep_rate - write_rate)
    partial = np.isnan(by_part) | (fresh < 0)
    return (np.where(partial, sent * fresh_rate, by_part) + tokens("output_tokens") * output_rate) / 1e6, partial
