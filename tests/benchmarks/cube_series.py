"""
How long a series of Cube profiles takes to read, beside Extra-P and over the number of runs.

    python tests/benchmarks/cube_series.py EXTRAP_PYTHON PROFILE.cubex [PROFILE.cubex ...]

EXTRAP_PYTHON is a Python that has Extra-P 4.2.5. Each profile is copied into a series with five
repetitions per point. Both tools read all metrics, each in a process of its own, and imports are
not counted. The exit status is 1 if Extra-P is faster or the time per run grows by over half.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

OURS = """
import jupyter_perfwizard as pw
def read(folder):
    return len(pw.read(folder).runs) // 5
"""
EXTRAP = """
from extrap.fileio.file_reader.cube_file_reader2 import CubeFileReader2
def read(folder):
    reader = CubeFileReader2()
    reader.scaling_type = "weak"
    return len(reader.read_experiment(folder).coordinates)
"""
TIMING = """
import sys, time
times = []
for _ in range(int(sys.argv[3]) + 1):
    start = time.process_time()
    points = read(sys.argv[1])
    times.append(time.process_time() - start)
    assert points == int(sys.argv[2]), points
print(min(times[1:]))
"""


def make_series(profile, folder, runs):
    for run in range(runs):
        target = folder / f"app.x{run // 5 + 1}.r{run % 5 + 1}"
        target.mkdir(parents=True)
        shutil.copy(profile, target / "profile.cubex")
    return folder


def seconds(python, reader, folder, runs, repeat):
    command = [python, "-c", reader + TIMING, str(folder), str(runs // 5), str(repeat)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        sys.exit(result.stderr)
    return float(result.stdout.split()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[1])
    parser.add_argument("extrap_python")
    parser.add_argument("profiles", type=Path, nargs="+")
    parser.add_argument("--runs", type=int, default=25, help="a multiple of 5")
    parser.add_argument("--factor", type=int, default=10, help="how much longer the long series is")
    parser.add_argument("--repeat", type=int, default=2)
    args = parser.parse_args()
    passed, many = True, args.runs * args.factor
    for profile in args.profiles:
        with tempfile.TemporaryDirectory() as scratch:
            short = make_series(profile, Path(scratch, "short"), args.runs)
            long = make_series(profile, Path(scratch, "long"), many)
            ours = seconds(sys.executable, OURS, short, args.runs, args.repeat)
            theirs = seconds(args.extrap_python, EXTRAP, short, args.runs, args.repeat)
            growth = seconds(sys.executable, OURS, long, many, 1) / ours
        print(
            f"{profile.parent.name}: {args.runs} runs in {ours:.3f} s, Extra-P {theirs:.3f} s "
            f"(ratio {ours / theirs:.2f}); {many} runs take {growth:.1f} times as long"
        )
        passed &= ours <= theirs and growth <= 1.5 * args.factor
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
