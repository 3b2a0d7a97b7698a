"""However a file is cut short or garbled, reading ends in a result or a PerfwizardError."""

import contextlib
import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jupyter_perfwizard as pw
from tests.io.benchmark_output.test_suites import IMB, OSU, google
from tests.io.extrap.test_reading import FILES, saved, version3
from tests.io.tables.test_layouts import SAME

FRAME = pd.DataFrame({"p": [2, 4, 8], "callpath": ["a", "a", "a->b"], "time": [1.5, 2.5, 3.5]})
SNIPPETS = [
    *(
        b"",
        b"\n",
        b"\0",
        b'"',
        b",",
        b";",
        b" ",
        b"\t",
        b"#",
        b"-",
        b"(",
        b"[",
        b"{",
        b"}",
        b"\xff",
    ),
    *(b"0", b"-1", b"1e999", b"nan", b"null", b"true", b"[]", b"{}", b'""', b"9" * 400, b"value"),
]


def workbook():
    stream = io.BytesIO()
    FRAME.to_excel(stream)
    return stream.getvalue()


def as_json(document):
    return json.dumps(document).encode()


SAMPLES = {
    **{name: FILES[name] for name in ("text", "talpas", "nested json", "json with ids")},
    **{name: SAME[name].encode() for name in ("thousands points", "gnuplot", "jube", "json")},
    "tidy": b"p,cc,callpath,metric,value,rank,repetition\n2,gcc,a,t,1.5,0,1\n4,icc,a->b,t,2,1,1\n",
    "saved": saved(keep_values=True),
    "version 3": version3(),
    "workbook": workbook(),
    "parquet": FRAME.to_parquet(),
    "osu": OSU.format(p=2).encode(),
    "imb": IMB.encode(),
    "google": as_json({"benchmarks": [google("BM_a/8", 1), google("BM_a/16_mean", 2)]}),
    "pytest-benchmark": as_json(
        {"machine_info": {}, "benchmarks": [{"name": "t[1]", "stats": {"mean": 1.5}}]}
    ),
    "hyperfine": as_json(
        {"results": [{"command": "a 1", "times": [1, 2], "parameters": {"n": "1"}}]}
    ),
}
EDITS = st.tuples(st.integers(0, 999), st.sampled_from([0, 1, 3, 10**6]), st.sampled_from(SNIPPETS))


@pytest.mark.parametrize("name", SAMPLES)
def test_edits_end_in_a_result_or_a_clear_error(tmp_path, name):
    path = tmp_path / "sample"
    path.write_bytes(SAMPLES[name])
    assert pw.read(path).metrics

    @settings(max_examples=15)
    @given(st.lists(EDITS, min_size=1, max_size=3))
    def check(edits):
        content = SAMPLES[name]
        for place, removed, inserted in edits:
            at = place * 7919 % (len(content) + 1)
            content = content[:at] + inserted + content[at + removed :]
        path.write_bytes(content)
        with contextlib.suppress(pw.PerfwizardError):
            assert np.isfinite(pw.read(path).to_frame()["value"]).all()

    check()
