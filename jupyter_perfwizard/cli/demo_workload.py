"""The program that `perfwizard demo` measures: a toy simulation with a hidden quadratic step."""

from __future__ import annotations

import math
import random

import jupyter_perfwizard as pw

_SUBSTEPS = 500


def simulate(n: int) -> None:
    with pw.region("create"):
        generator = random.Random(n)
        angles = [sum(generator.random() for _ in range(60)) / 60 for _ in range(n)]
    with pw.region("step"):
        with pw.region("move"):
            angles = [_swing(angle) for angle in angles]
        with pw.region("find_collisions"):
            # Each particle is compared with all others: cheap at first, ruinous at scale.
            for angle in angles:
                angles.count(angle)


def _swing(angle: float) -> float:
    speed = 0.0
    for _ in range(_SUBSTEPS):
        speed -= 0.01 * math.sin(angle)
        angle += 0.01 * speed
    return angle
