"""
Curves of one parameter that are flat but for their last point.

A steep power matches such a rise best. In real programs it is nearly always a step, or the start
of a linear term. So steep forms lose weight, and where one still leads, the interval widens.
"""

from __future__ import annotations

import numpy as np

from jupyter_perfwizard.core.fits_block import Forms
from jupyter_perfwizard.fitting import priors
from jupyter_perfwizard.fitting.batch import FAR, Batch
from jupyter_perfwizard.fitting.evidence import DOUBT_IF_EXACT
from jupyter_perfwizard.fitting.regression import Pool
from jupyter_perfwizard.fitting.selection import select

DOUBT_PER_SLOPE = 1.5  # Enough for the interval to reach down to linear growth.


def select_doubting_onsets(pools: list[Pool], batch: Batch) -> tuple[Forms, np.ndarray]:
    for pool in pools:
        pool.score[:] -= priors.ONSET * _unseen_slope(batch, pool.far)
    forms, evidence = select(pools, batch)
    leading = forms[:, 0]
    far, _ = batch.space.vocabulary.evaluate(
        leading.link, leading.terms, leading.coefficients, batch.design.beyond(FAR)[None]
    )
    unseen = _unseen_slope(batch, far) * (forms.doubt > DOUBT_IF_EXACT)
    forms.doubt[:] = np.hypot(forms.doubt, DOUBT_PER_SLOPE * unseen)
    return forms, evidence


def _unseen_slope(batch: Batch, far: np.ndarray) -> np.ndarray:
    """
    On log-log paper: how much steeper the way to the `far` predictions is than the last doubling
    of the data. It counts in full for flat data, and not at all for data that grows linearly.
    """
    depth, mean = batch.design.depth[:, batch.axes[0]], batch.samples.mean
    last, before = depth.argmin(), np.abs(np.where(depth > 0, depth, np.inf) - 1).argmin()
    seen = np.maximum(np.log2(mean[:, [last]] / mean[:, [before]]) / depth[before], 0)
    flatness = np.fmax(1 - seen, 0) * (batch.samples.sign[:, None] > 0)
    steeper = np.log2((far / mean[:, [last]]).astype(np.float32)) / FAR
    steeper -= (seen + priors.FREE_ONSET).astype(np.float32)
    return flatness.astype(np.float32) * np.minimum(np.fmax(steeper, 0), 3)
