import cProfile
import marshal
import pstats as standard

import pytest

from jupyter_perfwizard.core.errors import PerfwizardError
from jupyter_perfwizard.io.profiles import pstats


def dot(depth):
    return dot(depth - 1) if depth else sum(range(1000))


def solve():
    return dot(3)


def main():
    return solve() + dot(0)


def test_a_real_profile_agrees_with_the_pstats_module(tmp_path, values):
    profiler = cProfile.Profile()
    profiler.runcall(main)
    profiler.dump_stats(tmp_path / "out")
    stats = {key[2]: entry for key, entry in standard.Stats(str(tmp_path / "out")).stats.items()}
    assert pstats.recognizes(tmp_path / "out")
    exp = pstats.read(tmp_path / "out")
    for path in ("main", "main->solve", "main->dot"):
        found = [values(exp, name)[path] for name in ("visits", "time_exclusive", "time")]
        assert found == list(stats[path.rpartition(">")[2]][1:4])
    assert exp.tree.frames[exp.tree.nodes["main"]][1:] == (__file__, main.__code__.co_firstlineno)


def test_functions_of_one_name_stay_apart(tmp_path, values):
    stats = {(file, 1, "run"): (1, 1, 2.0, 2.0, {}) for file in ("x/a.py", "x/b.py")}
    (tmp_path / "out").write_bytes(marshal.dumps(stats))
    assert values(pstats.read(tmp_path / "out")) == {"run (x/a.py:1)": 2, "run (x/b.py:1)": 2}


def test_code_in_a_file_is_refused(tmp_path):
    (tmp_path / "out").write_bytes(marshal.dumps({("a.py", 1, "f"): main.__code__}))
    with pytest.raises(PerfwizardError, match="other than numbers and names"):
        pstats.read(tmp_path / "out")
