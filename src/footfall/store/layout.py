"""The three files of a pack.

`runs.parquet` has a row of RunFacts for each run. `spans.parquet` has a row of Facts, less the payload, for each
span: run after run, and within a run in the order of TABLES. `payloads.zst` holds the payloads of those rows in
blocks. A block is a zstd frame for each payload column, and a frame is a MessagePack array of cells. The metadata of
`runs.parquet` lists each block's rows and the lengths of its frames.

Payloads are not in Parquet because its pages cannot be cut where runs end. A model call often repeats the whole
conversation so far, and only a frame that holds the whole run stores that once. Such a frame of inputs also has
its block's outputs as a dictionary (see `frames`).
"""

from __future__ import annotations

from typing import Any

import msgspec
import polars as pl

from footfall.model.facts import Facts, key_of
from footfall.model.run_facts import RunFacts
from footfall.model.tools import ToolRules

RUNS, SPANS, PAYLOADS = ".runs.parquet", ".spans.parquet", ".payloads.zst"
TABLES = ("revisions", "steps", "others")
BLOCKS_KEY = "footfall.blocks"
GROUP_ROWS = 8192

# Raise this whenever a span would now be derived, or a run assembled, in another way. Packs are then rebuilt.
DERIVATION = 5

Cells = tuple[list[Any], ...]  # for some rows, each of `payload.COLUMNS`

SPAN_COUNT = pl.sum_horizontal(TABLES)
RETAINED_FROM = pl.when("untimed").then("received").otherwise("end")  # what a run's age is counted from


def derivation_of(rules: ToolRules) -> tuple[int, int]:
    """The columns are hashed too, because packs with different ones cannot be read together."""
    return DERIVATION, key_of(msgspec.json.encode((rules, Facts.__struct_fields__, RunFacts.__struct_fields__)))
