"""
The optional sections of the report and the wizard.

Each module here is one. It has `TITLE`, `ORDER` (the lower, the earlier), a quick
`applies(context)` that tells whether its data is there, and `build(context) -> Section`.
"""

from __future__ import annotations

import importlib
import pkgutil
from types import ModuleType

from jupyter_perfwizard.core.errors import PerfwizardError
from jupyter_perfwizard.core.findings import Finding
from jupyter_perfwizard.reporting.section import Context, Section


def available(context: Context) -> dict[str, ModuleType]:
    """The sections whose data is there, in order, by title."""
    names = (found.name for found in pkgutil.iter_modules(__path__, f"{__name__}."))
    modules = sorted(map(importlib.import_module, names), key=lambda module: module.ORDER)
    return {module.TITLE: module for module in modules if module.applies(context)}


def build(module: ModuleType, context: Context) -> Section:
    """One section. Where its analysis refuses the data, the section says why."""
    try:
        return module.build(context)
    except PerfwizardError as error:
        return Section(module.TITLE, findings=[Finding(severity="warning", cause=str(error))])
