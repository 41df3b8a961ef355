"""Worker processes that wait for the next pass, in a process that makes many short ones."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from reelgraph.runtime.steps import Steps
from reelgraph.runtime.worker import ProcessWorker, Worker
from reelgraph.runtime.worker_main import Job

_lock = threading.Lock()
_idle: list[tuple[Job, ProcessWorker]] | None = None


def process_worker(job: Job) -> Worker:
    """Return a worker for one pass."""
    return ProcessWorker(job) if _idle is None else _Borrower(job)


@contextmanager
def keeping_workers() -> Iterator[None]:
    """Within the block, a pass takes over the processes of an earlier one that had the same mapper."""
    global _idle
    kept: list[tuple[Job, ProcessWorker]] = []
    _idle = kept
    try:
        yield
    finally:
        with _lock:
            _idle = None
        for _, worker in kept:
            worker.close()


class _Borrower:
    """Holds a process only while it maps an input, so the end of a pass kills none that is idle."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._held: ProcessWorker | None = None

    def run(self, item: Any) -> Steps:
        with closing(self._borrow().run(item)) as steps:
            while not (step := next(steps)).last:
                yield step
        # Before the last step, since the pass may end as soon as that is seen.
        with _lock:
            if self._held and _idle is not None:
                _idle.append((self._job, self._held))
                self._held = None
        yield step

    def stop(self) -> None:
        with _lock:
            held, self._held = self._held, None
        if held:
            held.stop()

    def close(self) -> None:
        if self._held:
            self._held.close()

    def _borrow(self) -> ProcessWorker:
        with _lock:
            job, worker = _idle.pop() if _idle else (self._job, ProcessWorker(self._job))
            self._held = held = worker if job == self._job else ProcessWorker(self._job)
        if held is not worker:
            worker.close()
        return held
