import pytest

from jupyter_perfwizard.analysis.wording import abbreviate

SIGNATURE = "app::Pair<std::vector<int>, 3>::compute_forces(int, double*) const"


@pytest.mark.parametrize(
    ("name", "width", "short"),
    [
        (SIGNATURE, 80, SIGNATURE),
        (SIGNATURE, 30, "app::Pair::compute_forces"),
        (SIGNATURE, 20, "Pair::compute_forces"),
        (SIGNATURE, 16, "compute_forces"),
        (SIGNATURE, 8, "compute…"),
        ("grid::Field::operator()(int, int)", 14, "operator()"),
        ("CalcKinematicsForElemsInTheBoundary", 20, "CalcK…sInTheBoundary"),
    ],
)
def test_a_long_name_keeps_what_tells_it_from_others(name, width, short):
    assert abbreviate(name, width) == short
