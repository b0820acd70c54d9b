"""Runs a command as on a slower machine: `python -m tests.throttled 3 make test`.

The command and all that it starts are stopped and continued in turn, so that they get one part in
so many of the time. Tests that stop a process themselves, all of them slow ones, cannot run so.
"""

import signal
import sys
import time
from contextlib import suppress

import psutil

RUN_SECONDS = 0.01
SEARCH_EVERY_SECONDS = 0.25


def send(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def run(slowdown, command):
    root = psutil.Popen(command)
    processes = [root]
    searched = 0.0
    try:
        while root.poll() is None:
            running_since = time.monotonic()
            time.sleep(RUN_SECONDS)
            send(processes, signal.SIGSTOP)
            stopped = time.monotonic()
            if stopped - searched > SEARCH_EVERY_SECONDS:  # a browser leaves the process group
                searched = stopped
                with suppress(psutil.NoSuchProcess):
                    processes = [*filter(psutil.Process.is_running, processes)]
                    processes += set(root.children(recursive=True)).difference(processes)
            until = running_since + slowdown * (stopped - running_since)
            time.sleep(max(0, until - time.monotonic()))
            send(processes, signal.SIGCONT)
    finally:
        send(processes, signal.SIGCONT)
    return root.returncode


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that nothing stays stopped
    sys.exit(run(float(sys.argv[1]), sys.argv[2:]))
