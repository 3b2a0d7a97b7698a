"""
Names the computation that a wait is due to.

The collector knows who was late, and which call that one's last computation led up to. Among
the regions on the way to that call, the blame goes to those that took longer on the late
process than on the waiting one.
"""

from __future__ import annotations

import math
from collections import defaultdict
from typing import NamedTuple

from jupyter_perfwizard.io.recorded.callpaths import Site
from jupyter_perfwizard.io.recorded.files import NANOSECOND, Process

Place = tuple[int, int]  # Rank and thread.
Stretch = tuple[Site, Site]  # A region, and the call that computation in it leads up to.

_MEAN_POSITIVE_PART = 1 / math.sqrt(2 * math.pi)  # Of a standard normal variable.
_ENOUGH_EXPLAINED = 0.5
_SMALLEST_SHARE = 0.02


class Blame(NamedTuple):
    region: Site
    before: Site
    share: float
    serial: bool  # Whether the waiting process never enters the region.


class Computations:
    """Seconds, count and sum of squares of each stretch of computation, for each thread."""

    def __init__(self) -> None:
        self._stretches: dict[Place, dict[Stretch, list[float]]] = defaultdict(dict)
        self._regions: dict[Place, set[int]] = defaultdict(set)

    def add(self, process: Process, sites: dict[int, Site]) -> None:
        for thread, region, call, _, seconds, count, squares, _ in process.data["segments"]:
            place = (process.rank, thread)
            sums = self._stretches[place].setdefault((sites[region], sites[call]), [0.0, 0.0, 0.0])
            sums[0] += seconds * NANOSECOND
            sums[1] += count
            sums[2] += squares * NANOSECOND**2
            self._regions[place].add(sites[region].path)

    def blame(self, waiting: Place, late: Place, call: Site, seconds: float) -> list[Blame]:
        """
        Shares of a wait. If the way to `call` explains little of it, all ways count; if they
        explain little too, the shares add up to less than 1.
        """
        stretches = self._stretches[late]
        excess = {s: self._excess(s, waiting, late) for s in stretches if s[1] == call}
        if sum(excess.values()) < _ENOUGH_EXPLAINED * seconds:
            excess = {stretch: self._excess(stretch, waiting, late) for stretch in stretches}
        floor = _SMALLEST_SHARE * sum(excess.values())
        excess = {stretch: more for stretch, more in excess.items() if more > floor}
        total = sum(excess.values())
        if total < _ENOUGH_EXPLAINED * seconds:
            total = seconds
        return [
            Blame(*stretch, more / total, stretch[0].path not in self._regions[waiting])
            for stretch, more in excess.items()
        ]

    def _excess(self, stretch: Stretch, waiting: Place, late: Place) -> float:
        """
        How much longer the late one took in all. Imbalance that moves between processes leaves
        the totals equal, and shows as variation from visit to visit.
        """
        own = self._stretches[late][stretch]
        other = self._stretches[waiting].get(stretch)
        if other is None:  # Sender and receiver reach different calls from the same computation.
            return max(self._unmatched(stretch[0], late, waiting, own[0]), 0.0)
        spread = math.sqrt(_variance(own) + _variance(other))
        moving = _MEAN_POSITIVE_PART * spread * own[1]
        return max(own[0] - other[0], moving - max(other[0] - own[0], 0.0), 0.0)

    def _unmatched(self, region: Site, late: Place, waiting: Place, seconds: float) -> float:
        def only_on(one: Place, other: Place) -> float:
            return sum(
                sums[0]
                for stretch, sums in self._stretches[one].items()
                if stretch[0] == region and stretch not in self._stretches[other]
            )

        own = only_on(late, waiting)
        return seconds * (1 - only_on(waiting, late) / own) if own else 0.0


def _variance(sums: list[float]) -> float:
    seconds, count, squares = sums
    return max(squares / count - (seconds / count) ** 2, 0.0)
