"""Calculators for loops: over time, and over the items of a collection."""

from collections import deque
from collections.abc import Iterable
from typing import Any

from reelgraph.calculators.routing import mirrored
from reelgraph.graph import (
    Calculator,
    Context,
    Contract,
    Packet,
    PortSpec,
    Timestamp,
    Wiring,
    register_calculator,
    with_tag,
)


@register_calculator
class PreviousLoopbackCalculator(Calculator):
    """For each MAIN packet, emits on PREV_LOOP what LOOP, a back edge, had at the MAIN packet before.

    The first time, and whenever LOOP had nothing then, only the bound moves.
    """

    contract = Contract(
        inputs={"MAIN": Any, "LOOP": Any},
        outputs={"PREV_LOOP": Any},
        input_policy="Immediate",
        process_timestamp_bounds=True,
    )

    def __init__(self) -> None:
        # The timestamp whose LOOP packet is wanted next, then those of the MAIN packets yet to be served.
        self._mains = deque([Timestamp.UNSET])
        self._loops: deque[Packet] = deque()

    def process(self, cc: Context) -> None:
        main, loop, output = cc.inputs["MAIN"], cc.inputs["LOOP"], cc.outputs["PREV_LOOP"]
        if not main.is_empty:
            self._mains.append(main.timestamp)
        if not loop.is_empty:
            self._loops.append(loop)
        while len(self._mains) > 1 and self._mains[0] <= loop.timestamp:
            wanted = self._mains.popleft()
            while self._loops and self._loops[0].timestamp <= wanted:
                if (packet := self._loops.popleft()).timestamp == wanted:
                    output.add(packet.at(self._mains[0]))
        output.add(Packet.empty(self._mains[1] - 1 if len(self._mains) > 1 else main.timestamp))


@register_calculator
class BeginLoopCalculator(Calculator):
    """Emits each item of ITERABLE on ITEM, at timestamps of its own, for the nodes of a loop's body.

    BATCH_END comes with the last item and carries the collection's timestamp to EndLoopCalculator.
    Each CLONE input is repeated beside every item.
    """

    def __init__(self) -> None:
        self._tick = 0

    @classmethod
    def get_contract(cls, wiring: Wiring) -> Contract:
        # Bounds go through the loop as empty collections, so that nodes after it do not wait for them.
        return Contract(
            inputs={"ITERABLE": Iterable, "CLONE": PortSpec(optional=True, repeated=True)},
            outputs={"ITEM": Any, "BATCH_END": int, **mirrored(with_tag(wiring.inputs, "CLONE"))},
            process_timestamp_bounds=True,
        )

    def open(self, cc: Context) -> None:
        self._clones = with_tag(cc.inputs, "CLONE")

    def process(self, cc: Context) -> None:
        collection, first_tick = cc.inputs["ITERABLE"], self._tick
        for item in () if collection.is_empty else collection.value:
            cc.emit(item, "ITEM", timestamp=self._tick)
            for port in self._clones:
                cc.outputs[port].add(cc.inputs[port].at(self._tick))
            self._tick += 1
        self._tick = max(self._tick, first_tick + 1)
        cc.emit(cc.timestamp, "BATCH_END", timestamp=self._tick - 1)
        for output in cc.outputs.values():
            output.set_next_timestamp_bound(self._tick)


@register_calculator
class EndLoopCalculator(Calculator):
    """Gathers ITEM into a list, emitted on ITERABLE at the timestamp on BATCH_END. No items, no packet."""

    contract = Contract(inputs={"ITEM": Any, "BATCH_END": int}, outputs={"ITERABLE": list})

    def __init__(self) -> None:
        self._items: list[Any] = []

    def process(self, cc: Context) -> None:
        item, end = cc.inputs["ITEM"], cc.inputs["BATCH_END"]
        if not item.is_empty:
            self._items.append(item.value)
        if not end.is_empty:
            cc.outputs["ITERABLE"].add(
                Packet(self._items, end.value) if self._items else Packet.empty(end.value)
            )
            self._items = []
