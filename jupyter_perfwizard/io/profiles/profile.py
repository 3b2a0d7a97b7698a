"""Gathers what a reader finds in one run, and makes an Experiment of it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jupyter_perfwizard.core import limits, nesting
from jupyter_perfwizard.core.building import single_run
from jupyter_perfwizard.core.callpath import TreeBuilder
from jupyter_perfwizard.core.errors import PerfwizardError, unknown
from jupyter_perfwizard.core.experiment import Experiment
from jupyter_perfwizard.core.findings import Finding, Severity
from jupyter_perfwizard.core.metrics import EXCLUSIVE_SUFFIX, Metric
from jupyter_perfwizard.core.processes import PLACE, WHOLE

TIME = Metric("time", "s", "inclusive")
VISITS = Metric("visits", "1", "exclusive")
OUTSIDE = "(outside regions)"
DEVICE_SUFFIX = "_device"
_RESERVED = ("repetition", "run")
_LARGEST_RANK = 2**31 - 1


def exclusive_twin(metric: Metric) -> Metric:
    return replace(metric, name=metric.name + EXCLUSIVE_SUFFIX, kind="exclusive")


def typed(value: Any) -> Any:
    """A piece of metadata as a number where it reads as one, else as text."""
    text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    try:
        number = float(text)
    except ValueError:
        return text
    if "_" in text or not math.isfinite(number) or abs(number) >= 2**53:
        return text
    return int(number) if number.is_integer() else number


class Profile:
    """
    Values given twice for one call path and place add up. `wanted` are the metrics to keep.

    `aliases` leads from what the file calls a metric to its name here.
    """

    def __init__(self, wanted: Sequence[str] | None = None) -> None:
        self.tree = TreeBuilder()
        self.metadata: dict[str, Any] = {}
        self.tables: dict[str, pd.DataFrame] = {}
        self.aliases: dict[str, str] = {}
        self.places: set[tuple[int, int]] = set()
        self._wanted = [wanted] if isinstance(wanted, str) else wanted
        self._findings: list[Finding] = []
        self._metrics: dict[str, Metric] = {}
        self._blocks: dict[str, list[Sequence[np.ndarray]]] = {}
        self._size = 0

    def note(self, severity: Severity, cause: str, remedy: str = "") -> None:
        self._findings.append(Finding(severity=severity, cause=cause, remedy=remedy))

    def add(
        self,
        metric: Metric,
        paths: ArrayLike,
        values: ArrayLike,
        ranks: ArrayLike = WHOLE,
        threads: ArrayLike = WHOLE,
    ) -> None:
        """The arguments broadcast against each other."""
        codes = [np.asarray(part, dtype=np.int64) for part in (paths, ranks, threads)]
        if any(((part < WHOLE) | (part > _LARGEST_RANK)).any() for part in codes[1:]):
            raise ValueError("a rank or thread has an impossible number")
        block = np.broadcast_arrays(*codes, np.asarray(values, dtype=float))
        self._size += block[0].size
        limits.refuse_above(
            self._size, limits.VALUES, "The number of values", "Choose fewer with metrics=."
        )
        if block[0].size:
            self._metrics.setdefault(metric.name, metric)
            self._blocks.setdefault(metric.name, []).append([part.ravel() for part in block])

    def add_rows(self, metric: Metric, rows: Sequence[tuple[int, int, int, float]]) -> None:
        """Each row is a call path, a rank, a thread and a value."""
        if rows:
            paths, ranks, threads, values = zip(*rows, strict=True)
            self.add(metric, paths, values, ranks, threads)

    def count_places(self, processes_key: str = "processes") -> None:
        """Put the numbers of processes and threads into the metadata, unless the file did."""
        ranks, counts = np.unique([rank for rank, _ in self.places], return_counts=True)
        self.metadata.setdefault(processes_key, max(len(ranks), 1))
        self.metadata.setdefault("threads", int(counts.max(initial=1)))
        if counts.max(initial=1) > 1:
            self.note(
                "info",
                "Values are means over all threads, so what one thread does alone is divided by "
                "their number.",
                'For the time on the clock, use aggregate("max").',
            )

    def finish(self, summed_up: Iterable[str] = ()) -> Experiment:
        """The metrics in `summed_up` become inclusive, if they were given as exclusive."""
        tree, chosen = self.tree.build(), self._chosen()
        parts = [self._columns(name, len(tree)) for name in chosen.values()]
        columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
        values = dict(zip(["path", *PLACE, "value"], columns, strict=True))
        values["metric"] = np.repeat(np.arange(len(parts)), [len(part[0]) for part in parts])
        metrics = [self._described(label, chosen) for label in chosen]
        metadata = {
            f"{key}_in_file" if key in _RESERVED else key: value
            for key, value in self.metadata.items()
        }
        places = np.array(sorted(self.places), dtype=np.int32).reshape(-1, 2)
        exp = single_run(
            tree,
            metrics,
            pd.DataFrame(values),
            metadata,
            locations=pd.DataFrame(places, columns=PLACE),
            tables=self.tables,
        )
        if self._findings:
            exp = exp.with_findings(*self._findings)
        return nesting.inclusive(exp, set(summed_up)) if summed_up else exp

    def _chosen(self) -> dict[str, str]:
        """For each metric to keep, under the name that was asked for, its name here."""
        if not self._metrics:
            raise PerfwizardError("It holds no measurements. Check the profiler's settings.")
        if not self._wanted:
            return {name: name for name in sorted(self._metrics, key=lambda name: name != "time")}
        chosen = {}
        for label in self._wanted:
            name = chosen[label] = label if label in self._metrics else self.aliases.get(label, "")
            if name not in self._metrics:
                raise unknown("metric", label, self._metrics)
        return chosen

    def _described(self, label: str, chosen: Mapping[str, str]) -> Metric:
        metric = self._metrics[chosen[label]]
        return replace(
            metric, name=label, parent=metric.parent if metric.parent in chosen else None
        )

    def _columns(self, name: str, nodes: int) -> Sequence[np.ndarray]:
        """Path, rank, thread and value: each place once, and no more zeros than are needed."""
        metric = self._metrics[name]
        columns = [np.concatenate(column) for column in zip(*self._blocks[name], strict=True)]
        if metric.kind == "exclusive" and metric.additive:
            # A caller without a cost of its own needs a row, to receive its inclusive cost.
            bare = np.flatnonzero(np.bincount(columns[0], minlength=nodes) == 0)
            zeros = np.broadcast_arrays(bare, columns[1][0], columns[2][0], 0.0)
            columns = [np.concatenate(pair) for pair in zip(columns, zeros, strict=True)]
        order = np.lexsort(columns[2::-1])
        path, rank, thread, value = (column[order] for column in columns)
        new_path = np.diff(path, prepend=-1) != 0
        starts = np.flatnonzero(
            new_path | (np.diff(rank, prepend=0) != 0) | (np.diff(thread, prepend=0) != 0)
        )
        with np.errstate(all="ignore"):
            value = _merger(metric).reduceat(value, starts)
        needed = (value != 0) | new_path[starts]
        rows = starts[needed]
        return path[rows], rank[rows], thread[rows], value[needed]


def _merger(metric: Metric) -> np.ufunc:
    return {"min": np.minimum, "max": np.maximum}.get(metric.combine, np.add)
