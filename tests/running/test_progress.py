import pytest

import jupyter_perfwizard as pw
from jupyter_perfwizard.running.campaign import Campaign
from jupyter_perfwizard.running.progress import Tracker


def test_the_time_left_follows_the_size_of_the_runs(tmp_path):
    runs = Campaign(command="true", plan=pw.design({"n": [1, 2, 4, 8, 16, 32]})).runs
    seen = []
    tracker = Tracker(tmp_path, runs, seen.append)
    tracker.seconds = {run.name: 100 * run.point["n"] ** 2 for run in runs if run.point["n"] < 32}
    tracker.done = set(tracker.seconds)
    tracker.tell()
    assert seen[0].left == pytest.approx(100 * 32**2, rel=0.1)
