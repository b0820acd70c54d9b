"""Runs a command with a third of the CPU: `python -m tests.throttled make test`.

Two busy loops on each core take the rest. They run in two sessions of their own, as Linux may share
the CPU between sessions before it looks at their threads.
"""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack

RIVALS = 2
BUSY_ON_EVERY_CORE = """
import os
for core in os.sched_getaffinity(0):
    if not os.fork():
        os.sched_setaffinity(0, {core})
        while True:
            pass
os.wait()
"""


def run(command):
    with ExitStack() as stack:
        for _ in range(RIVALS):
            loops = [sys.executable, "-c", BUSY_ON_EVERY_CORE]
            rival = stack.enter_context(subprocess.Popen(loops, start_new_session=True))
            stack.callback(os.killpg, rival.pid, signal.SIGKILL)
        return subprocess.call(command)


if __name__ == "__main__":
    for number in (signal.SIGTERM, signal.SIGHUP):  # so that no loop is left running
        signal.signal(number, signal.default_int_handler)
    sys.exit(run(sys.argv[1:]))
