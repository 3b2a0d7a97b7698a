"""Changes of regime: a series is cut where two laws explain it far better than one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from jupyter_perfwizard.core.fits import MOST_SEGMENTS
from jupyter_perfwizard.core.fits_block import Block
from jupyter_perfwizard.core.fits_drift import squash
from jupyter_perfwizard.fitting.batch import Batch
from jupyter_perfwizard.fitting.lines import marginal
from jupyter_perfwizard.fitting.search import search

FEWEST_VALUES = 3  # On each side of a cut.
CUT_COST = 8.0
LEAST_SURPRISE = 0.35  # How far the lower regime must miss the upper, as a log.
MOST_CUTS_TRIED = 64


@dataclass(frozen=True, eq=False)
class Piece:
    """One segment of each of some `series`. It holds from `start` on along `axis`."""

    series: np.ndarray
    batch: Batch
    block: Block
    evidence: np.ndarray
    axis: int = 0
    start: float = -np.inf

    def take(self, rows: np.ndarray) -> Piece:
        block = self.block.take(rows)
        batch = replace(self.batch, samples=block.samples)
        series, evidence = self.series[rows], self.evidence[rows]
        return replace(self, series=series, batch=batch, block=block, evidence=evidence)


def fit_segments(batch: Batch) -> list[Piece]:
    """Every segment of every series. Formulas that the user spelled out are never cut."""
    pending, done = [_fit(np.arange(len(batch.samples)), batch)], []
    counts = np.ones(len(batch.samples), int)
    while pending:
        piece = pending.pop()
        whole = np.ones(len(piece.series), bool)
        axes = [piece.axis] if counts[piece.series[0]] > 1 else batch.axes
        allowed = (counts[piece.series] < MOST_SEGMENTS) & batch.space.standard
        for rows, axis, value in _likeliest_cuts(piece, axes, allowed):
            good, below, above = _cut(piece.take(rows), axis, value)
            if good.any():
                whole[rows[good]] = False
                counts[below.series[good]] += 1
                pending += [below.take(good), above.take(good)]
        if whole.any():
            done.append(piece if whole.all() else piece.take(whole))
    return done


def _fit(series: np.ndarray, batch: Batch, axis: int = 0, start: float = -np.inf) -> Piece:
    forms, evidence = search(batch)
    block = Block(batch.space.vocabulary, batch.design, batch.samples, forms)
    return Piece(series, batch, block, evidence, axis, start)


def _likeliest_cuts(
    piece: Piece, axes: list[int], allowed: np.ndarray
) -> Iterator[tuple[np.ndarray, int, float]]:
    """For series that follow no one law: where two straight lines on log-log paper do best."""
    forms, counts = piece.block.forms, piece.batch.design.counts
    drifts = (forms.weight * (forms.drift > 0)).sum(axis=1) > 0.5
    unexplained = forms.variance[:, 0] > 4 * piece.batch.samples.noise_of_mean + 0.03**2
    rows = np.flatnonzero(allowed & (drifts | unexplained))
    axes = [axis for axis in axes if counts[axis] >= 2 * FEWEST_VALUES]
    if not len(rows) or not axes:
        return
    batch, cuts, gains = piece.take(rows).batch, [], [np.zeros(len(rows))]
    for axis in axes:
        if line := marginal(batch, 0, axis):
            depth, y = (
                line.design.depth[:, axis],
                squash(line.samples.mean, line.samples.floor[:, None]),
            )
            places = np.arange(FEWEST_VALUES, len(depth) - FEWEST_VALUES + 1)
            for place in places[:: len(places) // MOST_CUTS_TRIED + 1]:
                apart = _misfit(depth[:place], y[:, :place]) + _misfit(depth[place:], y[:, place:])
                gains.append(1 - apart / _misfit(depth, y))
                cuts.append((axis, float(line.design.x[place, axis])))
    best = np.argmax(np.round(gains, 9), axis=0)
    for number in np.unique(best[best > 0]):
        yield rows[best == number], *cuts[number - 1]


def _misfit(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    x, y = x - x.mean(), y - y.mean(axis=1, keepdims=True)
    return ((y - np.outer(y @ x / (x @ x), x)) ** 2).sum(axis=1) + 1e-12


def _cut(piece: Piece, axis: int, value: float) -> tuple[np.ndarray, Piece, Piece]:
    """Which series are better cut just below `value`, and the two sides."""
    x = piece.batch.design.x
    upper = x[:, axis] >= value
    last = x[~upper, axis].max()
    start = float(np.sqrt(last * value) if last > 0 else (last + value) / 2)
    below = _fit(piece.series, piece.batch.at(~upper), axis, piece.start)
    above = _fit(piece.series, piece.batch.at(upper), axis, start)
    near = upper & (x[:, axis] <= np.unique(x[upper, axis])[1])
    samples = piece.batch.samples
    missed = below.block.outcomes(x[near])[0][0] - squash(
        samples.mean[:, near], samples.floor[:, None]
    )
    good = below.evidence + above.evidence - piece.evidence > CUT_COST
    return good & (np.abs(missed).mean(axis=1) > LEAST_SURPRISE), below, above
