"""Making a worker die with its parent, even while native code holds the GIL.

The parent holds the writing end of a pipe and never writes, so the pipe ends exactly when the parent does.
PR_SET_PDEATHSIG would not do: it fires when the thread that started the worker ends, and spares the
worker's own children.
"""

import fcntl
import os
import select
import signal
import subprocess
import sys


def die_with_parent(lifeline: int) -> None:
    """Have this process's group killed as soon as the pipe that `lifeline` reads is closed."""
    os.set_inheritable(lifeline, False)
    if sys.platform == "linux":
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    else:
        # Only Linux lets us choose the signal that a pipe sends, so a shell keeps watch.
        subprocess.Popen(["/bin/sh", "-c", "read _; kill -s KILL 0"], stdin=lifeline)

    already_closed = select.poll()
    already_closed.register(lifeline, select.POLLIN)
    if already_closed.poll(0):
        os.killpg(0, signal.SIGKILL)
