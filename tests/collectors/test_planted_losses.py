"""
Each program has one loss of known size. tests/benchmarks/planted_losses.py reports the errors.

A busy machine adds real losses of its own, so a case may take a second and a longer try.
"""

import pytest

import jupyter_perfwizard as pw
from tests.collectors.recording import PRINTED, program, record, totals

IMBALANCE, IDLE = "load_imbalance", "insufficient_parallelism"
MPI_LOSSES = {
    **dict.fromkeys(["barrier", "halo", "polling", "probe"], IMBALANCE),
    **dict.fromkeys(["late_receiver", "iallreduce", "split"], IMBALANCE),
    **dict.fromkeys(["serial", "serial_tail"], IDLE),
    "transfer": "communication",
    "barriers": "synchronization",
}
OPENMP_LOSSES = {
    **dict.fromkeys(["join", "barrier"], IMBALANCE),
    **dict.fromkeys(["serial", "single", "small_team"], IDLE),
    "critical": "synchronization",
}


def measure(binary, loss, categories, tolerance=0.2, **options):
    for seconds in (0.12, 0.5, 2):
        exp = record(f"{binary} {loss} {seconds}", extract=PRINTED, **options)
        lost, printed = pw.lost_cycles(exp, scaling="strong"), totals(exp)
        found, planted = totals(lost), printed["planted"]
        errors = {
            "booked": abs(found[categories].sum() / planted - 1),
            "elsewhere": found.drop(["productive", *categories]).sum() / planted,
            "sum": abs(found.sum() / printed["total"] - 1),
        }
        if max(errors.values()) < tolerance:
            break
    assert max(errors.values()) < tolerance, (errors, found)
    assert found["unattributed"] < 0.02 * found.sum()
    return lost


@pytest.fixture(scope="module")
def open_mpi(need):
    return program(need("mpicc.openmpi", "mpicc"), "planted_mpi.c")


@pytest.fixture(scope="module")
def openmp(need, llvm_openmp):
    return program(need("gcc"), "planted_openmp.c", "-fopenmp")


@pytest.mark.parametrize(("loss", "category"), MPI_LOSSES.items())
def test_mpi_loss_is_booked_in_its_category(open_mpi, loss, category):
    tolerance = 0.3 if loss == "barriers" else 0.2  # The loop around them is a part of it.
    lost = measure(open_mpi, loss, [category], tolerance)
    if category in (IMBALANCE, IDLE):
        blamed = pw.explain(lost).causes.iloc[0]
        assert blamed["computation"] == (
            "main->refine" if category == IMBALANCE else "main->output"
        )
        assert blamed["late"] == ("rank 1" if category == IMBALANCE else "rank 0")


def test_mpich_books_the_same(need):
    measure(program(need("mpicc.mpich"), "planted_mpi.c"), "halo", [IMBALANCE])


def test_slower_computation_than_on_one_rank_is_contention(open_mpi):
    measure(open_mpi, "slowdown", ["contention"], p=[1, 2])


def test_waiting_is_found_between_nodes_whose_clocks_differ(open_mpi, need):
    flags = ("-shared", "-fPIC", "-D_GNU_SOURCE")
    clock = program(need("gcc"), "other_clock.c", *flags, name="other_clock.so")
    measure(open_mpi, "halo", [IMBALANCE], p=3, env={"LD_PRELOAD": str(clock)})


@pytest.mark.parametrize(("loss", "category"), OPENMP_LOSSES.items())
def test_openmp_loss_is_booked_in_its_category(openmp, loss, category):
    lost = measure(openmp, loss, [category], collect="openmp", p=3)
    if category == IMBALANCE:
        blamed = pw.explain(lost).causes.iloc[0]
        assert blamed["computation"].endswith("->refine")
        assert blamed["late"] == "rank 0, thread 2"


def test_tasks_run_at_a_barrier_are_productive(openmp):
    found = totals(pw.lost_cycles(record(f"{openmp} tasks 0.4", "openmp")))
    assert found["productive"] > 0.7 * found.sum()


def test_hybrid_program_has_idle_threads_and_waiting_ranks(need, llvm_openmp):
    compiler = need("mpicc.openmpi", "mpicc")
    hybrid = program(compiler, "planted_openmp.c", "-fopenmp", "-DHYBRID")
    lost = measure(hybrid, "serial", [IDLE, IMBALANCE], collect=["mpi", "openmp"], threads=2)
    found = totals(lost)
    assert found[IDLE] == pytest.approx(found[IMBALANCE], rel=0.4)
    assert len(lost.tables["ranks"]) == 4


def test_a_loss_that_a_run_does_not_have_is_zero_and_not_missing(open_mpi):
    exp = record(f"{open_mpi} barrier 0.12", p=[1, 2])
    waits = exp.select(callpath="*MPI_Barrier", metric="time_load_imbalance").to_frame()
    waited = waits.groupby("p")["value"].sum()
    assert waited[1] == 0 < waited[2]
