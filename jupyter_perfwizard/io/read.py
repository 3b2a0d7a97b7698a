"""`pw.read`: finds the files that a source stands for, and the reader of each."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pandas as pd

from jupyter_perfwizard.core.building import from_tidy
from jupyter_perfwizard.core.declaring import RESERVED
from jupyter_perfwizard.core.errors import PerfwizardError
from jupyter_perfwizard.core.experiment import Experiment


def read(
    source: Any,
    parameters: Sequence[str] | None = None,
    metrics: Sequence[str] | None = None,
    format: str | None = None,
    pattern: str | None = None,
    skip_damaged: bool = False,
) -> Experiment:
    """Measurements from a DataFrame or a CSV file."""
    if isinstance(source, Experiment):
        return source
    try:
        table = source if isinstance(source, pd.DataFrame) else pd.read_csv(source)
    except (OSError, ValueError) as error:
        raise PerfwizardError(f"Cannot read {source}: {error}") from error
    free = [name for name in table if name not in RESERVED]
    if "value" not in table:
        metrics = metrics or [n for n in free if n not in (parameters or free[:-1])]
        table = table.melt([name for name in table if name not in metrics], metrics, "metric")
        free = [name for name in free if name not in metrics]
    table = table.assign(
        callpath=table.get("callpath", "total"), metric=table.get("metric", "value")
    )
    return from_tidy(table, parameters or free).select(metric=metrics)
