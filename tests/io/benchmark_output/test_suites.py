"""The output of benchmark suites and harnesses. The numbers in these files are made up."""

import json

import pytest

import jupyter_perfwizard as pw

OSU = """Loading modules
== Processes = {p}

# OSU MPI Allreduce Latency Test v7.3
# Datatype: MPI_INT.
# Size       Avg Latency(us)   Min Latency(us)   Max Latency(us)  Iterations
4                       {p}.50              1.00             90.00        1000
8                      1{p}.50              2.00             91.00        1000
srun: job finished
"""
IMB = """#    Intel(R) MPI Benchmarks 2021.2, MPI-1 part
# Benchmarking PingPong
# #processes = 2
       #bytes #repetitions      t[usec]   Mbytes/sec
            0         1000         0.25         0.00
         1024         1000         0.50      2048.00
# Benchmarking Allreduce
# #processes = 4
# ( 4 additional processes waiting in MPI_Barrier)
       #bytes #repetitions  t_min[usec]  t_max[usec]  t_avg[usec]
         1024         1000         1.00         3.00         2.00
      4194304  out-of-mem.; needed X=  1.01 GB; use flag "-mem X"
# Benchmarking Barrier
# #processes = 4
 #repetitions  t_min[usec]  t_max[usec]  t_avg[usec]
         1000         4.00         6.00         5.00
"""


def read(tmp_path, content, **options):
    path = tmp_path / "output"
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return pw.read(path, **options)


def rows(exp, metric="time", scale=1):
    frame = exp.select(metric=metric).to_frame()
    frame["value"] = (frame["value"] * scale).round(6)
    return frame[["callpath", *exp.parameters, "value"]].values.tolist()


def google(name, time, **more):
    return {"name": name, "real_time": time, "cpu_time": time, "time_unit": "ms"} | more


def test_osu_in_one_file_or_in_many(tmp_path):
    (tmp_path / "series").mkdir()
    for p in (2, 4):
        (tmp_path / "series" / f"slurm-73004{p}1.out").write_text(OSU.format(p=p))
    expected = [(2, 4, 2.5), (2, 8, 12.5), (4, 4, 4.5), (4, 8, 14.5)]
    for exp in (read(tmp_path, OSU.format(p=2) + OSU.format(p=4)), pw.read(tmp_path / "series")):
        assert (sorted(exp.parameters), exp.callpaths) == (
            ["n", "processes"],
            ["Allreduce Latency"],
        )
        assert exp.metrics == ["time", "time_min", "time_max"]
        frame = exp.select(metric="time").to_frame()
        found = zip(frame["processes"], frame["n"], (frame["value"] * 1e6).round(6), strict=True)
        assert list(found) == expected


def test_osu_row_that_is_cut_short(tmp_path):
    with pytest.raises(pw.PerfwizardError, match="line 8: the row is cut short"):
        read(tmp_path, OSU.format(p=2).split("  91.00")[0])


def test_intel_mpi_benchmarks(tmp_path):
    exp = read(tmp_path, IMB)
    assert rows(exp, scale=1e6) == [
        ["PingPong", 2, 0, 0.25],
        ["PingPong", 2, 1024, 0.5],
        ["Allreduce", 4, 1024, 2],
        ["Barrier", 4, 0, 5],
    ]
    assert exp.metric("bandwidth").higher_is_better
    assert any("out-of-mem" in finding.cause for finding in exp.findings)


def test_google_arguments_repetitions_and_failures(tmp_path):
    entries = [
        google("BM_sum<8>/8/min_time:0.5/real_time/threads:1", 1, threads=1, bytes_per_second=5),
        google("BM_sum<8>/8/min_time:0.5/real_time/threads:1", 3, threads=1),
        google("BM_sum<8>/8/min_time:0.5/real_time/threads:1_mean", 2, aggregate_name="mean"),
        google("BM_sum<16>/16/min_time:0.5/real_time/threads:2", 4),
        google("BM_sum<32>/32/min_time:0.5/real_time/threads:2", 0, error_occurred=True),
        {"name": "BM_sum_BigO", "aggregate_name": "BigO", "real_coefficient": 1},
    ]
    exp = read(tmp_path, {"context": {}, "benchmarks": entries})
    assert rows(exp, scale=1e3) == [
        ["BM_sum<n>", 8, 1, 1],
        ["BM_sum<n>", 8, 1, 3],
        ["BM_sum<n>", 16, 2, 4],
    ]
    assert exp.metrics == ["time", "cpu_time", "bytes_per_second"]
    assert any("failed" in finding.cause for finding in exp.findings)


def test_google_benchmarks_with_different_arguments(tmp_path):
    names = ["BM_a/1", "BM_a/2", "BM_a/4", "BM_b/1/5", "BM_b/1/6", "BM_plain"]
    document = {"benchmarks": [google(name, 1000) for name in names]}
    exp = read(tmp_path, document)
    assert (exp.parameters, exp.callpaths) == (["n"], ["BM_a", "BM_b [arg2=5]", "BM_b [arg2=6]"])
    assert "left out: BM_plain" in exp.findings[0].cause
    assert len(read(tmp_path, document, parameters=[]).callpaths) == len(names)


@pytest.mark.parametrize(
    "content",
    [
        "Running ./bench\nname,iterations,real_time,cpu_time,time_unit,label\n"
        '"BM_a/8",9,2,2,us,\n"BM_a/1024",9,4.5,4,us,\n',
        "-----\nBenchmark       Time        CPU   Iterations\n-----\n"
        "BM_a/8       2000 ns    2000 ns   9\nBM_a/1k    4.50 us    4.00 us   9 items=3/s\n",
        {
            "benchmarks": [
                google("BM_a/8_mean", 0.002),
                google("BM_a/8_stddev", 0.001),
                google("BM_a/1024_mean", 0.0045),
            ]
        },
    ],
    ids=["csv", "console", "aggregates only"],
)
def test_google_other_forms(tmp_path, content):
    assert rows(read(tmp_path, content), scale=1e6) == [["BM_a", 8, 2], ["BM_a", 1024, 4.5]]


def test_pytest_benchmark_with_params_or_only_names(tmp_path):
    def document(with_params):
        entries = [
            {
                "name": f"test_sort[{n}-{kind}]",
                "fullname": f"t.py::test_sort[{n}-{kind}]",
                "params": {"size": n, "kind": kind} if with_params else None,
                "stats": {"mean": n / 10},
            }
            for n, kind in [(10, "quick"), (20, "heap")]
        ]
        return {"machine_info": {}, "benchmarks": entries}

    expected = [["test_sort", 10, "quick", 1], ["test_sort", 20, "heap", 2]]
    for with_params, names in ((True, ["size", "kind"]), (False, ["n", "arg2"])):
        exp = read(tmp_path, document(with_params))
        assert (exp.parameters, rows(exp)) == (names, expected)


def test_hyperfine_scan_and_failed_runs(tmp_path):
    results = [
        {
            "command": f"sort -k 1 --parallel={t}",
            "mean": 9,
            "user": 0.5,
            "times": [8 / t, 9 / t],
            "exit_codes": [0, int(t == 4)],
            "parameters": {"t": str(t)},
        }
        for t in (1, 2, 4)
    ]
    exp = read(tmp_path, {"results": results})
    name = "sort -k 1 --parallel={t}"
    assert rows(exp) == [[name, 1, 8], [name, 1, 9], [name, 2, 4], [name, 2, 4.5], [name, 4, 2]]
    assert "1 of 2 runs" in exp.findings[0].cause


def test_hyperfine_csv(tmp_path):
    text = "command,mean,stddev,median,user,system,min,max,parameter_n\n"
    text += "./app -n1,1.5,0,1,1,0,1,2,1\n./app -n20,2.5,0,1,1,0,1,2,20\n"
    assert rows(read(tmp_path, text)) == [["./app -n{n}", 1, 1.5], ["./app -n{n}", 20, 2.5]]
