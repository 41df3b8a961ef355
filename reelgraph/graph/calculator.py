"""The base class of everything that a node can run."""

from typing import Any, ClassVar

from reelgraph.graph.context import Context
from reelgraph.graph.contract import Contract, Wiring


class Calculator:
    """One step of a graph. Each run builds a fresh object, with the node's `options` as keyword arguments.

    `__init__`, `open`, `process` and `close` all run on the node's executor, one at a time unless the
    node sets `max_in_flight`. Without a `contract` of its own, a calculator has one untagged input and
    one untagged output, of any type.
    """

    contract: ClassVar[Contract] = Contract(inputs={0: Any}, outputs={0: Any})

    @classmethod
    def get_contract(cls, wiring: Wiring) -> Contract:
        """Return the contract for one node. A `ValueError` refuses its wiring or options before any run."""
        return cls.contract

    def open(self, cc: Context) -> None:
        """Called once, when the side packets are there and the nodes upstream have opened. May emit."""

    def process(self, cc: Context) -> None:
        """Called for each set of inputs. A source has none, and is called until it calls `cc.stop()`."""
        raise NotImplementedError(
            f"{type(self).__name__} has streams, so it needs a process(self, cc) method"
        )

    def close(self, cc: Context) -> None:
        """Called once if `open` succeeded, even after a failure, which `cc.error` then holds. May emit."""
