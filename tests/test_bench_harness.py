"""The benchmarks' figures are those of the command that is measured."""

import pytest
from harness import python

MB = 1_000_000


def test_peak_memory_leaves_out_the_benchmarks_own():
    ballast = b"x" * (200 * MB)
    assert python("pass").peak_bytes < len(ballast) / 2


def test_peak_memory_counts_a_worker():
    worker = f"b'x' * {100 * MB}"
    parent = "import subprocess, sys; subprocess.run([sys.executable, '-c', sys.argv[1]])"
    assert 100 * MB < python(parent, worker).peak_bytes < 150 * MB


def test_a_command_that_fails_gives_no_figure():
    with pytest.raises(RuntimeError, match="out of order"):
        python("print('1 2 3'); raise SystemExit('out of order')")
