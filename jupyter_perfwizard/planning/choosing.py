"""Chooses the points worth most, within a number of runs and a budget."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from jupyter_perfwizard.planning.information import Criterion

WANTED_VALUES = 5
MOST_REPETITIONS = 5  # Under a budget alone, so that cheap points are not run without end.
_EFFORT = 30_000_000  # Numbers to work through in improving a choice. It bounds the time.
_SLACK = 1 + 1e-12


def covering(levels: np.ndarray, costs: np.ndarray, values: int, least: int) -> np.ndarray:
    """A cheap set of at least `least` points with `values` values of each parameter."""
    chosen = np.zeros(len(costs), dtype=int)
    while (new := new_values(levels, chosen, values)).any():
        chosen[np.argmax(new / costs)] = 1
    rest = np.flatnonzero(chosen == 0)
    chosen[rest[np.argsort(costs[rest], kind="stable")[: max(least - chosen.sum(), 0)]]] = 1
    return chosen


def new_values(levels: np.ndarray, chosen: np.ndarray, values: int) -> np.ndarray:
    """For each point, to how many parameters with under `values` values it would add one."""
    new = np.zeros(len(chosen), dtype=int)
    for column in levels.T:
        seen = np.bincount(column, chosen > 0) > 0
        if seen.sum() < values:
            new += ~seen[column]
    return new


@dataclass
class Chooser:
    """
    A choice gives each point a number of turns, each of `repeat` runs.

    `levels` numbers each parameter's values. `costs` and `prices` are those of a turn: `budget`
    bounds the sum of the first, and gains are weighed against the second.
    A choice keeps `values` values of each parameter and `least` points.
    """

    criterion: Criterion
    levels: np.ndarray
    costs: np.ndarray
    prices: np.ndarray
    turns: float
    budget: float
    repeat: int = 1
    most_turns: float = np.inf
    values: int = 0
    least: int = 0
    effort: int = _EFFORT

    def best(self, start: np.ndarray) -> np.ndarray:
        """Greedy choices, by gain for the price and by gain alone, improved by exchanges."""
        powers = (1.0, 0.5, 0.0) if np.isfinite(self.budget) else (1.0,)
        filled = [(self._fill(start, power), power) for power in powers if self.effort > 0]
        chosen, power = max(filled, key=lambda pair: self._worth(pair[0]))
        return self._exchange(chosen, power)

    def _worth(self, chosen: np.ndarray) -> float:
        return self.criterion.worth(chosen * self.repeat)

    def _scores(self, chosen: np.ndarray, power: float) -> np.ndarray:
        self.effort -= self.criterion.gradients.size + 20_000
        gains = self.criterion.gains(chosen * self.repeat, self.repeat)
        return gains / self.prices**power

    def _affordable(self, chosen: np.ndarray) -> np.ndarray:
        fits = chosen @ self.costs + self.costs <= self.budget * _SLACK
        return fits & (chosen < self.most_turns) & (chosen.sum() < self.turns)

    def _fill(self, start: np.ndarray, power: float) -> np.ndarray:
        """No point is repeated while one of no higher price is not in the plan."""
        chosen = start.copy()
        while (allowed := self._affordable(chosen)).any():
            unvisited = self.prices[allowed & (chosen == 0)].min(initial=np.inf)
            rows = np.flatnonzero(allowed & ((chosen == 0) | (self.prices < unvisited)))
            rows = rows[np.argsort(-self._scores(chosen, power)[rows], kind="stable")]
            # Among many runs one more changes little, so they are added in growing batches.
            batch = 1 + chosen.sum() // (12 if self.effort > _EFFORT / 2 else 2)
            rows = rows[: int(min(batch, self.turns - chosen.sum()))]
            fits = chosen @ self.costs + self.costs[rows].cumsum() <= self.budget * _SLACK
            chosen[rows[fits]] += 1
        return chosen

    def _mend(self, start: np.ndarray, power: float) -> np.ndarray | None:
        """With the values that a removed point had given, if they can be had."""
        chosen = start.copy()
        while (new := new_values(self.levels, chosen, self.values)).any():
            new *= self._affordable(chosen)
            if not new.any():
                return None
            chosen[np.argmax(np.where(new == new.max(), self._scores(chosen, power), -1))] += 1
        return chosen

    def _exchange(self, chosen: np.ndarray, power: float) -> np.ndarray:
        if np.isinf(self.budget) and np.ptp(self.prices):  # It would undo the regard for cost.
            return chosen
        worth, improved = self._worth(chosen), True
        while improved:
            improved = False
            rows = np.flatnonzero(chosen)
            for row in rows[np.argsort(self._scores(chosen, power)[rows], kind="stable")]:
                if self.effort < 0:
                    return chosen
                mended = self._mend(chosen - (np.arange(len(chosen)) == row), power)
                trial = chosen if mended is None else self._fill(mended, power)
                if (trial > 0).sum() >= self.least and self._worth(trial) > worth + 1e-6:
                    chosen, worth, improved = trial, self._worth(trial), True
        return chosen


def most_runs(runs: int | None) -> float:
    """How often a point may be run."""
    return np.inf if runs else MOST_REPETITIONS
