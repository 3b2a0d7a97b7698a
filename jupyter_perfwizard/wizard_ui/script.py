"""A study as a short Python script that gives the same numbers."""

from __future__ import annotations

import pprint
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from jupyter_perfwizard.core.errors import PerfwizardError
from jupyter_perfwizard.io.project import MAIN
from jupyter_perfwizard.wizard_ui import arguments, entries, sources
from jupyter_perfwizard.wizard_ui.study import Study

WIDTH = 88


class Code(str):
    """Python code among the arguments of a call. Every other text is printed as a literal."""

    def __repr__(self) -> str:
        return str(self)


def script(study: Study, project: str | None = None) -> str:
    """`project` is the file that the study is saved in, for data that no other file holds."""
    lines = _analysis(study, project) if study.sources else _campaign(study)
    return "\n".join(["import jupyter_perfwizard as pw", "", *lines, ""])


def _call(start: str, *given: Any, **named: Any) -> str:
    parts = [*(("", value) for value in given), *((f"{k}=", v) for k, v in named.items())]
    line = f"{start}({', '.join(f'{name}{value!r}' for name, value in parts)})"
    if len(line) <= WIDTH:
        return line
    rows = (
        f"    {name}"
        + pprint.pformat(value, width=WIDTH, compact=True, sort_dicts=False).replace(
            "\n", "\n    " + " " * len(name)
        )
        for name, value in parts
    )
    return ",\n".join([f"{start}(\n{next(rows)}", *rows, ")"])


def _campaign(study: Study) -> Iterator[str]:
    yield _call("plan = pw.design", **arguments.design(study))
    yield "print(plan)"
    with suppress(PerfwizardError):  # There is no command yet.
        options = arguments.run(study)
        if study.on == "slurm":
            options |= {"on": "slurm", **arguments.scheduler(study)}
        yield _call("exp = pw.run", arguments.command(study), Code("plan"), study.into, **options)


def _sources(given: list[list[str]], study: Study, project: str | None) -> Any:
    found = [_source(source, study, project) for source in given]
    return found[0] if len(found) == 1 else found


def _source(source: sources.Source, study: Study, project: str | None) -> Any:
    kind, name = source
    if kind == sources.EXAMPLE:
        return Code(f"pw.example({name!r})")
    if kind in (sources.FILE, sources.RUNS):
        return name
    if not name.isidentifier():
        raise PerfwizardError(f'"{name}" is no name of a variable. Load the measurements again.')
    in_notebook = kind == sources.VARIABLE and name in sources.namespace()
    if project and not in_notebook and study.sources == [source]:
        return Code(f"pw.load({project!r}).experiments[{MAIN!r}]")
    if not in_notebook:
        raise PerfwizardError(
            "These measurements are in no file and no variable. Save the project first, and the "
            "script will read them from there."
        )
    return Code(f"{name}.experiment" if hasattr(study.objects.get(name), "curves") else name)


def _analysis(study: Study, project: str | None) -> Iterator[str]:
    given = _sources(study.sources, study, project)
    yield _call("exp = pw.read", given, **arguments.read(study))
    if roles := arguments.declare(study):
        yield _call("exp = exp.declare", **roles)
    yield _call("models = pw.fit", Code("exp"), **arguments.fit(study))
    models, at = Code("models"), Code("at")
    yield "print(pw.diagnose(models))"
    yield ""
    yield f"at = {study.at!r}"
    yield _call("ranking = pw.bottlenecks", models, at, metric=study.shown_metric)
    yield "print(ranking)"
    with suppress(PerfwizardError):  # Each of these is in the script only if it has an answer.
        study.best  # noqa: B018
        yield _call("best = pw.solve", models, **arguments.solve(study, study.models))
        yield "print(best)"
    with suppress(PerfwizardError):
        study.checks  # noqa: B018
        expected = entries.expectations(study.expectations)
        yield _call("checks = pw.check", models, expected, metric=study.shown_metric)
        yield "print(checks)"
    if study.comparison:
        yield _call("other = pw.read", _sources(study.comparison, study, None))
        yield _call("other = pw.fit", Code("other"), *filter(None, [study.candidates]))
        yield _call("other_ranking = pw.bottlenecks", Code("other"), at, metric=study.shown_metric)
        yield "print(other_ranking)"
    if study.method == "next":
        yield _call("plan = pw.suggest", models, **arguments.suggest(study, study.models))
        yield "print(plan)"
