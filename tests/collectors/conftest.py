import pytest

from jupyter_perfwizard.collectors.preloading import find_llvm_runtime


@pytest.fixture(scope="session")
def llvm_openmp(lacking):
    return find_llvm_runtime() or lacking("LLVM's OpenMP runtime (libomp) is not installed")
