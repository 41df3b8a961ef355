"""Starting and killing the interpreter that a worker runs in."""

import os
import signal
import socket
import subprocess
import sys
import threading
import weakref
from contextlib import suppress

from reelgraph.runtime.channel import Channel

# The standard library goes first while the worker imports itself, so that no stray file can shadow it.
_BOOTSTRAP = """
import os, sys
_, channel, lifeline, *path = sys.argv
standard = [p for p in sys.path if p == os.path.dirname(os.__file__) or p.endswith("lib-dynload")]
sys.path[:] = standard + path
from reelgraph.runtime.worker_main import main
sys.path[:] = path
main(int(channel), int(lifeline))
"""

_THREAD_POOL_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
)
# Left alone, glibc gives each video's frame buffers back to the kernel and faults the next one's in page by
# page, which costs 4% of decoding HD.
_MALLOC = {
    "GLIBC_TUNABLES": f"glibc.malloc.hugetlb=1:glibc.malloc.mmap_threshold={32 << 20}"
    f":glibc.malloc.trim_threshold={128 << 20}"
}
_STDERR = 2
# A process stuck in a device driver outlasts even SIGKILL, and is then left behind.
_REAP_SECONDS = 5.0

_spawning = threading.RLock()
_children: weakref.WeakSet["Child"] = weakref.WeakSet()


class Child:
    """A fresh interpreter that runs `worker_main`, and the channel to it.

    It leads a process group, so the terminal's Ctrl-C misses it and a kill takes whatever it started.
    It dies when the lifeline, a pipe that only this process holds open, is closed.
    """

    def __init__(self) -> None:
        self._killing = threading.Lock()
        path = [entry for entry in sys.path if isinstance(entry, str)]
        with _spawning:
            ours, theirs = socket.socketpair()
            self.channel = Channel(ours)
            watched, held = os.pipe()
            self._lifeline = os.fdopen(held, "wb", buffering=0)
            passed = theirs.fileno(), watched
            try:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-u", "-c", _BOOTSTRAP, *map(str, passed), *path],
                    stdin=subprocess.DEVNULL,
                    stdout=_STDERR,
                    env=_MALLOC | os.environ | dict.fromkeys(_THREAD_POOL_VARIABLES, "1"),
                    pass_fds=passed,
                    process_group=0,
                )
            except BaseException:
                self.close()
                raise
            finally:
                theirs.close()
                os.close(watched)
            _children.add(self)

    def kill(self) -> str:
        """End the process if it still runs, and say how it ended. Any thread may call this."""
        with self._killing:
            # Once the process is reaped, its number may be someone else's.
            if self._process.returncode is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._process.pid, signal.SIGKILL)
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(_REAP_SECONDS)
        return _describe_exit(self._process.returncode)

    def close(self) -> None:
        """Close our ends of the channel and the lifeline. Only the channel's user may call this."""
        self.channel.close()
        self._lifeline.close()


def _describe_exit(status: int | None) -> str:
    if status is None:
        return "stopped answering"
    if status >= 0:
        return f"exited with status {status}"
    names = {int(member): member.name for member in signal.Signals}
    return f"was killed by {names.get(-status, f'signal {-status}')}"


def _disown_after_fork() -> None:
    """Drop a fork's copies of the lifelines, which would keep the workers alive past their parent."""
    for child in list(_children):
        child.close()
    _spawning.release()


os.register_at_fork(
    before=_spawning.acquire, after_in_parent=_spawning.release, after_in_child=_disown_after_fork
)
