"""
Spares the search for series that were just fitted in the same way.

A model depends on its own series alone. So when the wizard pins one call path, or leaves out one
of its points, the others keep the pieces that they have.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from jupyter_perfwizard.fitting.batch import Batch
from jupyter_perfwizard.fitting.segments import Piece


class _Entry(NamedTuple):
    series: pd.Index
    pieces: list[Piece]


class Memory:
    """The pieces of the last two fits. Their `series` are rows of the batch that they came from."""

    def __init__(self) -> None:
        self._entries = ChainMap[Hashable, _Entry]()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        token = CURRENT.set(self)
        self._entries = self._entries.new_child()
        try:
            yield
        finally:
            CURRENT.reset(token)
            self._entries = ChainMap(*[fit for fit in self._entries.maps if fit][:2])

    def recall(self, batch: Batch) -> list[Piece]:
        """The pieces of those series of the batch that are known."""
        entry = self._entries.get(_way(batch))
        if entry is None:
            return []
        now = _series(batch).get_indexer(entry.series)
        kept = ((old, np.flatnonzero(now[old.series] >= 0)) for old in entry.pieces)
        return [
            replace(old.take(rows), series=now[old.series[rows]]) for old, rows in kept if len(rows)
        ]

    def keep(self, batch: Batch, pieces: list[Piece]) -> None:
        self._entries[_way(batch)] = _Entry(_series(batch), pieces)


CURRENT: ContextVar[Memory | None] = ContextVar("memory", default=None)


def _way(batch: Batch) -> Hashable:
    return batch.space, batch.prior, batch.design.x.tobytes()


def _series(batch: Batch) -> pd.Index:
    """All that a search sees of each series, and a number that tells equal ones apart."""
    numbers = np.column_stack([array for _, array in batch.samples.items()])
    texts = pd.Series([row.tobytes() for row in numbers], dtype=object)
    return pd.MultiIndex.from_arrays([texts, texts.groupby(texts, sort=False).cumcount()])
