"""How reliably tasks succeed when they are tried more than once. A trial is a run whose outcome is known."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from operator import itemgetter
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from footfall.analysis.rates import wilson_interval
from footfall.analysis.scope import Selection
from footfall.analysis.view import in_threads
from footfall.model import setup
from footfall.model.bits import Rows
from footfall.model.offsets import rows_in
from footfall.model.run_facts import SUCCESS, UNKNOWN
from footfall.model.segment import Segment

MAX_K = 100
MAX_TASKS = 20
_AGENT = ("tenant", "agent")
_TASK = (*_AGENT, "task", "main", "model")
_NAMED_BY = ("model_requested", "model_returned")
_UNNAMED = ""  # the models of a run whose log has model calls but names none


class TaskRate(msgspec.Struct):
    tenant: str
    agent: str
    task: str
    trials: int
    successes: int
    success_rate: float
    success_interval: tuple[float, float]
    model: str | None  # several are joined by " + "; None where the log does not name it


class Reliability(NamedTuple):
    pass_k: list[float] | None
    pass_k_tasks: list[int] | None
    tasks_repeated: int
    tasks: list[TaskRate]
    trials_unplaced: int


def reliability(selections: Sequence[Selection]) -> Reliability:
    frames = [frame for frame in in_threads(_trials, selections) if frame is not None]
    if not frames:
        return Reliability(None, None, 0, [], 0)
    tasks = _tasks(pl.concat(frames))
    unplaced = tasks.filter(pl.col("apart").is_not_null(), pl.len().over(*_AGENT, "task") > 1).height
    repeated = tasks.filter(pl.col("trials") > 1).with_columns(success_rate=pl.col("successes") / pl.col("trials"))
    if repeated.is_empty():
        return Reliability(None, None, 0, [], unplaced)
    # Of two tasks with one rate, the one with more trials is the more surely bad.
    order = [pl.col("success_rate"), -pl.col("trials").cast(pl.Int64), *_TASK]
    worst = repeated.bottom_k(MAX_TASKS, by=order).sort(order).drop("main", "apart").to_dicts()
    for row in worst:
        row["model"] = setup.shown(row["model"]) if row["model"] else None
    rates = [TaskRate(**row, success_interval=wilson_interval(row["successes"], row["trials"])) for row in worst]
    counts = (tasks[name].to_numpy().astype(np.int64) for name in ("successes", "trials"))
    return Reliability(*_pass_k(*counts), len(repeated), rates, unplaced)


def _trials(selection: Selection) -> pl.DataFrame | None:
    segment = selection.part.segment
    runs = segment.runs
    rows = np.flatnonzero(selection.chosen & (runs.coded("task").codes != 0) & (selection.outcomes != UNKNOWN))
    if not len(rows):
        return None
    columns = {name: runs.coded(name).gather(rows) for name in (*_AGENT, "task", *_NAMED_BY)}
    columns |= {name: runs.texts(name).gather(rows) for name in ("trial", "model_calls")}
    trials = pl.DataFrame({**columns, "row": rows, "success": selection.outcomes[rows] == SUCCESS})
    trials = trials.with_columns(
        used=pl.coalesce(*_NAMED_BY, pl.when(pl.col("model_calls") > 0).then(pl.lit(_UNNAMED)))
    )
    mixed = [used for used in trials["used"].drop_nulls().unique() if len(setup.members(used)) > 1]
    mains = _main_models(segment, trials.filter(pl.col("used").is_in(mixed))["row"].to_numpy())
    main = pl.coalesce("main", pl.col("used").str.strip_suffix(setup.GAP))
    return trials.join(mains, "row", "left").select(*_AGENT, "task", "trial", "success", "used", main=main)


def _main_models(segment: Segment, runs: Rows) -> pl.DataFrame:
    """For each of some runs, the model that made most of its calls; of equals, the first."""
    if not len(runs):
        return pl.DataFrame(schema={"row": pl.Int64, "main": pl.String})
    steps = rows_in(segment.offsets, runs)
    cells = segment.steps.coded("setup").gather(steps)
    models = {
        cell: next(filter(None, (setup.value_in(cell, name) for name in _NAMED_BY)), None) for cell in cells.unique()
    }
    calls = pl.DataFrame({"row": segment.run_of(steps), "main": cells.replace_strict(models, return_dtype=pl.String)})
    counts = calls.drop_nulls().group_by("row", "main", maintain_order=True).len()
    return counts.group_by("row").agg(pl.col("main").get(pl.col("len").arg_max()))


def _tasks(trials: pl.DataFrame) -> pl.DataFrame:
    """The trials that repeat one another, counted. One that cannot be placed is `apart`, in a row of its own."""
    keys = [*_AGENT, "main", "used"]
    distinct = trials.select(keys).drop_nulls("used").unique().sort(keys).rows()
    alike = ((key, [row[-1] for row in rows]) for key, rows in groupby(distinct, itemgetter(0, 1, 2)))
    rows = [(*key, *pair) for key, used in alike for pair in _with_helpers(used)]
    models = pl.DataFrame(rows, dict.fromkeys((*keys, "model"), pl.String), orient="row")
    trials = trials.join(models, keys, "left")
    # A run that ended before its first model call can be placed only if its agent leaves no choice.
    choices = pl.struct("main", "model").filter(pl.col("model").is_not_null()).n_unique().over(_AGENT)
    only = (pl.col(name).fill_null(pl.col(name).max().over(_AGENT)) for name in ("main", "model"))
    trials = trials.with_columns(*only, apart=pl.col("used").is_null() & (choices > 1))
    # Without the model's name, only the log's own numbering shows that two runs belong to one experiment.
    is_numbered = (pl.col("trial").drop_nulls().n_unique() == pl.len()).over(*_TASK, "apart")
    is_apart = pl.col("apart") | (pl.col("model").eq_missing(_UNNAMED) & ~is_numbered)
    groups = trials.group_by(*_TASK, apart=pl.when(is_apart).then(pl.int_range(pl.len())))
    return groups.agg(trials=pl.len(), successes=pl.col("success").sum())


def _with_helpers(used: list[str]) -> Iterator[tuple[str, str]]:
    """Each set of models that runs with one main model used, beside the set that they count as trials of.

    A helper or a fallback is called in only some runs, and often in the worse ones, so to part runs by their exact
    sets would bias the rates. Sets therefore count as the largest, if each is within the next. Otherwise there are
    rival helpers, as in {a}, {a, b} and {a, c}, and each set stands alone.
    """
    sets = {text: set(setup.members(text)) for text in used}
    order = sorted(used, key=lambda text: len(sets[text]))
    is_chain = all(sets[smaller] <= sets[larger] for smaller, larger in pairwise(order))
    return ((text, (order[-1] if is_chain else text).removesuffix(setup.GAP)) for text in used)


def _pass_k(successes: NDArray[np.int64], trials: NDArray[np.int64]) -> tuple[list[float], list[int]]:
    """For each k, the mean of C(successes, k) / C(trials, k) over the tasks with k trials or more, and their number.

    The ratio estimates, without bias, the chance that k independent trials all succeed (Yao et al. 2024).
    """
    means, tasks = [], []
    chances = np.ones(len(trials))
    for drawn in range(min(int(trials.max()), MAX_K)):
        enough = trials > drawn
        successes, trials = successes[enough], trials[enough]
        chances = chances[enough] * np.maximum(successes - drawn, 0) / (trials - drawn)
        means.append(round(float(chances.mean()), 12))  # the order of the sum must not show in the last digits
        tasks.append(len(trials))
    return means, tasks
