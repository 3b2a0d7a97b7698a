"""Speed-up and efficiency beside the ideal line."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from jupyter_perfwizard.analysis.scaling_table import scaling_table
from jupyter_perfwizard.core.errors import PerfwizardError
from jupyter_perfwizard.core.formula_parser import parse
from jupyter_perfwizard.core.metrics import Metric
from jupyter_perfwizard.core.modelset import ModelSet
from jupyter_perfwizard.core.targets import point_text
from jupyter_perfwizard.reporting.plot import GREY, Axis, Line, Mark, Plot, Points, color
from jupyter_perfwizard.reporting.plots.axes import grid, metric_axis, parameter_axis
from jupyter_perfwizard.reporting.plots.series import LEVEL, Curve
from jupyter_perfwizard.reporting.target import Point, full_point


def processor_parameter(models: ModelSet) -> str:
    """Of the parameters that count processors, the one with the most measured values."""
    names = sorted(parse(models.processors).names) if models.processors else []
    if all(len(models.levels(name)) == 1 for name in names):
        raise PerfwizardError(
            "No parameter that varies is known to count processors. Name it, as in "
            'declare(processors="p").'
        )
    return max(names, key=lambda name: len(models.levels(name)))


def speedup_plot(models: ModelSet, at: Point | None = None, metric: str | None = None) -> Plot:
    plot, table = _plot(models, at, metric, "speedup", "Speed-up")
    ideal = (table["speedup"] / table["efficiency"]).to_numpy()
    spread = [*table["speedup_lower"], *table["speedup_upper"]]
    line = Line(table[plot.x.label].to_numpy(), ideal, "ideal", GREY, width=1.2)
    y = metric_axis(Metric("speed-up"), [*table["speedup"], *ideal], spread)
    return replace(plot, y=y, marks=[line, *plot.marks])


def efficiency_plot(models: ModelSet, at: Point | None = None, metric: str | None = None) -> Plot:
    plot, table = _plot(models, at, metric, "efficiency", "Parallel efficiency")
    x = table[plot.x.label].to_numpy()
    y = Axis("efficiency", percent=True, limits=(0, 1.15 * max(1, table["efficiency"].max())))
    return replace(
        plot, y=y, marks=[Line(x, np.ones(len(x)), "ideal", GREY, width=1.2), *plot.marks]
    )


def _plot(
    models: ModelSet, at: Point | None, metric: str | None, column: str, title: str
) -> tuple[Plot, pd.DataFrame]:
    along, point = processor_parameter(models), full_point(models, at)
    levels = models.levels(along)
    over: dict[str, Any] = {**point, along: grid(levels, point[along])}
    table = scaling_table(models, over, metric=metric, level=LEVEL).to_frame().sort_values(along)
    x, *ends = (
        table[n].to_numpy(float) for n in (along, column, f"{column}_lower", f"{column}_upper")
    )
    curve = Curve(x, ends[0], ends[1], ends[2], (levels[0], levels[-1]))
    run = table[table[along].isin(levels)]
    says = [
        f"{point_text({along: value})}: speed-up {speedup:.3g}, efficiency {efficiency:.0%}"
        for value, speedup, efficiency in run[[along, "speedup", "efficiency"]].to_numpy()
    ]
    marks: list[Mark] = [
        curve.band(color(0), f"{LEVEL:.0%} interval"),
        *curve.lines(color(0), "prediction"),
        Points(
            run[along].to_numpy(), run[column].to_numpy(), sizes=[0.4] * len(run), tooltips=says
        ),
        curve.marker(point, along, "", label="target", color=color(1)),
    ]
    plot = Plot(
        f"{title} against {point_text({along: levels[0]})}",
        parameter_axis(along, levels, point[along]),
        Axis(),
        marks,
        measured=curve.measured,
    )
    return plot, table
