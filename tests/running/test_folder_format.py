import shutil
from pathlib import Path

import pytest

import jupyter_perfwizard as pw

FROZEN = Path(__file__).with_name("runs-version-1")


def test_a_folder_of_version_1_stays_readable():
    exp = pw.read(FROZEN)
    values = exp.to_frame().set_index(["callpath", "metric"])["value"]
    assert (exp.parameters, exp.processors, exp.roles.scaling) == (["n", "p"], "p", "strong")
    assert values["main", "time"] == pytest.approx(0.60574484)
    assert values["main", "memory_peak"] == 13750272
    assert values["main", "residual"] == 0.25
    assert values["main->solve->step", "time"] == pytest.approx(0.02620665)
    assert values["main->solve->step", "visits"] == 2
    assert any("out of memory" in finding.cause for finding in exp.findings)


def test_the_folder_of_one_run_can_be_read_alone():
    exp = pw.read(FROZEN / "n2_p2.r1")
    assert (len(exp.runs), exp.levels("n")) == (1, [2])


@pytest.mark.parametrize("content", ["", "[]", '{"version": 1}'])
def test_a_damaged_result_is_named_or_skipped(content):
    shutil.copytree(FROZEN, "runs")
    Path("runs/n3_p2.r1/perfwizard-result.json").write_text(content)
    with pytest.raises(pw.PerfwizardError, match=r"n3_p2\.r1"):
        pw.read("runs")
    exp = pw.read("runs", skip_damaged=True)
    assert exp.levels("n") == [2]
    assert any("left out" in finding.cause for finding in exp.findings)
