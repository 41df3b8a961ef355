"""Keeps a slow part of a graph up to date with a live input, by dropping frames before they enter it."""

from collections import deque
from typing import Annotated, Any

from reelgraph.calculators.routing import forward_headers, mirrored
from reelgraph.config.checking import AtLeast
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
from reelgraph.graph.context import Output


@register_calculator
class FlowLimiterCalculator(Calculator):
    """Lets at most `max_in_flight` frames of untagged input 0 be out at once. Real-time.

    FINISHED, a back edge from the end of the slow part, retires every frame up to its timestamp, by a
    packet or a bound. So does a frame that is more than `in_flight_timeout` later, unless that is 0.
    The newest `max_in_queue` frames wait for a place, and the rest are dropped. Further untagged inputs
    follow the decisions on input 0, which the optional ALLOW output reports.
    """

    def __init__(
        self,
        max_in_flight: Annotated[int, AtLeast(1)] = 1,
        max_in_queue: Annotated[int, AtLeast(0)] = 0,
        in_flight_timeout: Annotated[int, AtLeast(0)] = 0,
    ) -> None:
        self._max_in_flight, self._max_in_queue = max_in_flight, max_in_queue
        self._timeout = in_flight_timeout
        self._in_flight: deque[int] = deque()
        self._waiting: deque[Packet] = deque()

    @classmethod
    def get_contract(cls, wiring: Wiring) -> Contract:
        return Contract(
            inputs={0: PortSpec(repeated=True), "FINISHED": Any},
            outputs={**mirrored(with_tag(wiring.inputs)), "ALLOW": PortSpec(bool, optional=True)},
            input_policy="Immediate",
            process_timestamp_bounds=True,
        )

    def open(self, cc: Context) -> None:
        ports = with_tag(cc.inputs)
        self._followers = {port: _Follower(cc.outputs[port]) for port in ports[1:]}
        forward_headers(cc, ports)

    def process(self, cc: Context) -> None:
        frame = cc.inputs[0]
        retired = cc.inputs["FINISHED"].timestamp
        if not frame.is_empty:
            self._waiting.append(frame)
            if self._timeout:
                retired = max(retired, frame.timestamp - self._timeout - 1)
        while self._in_flight and self._in_flight[0] <= retired:
            self._in_flight.popleft()
        while self._waiting and len(self._in_flight) < self._max_in_flight:
            self._decide(cc, is_allowed=True)
        while len(self._waiting) > self._max_in_queue:
            self._decide(cc, is_allowed=False)
        decided = self._waiting[0].timestamp - 1 if self._waiting else frame.timestamp
        for port, output in cc.outputs.items():
            if port not in self._followers:
                output.add(Packet.empty(decided))
        for port, follower in self._followers.items():
            follower.advance(cc.inputs[port], decided)

    def _decide(self, cc: Context, *, is_allowed: bool) -> None:
        frame = self._waiting.popleft()
        if is_allowed:
            cc.outputs[0].add(frame)
            self._in_flight.append(frame.timestamp)
        cc.emit(is_allowed, "ALLOW", timestamp=frame.timestamp)
        for follower in self._followers.values():
            follower.decisions.append((frame.timestamp, is_allowed))


class _Follower:
    """An extra stream. Each of its packets shares the fate of the last frame at or before it."""

    def __init__(self, output: Output) -> None:
        self.decisions = deque([(Timestamp.UNSET, True)])
        self._output = output
        self._waiting: deque[Packet] = deque()

    def advance(self, arrival: Packet, decided: int) -> None:
        if not arrival.is_empty:
            self._waiting.append(arrival)
        while self._waiting and self._waiting[0].timestamp <= decided:
            packet = self._waiting.popleft()
            if self._is_allowed(packet.timestamp):
                self._output.add(packet)
        settled = self._waiting[0].timestamp - 1 if self._waiting else arrival.timestamp
        self._forget_before(settled)
        self._output.add(Packet.empty(settled))

    def _is_allowed(self, timestamp: int) -> bool:
        self._forget_before(timestamp)
        return self.decisions[0][1]

    def _forget_before(self, timestamp: int) -> None:
        while len(self.decisions) > 1 and self.decisions[1][0] <= timestamp:
            self.decisions.popleft()
