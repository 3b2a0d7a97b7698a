"""Files that other people made, against their raw text or a table made from them independently."""

import csv
import json
import re
import zipfile

import pandas as pd
import pytest

import jupyter_perfwizard as pw


@pytest.fixture(scope="module")
def formats(shared_data):
    return shared_data / "formats"


def found(folder, pattern):
    files = sorted(path for path in folder.glob(pattern) if path.is_file())
    assert files
    return files


def values(exp, metric=None):
    return sorted(exp.select(metric=metric).to_frame()["value"])


def test_every_scaling_study_is_read_row_for_row(shared_data):
    for path in found(shared_data / "scaling", "[a-z]*.csv"):
        raw = pd.read_csv(path, dtype={"value": str}).astype({"value": float})
        frame = pw.read(path).to_frame()[list(raw)]
        assert sorted(frame.values.tolist()) == sorted(raw.values.tolist()), path.name


def test_extrap_text_and_json(formats):
    for path in found(formats, "extrap-text/*"):
        raw = " ".join(re.findall(r"^DATA(.*)", path.read_text(), re.MULTILINE)).split()
        assert values(pw.read(path)) == sorted(map(float, raw)), path.name
    for folder in ("extrap-json", "extrap-jsonl", "talpas"):
        for path in found(formats / folder, "**/*"):
            raw = re.findall(r'"values?": ?(\[[^\]]*|[^,}\n]*)', path.read_text())
            numbers = [float(word) for text in raw for word in text.lstrip("[").split(",")]
            assert values(pw.read(path)) == sorted(numbers), path.name


def test_saved_extrap_experiments(formats):
    for path in found(formats, "extrap-experiment/**/*.extra-p"):
        series = json.loads(zipfile.Path(path, "experiment.json").read_text())["measurements"]
        means = [e["mean"] for metrics in series.values() for es in metrics.values() for e in es]
        assert values(pw.read(path)) == sorted(means), path.name


def test_osu(formats):
    for path in found(formats, "osu/csd3/*/*"):
        raw = [row.split() for row in path.read_text().splitlines() if row[:1].isdigit()]
        exp = pw.read(path)
        frame = exp.select(metric=exp.metrics[0]).to_frame()
        scale = 1e6 if exp.metrics[0] == "time" else 1
        assert frame["n"].tolist() == [int(row[0]) for row in raw]
        assert (frame["value"] * scale).tolist() == pytest.approx([float(row[1]) for row in raw])
    series = pw.read(formats / "osu/archer2_allreduce")
    assert series.parameters == ["n", "processes"]
    assert values(series.select(n=4, processes=16384)) == pytest.approx([27.72e-6, 35.84e-6])


def test_harnesses(formats):
    for path in found(formats, "google-benchmark/**/*.json"):
        entries = json.loads(path.read_text())["benchmarks"]
        raw = [e["real_time"] / 1e9 for e in entries if e["name"].endswith("manual_time")]
        if raw:
            assert values(pw.read(path), "time") == pytest.approx(sorted(raw)), path.name
        else:
            with pytest.raises(pw.PerfwizardError, match="standard deviation"):
                pw.read(path)
    for path in found(formats, "pytest-benchmark/**/*.json"):
        raw = [entry["stats"]["mean"] for entry in json.loads(path.read_text())["benchmarks"]]
        assert values(pw.read(path)) == sorted(raw), path.name
    for path in found(formats, "hyperfine/**/*.json"):
        raw = [time for e in json.loads(path.read_text())["results"] for time in e["times"]]
        assert values(pw.read(path), "time") == sorted(raw)


@pytest.mark.parametrize(
    ("files", "metric", "column", "parameters"),
    [
        ("jube/juqcs_csv/2022*", "total_time", "total_time[s]", ["gpus"]),
        ("jube/juqcs_csv/2023*", "total_time", "total_time[s]", None),
        ("jube/pysdc_pretty/**/*.dat", "timing_pat", "timing_pat", None),
        ("messy-tables/extrap/*", "mean", "mean", ["mpi", "variable", "Ranks"]),
        ("messy-tables/lanl/01_branson/cpu*", "Actual", "Actual", ["Nodes"]),
        ("messy-tables/lanl/01_branson/gpu*", "Actual", "Actual", ["No. Particles"]),
        ("messy-tables/lanl/06*/*/*", "walltime", "walltime(seconds)", None),
        ("messy-tables/lanl/07*/*", "Time", "Time (sec)", ["Cells"]),
        ("messy-tables/lanl/08*/*", "Wall Time", "Wall Time (sec)", ["No. Ranks"]),
    ],
)
def test_separated_tables(formats, files, metric, column, parameters):
    for path in found(formats, files):
        lines = [line.replace("|", ",") for line in path.read_text().splitlines()]
        header, *rows = csv.reader(line for line in lines if "," in line)
        place = [name.strip() for name in header].index(column)
        exp = pw.read(path)
        assert values(exp, metric) == sorted(float(row[place]) for row in rows), path.name
        assert exp.parameters == (parameters or exp.parameters)


def test_aligned_tables_with_commented_headers(formats):
    for path in found(formats, "messy-tables/castro/**/*.txt"):
        rows = [line.split() for line in path.read_text().splitlines() if re.match(r" *\d", line)]
        exp = pw.read(path)
        metric = "mgs=96" if "wdmerger" in str(path) else "avg time / step"
        frame = exp.select(metric=metric).to_frame()
        assert frame[["nodes", "value"]].values.tolist() == [[int(r[0]), float(r[2])] for r in rows]


@pytest.mark.parametrize(
    ("folder", "parameters", "runs"),
    [
        ("cubex/extrap_mm/single_parameter", ["x"], 9),
        ("cubex/extrap_mm/multi_parameter", ["x", "y", "z"], 27),
        ("caliper-cali/lulesh_weak", ["mpi.world.size"], 5),
        ("caliper-cali/lulesh_grid", ["mpi.world.size", "problem_size"], 75),
    ],
)
def test_parameters_of_a_series_of_profiles(formats, folder, parameters, runs):
    exp = pw.read(formats / folder, metrics="time")
    assert (exp.parameters, len(exp.runs)) == (parameters, runs)


@pytest.mark.parametrize(
    ("folder", "study", "selection", "callpath"),
    [
        ("cubex/hashsieve_varDim", "hashsieve_size_scorep", {}, "hashsieve"),
        ("caliper-json-split/lulesh_weak", "lulesh_weak_caliper", {}, "main"),
        ("caliper-cali/amg2023_weak", "amg2023_weak_problem1", {"Problem": "1"}, "main"),
    ],
)
def test_series_of_profiles_agrees_with_its_study(formats, folder, study, selection, callpath):
    exp = pw.read(formats / folder, metrics="time").select(selection, drop=True)
    # That study took the slowest thread, and the others the mean of the ranks.
    frame = (
        exp.select(callpath=callpath).aggregate("max" if "scorep" in study else "mean").to_frame()
    )
    raw = pd.read_csv(formats.parent / "scaling" / f"{study}.csv")
    raw = raw[(raw["callpath"] == callpath) & (raw["metric"] == "time")]
    (parameter,) = exp.parameters
    ours = frame.groupby(parameter)["value"].mean().to_dict()
    assert ours == pytest.approx(raw.groupby(raw.columns[0])["value"].mean().to_dict(), rel=1e-5)
