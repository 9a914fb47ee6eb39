"""What has been read from packs, within a budget of memory."""

from __future__ import annotations

import sys
import weakref
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable
from itertools import count
from operator import length_hint
from threading import Lock, RLock
from typing import Any

import numpy as np
import polars as pl

from footfall.model.table import Coded


def _size(value: Any) -> int:
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, pl.Series):
        return int(value.estimated_size()) + (16 * len(value) if value.dtype in (pl.String, pl.Binary) else 0)
    if isinstance(value, pl.DataFrame):
        return int(value.estimated_size()) + 16 * value.height * value.dtypes.count(pl.String())
    if isinstance(value, Coded):
        return _size(value.codes) + 2 * _size(value.values)  # with the forms that it keeps of its dictionary
    if isinstance(value, tuple):
        return sum(map(_size, value))
    if isinstance(value, list) and value and isinstance(value[0], tuple):  # rows of facts, all about alike
        return len(value) * sum(map(sys.getsizeof, value[0]))
    return sys.getsizeof(value) + (sum(map(length_hint, value)) + 50 * len(value) if isinstance(value, list) else 0)


class Cache:
    """The least recently used values go first, and an owner's values go with it."""

    def __init__(self, budget: int, size: Callable[[Any], int] = _size) -> None:
        self.budget, self._used, self._size = budget, 0, size
        self._values: OrderedDict[tuple[Any, Hashable], tuple[Any, int]] = OrderedDict()
        self._lock, self._tokens = Lock(), count()
        self._loading: weakref.WeakValueDictionary[tuple[Any, Hashable], RLock] = weakref.WeakValueDictionary()
        self._gone: deque[int] = deque()  # a finalizer may run while this thread holds the lock, so it only notes

    def token_for(self, owner: object) -> int:
        token = next(self._tokens)
        weakref.finalize(owner, self._gone.append, token)
        return token

    def holds(self, token: Hashable, key: Hashable) -> bool:
        return (token, key) in self._values

    def drop(self, is_unwanted: Callable[[Any], bool] | None = None) -> bool:
        """The values of owners that are gone, and those under some other tokens. False if there were none."""
        with self._lock:
            gone = {self._gone.popleft() for _ in range(len(self._gone))}
            stale = [each for each in self._values if each[0] in gone or (is_unwanted and is_unwanted(each[0]))]
            self._used -= sum(self._values.pop(each)[1] for each in stale)
        return bool(stale)

    def get[T](self, token: Hashable, key: Hashable, load: Callable[[], T]) -> T:
        """A page asks several questions at once. Those that need the same value wait for the first to load it."""
        with self._lock:
            if found := self._values.get((token, key)):
                self._values.move_to_end((token, key))
                return found[0]  # type: ignore[no-any-return]
            turn = self._loading.setdefault((token, key), RLock())
        with turn:
            found = self._values.get((token, key))
            return found[0] if found else self._add(token, key, load())

    def _add[T](self, token: Hashable, key: Hashable, value: T) -> T:
        size = self._size(value)
        if self._gone:
            self.drop()
        with self._lock:
            self._used += size - self._values.pop((token, key), (None, 0))[1]
            self._values[token, key] = value, size
            while self._used > self.budget and len(self._values) > 1:
                self._used -= self._values.popitem(last=False)[1][1]
        return value


# Apart, so that a query over many columns of steps does not push out the small ones that every query needs.
STEP_COLUMNS = Cache(1400 << 20)  # whole columns, in the forms that queries work on
RUN_COLUMNS = Cache(400 << 20)
ROWS = Cache(256 << 20)  # whole rows and payload blocks
