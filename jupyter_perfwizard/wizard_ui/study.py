"""The wizard's state: the choices, and the results that follow from them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd
import traitlets as t

import jupyter_perfwizard as pw
from jupyter_perfwizard.analysis import scale
from jupyter_perfwizard.analysis.diagnose import Diagnosis
from jupyter_perfwizard.analysis.ranking import Ranking
from jupyter_perfwizard.analysis.scaling_table import scaling_table
from jupyter_perfwizard.core.errors import PerfwizardError
from jupyter_perfwizard.core.experiment import Experiment
from jupyter_perfwizard.core.model import Model
from jupyter_perfwizard.core.modelset import ModelSet
from jupyter_perfwizard.core.plan import Plan
from jupyter_perfwizard.core.result import Result
from jupyter_perfwizard.fitting.options import excluded
from jupyter_perfwizard.planning.costs import costs_at, tells_time
from jupyter_perfwizard.reporting.plots.ranking import ranking_at
from jupyter_perfwizard.reporting.section import Context
from jupyter_perfwizard.reporting.target import full_point, scale_parameter
from jupyter_perfwizard.wizard_ui import arguments, entries, sources
from jupyter_perfwizard.wizard_ui.choices import DATA, DESIGN, FIT, OUTLOOK, READING, Choices
from jupyter_perfwizard.wizard_ui.columns import Columns, columns_of

T = TypeVar("T")


class Derived(Generic[T]):
    """A property that is computed again only when one of its choices has changed."""

    def __init__(self, names: tuple[str, ...], compute: Callable[[Any], T]) -> None:
        self.names, self.compute = names, compute

    def __get__(self, study: Study, owner: object = None) -> T:
        if study is None:
            return self
        key = study.snapshot(self.names)
        if study.results.get(self.compute.__name__, ("",))[0] != key:
            try:
                result: object = self.compute(study)
            except PerfwizardError as error:
                result = error  # Kept too, or each plot would repeat a fit that fails.
            study.results[self.compute.__name__] = (key, result)
        known = study.results[self.compute.__name__][1]
        if isinstance(known, PerfwizardError):
            raise known.with_traceback(None)
        return known

    def __set__(self, study: Study, result: T) -> None:
        study.results[self.compute.__name__] = (study.snapshot(self.names), result)


def derived(*names: str) -> Callable[[Callable[[Any], T]], Derived[T]]:
    return lambda compute: Derived(names, compute)


class Study(Choices):
    """Views read its properties and call its methods."""

    activity = t.Unicode()  # What is being computed, while that takes a while.

    def __init__(self) -> None:
        super().__init__()
        self.results: dict[str, tuple[str, Any]] = {}
        self.objects: dict[str, Any] = {}

    @contextmanager
    def busy(self, activity: str) -> Iterator[None]:
        before, self.activity = self.activity, activity
        try:
            yield
        finally:
            self.activity = before

    # Results

    @derived(*DESIGN, *OUTLOOK)
    def suggestion(self) -> Plan:
        models = self.models
        with self.busy("Choosing the next runs…"):
            return pw.suggest(models, **arguments.suggest(self, models))

    @derived(*DESIGN)
    def design(self) -> Plan:
        with self.busy("Choosing the runs…"):
            return pw.design(**arguments.design(self))

    @property
    def plan(self) -> Plan:
        return self.suggestion if self.method == "next" else self.design

    def planned_costs(self, points: pd.DataFrame) -> np.ndarray | None:
        """The core-seconds of a run at each point, where a formula or the models tell them."""
        if self.cost.strip():
            return costs_at(points, self.cost.strip())
        if self.method == "next" and tells_time(self.models):
            return costs_at(points, self.models)
        return None

    @property
    def source(self) -> Any:
        """What `pw.read` is given."""
        if not self.sources:
            raise PerfwizardError(
                "There are no measurements yet. Run them in Design, or load some in Measurements."
            )
        return sources.resolve(self.sources, self.objects)

    @derived(*READING)
    def as_read(self) -> Experiment:
        with self.busy("Reading…"):
            return pw.read(self.source, **arguments.read(self))

    @derived(*READING)
    def columns(self) -> Columns:
        guessed = None
        with suppress(PerfwizardError):  # Then the user has to choose, and needs the columns most.
            guessed = self.as_guessed if self.parameters or self.metrics else self.as_read
        return columns_of(self.source, guessed, self.parameters, self.metrics)

    @derived("sources", "pattern", "format", "skip_damaged")
    def as_guessed(self) -> Experiment:
        return pw.read(self.source, **arguments.read(self) | {"parameters": None, "metrics": None})

    @derived(*DATA)
    def experiment(self) -> Experiment:
        return self.as_read.declare(**arguments.declare(self))

    @derived(*FIT)
    def models(self) -> ModelSet:
        return self._fit(self.experiment, arguments.fit(self))

    def _fit(self, exp: Experiment, options: arguments.Arguments) -> ModelSet:
        def tell(done: int, total: int) -> None:
            self.activity = f"Fitting: {done:,} of {total:,} models…"

        with self.busy("Fitting…"):
            return pw.fit(exp, progress=tell, **options)

    @derived(*FIT)
    def diagnosis(self) -> Diagnosis:
        models = self.models
        with self.busy("Checking the fits…"):
            return pw.diagnose(models)

    @derived(*FIT, "target")
    def at(self) -> dict[str, Any]:
        return arguments.target(self, self.models)

    @property
    def along(self) -> str:
        return scale_parameter(self.models, self.at)

    @property
    def shown_metric(self) -> str:
        return arguments.metric(self, self.models)

    @derived(*OUTLOOK)
    def ranking(self) -> Ranking:
        return ranking_at(self.models, self.at, self.shown_metric)

    @derived(*OUTLOOK)
    def rows(self) -> np.ndarray:
        """The models of the chosen metric, in the categories of the target."""
        models = self.models
        variant = scale.full_points(models, self.at)[1][0]
        own = models.index["metric"] == models.metric_code(self.shown_metric)
        rows = np.flatnonzero(own & (models.index["variant"] == variant))
        if not len(rows):
            raise PerfwizardError(
                f"No such run measured {self.shown_metric}. Choose another metric."
            )
        return rows

    @derived(*OUTLOOK, "callpath")
    def model(self) -> Model:
        """That of the chosen call path; before one is chosen, the first."""
        node = self.models.tree.nodes.get(self.callpath)
        own = self.rows[self.models.index["path"].to_numpy()[self.rows] == node]
        return Model(self.models, int(own[0] if len(own) else self.rows[0]))

    @derived(*OUTLOOK, "callpath")
    def points_left_out(self) -> Experiment | None:
        """The runs that the chosen model does without."""
        if not self.left_out:
            return None
        exp, model = self.experiment, self.model
        values = exp.combined[excluded(exp, self.models.options or {})]
        own = values["path"] == exp.tree.nodes[model.callpath]
        runs = values.loc[own & (values["metric"] == exp.metric_code(model.metric)), "run"]
        if runs.empty:
            return None
        return exp.keep(exp.values["run"].isin(runs)).select(
            callpath=model.callpath, metric=model.metric
        )

    @derived(*OUTLOOK)
    def verdicts(self) -> pd.DataFrame:
        """Those of `rows`, worst first, and among equals the costliest at the target."""
        frame = self.diagnosis.frame.iloc[self.rows]
        grade = frame["verdict"].map({"poor": 0, "weak": 1, "good": 2})
        size = frame["callpath"].map(self.predicted_tree.set_index("callpath")["exclusive"])
        return frame.iloc[np.lexsort([-size.fillna(0).abs().to_numpy(), grade.to_numpy()])]

    @derived(*OUTLOOK)
    def predicted_tree(self) -> pd.DataFrame:
        return self.ranking.tree_frame()

    @derived(*OUTLOOK, "callpath")
    def model_diagnosis(self) -> Diagnosis:
        """That of all models lists only so many findings of a kind."""
        return pw.diagnose(self.models.keep(np.arange(len(self.models)) == self.model.row))

    @derived(*FIT, "target")
    def measured_points(self) -> list[dict[str, Any]]:
        points = scale.measured_points(self.models, self.at)
        return scale.records(points.sort_values(list(points.columns), ignore_index=True))

    @derived(*OUTLOOK, "goal", "limits")
    def best(self) -> Result:
        return pw.solve(self.models, **arguments.solve(self, self.models))

    @derived(*OUTLOOK, "goal", "limits")
    def best_with_cost(self) -> pd.DataFrame:
        frame = self.best.to_frame()
        points = frame[[name for name in self.models.parameters if name in frame]]
        if "core_hours" in frame or frame.empty:
            return frame
        with suppress(PerfwizardError):  # The metric is no time.
            costs = scaling_table(self.models, points, metric=self.shown_metric).to_frame()
            return frame.merge(costs[[*points, *costs.filter(like="core_hours")]], how="left")
        return frame

    @derived(*OUTLOOK, "expectations")
    def checks(self) -> Result:
        expected = entries.expectations(self.expectations)
        if not expected:
            raise PerfwizardError("Say how you expect a call path to grow, and it is checked here.")
        return pw.check(self.models, expected, metric=self.shown_metric)

    @derived("comparison", "candidates")
    def other_models(self) -> ModelSet:
        if not self.comparison:
            raise PerfwizardError("There is no second experiment to compare with.")
        with self.busy("Reading…"):
            other = pw.read(sources.resolve(self.comparison, self.objects))
        return self._fit(other, {"candidates": self.candidates or None})

    @property
    def context(self) -> Context:
        return Context(self.models, self.at, self.shown_metric)

    def prepare(self) -> None:
        """Do all that takes long at once, so that looking around afterwards is quick."""
        self.diagnosis  # noqa: B018
        with self.busy("Ranking…"):
            self.predicted_tree  # noqa: B018

    # Changes

    def load(self, given: list[list[str]], *, add: bool = False) -> None:
        """Take measurements in place of the present ones, or in addition to them."""
        for source in given:
            self._take_variable(source)
        if add:
            new = [source for source in given if source not in self.sources]
            self.read_again(sources=[*self.sources, *new])
            return
        own = ("parameters", "metrics", "pattern", "format", "skip_damaged", "per_process", "kinds")
        fitting = ("metric", "callpath", "candidates", "pins", "patterns", "left_out")
        fresh = self.defaults(*own, *fitting)
        if given[0][0] != sources.RUNS:
            fresh |= self.defaults("processors", "scaling", "where", "method", "cost", "budget")
            fresh["target"] = {}
        self.read_again(sources=given, **fresh)

    def _take_variable(self, source: sources.Source) -> None:
        kind, name = source
        if kind == sources.VARIABLE and name in sources.namespace():
            self.objects[name] = sources.namespace()[name]

    def read_again(self, **changes: Any) -> None:
        """Read with other choices. The parameters and their roles then come from the data."""
        with self.hold_trait_notifications():
            self.choose({**changes, "revision": self.revision + 1})
            with suppress(PerfwizardError):  # The step shows it, beside the fields that mend it.
                self.adopt(self.as_read)

    def adopt(self, exp: Experiment) -> None:
        """Fill in what the data knows, and drop the choices that name what it lacks."""
        known = {*exp.parameters, "repetition", "callpath", "metric"}
        if not any(kind == sources.RUNS for kind, _ in self.sources):
            self.space = [[name, entries.values_text(exp.levels(name))] for name in exp.parameters]
        try:
            exp.declare(processors=self.processors.strip() or None)
        except PerfwizardError:
            self.processors = ""
        self.processors = self.processors or exp.processors or ""
        self.scaling = self.scaling or exp.roles.scaling or ""
        sizes = self.per_process or exp.roles.per_process
        self.per_process = [name for name in sizes if name in known]
        self.target = {name: value for name, value in self.target.items() if name in known}
        self.left_out = [
            rule
            for rule in self.left_out
            if set(rule) <= known and set(np.ravel(rule.get("metric", []))) <= set(exp.metrics)
        ]
        self.kinds = {
            kind: {name: value for name, value in by_metric.items() if name in exp.metrics}
            for kind, by_metric in self.kinds.items()
        }

    def compare_with(self, given: list[list[str]]) -> None:
        for source in given:
            self._take_variable(source)
        self.results.pop("other_models", None)
        self.comparison = given

    def set_parameter(self, place: int, name: str, values: str) -> None:
        """A parameter that is renamed keeps its target."""
        old = self.space[place][0].strip()
        target = {name.strip() if key == old else key: v for key, v in self.target.items()}
        space = [[name, values] if i == place else row for i, row in enumerate(self.space)]
        self.choose({"space": space, "target": target})

    def add_parameter(self) -> None:
        self.space = [*self.space, ["", ""]]

    def remove_parameter(self, place: int) -> None:
        self.space = [row for i, row in enumerate(self.space) if i != place]

    def set_target(self, name: str, text: str) -> None:
        """Without a text, the parameter has no target of its own."""
        name, value = name.strip(), entries.number(text, f"The target of {name}")
        others = {key: held for key, held in self.target.items() if key != name}
        self.target = others if value is None else {**others, name: value}

    def move_target(self, name: str, value: entries.Value | None) -> None:
        """The other parameters stay where they are shown, also if that was by default."""
        moved = {**self.at, name: self.models.levels(name)[-1] if value is None else value}
        full_point(self.models, moved)  # A target that the models refuse changes nothing.
        self.target = moved

    def describe_metric(self, metric: str, kind: str, value: object) -> None:
        """None leaves it to what the data says."""
        others = {name: held for name, held in self.kinds.get(kind, {}).items() if name != metric}
        self.kinds = {**self.kinds, kind: others if value is None else {**others, metric: value}}

    def use_candidates(self, texts: list[str], *, pin: bool) -> None:
        """For the chosen call path alone, or for all. One that cannot be fitted changes nothing."""
        model = self.model
        own = self.experiment.select(callpath=model.callpath, metric=model.metric)
        pw.fit(own, texts or None, progress=False)
        if pin:
            self.pins = {**self.pins, model.callpath: texts}
        else:
            self.candidates = texts

    def unpin(self) -> None:
        self.pins = {path: pin for path, pin in self.pins.items() if path != self.model.callpath}

    def leave_out(self, point: Mapping[str, Any], *, everywhere: bool = False) -> None:
        """Fit without a measured point, unless too few would be left."""
        model = self.model
        rule = {name: np.asarray(value).item() for name, value in point.items()}
        rule |= model.variant
        if not everywhere:
            rule |= {"callpath": model.callpath, "metric": model.metric}
        if rule in self.left_out:
            return
        rules = [*self.left_out, rule]
        own = self.experiment.keep(
            self.experiment.values["path"] == self.experiment.tree.nodes[model.callpath]
        )
        mine = [r for r in rules if r.get("callpath", model.callpath) == model.callpath]
        pw.fit(own, exclude=mine, progress=False)
        self.left_out = rules

    def put_back(self, place: int = -1) -> None:
        """By default the point that was left out last."""
        place %= len(self.left_out)
        self.left_out = [rule for i, rule in enumerate(self.left_out) if i != place]

    def plan_next_runs(self) -> None:
        self.choose({"method": "next", "step": 1})

    def look_at(self, callpath: str) -> None:
        if callpath in self.models.tree.nodes:
            self.callpath = callpath
