"""Calculators that change how often a stream has packets."""

import math
from typing import Annotated, Any, Literal

from reelgraph.calculators.routing import mirrored
from reelgraph.config.checking import AtLeast, AtMost
from reelgraph.graph import (
    Calculator,
    Context,
    Contract,
    Packet,
    Port,
    SameAs,
    Timestamp,
    Wiring,
    register_calculator,
    with_tag,
)

_MICROSECONDS = Timestamp.from_seconds(1)


@register_calculator
class PacketClonerCalculator(Calculator):
    """At each tick, emits the latest value of every other input. TICK, or the last input, is the tick."""

    def __init__(
        self,
        output_only_when_all_inputs_received: bool = False,
        output_packets_only_when_all_inputs_received: bool = False,
    ) -> None:
        # MediaPipe's first option also holds the bounds back, which can only stall the nodes downstream.
        self._needs_all = output_only_when_all_inputs_received or output_packets_only_when_all_inputs_received

    @classmethod
    def get_contract(cls, wiring: Wiring) -> Contract:
        *cloned, tick = [*with_tag(wiring.inputs), *with_tag(wiring.inputs, "TICK")[:1]] or ["TICK"]
        if not cloned:
            raise ValueError("it needs untagged inputs to clone, and then a tick")
        return Contract(inputs=dict.fromkeys([*cloned, tick], Any), outputs=mirrored(cloned), offset=0)

    def open(self, cc: Context) -> None:
        *cloned, self._tick = cc.contract.inputs
        self._latest = dict.fromkeys(cloned, Packet.empty())

    def process(self, cc: Context) -> None:
        self._latest |= {port: cc.inputs[port] for port in self._latest if not cc.inputs[port].is_empty}
        if cc.inputs[self._tick].is_empty:
            return
        if not self._needs_all or not any(packet.is_empty for packet in self._latest.values()):
            for port, packet in self._latest.items():
                cc.outputs[port].add(packet.at(cc.timestamp))


@register_calculator
class PacketResamplerCalculator(Calculator):
    """Emits at a steady `frame_rate`, dropping and repeating packets as needed.

    The slots start at the first packet, or are aligned to `base_timestamp`. Each takes the nearer of the
    packets around it, the later on a tie; a slot with no packet within half a period repeats the one before.
    Only slots from `start_time` and before `end_time` are emitted. Either port may have the tag DATA.
    """

    def __init__(
        self,
        frame_rate: Annotated[float, AtLeast(1e-6), AtMost(_MICROSECONDS)],
        base_timestamp: int | None = None,
        start_time: int = Timestamp.MIN,
        end_time: int = Timestamp.MAX,
        flush_last_packet: bool = True,
    ) -> None:
        self._frame_rate, self._base, self._flush = frame_rate, base_timestamp, flush_last_packet
        self._span = range(start_time, end_time)
        self._previous: Packet | None = None
        self._origin = self._next_slot = 0

    @classmethod
    def get_contract(cls, wiring: Wiring) -> Contract:
        source: Port = "DATA" if "DATA" in wiring.inputs else 0
        result: Port = "DATA" if "DATA" in wiring.outputs else 0
        return Contract(inputs={source: Any}, outputs={result: SameAs(source)})

    def open(self, cc: Context) -> None:
        (self._output,) = cc.outputs.values()

    def process(self, cc: Context) -> None:
        (packet,) = cc.inputs.values()
        if self._previous is None:
            self._origin = packet.timestamp if self._base is None else self._base
            self._origin = self._time_of(self._slot_of(packet))
        previous, self._previous = self._previous or packet, packet
        slot = self._slot_of(packet)
        while self._next_slot < slot:
            self._fill(previous)
        due = self._time_of(self._next_slot)
        if self._next_slot == slot and packet.timestamp >= due:
            self._fill(packet if packet.timestamp - due <= due - previous.timestamp else previous)
        self._output.set_next_timestamp_bound(self._time_of(self._next_slot))

    def close(self, cc: Context) -> None:
        if self._flush and self._previous is not None and self._slot_of(self._previous) == self._next_slot:
            self._fill(self._previous)

    def _fill(self, packet: Packet) -> None:
        if (timestamp := self._time_of(self._next_slot)) in self._span:
            self._output.add(packet.at(timestamp))
        self._next_slot += 1

    def _slot_of(self, packet: Packet) -> int:
        return math.floor((packet.timestamp - self._origin) * self._frame_rate / _MICROSECONDS + 0.5)

    def _time_of(self, slot: int) -> int:
        return self._origin + math.floor(slot * _MICROSECONDS / self._frame_rate + 0.5)


@register_calculator
class PacketThinnerCalculator(Calculator):
    """Passes at most one packet in each `period`, from `start_time` and before `end_time`. Never repeats.

    ASYNC passes a packet, and then none until a period later. SYNC keeps the packet nearest to each
    `start_time + k * period` (from 0 by default), the later on a tie, and gives it that timestamp unless
    `sync_output_timestamps` is off.
    """

    contract = Contract(inputs={0: Any}, outputs={0: SameAs(0)})

    def __init__(
        self,
        period: Annotated[int, AtLeast(1)] = 1,
        thinner_type: Literal["ASYNC", "SYNC"] = "ASYNC",
        start_time: int | None = None,
        end_time: int = Timestamp.MAX,
        sync_output_timestamps: bool = True,
    ) -> None:
        self._period, self._is_sync, self._restamp = period, thinner_type == "SYNC", sync_output_timestamps
        self._origin, self._end = start_time or 0, end_time
        self._earliest = Timestamp.MIN if start_time is None else start_time
        self._best: Packet | None = None

    def process(self, cc: Context) -> None:
        packet = cc.inputs[0]
        if packet.timestamp >= self._end:
            self._emit_best(cc)
            cc.outputs[0].close()
        elif packet.timestamp < self._earliest:
            cc.outputs[0].add(Packet.empty(packet.timestamp))
        elif self._is_sync:
            self._compete(cc, packet)
        else:
            cc.outputs[0].add(packet)
            self._earliest = min(packet.timestamp + self._period, Timestamp.MAX)
            cc.outputs[0].set_next_timestamp_bound(self._earliest)

    def close(self, cc: Context) -> None:
        self._emit_best(cc)

    def _compete(self, cc: Context, packet: Packet) -> None:
        beat = self._nearest_beat(packet)
        if self._best is not None and self._nearest_beat(self._best) != beat:
            self._emit_best(cc)
        if self._best is None or abs(packet.timestamp - beat) <= abs(self._best.timestamp - beat):
            self._best = packet
        cc.outputs[0].set_next_timestamp_bound(beat if self._restamp else self._best.timestamp)

    def _emit_best(self, cc: Context) -> None:
        if (best := self._best) is not None:
            cc.outputs[0].add(best.at(self._nearest_beat(best)) if self._restamp else best)
        self._best = None

    def _nearest_beat(self, packet: Packet) -> int:
        beats = (packet.timestamp - self._origin + self._period // 2) // self._period
        return self._origin + beats * self._period
