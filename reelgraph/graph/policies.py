"""The input policies that come with the graph, under MediaPipe's names."""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import Annotated

from reelgraph.config.checking import AtLeast
from reelgraph.graph.packet import Packet
from reelgraph.graph.policy import Call, InputPolicy, SyncSet, register_input_policy
from reelgraph.graph.ports import Port, describe_port, parse_port
from reelgraph.graph.streams import InputQueue
from reelgraph.graph.timestamp import MAX, ONE_OVER_POSTSTREAM, UNSET, shifted

Count = Annotated[int, AtLeast(1)]
Queues = Mapping[Port, InputQueue]


class _InStep(InputPolicy):
    """Calls at each timestamp that has a packet, in order, once it is settled on every input."""

    def attach(self, queues: Queues, process_timestamp_bounds: bool) -> None:
        super().attach(queues, process_timestamp_bounds)
        self._inputs = SyncSet(queues, process_timestamp_bounds)

    def next_call(self) -> Call | None:
        timestamp = self._inputs.ready_at()
        return None if timestamp is None else (timestamp, self._inputs.take(timestamp))


@register_input_policy
class DefaultInputStreamHandler(_InStep):
    """Reads the inputs in step. With `batch_size`, calls wait until that many can be made in a row."""

    def __init__(self, batch_size: Count = 1) -> None:
        self._batch_size = batch_size
        self._collecting: deque[Call] = deque()
        self._released: deque[Call] = deque()

    def attach(self, queues: Queues, process_timestamp_bounds: bool) -> None:
        super().attach(queues, process_timestamp_bounds)
        # Most nodes have one input and nothing to synchronise, and this is the graph's hottest path.
        is_simple = len(queues) == 1 and self._batch_size == 1
        self._port, queue = next(iter(queues.items()))
        self._only_queue = queue if is_simple else None

    def next_call(self) -> Call | None:
        if (queue := self._only_queue) is not None and queue.packets:
            packet = queue.pop()
            self._inputs.last_taken = packet.timestamp
            return packet.timestamp, {self._port: packet}
        return super().next_call() if self._batch_size == 1 else self._next_of_batch()

    def has_news_after(self, timestamp: int) -> bool:
        queue = self._only_queue
        return queue is None or bool(queue.packets) or queue.stream.bound != timestamp + 1

    def bound(self) -> int:
        return self._collecting[0][0] if self._collecting else super().bound()

    def _next_of_batch(self) -> Call | None:
        if not self._released:
            while len(self._collecting) < self._batch_size and (call := super().next_call()):
                self._collecting.append(call)
            if len(self._collecting) == self._batch_size or super().bound() >= ONE_OVER_POSTSTREAM:
                self._collecting, self._released = self._released, self._collecting
        return self._released.popleft() if self._released else None


@register_input_policy
class EarlyCloseInputStreamHandler(_InStep):
    """Reads the inputs in step, and closes as soon as one has ended: the way out of a loop.

    Real-time if that input skipped timestamps before it ended, since those may or may not get their calls.
    """

    def next_call(self) -> Call | None:
        return None if _any_done(self.queues) else super().next_call()

    def is_done(self) -> bool:
        return _any_done(self.queues)


@register_input_policy
class FixedSizeInputStreamHandler(_InStep):
    """Reads the inputs in step, but drops old packets so that a slow node stays up to date. Real-time.

    A queue that reaches `trigger_queue_size` keeps its newest `target_queue_size` packets, and the other
    inputs lose the same timestamps. With `fixed_min_size`, that waits until every queue is so long.
    """

    def __init__(
        self, trigger_queue_size: Count = 2, target_queue_size: Count = 1, fixed_min_size: bool = False
    ) -> None:
        if target_queue_size > trigger_queue_size:
            raise ValueError("target_queue_size cannot be above trigger_queue_size")
        self._trigger, self._target, self._fixed_min_size = (
            trigger_queue_size,
            target_queue_size,
            fixed_min_size,
        )
        self._kept_from = UNSET

    def on_arrival(self) -> None:
        queues = self.queues.values()
        cuts = [
            queue.packets[-self._target].timestamp for queue in queues if len(queue.packets) >= self._trigger
        ]
        if not self._fixed_min_size:
            self._kept_from = max([self._kept_from, *cuts])
        elif len(cuts) == len(queues):
            self._kept_from = min(cuts)
        for queue in queues:
            queue.drop_before(self._kept_from)


@register_input_policy
class SyncSetInputStreamHandler(InputPolicy):
    """Reads each listed group of ports in step, apart from the others. Real-time.

    Unlisted ports make one more group. A call has packets from one group only: the one ready earliest.
    """

    calls_ascend = False

    def __init__(self, sync_set: Sequence[Mapping[str, Sequence[Port]] | Sequence[Port]] = ()) -> None:
        if any(isinstance(group, Mapping) and set(group) != {"tag_index"} for group in sync_set):
            raise ValueError(
                "each sync_set must be a list of ports, or have one under its only key, tag_index"
            )
        self._groups = [group["tag_index"] if isinstance(group, Mapping) else group for group in sync_set]

    def attach(self, queues: Queues, process_timestamp_bounds: bool) -> None:
        super().attach(queues, process_timestamp_bounds)
        groups = [[_connected(reference, queues) for reference in group] for group in self._groups]
        listed = [port for group in groups for port in group]
        if len(set(listed)) < len(listed):
            raise ValueError(f"{describe_port(max(listed, key=listed.count))} is in more than one sync_set")
        groups.append([port for port in queues if port not in listed])
        self._sets = [
            SyncSet({port: queues[port] for port in group}, process_timestamp_bounds) for group in groups
        ]

    def next_call(self) -> Call | None:
        ready = [(at, index) for index, each in enumerate(self._sets) if (at := each.ready_at()) is not None]
        if not ready:
            return None
        timestamp, index = min(ready)
        return timestamp, _padded(self._sets[index].take(timestamp), self.queues)


@register_input_policy
class ImmediateInputStreamHandler(InputPolicy):
    """Calls as soon as any input has a packet, so timestamps may repeat or go back. Real-time."""

    calls_ascend = False

    def attach(self, queues: Queues, process_timestamp_bounds: bool) -> None:
        super().attach(queues, process_timestamp_bounds)
        self._process_bounds = process_timestamp_bounds
        self._live = {
            port: SyncSet({port: queue}, process_timestamp_bounds) for port, queue in queues.items()
        }

    def next_call(self) -> Call | None:
        ready = {port: at for port, each in self._live.items() if (at := each.ready_at()) is not None}
        if not ready:
            return self._call_for_ended_inputs()
        timestamp = min(ready.values())
        packets = {port: self._live[port].take(at)[port] for port, at in ready.items() if at == timestamp}
        return timestamp, _padded(packets, self.queues)

    def _call_for_ended_inputs(self) -> Call | None:
        ended = [port for port in self._live if self.queues[port].front >= ONE_OVER_POSTSTREAM]
        last_calls = [self._live.pop(port).last_taken for port in ended]
        if self._process_bounds:
            return (MAX, _padded({}, self.queues)) if min(last_calls, default=MAX) < MAX else None
        return (self.bound(), _padded({}, self.queues)) if ended and self._live else None


@register_input_policy
class BarrierInputStreamHandler(InputPolicy):
    """Takes one packet from every input, whatever their timestamps, and closes when any input has ended."""

    needs_order = calls_ascend = False

    def next_call(self) -> Call | None:
        if not all(queue.packets for queue in self.queues.values()):
            return None
        return self.bound(), {port: queue.pop() for port, queue in self.queues.items()}

    def is_done(self) -> bool:
        return _any_done(self.queues)


@register_input_policy
class MuxInputStreamHandler(InputPolicy):
    """The last input, by tag, holds the index of one of the others. Only that one is waited for."""

    def attach(self, queues: Queues, process_timestamp_bounds: bool) -> None:
        super().attach(queues, process_timestamp_bounds)
        if len(queues) < 2:
            raise ValueError("the Mux policy needs a selector and at least one input to select")
        *self._choices, self._selector_port = queues
        self._selector = queues[self._selector_port]

    def next_call(self) -> Call | None:
        for port in self._choices:
            self.queues[port].drop_before(self._selector.front)
        if not self._selector.packets:
            return None
        selection = self._selector.packets[0]
        if selection.value not in range(len(self._choices)):
            problem = f"is {selection.value!r}, but must be from 0 to {len(self._choices) - 1}"
            raise ValueError(f"the selector at timestamp {selection.timestamp} {problem}")
        port = self._choices[selection.value]
        if not self.queues[port].packets and self.queues[port].front <= selection.timestamp:
            return None
        packets = {
            port: self.queues[port].pop_at(selection.timestamp),
            self._selector_port: self._selector.pop(),
        }
        return selection.timestamp, _padded(packets, self.queues)

    def bound(self) -> int:
        return self._selector.front


@register_input_policy
class TimestampAlignInputStreamHandler(InputPolicy):
    """Reads inputs with different clocks in step, on the clock of the base input. Real-time.

    Base packets pass alone until every input has a packet. Those packets are taken to be simultaneous,
    which fixes each input's distance from the base.
    """

    def __init__(self, timestamp_base_tag_index: Port = 0) -> None:
        self._base = timestamp_base_tag_index
        self._offsets: dict[Port, int] = {}

    def attach(self, queues: Queues, process_timestamp_bounds: bool) -> None:
        super().attach(queues, process_timestamp_bounds)
        self._base = _connected(self._base, queues)

    def next_call(self) -> Call | None:
        base = self.queues[self._base]
        if not self._offsets:
            if not base.packets:
                return None
            if not all(queue.packets for queue in self.queues.values()):
                return base.front, _padded({self._base: base.pop()}, self.queues)
            self._offsets = {port: base.front - queue.front for port, queue in self.queues.items()}
        timestamp = self.bound()
        due = [port for port in self.queues if self._front(port) == timestamp]
        if not all(self.queues[port].packets for port in due):
            return None
        return timestamp, _padded({port: self.queues[port].pop().at(timestamp) for port in due}, self.queues)

    def bound(self) -> int:
        return min(map(self._front, self._offsets), default=self.queues[self._base].front)

    def _front(self, port: Port) -> int:
        return shifted(self.queues[port].front, self._offsets[port])


def _any_done(queues: Queues) -> bool:
    return any(queue.is_done for queue in queues.values())


def _padded(packets: Mapping[Port, Packet], queues: Queues) -> dict[Port, Packet]:
    return {port: packets.get(port) or queue.empty_packet() for port, queue in queues.items()}


def _connected(reference: Port, queues: Queues) -> Port:
    if (port := parse_port(reference)) not in queues:
        raise ValueError(f"{describe_port(port)} is not among the node's inputs, which are {[*queues]}")
    return port
