"""Tests models against growth classes, given by the user or built in for MPI."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from jupyter_perfwizard.analysis import program, scale
from jupyter_perfwizard.analysis.verdicts import DOUBT, Outcome, verdict_of
from jupyter_perfwizard.analysis.wording import percent
from jupyter_perfwizard.core.errors import PerfwizardError, listing, unknown
from jupyter_perfwizard.core.formula import Expr, total
from jupyter_perfwizard.core.formula_parser import parse
from jupyter_perfwizard.core.growth import Growth
from jupyter_perfwizard.core.model import Model
from jupyter_perfwizard.core.modelset import ModelSet
from jupyter_perfwizard.core.mpi_calls import mpi_function
from jupyter_perfwizard.core.result import number_text

# The time of one call with a fixed message per process, by the usual tree, ring and
# pairwise algorithms.
MPI_GROWTH = {
    "barrier|bcast|broadcast|reduce|allreduce|scan|exscan": "log(p)",
    "gatherv?|scatterv?|allgatherv?|reduce_scatter(_block)?": "p",
    "alltoall[vw]?": "p * log(p)",
}


@dataclass(frozen=True)
class Expectation:
    """The models at `rows` grow no faster than `bound` in `names`, the others staying fixed."""

    rows: np.ndarray
    bound: Growth
    names: frozenset[str]
    text: str


def expectation(models: ModelSet, pattern: str, metric: str | None, text: object) -> Expectation:
    """From a text such as "O(log p)", or "O(1) in p" to say which parameters it is about."""
    if not isinstance(text, str):
        raise PerfwizardError(f'"{pattern}" expects {text!r}. Give text such as "O(log p)".')
    growth, *scope = re.split(r"(?<=\))\s+in\s+", text.strip(), maxsplit=1)
    bound, varied = Growth.parse(growth), scale.varied_parameters(models)
    listed = {name.strip(" `") for part in scope for name in re.split(r",|\sand\s", part)}
    for name in sorted((bound.names | listed).difference(varied)):
        raise unknown("parameter with several values", name, varied)
    rows = _rows(models, models.tree.find(pattern), metric)
    if not len(rows):
        raise PerfwizardError(
            f'"{pattern}" matches no call path that has a model of {models.metric(metric).name}. '
            "Name another metric or call path."
        )
    names = frozenset(bound.names | listed) or frozenset(varied)
    return Expectation(rows, bound, names, str(bound) + (f" in {scope[0]}" if scope else ""))


def _rows(models: ModelSet, nodes: np.ndarray, metric: str | None) -> np.ndarray:
    index = models.index
    return np.flatnonzero(
        index["path"].isin(nodes) & (index["metric"] == models.metric_code(metric))
    )


def mpi_expectations(
    models: ModelSet, metric: str | None, stated: list[Expectation]
) -> list[Expectation]:
    """
    For frames such as MPI_Allreduce, and for benchmarks that are just called "allreduce".

    What the user has `stated` for a model takes the place of the built-in class.
    """
    taken = [row for expectation in stated for row in expectation.rows]
    processors = program.processor_formula(models)
    names = processors.names.intersection(scale.varied_parameters(models))
    if not names:
        raise PerfwizardError(
            f"{processors} is the same in all runs. Measure three values or more."
        )
    calls = [mpi_function(frame.name) or frame.name.lower() for frame in models.tree.frames]
    found = []
    for pattern, text in MPI_GROWTH.items():
        nodes = np.flatnonzero([bool(re.fullmatch(f"i?({pattern})", call)) for call in calls])
        bound = Growth.of(parse(text).substitute({"p": processors})).only(names)
        if len(rows := _rows(models, nodes, metric)):
            found.append(Expectation(np.setdiff1d(rows, taken), bound, names, str(bound)))
    if not found:
        raise PerfwizardError(
            f"No call path is an MPI collective: {listing(models.callpaths, 4)}. Measure the MPI "
            "calls too, or do not ask for the MPI expectations."
        )
    return found


def growth_outcomes(models: ModelSet, wanted: Expectation, confidence: float) -> Iterator[Outcome]:
    for row in wanted.rows.tolist():
        model = Model(models, row)
        weights: dict[Growth, float] = {}
        for candidate in model.candidates:
            growth = _rising_growth(candidate.formula, wanted.names)
            weights[growth] = weights.get(growth, 0.0) + candidate.weight
        rate = models.metric(model.metric).higher_is_better
        wrong = {g: w for g, w in weights.items() if not _meets(g, wanted.bound, rate)}
        weighed = sum(weights.values())
        # The weight of the forms that a sum of many models cannot list could lie on either side.
        least, most = sum(wrong.values()), sum(wrong.values()) + max(0.0, 1 - weighed)
        chance = least / weighed if weighed > 0 else 0.5
        verdict = verdict_of(least, confidence)
        if verdict == "ok" and most > DOUBT:
            verdict = "undecided"
        likeliest = wrong if verdict == "violated" else weights
        if verdict == "ok":
            likeliest = {g: w for g, w in weights.items() if g not in wrong}
        yield Outcome(
            categories=model.variant,
            callpath=model.callpath,
            metric=model.metric,
            verdict=verdict,
            expected=wanted.text,
            found=str(max(likeliest, key=likeliest.__getitem__)),
            chance=min(chance, 1.0),
            kind="growth",
            reason="" if verdict == "ok" else _reason(model, wanted, verdict, chance, rate),
        )


def _meets(growth: Growth, bound: Growth, rate: bool) -> bool:
    """For a rate, more is better, so the class is a lower bound."""
    return bound <= growth if rate else growth <= bound


def _rising_growth(formula: Expr, names: frozenset[str]) -> Growth:
    """A term that is subtracted makes no cost grow, however steep it is."""
    added = total(term for term in formula.terms if term.split_coefficient()[0] > 0)
    return Growth.of(added).only(names)


def _reason(model: Model, wanted: Expectation, verdict: str, chance: float, rate: bool) -> str:
    way = "more slowly" if rate else "faster"
    text = f"It grows {way} than {wanted.text} with a chance of {percent(min(chance, 0.999))}"
    if verdict == "violated":
        return f"{text}; the leading formula is {model.formula}."
    name = min(wanted.names, key=lambda name: (name != scale.scale_parameter(model.models), name))
    larger = number_text(4 * model.models.levels(name)[-1])
    return f"{text}. To decide, measure {name}={larger} or repeat the runs."
