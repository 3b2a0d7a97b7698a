"""
Curves of one parameter that are flat but for their last point.

A steep power matches such a rise best. It may be a scalability bug that has just begun, but in real
programs it is as often a step, or the start of a linear term. So the form keeps its weight, and the
interval widens.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from jupyter_perfwizard.core.fits_block import Forms
from jupyter_perfwizard.fitting.batch import FAR, Batch
from jupyter_perfwizard.fitting.evidence import DOUBT_IF_EXACT

LINEAR_ONSET = 0.6  # The steepening on log-log paper that a new linear term brings.
DOUBT_PER_SLOPE = 1.5  # Enough for the interval to reach down to linear growth.


def doubting_onsets(forms: Forms, batch: Batch) -> Forms:
    """Exact data is trusted as it is."""
    unseen = _unseen_slope(forms[:, 0], batch)[:, None] * (forms.doubt > DOUBT_IF_EXACT)
    return replace(forms, doubt=np.hypot(forms.doubt, DOUBT_PER_SLOPE * unseen))


def _unseen_slope(leading: Forms, batch: Batch) -> np.ndarray:
    """
    On log-log paper: how much steeper the leading forms go on than the last doubling of the data.
    It counts in full for flat data, and not at all for data that grows linearly.
    """
    depth, mean = batch.design.depth[:, batch.axes[0]], batch.samples.mean
    last, before = depth.argmin(), np.abs(np.where(depth > 0, depth, np.inf) - 1).argmin()
    seen = np.maximum(np.log2(mean[:, last] / mean[:, before]) / depth[before], 0)
    far, _ = batch.space.vocabulary.evaluate(
        leading.link, leading.terms, leading.coefficients, batch.design.beyond(FAR)[None]
    )
    steeper = np.log2(far[:, 0] / mean[:, last]) / FAR - seen - LINEAR_ONSET
    flatness = np.maximum(1 - seen, 0) * (batch.samples.sign > 0)
    return np.nan_to_num(flatness * np.clip(steeper, 0, 3))
