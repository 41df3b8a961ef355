"""What a running graph raises. Faults in its config are `ConfigError`s, raised before any run."""

from reelgraph.graph.timestamp import Timestamp


class GraphError(RuntimeError):
    """A run has failed, or was asked for something that its state does not allow."""


class CalculatorError(GraphError):
    """A calculator or an observer raised. `__cause__` is that exception, with its own traceback."""

    def __init__(self, node: str, phase: str, timestamp: int | None, problem: str) -> None:
        super().__init__(node, phase, timestamp, problem)
        self.node, self.phase, self.timestamp, self.problem = node, phase, timestamp, problem

    def __str__(self) -> str:
        when = "" if self.timestamp is None else f" at timestamp {Timestamp(self.timestamp)!r}"
        return f"node {self.node!r} failed in {self.phase}{when}: {self.problem}"


class DeadlockError(GraphError):
    """No node can go on. The message says which waits for what."""


class GraphCancelledError(GraphError):
    """The run was ended by `cancel`."""


class QueueFullError(GraphError):
    """A packet was refused in ADD_IF_NOT_FULL mode. Nothing was added, and the run goes on."""


class TimestampError(ValueError):
    """A packet or a bound is out of order. Nothing was added, and the stream is as it was."""
