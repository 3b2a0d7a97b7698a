"""Every format that Extra-P reads or saves."""

import io
import json
import struct
import zipfile

import numpy as np
import pytest

import jupyter_perfwizard as pw

RUNS = {(2, 10): [1.5, 2.5], (4, 10): [3.0, 4.0], (2, 20): [5.0, 6.0]}
TEXT = """# a comment
PARAMETER p n
POINTS (2 10) ( 4 10 )
POINTS (2 20)

METRIC time
REGION main->solve
DATA 1.5 2.5
DATA\t3 4
DATA 5 6e0
"""


def lines(key="params"):
    entries = [
        {key: {"p": p, "n": n}, "callpath": "main->solve", "metric": "time", "value": value}
        for (p, n), values in RUNS.items()
        for value in values
    ]
    return "\n".join(map(json.dumps, entries))


def nested():
    entries = [{"point": point, "values": values} for point, values in RUNS.items()]
    return {"parameters": ["p", "n"], "measurements": {"main->solve": {"time": entries}}}


def with_ids():
    return {
        "parameters": [{"id": 2, "name": "n"}, {"id": 1, "name": "p"}],
        "callpaths": [{"id": 7, "name": "main->solve"}],
        "metrics": [{"id": 1, "name": "time"}],
        "coordinates": [
            {
                "id": i,
                "parameter_value_pairs": [
                    {"parameter_id": 2, "parameter_value": n},
                    {"parameter_id": 1, "parameter_value": p},
                ],
            }
            for i, (p, n) in enumerate(RUNS)
        ],
        "measurements": [
            {"coordinate_id": i, "callpath_id": 7, "metric_id": 1, "value": value}
            for i, values in enumerate(RUNS.values())
            for value in values
        ],
    }


def saved(keep_values):
    entries, stream, starts = [], io.BytesIO(b"Extra-P VALUES\0\0"), []
    stream.seek(16)
    for place, (point, values) in enumerate(RUNS.items()):
        starts.append(stream.tell())
        np.save(stream, values)
        stats = {"mean": np.mean(values), "std": np.std(values), "repetitions": 2}
        entries.append(
            {"coordinate": point, **stats, "values": [0, place] if keep_values else None}
        )
    document = {"parameters": ["p", "n"], "measurements": {"main->solve": {"time": entries}}}
    result = io.BytesIO()
    with zipfile.ZipFile(result, "w") as archive:
        archive.writestr("values/0.vals", stream.getvalue())
        archive.writestr("values/0.indx", b"Extra-P INDEX\0\0\0" + struct.pack("<4Q", 3, *starts))
        archive.writestr("experiment.json", json.dumps(document))
    return result.getvalue()


def version3():
    def pack(*items):
        kinds = {int: "<q", float: "<d"}
        return b"".join(
            struct.pack("<I", len(x)) + x.encode()
            if isinstance(x, str)
            else struct.pack(kinds[type(x)], x)
            for x in items
        )

    data = b"\1\0" + pack("EXTRAP_EXPERIMENT", "1.0", "Parameter", 0, "p", "Parameter", 1, "n")
    data += pack("Metric", 0, "time", "sec", "Region", 0, "main", "a.c", 1)
    data += pack("Region", 1, "solve", "a.c", 9, "Callpath", 0, 0, -1, "Callpath", 1, 1, 0)
    for i, (p, n) in enumerate(RUNS):
        data += pack("Coordinate", i, 2, "p", float(p), "n", float(n))
    data += pack("ModelComment", 0, "a remark")
    for i, values in enumerate(RUNS.values()):
        mean, spread = float(np.mean(values)), float(np.std(values, ddof=1))
        data += pack("ExperimentPoint", i, 2, mean, 0.0, 0.0, spread, *[0.0] * 5, 0, 1)
    return data


FILES = {
    "text": TEXT.encode(),
    "text with a byte-order mark": b"\xef\xbb\xbf" + TEXT.replace("\n", "\r\n").encode(),
    "text in lower case": TEXT.lower().encode(),
    "json lines": lines().encode(),
    "json lines as a list": f"[{lines().replace(chr(10), ',')}]".encode(),
    "talpas": lines("parameters").replace(', "callpath', '; "callpath').encode(),
    "nested json": json.dumps(nested(), indent=1).encode(),
    "json with ids": json.dumps(with_ids()).encode(),
    "saved with values": saved(keep_values=True),
}


def read(tmp_path, content):
    (tmp_path / "study").write_bytes(content if isinstance(content, bytes) else content.encode())
    return pw.read(tmp_path / "study")


@pytest.mark.parametrize("name", FILES)
def test_every_repetition_is_kept(tmp_path, name):
    exp = read(tmp_path, FILES[name])
    assert (exp.parameters, exp.callpaths, exp.metrics) == (["p", "n"], ["main->solve"], ["time"])
    assert exp.to_frame().groupby(["p", "n"])["value"].agg(list).to_dict() == RUNS
    assert exp.findings == ()


@pytest.mark.parametrize("content", [saved(keep_values=False), version3()], ids=["4", "3"])
def test_a_summary_keeps_its_spread(tmp_path, content):
    exp = read(tmp_path, content)
    assert exp.callpaths == ["main->solve"]
    assert exp.values["value"].tolist() == [2, 3.5, 5.5]
    assert exp.values["spread"].tolist() == pytest.approx([0.5**0.5] * 3)
    assert "not the repetitions" in exp.findings[0].cause


def test_null_is_a_missing_value(tmp_path):
    exp = read(tmp_path, lines().replace("2.5", "null"))
    assert exp.to_frame()["value"].tolist() == [1.5, 3, 4, 5, 6]
    assert "missing" in exp.findings[0].cause


def test_a_semicolon_in_a_name_stays(tmp_path):
    assert read(tmp_path, lines().replace("solve", "a;b")).callpaths == ["main->a;b"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lines()[:-9], "line 6: the JSON is damaged or cut off"),
        (lines() + '\n{"params": {"p": 1, "n": 1, "t": 2}, "value": 1}', "line 7.*value of t"),
        (lines() + '\n{"params": {"p": 1, "n": 1}}', "line 7: 'value' is missing"),
        (TEXT + "DATA 7\n", "line 11: main->solve has more DATA lines"),
        (TEXT.replace("DATA 5 6e0\n", ""), "ends after 2 DATA lines"),
        (TEXT.replace("1.5", "1,5"), 'line 8: "1,5" is not a number'),
        (TEXT.replace("(2 20)", "(2)"), "line 4: the point"),
        (TEXT.replace("METRIC", "METRIK"), 'line 6: "METRIK"'),
        (json.dumps(nested()).replace("[2, 10]", "[2]"), "one value for each"),
    ],
    ids=range(9),
)
def test_faults_are_named(tmp_path, content, cause):
    with pytest.raises(pw.PerfwizardError, match=cause):
        read(tmp_path, content)
