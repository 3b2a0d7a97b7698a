import json

import pytest

import jupyter_perfwizard as pw

# A rank of LAMMPS on two cores that other programs kept busy.
DISPLACED = {"time": 2.65, "user_time": 0.42, "context_switches_involuntary": 581}


@pytest.mark.parametrize(
    ("load", "change", "warned"),
    [
        pytest.param(6.8, {}, True, id="displaced"),
        pytest.param(6.8, {"user_time": 2.6}, False, id="the load is on other cores"),
        pytest.param(6.8, {"context_switches_involuntary": 9}, False, id="it waits for files"),
        pytest.param(2.1, {}, False, id="the load is its own"),
    ],
)
def test_runs_that_other_work_held_up_get_a_warning(load, change, warned, tmp_path):
    pw.run("true", {"n": [1]}, into=tmp_path / "runs")
    (path,) = tmp_path.glob("runs/*/perfwizard-result.json")
    result = json.loads(path.read_text())
    result["provenance"] |= {"load_average": load, "available_cores": 2}
    result["ranks"][0] |= DISPLACED | change
    path.write_text(json.dumps(result))
    findings = pw.read(tmp_path / "runs").findings
    assert any("competed for the cores in 1 of 1 run" in f.cause for f in findings) == warned
