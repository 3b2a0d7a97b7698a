"""What the columns of a table are taken for, and how the user says otherwise."""

import io

import pandas as pd
import pytest

import jupyter_perfwizard as pw
from jupyter_perfwizard.io.read import column_names

GRID = [(p, n) for p in (2, 4, 8) for n in (10, 20, 40)]


def table(text):
    return pd.read_csv(io.StringIO(text.replace(" / ", "\n")))


def grid(**columns):
    return pd.DataFrame([{k: make(p, n) for k, make in columns.items()} for p, n in GRID])


def said(exp):
    return " ".join(map(str, exp.findings))


@pytest.mark.parametrize(
    ("frame", "parameters", "metrics"),
    [
        (grid(a=lambda p, n: p, b=lambda p, n: n, c=lambda p, n: p / n), ["a", "b"], ["c"]),
        (grid(time=lambda p, n: p / n, x=lambda p, n: p, y=lambda p, n: n), ["x", "y"], ["time"]),
        (grid(p=lambda p, n: p, dt=lambda p, n: 1 / n, t=lambda p, n: p + n), ["p", "dt"], ["t"]),
        (
            grid(p=lambda p, n: p, n=lambda p, n: n, cells=lambda p, n: p * n, time=max),
            ["p", "n"],
            ["time"],
        ),
        (table("n,swaps,time / 1,5,0.1 / 2,9,0.2 / 4,20,0.4"), ["n"], ["swaps", "time"]),
        (table("p,ops,time / 1,51,0.1 / 1,52,0.2 / 2,90,0.4 / 2,93,0.5"), ["p"], ["ops", "time"]),
        (table("p,real,user,sys / 1,2.5,2.1,0.1 / 2,1.5,2.2,0.2"), ["p"], ["real", "user", "sys"]),
        (table("cc,p,time / gcc,1,2 / gcc,2,1 / icc,1,3 / icc,2,2"), ["cc", "p"], ["time"]),
        (table("p,jobid,host,time / 1,701,a,2 / 1,702,b,2 / 2,703,a,1"), ["p"], ["time"]),
        (table("p,N,mean,sd,max / 1,9,2.5,0.1,3 / 2,8,1.5,0.2,2"), ["p"], ["mean"]),
        (table("p,setup,solve / 1,1,8 / 2,1,4"), ["p"], ["setup", "solve"]),
        (table("n,steps / 1,5 / 2,9 / 4,20"), ["n"], ["steps"]),
        (table("p,n,time / 1,30,1 / 2,10,2 / 4,40,3 / 8,20,4"), ["p", "n"], ["time"]),
    ],
)
def test_roles_are_guessed_and_said(frame, parameters, metrics):
    exp = pw.read(frame)
    assert (exp.parameters, exp.metrics) == (parameters, metrics)
    assert f"Parameters: {', '.join(parameters)}. Metrics: {', '.join(metrics)}." in said(exp)
    assert "parameters=" in said(exp)


def test_the_user_overrides_the_guess_in_any_letter_case():
    frame = table("Nodes,Memory,Time (ms) / 1,8,2.5 / 2,16,1.5")
    assert column_names(frame) == ["Nodes", "Memory", "Time"]
    exp = pw.read(frame, parameters="memory", metrics=["Time (ms)"])
    assert (exp.parameters, exp.metrics, exp.levels("Memory")) == (["Memory"], ["Time"], [8, 16])
    assert "guessed" not in said(exp)
    with pytest.raises(pw.PerfwizardError, match='Did you mean "Nodes"'):
        pw.read(frame, parameters=["node"])
    with pytest.raises(pw.PerfwizardError, match="another role"):
        pw.read(frame, parameters=["Nodes"], metrics=["Nodes"])


def test_a_clean_tidy_table_needs_no_finding_and_keeps_every_process():
    text = "count,cc,callpath,metric,value,rank / 2,gcc,a,time,1,0 / 2,gcc,a,time,3,1"
    exp = pw.read(table(text + " / 4,gcc,a,time,5,0"))
    assert (exp.parameters, exp.findings) == (["count", "cc"], ())
    assert exp.to_frame()["value"].tolist() == [2, 5]
    assert exp.to_frame(processes=True)["value"].tolist() == [1, 3, 5]


def test_parameters_that_vary_together_are_read_as_the_processes():
    frame = table("n,nodes,ranks,value / 100,1,2,1 / 200,1,4,2 / 400,2,8,3")
    exp = pw.read(frame)
    assert exp.parameters == ["ranks"]
    assert exp.runs["n"].tolist() == [100, 200, 400]
    assert "nodes, n only vary together with ranks" in said(exp)
    assert pw.read(frame, parameters=["n"]).levels("n") == [100, 200, 400]


def test_a_setting_that_is_left_out_is_not_pooled_silently():
    exp = pw.read(table("cc,p,time / gcc,1,2 / gcc,2,1 / icc,1,3 / icc,2,2"), parameters=["p"])
    assert exp.findings[0].severity == "warning"
    assert "differ in cc (gcc, icc)" in exp.findings[0].cause


def test_other_names_for_call_path_and_repetition():
    exp = pw.read(table("Kernel,Trial,n,time / a,7,1,1 / a,9,1,2 / b,7,1,3"))
    assert (exp.parameters, exp.callpaths) == (["n"], ["a", "b"])
    assert exp.runs["repetition"].tolist() == [7, 9]


def test_a_row_stays_one_run_where_a_cell_is_empty():
    frame = pw.read(table("p,time,energy / 2,1, / 2,3,30")).to_frame()
    assert frame[["metric", "value", "repetition"]].values.tolist() == [
        ["time", 1, 1],
        ["time", 3, 2],
        ["energy", 30, 2],
    ]


@pytest.mark.parametrize("header", ["Run 1,Run 2", "time1,time2"])
def test_repetitions_side_by_side(header):
    frame = pw.read(table(f"p,{header} / 2,1.5,1.6 / 4,2.5,2.6")).to_frame()
    assert frame["metric"].nunique() == 1
    assert sorted(frame[["p", "repetition", "value"]].values.tolist()) == [
        [2, 1, 1.5],
        [2, 2, 1.6],
        [4, 1, 2.5],
        [4, 2, 2.6],
    ]


@pytest.mark.parametrize("header", ["ranks=1,ranks=4", "1 rank,4 ranks"])
def test_values_of_a_parameter_side_by_side(header):
    frame = pw.read(table(f"region,{header} / a,8,2 / b,1,3")).to_frame()
    assert sorted(frame[["ranks", "callpath", "value"]].values.tolist()) == [
        [1, "a", 8],
        [1, "b", 1],
        [4, "a", 2],
        [4, "b", 3],
    ]


def test_an_unusual_name_for_the_processes_gets_its_role():
    assert pw.read(table("No. of nodes,time / 1,2 / 2,1")).processors == "`No. of nodes`"


def test_names_that_differ_only_in_case_get_a_warning():
    exp = pw.read(table("p,callpath,time / 1,Solve,2 / 2,solve,1"))
    assert '"Solve" and "solve"' in exp.findings[0].cause


def test_text_that_is_unique_or_has_gaps_is_not_pooled_silently():
    kernels = pw.read(table("name,time / a,1 / b,2 / c,3 / d,4 / e,5"))
    assert kernels.levels("name") == [*"abcde"]
    flags = pw.read(table("p,flag,time / 1,,4 / 1,O3,2 / 2,,2 / 2,O3,1"))
    assert "differ in flag (empty, O3)" in flags.findings[0].cause


def test_a_label_for_each_point_is_no_category():
    assert pw.read(table("p,tag,value / 1,x,4 / 2,y,2 / 4,z,1")).parameters == ["p"]


def test_iterations_that_count_up_are_repetitions():
    assert pw.read(table("p,iteration,time / 1,1,4 / 1,2,5 / 2,1,2 / 2,2,3")).parameters == ["p"]


def test_versions_are_no_numbers(tmp_path):
    (tmp_path / "runs.csv").write_text("p,GCC version,time\n2,1.1,5\n2,1.10,9\n4,1.1,3\n4,1.10,6\n")
    assert pw.read(tmp_path / "runs.csv").levels("GCC version") == ["1.1", "1.10"]
