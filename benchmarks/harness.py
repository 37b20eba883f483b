"""Measures whole processes side by side. Each `bench_*.py` has `measure(scratch) -> list[Line]`."""

import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

KERNELLAKE = str(Path(sys.executable).with_name("kernellake"))
_LAUNCHER = Path(__file__).with_name("launcher.py")
CORPUS = Path(
    os.environ.get("KERNELLAKE_CORPUS", Path(__file__).parent.parent.parent / "shared" / "corpus")
)


class Line(NamedTuple):
    """One row of the results. It holds if `measured` is on the right side of `target`."""

    what: str
    measured: float
    target: float | None
    detail: str = ""
    at_least: bool = False


class Cost(NamedTuple):
    wall_s: float
    # Of the process and of the children it waited for.
    cpu_s: float
    # Of the largest of those processes.
    peak_bytes: int


def cost(*command: object, cores: Sequence[int] | None = None) -> Cost:
    """Runs a command, which must succeed."""
    run = subprocess.run(
        [sys.executable, "-S", _LAUNCHER, *map(str, command)],
        capture_output=True,
        text=True,
        check=False,
        preexec_fn=(lambda: os.sched_setaffinity(0, cores)) if cores else None,
    )
    if run.returncode:
        raise RuntimeError(f"{command} failed:\n{run.stderr}")
    wall_s, cpu_s, peak_bytes = run.stdout.split()
    return Cost(float(wall_s), float(cpu_s), int(peak_bytes))


def python(code: str, *arguments: object) -> Cost:
    return cost(sys.executable, "-c", code, *arguments)


def in_turns(repeats: int, *runs: Callable[[], Cost]) -> list[list[Cost]]:
    """Each round's costs. The runs take turns, so that noise falls on all alike."""
    return [[run() for run in runs] for _ in range(repeats)]


def best_of(repeats: int, *runs: Callable[[], Cost]) -> list[Cost]:
    """The fastest of each run's repeats."""
    return [min(costs) for costs in zip(*in_turns(repeats, *runs), strict=True)]
