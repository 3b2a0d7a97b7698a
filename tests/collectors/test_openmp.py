import os
import subprocess

import pytest

import jupyter_perfwizard as pw
from jupyter_perfwizard.collectors.preloading import INCLUDE, serial_library
from tests.collectors.recording import record


@pytest.fixture
def compiled(need, tmp_path):
    def compiled(body, *flags):
        headers = '#include <omp.h>\n#include "perfwizard.h"\n'
        (tmp_path / "app.c").write_text(f"{headers}int main(void) {{\n{body}\nreturn 0; }}\n")
        command = [need("gcc"), "-g", f"-I{INCLUDE}", "app.c", "-o", "app", *flags, "-ldl"]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
        return str(tmp_path / "app")

    return compiled


LOCKS_AND_NESTING = """int sum = 0;
omp_lock_t lock;
omp_init_lock(&lock);
omp_set_max_active_levels(2);
#pragma omp parallel
{
#pragma omp parallel num_threads(2)
#pragma omp atomic
    sum++;
#pragma omp for schedule(dynamic)
    for (int i = 0; i < 100; i++) {
        omp_set_lock(&lock);
#pragma omp atomic
        sum++;
        omp_unset_lock(&lock);
    }
}
if (sum != 104) return 1;"""


def test_locks_have_their_lines_and_nested_teams_are_reported(compiled, llvm_openmp):
    exp = record(compiled(LOCKS_AND_NESTING, "-fopenmp"), "openmp")
    locks = exp.tables["call_sites"].query("callpath.str.endswith('omp lock')")
    assert locks[["callpath", "line", "calls"]].to_numpy().tolist() == [
        ["main->omp parallel @app.c:8->omp lock", 15, 100]
    ]
    assert any("nested" in finding.cause for finding in exp.findings)
    assert len(pw.lost_cycles(exp).tables["ranks"]) == 2


def test_a_program_without_teams_is_an_error(compiled):
    with pytest.raises(pw.PerfwizardError, match="openmp collector recorded nothing"):
        record(compiled('perfwizard_begin("a"); perfwizard_end("a");'), "openmp")


def test_a_program_that_the_other_runtime_cannot_carry_is_refused(compiled, need, monkeypatch):
    app = compiled(LOCKS_AND_NESTING, "-fopenmp")
    monkeypatch.setenv("PERFWIZARD_LIBOMP", str(serial_library()))
    with pytest.raises(pw.PerfwizardError, match=r"calls GOMP_.*lacks"):
        record(app, "openmp")


def test_a_region_left_open_ends_with_its_parent(compiled, llvm_openmp):
    body = """perfwizard_begin("outer"); perfwizard_begin("left \\"open\\"");
    perfwizard_end("outer"); perfwizard_end("never begun");
    #pragma omp parallel
    { perfwizard_begin("next"); perfwizard_end("next"); }"""
    exp = record(compiled(body, "-fopenmp"), "openmp")
    assert 'main->outer->left "open"' in exp.callpaths
    assert exp.select(callpath="main->omp parallel @app.c:?->next").callpaths
    assert any("not the innermost" in finding.cause for finding in exp.findings)


def test_the_switch_for_sampling_writes_to_perfs_fifo(compiled, tmp_path):
    os.mkfifo(tmp_path / "control")
    fifo = os.open(tmp_path / "control", os.O_RDWR | os.O_NONBLOCK)
    app = compiled('perfwizard_off("sample"); perfwizard_off("mpi"); perfwizard_on("all");')
    variables = {
        "LD_PRELOAD": serial_library(),
        "PERFWIZARD_RECORD": "sample",
        "PERFWIZARD_RECORD_INTO": tmp_path,
        "PERFWIZARD_PERF_CONTROL": tmp_path / "control",
    }
    subprocess.run([app], env=variables, check=True)
    assert os.read(fifo, 100) == b"disable\nenable\n"
    os.close(fifo)
