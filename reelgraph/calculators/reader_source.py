"""Feeds a graph from a reader."""

from collections.abc import Callable, Generator, Iterator
from typing import Any

from reelgraph.graph import Calculator, Context, Contract, Packet, register_calculator


@register_calculator
class ReaderSourceCalculator(Calculator):
    """Emits one pass of the reader in the side packet READER: any callable that returns an iterable.

    An item's timestamp is its position, unless the item is a `Packet`, which keeps its own. The reader
    is advanced only while the queues downstream have room, and is closed when the run ends early.
    """

    contract = Contract(outputs={0: Any}, side_inputs={"READER": Callable})

    def read(self, cc: Context) -> Iterator[Any]:
        """Start the pass. A subclass with a contract of its own can take its items from elsewhere."""
        return iter(cc.side_inputs["READER"]())

    def open(self, cc: Context) -> None:
        self._items = self.read(cc)
        self._numbered = enumerate(self._items)

    def process(self, cc: Context) -> None:
        if (numbered := next(self._numbered, None)) is None:
            cc.stop()
            return
        position, item = numbered
        cc.outputs[0].add(item if isinstance(item, Packet) else Packet(item, position))

    def close(self, cc: Context) -> None:
        if isinstance(self._items, Generator):
            self._items.close()
