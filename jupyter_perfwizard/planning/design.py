"""`pw.design`: which runs to make."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pandas as pd

from jupyter_perfwizard.core.plan import Plan


def design(space: Mapping[str, Any], repeat: int | None = None, seed: int = 0) -> Plan:
    grid = pd.MultiIndex.from_product([*space.values()], names=[*space]).to_frame(index=False)
    return Plan.from_frame(pd.concat([grid] * (repeat or 1)).sample(frac=1, random_state=seed))
