"""Fills Numba's cache, or each process of the tests would compile the matcher at the same time."""

import footfall
from footfall.tql.matching import compiled, engine  # noqa: F401

engine.TUNING.interpreter_seconds = 0
footfall.load("examples/sessions").search("test[error] ..> edit")
