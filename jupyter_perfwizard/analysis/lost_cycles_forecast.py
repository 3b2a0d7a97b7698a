"""Models each category alone, and puts a prediction together from them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jupyter_perfwizard.analysis.scale import spaced
from jupyter_perfwizard.core import categories as c
from jupyter_perfwizard.core import targets
from jupyter_perfwizard.core.experiment import Experiment
from jupyter_perfwizard.core.findings import Finding
from jupyter_perfwizard.fitting.fit import fit

_GRID = 48
_OWN_MODEL_SHARE = 0.01
_MOST_OWN_MODELS = 40


@dataclass(frozen=True, eq=False)
class Forecast:
    """
    `curves` has processor-seconds by the value of one parameter and by category. At the target,
    `parts` has them by category and callpath, and `draws` has a row for each possible outcome.
    """

    curves: pd.DataFrame
    parts: pd.Series
    draws: pd.DataFrame
    findings: tuple[Finding, ...]


def forecast(lost: Experiment, at: Mapping[str, Any], along: str) -> Forecast:
    """From the smallest measured value of `along` to the target. `lost` has one variant."""
    models = fit(_main_parts(lost), progress=False)
    levels = lost.levels(along)
    grid = np.unique([*spaced(levels[0], max(levels[-1], at[along]), _GRID), at[along]])
    labels = models.labels()
    floor = np.where(labels["metric"] == c.CONTENTION, -np.inf, 0.0)[:, None]

    def points(values: Any) -> Any:
        return targets.numeric_points(models, targets.expand(models, {**at, along: values}))

    values = pd.DataFrame(np.maximum(models.curves.values(points(grid)), floor), columns=grid)
    draws = pd.DataFrame(np.maximum(models.curves.draws(points(at[along]))[:, 0], floor))
    return Forecast(
        values.groupby(labels["metric"], sort=False).sum().T,
        values[at[along]].set_axis(pd.MultiIndex.from_frame(labels[["metric", "callpath"]])),
        draws.groupby(labels["metric"], sort=False).sum().T,
        tuple(f for f in models.findings if f.callpath is None and f not in lost.findings),
    )


def _main_parts(lost: Experiment) -> Experiment:
    """
    The larger losses keep their call paths, and so their own growth. The small ones are too noisy
    alone, and are summed at the root; so is computation, which shifts between paths.
    """
    values = lost.values
    share = values["value"] / values.groupby("run")["value"].transform("sum")
    keys = ["metric", "path"]
    largest = share.groupby([values[key] for key in keys]).max()
    computing = [i for i, name in enumerate(lost.metrics) if name in (c.PRODUCTIVE, c.CONTENTION)]
    largest = largest[~largest.index.isin(computing, level="metric")].nlargest(_MOST_OWN_MODELS)
    own = pd.MultiIndex.from_frame(values[keys]).isin(largest.index[largest >= _OWN_MODEL_SHARE])
    paths = np.where(own, values["path"], 0)
    rows = np.arange(len(values))
    return lost._sum_cells(rows, np.ones(len(rows)), paths, values["metric"].to_numpy()).compact()
