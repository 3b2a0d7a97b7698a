"""Makes a Plan of whatever `pw.run` is given as one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pandas as pd

from jupyter_perfwizard.core.errors import PerfwizardError
from jupyter_perfwizard.core.plan import Plan
from jupyter_perfwizard.planning.design import design


def as_plan(given: Any) -> Plan:
    if isinstance(given, Plan):
        return given
    if isinstance(given, pd.DataFrame):
        return Plan.from_frame(given)
    if isinstance(given, Mapping):
        return design(given)
    raise PerfwizardError(f"A {type(given).__name__} is not a plan. Make one with pw.design.")
