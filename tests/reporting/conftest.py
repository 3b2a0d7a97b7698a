import numpy as np
import pandas as pd
import pytest

import jupyter_perfwizard as pw

SIZES = [2, 4, 8, 16, 32, 64]
VECTOR, MATH, SCRIPT = "std::vector<T>", "_$x^$", "<script>alert(1)</script>"


@pytest.fixture(scope="session")
def simulate():
    """An experiment from a law for each call path, with 1% of noise."""

    def simulate(laws, repeat=3, noise=0.01, **space):
        points = pd.MultiIndex.from_product([*space.values(), range(repeat)], names=[*space, "r"])
        points, rng = points.to_frame(index=False).drop(columns="r"), np.random.default_rng(1)
        parts = [
            points.assign(callpath=path, value=law(points) * rng.normal(1, noise, len(points)))
            for path, law in laws.items()
        ]
        return pw.read(pd.concat(parts).assign(metric="time")).declare(units="s")

    return simulate


@pytest.fixture(scope="session")
def models(simulate):
    """Strong scaling, in which the script overtakes the vector near p=141. Names are hostile."""
    laws = {
        "main": lambda x: 1000 / x.p + 0.05 * x.p + 1.5,
        f"main->{VECTOR}": lambda x: 1000 / x.p,
        f"main->{SCRIPT}": lambda x: 0.05 * x.p,
        f"main->{MATH}": lambda x: 1.5,
    }
    return pw.fit(simulate(laws, p=SIZES).declare(processors="p", scaling="strong"))


@pytest.fixture(scope="session")
def grid_models(simulate):
    laws = {"main": lambda x: x.n / x.p}
    return pw.fit(simulate(laws, repeat=1, p=SIZES[:5], n=[100, 200, 400, 800, 1600]))
