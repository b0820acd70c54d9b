"""Where a child process begins: it confines itself, then runs the `work` of the named module."""

import ctypes
import os
import resource
import signal
import sys
from contextlib import suppress
from pathlib import Path

_PR_SET_PDEATHSIG = 1


def confine(parent: int, niceness: int) -> None:
    # systemd signals every process of a service, and a draining server still needs this one.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a dump would hold a face
    os.nice(niceness)
    if sys.platform == "linux":  # elsewhere it ends when it next uses the pipe
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        with suppress(OSError):  # when memory runs out, the kernel takes this and not the server
            Path("/proc/self/oom_score_adj").write_text("1000")
    if os.getppid() != parent:
        sys.exit("The server has gone.")


if __name__ == "__main__":
    parent, niceness, pipe, input_count = map(int, sys.argv[2:])
    confine(parent, niceness)
    # Only now, because a thread that a library starts on import keeps the niceness it began with.
    from profiles.enrolment.process import RemoteRunner

    with suppress(EOFError, ConnectionError):
        RemoteRunner(pipe).do_work(sys.argv[1], input_count)
