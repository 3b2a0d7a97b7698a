import numpy as np
import pytest

import jupyter_perfwizard as pw
from tests.analysis.laws import fitted, measured, under_main

LAWS = under_main(lambda p: 0, work=lambda p: 100, log=lambda p: 0.01, gather=lambda p: 1e-3 * p)


def values(models, p):
    return models.predict(p=p).to_frame().set_index("callpath")["value"]


def test_what_matters_depends_on_the_target():
    models = fitted(LAWS)
    assert pw.reduce(models, at={"p": 128}).callpaths == ["main", "main->work"]
    assert pw.reduce(models, at={"p": 8192}).callpaths == ["main", "main->work", "main->gather"]


def test_folded_cost_stays_in_the_caller():
    own = pw.fit(measured(LAWS).exclusive())
    assert values(pw.reduce(own, at={"p": 128}), 128).sum() == pytest.approx(100.138, rel=1e-4)


def test_small_terms_go_and_the_stated_error_holds(tmp_path):
    models = pw.fit(measured({"main": lambda p: 0.02 + p + 1e-5 * p * p}), "a + b*p + c*p^2")
    reduced = pw.reduce(models, at={"p": 512})
    assert reduced["main"].formula in ("p", "1 * p")
    assert reduced["main"].growth == "O(p)"
    p = np.geomspace(4, 512, 30)
    error = np.abs(values(reduced, p).to_numpy() / values(models, p).to_numpy() - 1).max()
    assert any(f"at most {error:.2%}" in finding.cause for finding in reduced.findings)
    assert pw.reduce(models, at={"p": 1e5})["main"].growth == "O(p^2)"
    reduced.save(tmp_path / "r.perfwizard")
    assert pw.load(tmp_path / "r.perfwizard").to_frame().equals(reduced.to_frame())


def test_roots_go_only_while_together_they_stay_within_the_tolerance():
    laws = {"big": lambda p: 98} | {f"small{i}": lambda p: 0.4 for i in range(5)}
    reduced = pw.reduce(fitted(laws), at={"p": 128})
    assert len(reduced.callpaths) == 4
    assert any("leaves out at most 0.80%" in finding.cause for finding in reduced.findings)


def test_a_call_path_that_matters_in_any_metric_stays():
    laws = LAWS | {("main", "bytes"): lambda p: 5, ("main->log", "bytes"): lambda p: 5}
    assert "main->log" in pw.reduce(fitted(laws), at={"p": 128}).callpaths
