"""Predict what a program costs at a scale that it has not run, and which part will dominate."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

# Each name is imported on first use, so that a measured program can mark its regions, and the
# command line can print its help, without loading pandas.
_HOMES = {
    "Experiment": "core.experiment",
    "ModelSet": "core.modelset",
    "PerfwizardError": "core.errors",
    "Plan": "core.plan",
    "bottlenecks": "analysis.bottlenecks",
    "cache_behaviour": "analysis.cache_behaviour",
    "check": "analysis.check",
    "design": "planning.design",
    "diagnose": "analysis.diagnose",
    "example": "io.examples",
    "explain": "analysis.lost_cycles_explanation",
    "export": "io.export",
    "fit": "fitting.fit",
    "library": "fitting.library",
    "load": "io.project",
    "lost_cycles": "analysis.lost_cycles",
    "machine": "running.machine",
    "mean": "core.algebra",
    "messages": "analysis.messages",
    "pause": "collectors.regions",
    "read": "io.read",
    "reduce": "analysis.reduce",
    "region": "collectors.regions",
    "repeatability": "analysis.repeatability",
    "report": "reporting.report",
    "resume": "collectors.regions",
    "roofline": "analysis.roofline",
    "run": "running.run",
    "scaling_loss": "analysis.scaling_loss",
    "scaling_table": "analysis.scaling_table",
    "slowdown": "analysis.slowdown",
    "solve": "analysis.solve",
    "suggest": "planning.suggest",
    "what_if": "analysis.what_if",
    "wizard": "wizard_ui.app",
}
__all__ = sorted(_HOMES)
__version__ = "0.1.0"

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__


def load_ipython_extension(shell: InteractiveShell) -> None:
    """What `%load_ext jupyter_perfwizard` calls."""
    importlib.import_module(f"{__name__}.magics").register(shell)
