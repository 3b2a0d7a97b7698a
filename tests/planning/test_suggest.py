import numpy as np
import pandas as pd
import pytest

import jupyter_perfwizard as pw

SPACE = {"p": [2, 4, 8, 16, 32, 64, 128, 256]}
TARGET = {"p": 4096}


def measure(runs, seed, noise=0.05):
    runs = runs.assign(callpath="main", metric="time")
    scatter = 1 + noise * np.random.default_rng(seed).standard_normal(len(runs))
    return runs.assign(value=(10 + np.log2(runs["p"]) ** 2 / 4) * scatter)


@pytest.fixture(scope="module")
def first():
    return measure(pd.DataFrame({"p": [2, 4, 8, 16, 32], "repetition": 1}), seed=1)


def width(table):
    predicted = pw.fit(pw.read(table)).predict(TARGET).to_frame()
    return np.log(predicted["upper"] / predicted["lower"]).item()


def test_suggested_runs_narrow_the_prediction_more_than_repeating_does(first):
    plan = pw.suggest(pw.fit(pw.read(first)), TARGET, SPACE, runs=3).to_frame()
    again = pd.DataFrame({"p": [2, 8, 32], "repetition": 2})
    assert len(plan) == 3
    assert plan["p"].max() >= 128
    suggested, repeated = (width(pd.concat([first, measure(runs, 2)])) for runs in (plan, again))
    assert suggested < 0.7 * repeated


def test_dear_runs_are_passed_over_and_a_budget_is_kept(first):
    models = pw.fit(pw.read(first))
    cost = "where(p == 256, 1e9, p)"
    assert 256 not in set(pw.suggest(models, TARGET, SPACE, runs=2, cost=cost).to_frame()["p"])
    assert (
        100 < pw.suggest(models, TARGET, SPACE, budget=200, cost="p").to_frame()["p"].sum() <= 200
    )
    with pytest.raises(pw.PerfwizardError, match="too small"):
        pw.suggest(models, TARGET, SPACE, budget=1)


def test_repetitions_are_numbered_on_from_the_measured_ones(first):
    plan = pw.suggest(pw.fit(pw.read(first)), TARGET, {"p": [32]}, runs=2)
    assert plan.to_frame()["repetition"].tolist() == [2, 3]


def test_runs_go_to_the_category_of_the_target(first):
    models = pw.fit(pw.read(pd.concat([first.assign(cc="gcc"), first.assign(cc="icc")])))
    plan = pw.suggest(models, TARGET | {"cc": "icc"}, SPACE, runs=3)
    assert set(plan.to_frame()["cc"]) == {"icc"}


def test_models_that_were_computed_from_others_serve_too(first):
    models = pw.fit(pw.read(first)).derive(cost="time * p")
    assert pw.suggest(models, TARGET, SPACE, runs=2, metric="cost").to_frame()["p"].max() > 32


def test_unknown_parameters_are_refused(first):
    with pytest.raises(pw.PerfwizardError, match='no parameter "n"'):
        pw.suggest(pw.fit(pw.read(first)), TARGET, {"n": [1]})
