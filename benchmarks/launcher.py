"""Runs a command, prints its wall seconds, CPU seconds and peak bytes, and exits as it did.

Linux starts a child's peak memory at its parent's size. So commands are started from here, a
process of a few megabytes, and not from the benchmark, which may hold hundreds.
"""

import os
import sys
import time


def main(command: list[str]) -> int:
    silence = (os.POSIX_SPAWN_OPEN, sys.stdout.fileno(), os.devnull, os.O_WRONLY, 0)
    started = time.perf_counter()
    child = os.posix_spawnp(command[0], command, os.environ, file_actions=[silence])
    _, status, usage = os.wait4(child, 0)
    print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)
    return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
