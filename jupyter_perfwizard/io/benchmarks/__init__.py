"""The output of benchmark suites and harnesses."""
