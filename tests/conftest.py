import os
import shutil
from pathlib import Path

import pytest
from hypothesis import Phase, settings

# No shrinking: it takes minutes where each example fits models.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    phases=[Phase.explicit, Phase.generate],
)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real measurements that other people made. It is not part of the project."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the real measurements in ../shared/data are not here")
    return SHARED_DATA


@pytest.fixture(scope="session")
def lacking():
    """Call it with what is missing: the test skips, or fails in CI, which must have it all."""

    def lacking(reason):
        if os.environ.get("CI") == "true":
            pytest.fail(reason)
        pytest.skip(reason)

    return lacking


@pytest.fixture(scope="session")
def need(lacking):
    """Call it with the names of a program: it gives the path of the first that is installed."""

    def need(*names):
        found = next(filter(None, map(shutil.which, names)), None)
        return found or lacking(f"{names[0]} is not installed")

    return need
